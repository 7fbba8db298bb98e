"""A benchmark suite for regularized autoencoders. The names in `__all__` are its public Python API."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aebench.moved import forward_imports

if TYPE_CHECKING:
    from aebench import geometry, testing
    from aebench.api.generators import learn_generators
    from aebench.api.models import load_model
    from aebench.api.reports import make_report
    from aebench.api.splits import load_split
    from aebench.api.studies import load_study
    from aebench.api.sweeps import run
    from aebench.api.transformer import AutoencoderTransformer
    from aebench.errors import UserError
    from aebench.methods.base import CPAAutoencoder, PerMember
    from aebench.methods.objective import Objective

__version__ = "0.2.0"
__all__ = [
    "AutoencoderTransformer",
    "CPAAutoencoder",
    "Objective",
    "PerMember",
    "UserError",
    "geometry",
    "learn_generators",
    "load_model",
    "load_split",
    "load_study",
    "make_report",
    "run",
    "testing",
]

# Imported on first use: torch and Lightning take seconds, which --help and reports must not pay.
_HOMES = {
    "AutoencoderTransformer": "api.transformer",
    "CPAAutoencoder": "methods.base",
    "Objective": "methods.objective",
    "PerMember": "methods.base",
    "UserError": "errors",
    "learn_generators": "api.generators",
    "load_model": "api.models",
    "load_split": "api.splits",
    "load_study": "api.studies",
    "make_report": "api.reports",
    "run": "api.sweeps",
}

# In a checkout, `conf` and `datamodules` lie beside this package; a wheel has them inside it.
if not (Path(__file__).parent / "conf").is_dir():
    __path__.append(str(Path(__file__).parent.parent))

forward_imports()


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"aebench.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"aebench.{name}")
    raise AttributeError(f"module 'aebench' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
