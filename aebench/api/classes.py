"""Classes from a script or a notebook cell, saved as a config folder that workers can import."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle
import joblib
import yaml

from aebench.errors import UserError
from aebench.files import replacing
from aebench.spec.flat import digest

SUPPLIED = {"model": ("net",), "net": ("shape",)}  # the constructors' arguments that aebench passes itself
BOOKKEEPING = (
    "__doc__",
    "__dict__",
    "__weakref__",
    "__module__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
)
MODULE = '''"""Written by aebench.run. The class itself is pickled beside this file."""

from aebench.api.classes import restored

HELPERS = lambda: [{helpers}]  # so that the fingerprint follows them
{name} = restored(__file__, "{version}")
'''

_defined_here: dict[str, type] = {}


def save_class(definition: type, group: str, folder: Path) -> str:
    """Write its config into `folder/group`, and give that config's name."""
    if not isinstance(definition, type):
        raise UserError(f"Give aebench.run classes, and not {definition!r}.")
    name = definition.__name__
    target = f"{definition.__module__}.{name}"
    if not _importable(definition):
        target = f"{_save_module(definition, folder)}.{name}"
    config = {"_target_": target, **_defaults(definition, SUPPLIED[group])}
    if group == "model":
        config = {
            "name": name,
            **config,
            **({"grid": grid} if (grid := getattr(definition, "grid", None)) else {}),
        }
    else:
        config["latent"] = config.get("latent") or 10
    try:
        text = yaml.safe_dump(config, sort_keys=False)
    except yaml.YAMLError as error:
        raise UserError(f"The defaults of {name} must be numbers, text or lists of them: {error}") from None
    _write(folder / group / f"{name}.yaml", text.encode())
    return name


def restored(module_file: str, version: str) -> type:
    """Unpickling in the process that defined a class would replace that class's own functions."""
    if version in _defined_here and Behaviour(_defined_here[version]).digest == version:
        return _defined_here[version]
    return cloudpickle.loads(Path(module_file).with_name(f"{version}.pickle").read_bytes())


def _save_module(definition: type, folder: Path) -> str:
    module = f"aebench_{definition.__name__}"
    try:
        behaviour, pickled = Behaviour(definition), cloudpickle.dumps(definition)
    except Exception as error:  # any object may refuse to be pickled in a way of its own
        raise UserError(
            f"{definition.__name__} uses something that cannot be sent to a worker: {error}"
        ) from None
    _defined_here[behaviour.digest] = definition
    _write(folder / f"{behaviour.digest}.pickle", pickled)
    helpers = ", ".join(f'__import__("{name}")' for name in sorted(behaviour.modules))
    text = MODULE.format(name=definition.__name__, version=behaviour.digest, helpers=helpers)
    _write(folder / f"{module}.py", text.encode())
    # Python would take a file of the same size from the same second for the one that it has compiled.
    for compiled in folder.glob(f"__pycache__/{module}.*"):
        compiled.unlink()
    sys.modules.pop(module, None)
    return module


def _write(file: Path, content: bytes) -> None:
    with replacing(file) as draft:
        draft.write_bytes(content)


def _defaults(definition: type, supplied: Iterable[str]) -> dict[str, Any]:
    """An argument with no default is null, until an override sets it."""
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {
        name: None if argument.default is argument.empty else argument.default
        for name, argument in inspect.signature(definition).parameters.items()
        if argument.kind in named and name not in supplied
    }


def _importable(definition: type | Callable[..., Any]) -> bool:
    module = sys.modules.get(definition.__module__)
    in_a_file = definition.__module__ != "__main__" and getattr(module, "__file__", None)
    return bool(in_a_file) and getattr(module, definition.__qualname__, None) is definition


class Behaviour:
    """A digest of a class's code and of all that it uses. Comments, layout and the cell do not count."""

    def __init__(self, definition: type) -> None:
        self.modules: set[str] = set()  # those that it uses
        self._seen: set[int] = set()
        self.digest = digest(self._described(definition))

    def _described(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, type | FunctionType):
            if _importable(value) or (value.__module__ == "builtins" and isinstance(value, type)):
                self.modules.add(value.__module__)
                return f"{value.__module__}.{value.__qualname__}"
            if id(value) in self._seen:
                return value.__name__
            self._seen.add(id(value))
        return self._parts(value)

    def _parts(self, value: Any) -> Any:
        match value:
            case type():
                members = {name: member for name, member in vars(value).items() if name not in BOOKKEEPING}
                return self._described([value.__bases__, members])
            case FunctionType():
                used = {n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__}
                enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
                signature = value.__defaults__, value.__kwdefaults__, str(value.__annotations__)
                return self._described([_without_docstring(value), signature, used, enclosed])
            case CodeType():
                return [value.co_code.hex(), value.co_names, self._described(value.co_consts)]
            case staticmethod() | classmethod():
                return self._described(value.__func__)
            case property():
                return self._described([value.fget, value.fset])
            case dict():
                return [[repr(key), self._described(item)] for key, item in value.items()]
            case list() | tuple():
                return [self._described(item) for item in value]
            case set() | frozenset():
                return sorted(map(repr, value))
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            return joblib.hash(value.detach().cpu().numpy())  # a tensor's pickle holds its address
        holds_tensors = "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)
        if holds_tensors or (not _importable(type(value)) and hasattr(value, "__dict__")):
            return self._described([type(value), vars(value)])
        return joblib.hash(cloudpickle.dumps(value) if callable(value) else value)


def _without_docstring(function: FunctionType) -> CodeType:
    code = function.__code__
    return (
        code.replace(co_consts=(None, *code.co_consts[1:]))
        if function.__doc__ in code.co_consts[:1]
        else code
    )


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
