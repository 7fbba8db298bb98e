"""The Python values around a module, as bytes that change when they do.

Comparing steps cannot show a counter that only matters later. That the counter has moved shows here.
"""

import io
import os
import pickle
import sys
from collections.abc import Collection
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any

from torch import Tensor, nn

from aebench.engine.internals import gradient_hooks, times_changed
from aebench.engine.tape import Unreplayable
from aebench.methods import hooks
from aebench.methods.logged import EpochLog
from aebench.methods.stacked import StackedModule
from aebench.methods.trainer import StackTrainer
from aebench.nets.optimizer import MemberOptimizer

LIBRARIES = {"aebench", "torch", "pytorch_lightning", "lightning_fabric", "numpy", "einops"}
LIBRARIES |= sys.stdlib_module_names
BETWEEN_STEPS = {"__init__", "prepare", *hooks.HOOKS}


class Fingerprint(pickle.Pickler):
    """Pickle finds the state of any object. A tensor, function or class counts by its identity instead."""

    def __init__(self, module: StackedModule, saved: Collection[str] | None = None) -> None:
        """With the attributes that a checkpoint has `saved`, only what that checkpoint would lose counts."""
        super().__init__(buffer := io.BytesIO())
        self.module, self.saved = module, saved
        self.state = {id(tensor) for tensor in module.state_dict(keep_vars=True).values()}
        self.foreign = False  # whether any of the code is a user's
        try:
            self.dump((module, [layer.training for layer in module.modules()]))
        except Exception as error:  # a generator or an open file, for example
            raise Unreplayable(f"its code can reach state that cannot be watched ({error})") from error
        self.value = buffer.getvalue()

    def reducer_override(self, value: Any) -> Any:
        parts = NotImplemented if value is int else self._parts(value)
        return parts if parts is NotImplemented else (int, (), parts)  # never loaded, so any class will do

    def _parts(self, value: Any) -> Any:
        if isinstance(value, Tensor):
            own = (id(value), value.data_ptr(), times_changed(value))
            if id(value) in self.state:
                own = own[:1] if self.saved is None else ()  # type: ignore[assignment]
            return own, value.requires_grad, gradient_hooks(value)
        if isinstance(value, nn.Module):  # the layers of a user's network are put in their mode at each call
            left_out = {"training", *(self.saved or () if value is self.module else ())}
            return type(value), [item for item in vars(value).items() if item[0] not in left_out]
        if isinstance(value, type):
            return id(value), [self._class(base) for base in value.__mro__ if _is_users(base.__module__)]
        if isinstance(value, FunctionType):
            return id(value), self._function(value)
        if isinstance(value, property | staticmethod | classmethod):
            return getattr(value, "fget", None) or value.__func__  # type: ignore[union-attr]
        if (
            isinstance(value, ModuleType | StackTrainer | EpochLog | MemberOptimizer)
            or value is self.module.random
        ):
            return None
        return NotImplemented

    def _class(self, kind: type) -> list[Any]:
        self.foreign = True
        left_out = BETWEEN_STEPS if issubclass(kind, StackedModule) else {"__init__"}
        items = [(name, value) for name, value in vars(kind).items() if name not in left_out]
        return [item for item in items if callable(item[1]) or not item[0].startswith(("__", "_abc"))]

    def _function(self, function: FunctionType) -> list[Any]:
        enclosed = [cell.cell_contents for cell in function.__closure__ or ()]
        if not _is_users(function.__globals__.get("__name__")):
            return [value for value in enclosed if callable(value)]  # a decorator may hold a user's function
        self.foreign = True
        names, imports = _names(function.__code__)
        found = [function.__globals__[name] for name in names if name in function.__globals__]
        found += [dict(os.environ)] if {"environ", "getenv"} & {*names} else []
        found += [sys.modules.get(name) for name in imports]
        for module in [each for each in found if isinstance(each, ModuleType) and _is_users(each.__name__)]:
            found += [vars(module).get(name) for name in names]
        return [found, enclosed, function.__defaults__, function.__kwdefaults__, vars(function)]


@cache
def _names(code: CodeType) -> tuple[list[str], list[str]]:
    """The names that code mentions, and the modules that it imports."""
    steps = list(hooks.instructions(code))
    names = {step.argval for step in steps if step.opname.endswith(("_GLOBAL", "_ATTR", "_METHOD", "_FROM"))}
    return sorted(names), [step.argval for step in steps if step.opname == "IMPORT_NAME"]


def _is_users(module: str | None) -> bool:
    return (module or "").partition(".")[0] not in LIBRARIES
