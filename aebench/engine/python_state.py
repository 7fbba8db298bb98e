"""The Python values that a step can read. A recording holds them as constants, so they are watched."""

import dis
import numbers
from collections import deque
from collections.abc import Callable, Collection, Iterator, MutableMapping
from enum import Enum
from functools import partial
from operator import is_
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from pytorch_lightning import LightningModule
from torch import Tensor, nn

from aebench.engine.tape import Unreplayable
from aebench.methods.stacked import StackedModule
from aebench.nets.streams import Streams
from aebench.nets.wrapped import Template

# Their functions give the same result for the same arguments, or else the recorder sees what they do.
TRUSTED = {"aebench", "torch", "pytorch_lightning", "lightning_fabric", "einops", "math", "builtins", "abc"}
TRUSTED |= {
    "collections",
    "contextlib",
    "dataclasses",
    "enum",
    "functools",
    "itertools",
    "operator",
    "typing",
}
TRUSTED |= {"_abc", "_functools", "_operator"}
OUTSIDE = {"print", "open", "input", "eval", "exec", "globals", "__import__"}
CONSTANTS: tuple[type, ...] = (str, type(None), numbers.Number, np.generic, bytes, range, slice, type(...))
CONSTANTS += (Enum, PurePath, np.ufunc, torch.dtype, torch.device, Streams)
LIGHTNINGS = set(vars(LightningModule())) - set(vars(nn.Module()))
HOOKS = [name for name in dir(LightningModule) if name.startswith("on_")]
BETWEEN_STEPS = {"__init__", "prepare", *HOOKS}
# The recorder misses the first two in a backward pass. The Trainer counts no batches in a replay.
ATTRIBUTES = {"tolist", "numpy", "trainer"}


class PythonState:
    """All that can be reached from a module: attributes, and the globals and closures of a user's code.

    An object whose state cannot be seen, such as an iterator, a clock or numpy's generator, is refused.
    """

    def __init__(self, module: StackedModule | None) -> None:
        self.foreign = False  # whether any of the code is a user's
        self._places: list[tuple[Callable[[], list[Any]], list[Any]]] = []
        self._undo: list[Callable[[], Any]] = []
        self._seen: dict[int, Any] = {}
        self._lent: set[int] = set()  # layers whose mode is set anew at every call
        if module is not None:
            state = module.state_dict(keep_vars=True).values()
            if any(tensor._backward_hooks for tensor in state):
                raise Unreplayable("a parameter has a hook")
            self._seen = {id(value): value for value in (module, *state)}
            self._mapping(vars(module), LIGHTNINGS | {"_progress", "progress_read", "losses", "optimizer"})
            self._visit(type(module))

    def changed(self) -> bool:
        for read, before in self._places:
            now = read()
            if len(now) != len(before) or not (all(map(is_, now, before)) or all(map(_equal, now, before))):
                return True
        return False

    def restore(self) -> None:
        for undo in self._undo:
            undo()

    def _watch(self, read: Callable[[], list[Any]], write: Callable[[list[Any]], Any] | None = None) -> None:
        before = read()
        self._places.append((read, before))
        if write:
            self._undo.append(partial(write, before))
        for value in before:
            self._visit(value)

    def _mapping(self, mapping: MutableMapping[Any, Any], ignored: Collection[str] = ()) -> None:
        def read() -> list[Any]:
            return [part for item in mapping.items() if item[0] not in ignored for part in item]

        def write(parts: list[Any]) -> None:
            for key in set(read()[::2]).difference(parts[::2]):
                del mapping[key]
            for key, value in zip(parts[::2], parts[1::2], strict=True):
                mapping[key] = value

        self._watch(read, write)

    def _attributes(self, owner: Any, names: Collection[str]) -> None:
        read = vars(owner).get if isinstance(owner, type) else partial(getattr, owner)

        def write(values: list[Any]) -> None:
            for name, value in zip(names, values, strict=True):
                if read(name) is not value:
                    setattr(owner, name, value)

        self._watch(lambda: [read(name) for name in names], write)

    def _visit(self, value: Any) -> None:
        if id(value) in self._seen or isinstance(value, CONSTANTS):
            return
        self._seen[id(value)] = value
        if isinstance(value, dict):
            self._mapping(value)
        elif isinstance(value, Tensor):
            self._watch(lambda: [value.data_ptr(), 0 if value.is_inference() else value._version])
        elif isinstance(value, np.ndarray) and value.dtype != object:
            self._watch(lambda: [value.tobytes()], partial(_refill, value))
        elif isinstance(value, list | set | deque):
            self._watch(lambda: list(value), partial(_refill, value))
        elif isinstance(value, tuple | frozenset):
            for item in value:
                self._visit(item)
        elif isinstance(value, MethodType):
            self._visit((value.__self__, value.__func__))
        elif isinstance(value, partial):
            self._visit((value.func, value.args, value.keywords))
        elif isinstance(value, property):
            self._visit(value.fget)
        elif isinstance(value, staticmethod | classmethod):
            self._visit(value.__func__)
        elif isinstance(value, CellType):
            self._attributes(value, ["cell_contents"])
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, type):
            self._class(value)
        elif (
            type(value).__new__ is object.__new__
            and hasattr(value, "__dict__")
            and not hasattr(value, "__slots__")
        ):
            if isinstance(value, Template):
                self._lent.update(map(id, value.modules()))
            self._mapping(vars(value), ["training"] if id(value) in self._lent else [])
            self._visit(type(value))
        elif not _trusted(value) or hasattr(getattr(value, "__self__", value), "__next__"):
            name = getattr(value, "__name__", type(value).__name__)
            raise Unreplayable(f"its code can reach {name}, whose state is hidden")

    def _class(self, kind: type) -> None:
        for base in kind.__mro__:
            if not _trusted(base):
                self.foreign = True
                self._watch(partial(_size, base))
                skipped = BETWEEN_STEPS if issubclass(base, StackedModule) else {"__init__"}
                own = [k for k, v in vars(base).items() if callable(v) or not k.startswith(("__", "_abc"))]
                self._attributes(base, [name for name in own if name not in skipped])
                for hook in (
                    vars(base)[name] for name in HOOKS if isinstance(vars(base).get(name), FunctionType)
                ):
                    if "fit_loop" in hook.__code__.co_names:
                        raise Unreplayable(f"{hook.__qualname__} looks into Lightning's loop")

    def _function(self, function: FunctionType) -> None:
        if _package(function.__globals__.get("__name__")) in TRUSTED:
            for cell in function.__closure__ or ():  # a decorator's may hold a user's function
                if isinstance(cell.cell_contents, FunctionType | MethodType | partial):
                    self._visit(cell.cell_contents)
            return
        self.foreign, scope = True, function.__globals__
        steps = list(_instructions(function.__code__))
        used = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
        imports = {step.argval for step in steps if step.opname == "IMPORT_NAME"}
        refused = (used - set(scope)) & OUTSIDE | {name for name in imports if _package(name) not in TRUSTED}
        refused |= {step.argval for step in steps if step.opname == "STORE_GLOBAL"}
        refused |= {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")} & ATTRIBUTES
        if refused:
            raise Unreplayable(f"{function.__qualname__} uses {min(refused)}")
        self._visit((function.__closure__, function.__defaults__, function.__kwdefaults__, vars(function)))
        names, found = {s.argval for s in steps if isinstance(s.argval, str)}, [(scope, used)]
        for namespace, wanted in found:  # of a module, only what the function names can be read
            values = {name: namespace[name] for name in wanted if name in namespace}
            modules = {name: value for name, value in values.items() if isinstance(value, ModuleType)}
            for module in modules.values():
                if not _trusted(module) and not any(vars(module) is known for known, _ in found):
                    for name in names:
                        hasattr(module, name)  # loads a lazy submodule, such as numpy.random
                    found.append((vars(module), names))
            plain = sorted(values.keys() - modules.keys())
            self._watch(partial(_values, namespace, plain), partial(_assign, namespace, plain))


def _values(namespace: dict[str, Any], names: Collection[str]) -> list[Any]:
    return [namespace.get(name) for name in names]


def _assign(namespace: dict[str, Any], names: Collection[str], values: list[Any]) -> None:
    namespace.update(zip(names, values, strict=True))


def _size(kind: type) -> list[int]:
    return [len(vars(kind))]


def _refill(container: Any, items: list[Any]) -> None:
    if isinstance(container, np.ndarray):
        if container.flags.writeable:
            container[...] = np.frombuffer(items[0], container.dtype).reshape(container.shape)
    else:
        container.clear()
        container.update(items) if isinstance(container, set) else container.extend(items)


def _equal(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and isinstance(a, CONSTANTS) and a == b)


def _package(name: str | None) -> str:
    return (name or "").partition(".")[0]


def _trusted(value: Any) -> bool:
    """A builtin method has no module, and stands or falls with its object's."""
    name = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    return _package(name) in TRUSTED or (name is None and isinstance(owner, type) and _trusted(owner))


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
