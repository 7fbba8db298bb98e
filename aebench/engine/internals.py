"""What tracing needs of torch that has no public name. If a release changes any of it, training is eager."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from aebench.engine.tape import Unreplayable


class _Absent:
    def __enter__(self) -> None:
        raise Unreplayable("this version of torch cannot be traced")

    def __exit__(self, *_: Any) -> None: ...


DispatchMode: Any
try:
    from torch.utils._python_dispatch import TorchDispatchMode as DispatchMode
except ImportError:
    DispatchMode = _Absent


def storage_of(tensor: Tensor) -> int:
    """Equal for tensors that share their memory, also where that is empty."""
    return tensor.untyped_storage()._cdata


def changes_arguments(operation: Any) -> bool:
    return operation._schema.is_mutable


def arguments_changed(operation: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    declared = operation._schema.arguments
    given = dict(zip([argument.name for argument in declared], args, strict=False)) | kwargs
    return [given.get(each.name) for each in declared if each.alias_info and each.alias_info.is_write]


def overload_name(operation: Any) -> str:
    return operation._overloadname


def times_changed(tensor: Tensor) -> int:
    return 0 if tensor.is_inference() else tensor._version


def gradient_hooks(tensor: Tensor) -> list[Callable[..., Any]]:
    return list((tensor._backward_hooks or {}).values())
