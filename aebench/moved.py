"""The modules that a release had elsewhere. Pickles and installed commands still name them."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

MODULES = {
    "aebench.cpa.slopes": "aebench.cpa.jacobians",
    "aebench.trained": "aebench.tasks.reconstruction.model",
    "aebench.transformer": "aebench.api.transformer",
    "aebench.using": "aebench.inference",
    "aebench.using.cli": "aebench.api.commands",
}
NAMES = {"Model": "Reconstructor", "Slope": "Jacobian", "slope": "jacobian"}


class _Forwarder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in MODULES else None

    def exec_module(self, module: ModuleType) -> None:
        current = import_module(MODULES[module.__name__])

        def forwarded(name: str) -> Any:
            return getattr(current, NAMES.get(name, name))

        vars(module)["__getattr__"] = forwarded


def forward_imports() -> None:
    sys.meta_path.append(_Forwarder())
