"""A step on meta tensors, which stand in for a GPU: they hold no values for the host to read."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from aebench.engine.internals import DispatchMode
from aebench.engine.tracing import tensors_in
from aebench.nets.optimizer import Gradients, Scale
from aebench.testing.checks import Breach
from aebench.testing.fixture import RATE, Candidate
from aebench.training.supervisor import Supervisor

# On CUDA these read a value, a result's size or a solver's status back to the host.
WAITING = {
    *("_local_scalar_dense", "is_nonzero", "equal", "allclose", "nonzero", "masked_select", "bincount"),
    *("_unique2", "unique_dim", "unique_consecutive", "linalg_matrix_exp", "_linalg_check_errors"),
    *("_linalg_svd", "_linalg_eigh", "linalg_eig", "linalg_lstsq", "linalg_pinv"),
}
COPIED = "a tensor is copied from the host in every step. Keep it as an attribute of the method."


class NoLiterals(TorchFunctionMode):
    """A meta tensor that is made from Python's numbers never reaches the dispatcher."""

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        literal = func in (torch.tensor, torch.as_tensor, Tensor.new_tensor)
        if literal and result.is_meta and not (args and isinstance(args[-1], Tensor)):
            raise Breach(COPIED)
        return result


class OnDevice(DispatchMode):
    """Raises at any operation that would fail on a GPU, or make the host wait for it."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        tensors = tensors_in([args, list(kwargs.values())])
        target = kwargs.get("device")
        if any(tensor.is_meta for tensor in tensors):
            masked = name == "index" and any(tensor.dtype == torch.bool for tensor in tensors[1:])
            if name in WAITING or masked or (name == "_to_copy" and target and target.type == "cpu"):
                raise Breach(
                    f"{func} makes the host wait for the device in every step. Avoid .item(), `if tensor`, "
                    "indexing by a mask and solvers that check their result; or pass gpu=False."
                )
            if any(not tensor.is_meta and tensor.ndim for tensor in tensors):
                raise Breach(
                    f"{func} is given a CPU tensor. Make tensors with device=x.device, or keep them as "
                    "attributes of the method."
                )
        elif name == "_to_copy" and target and target.type == "meta":
            raise Breach(COPIED)
        return func(*args, **kwargs)


def step_stays_on_device(candidate: Candidate) -> None:
    trio = candidate.trio(dtype=torch.float32)
    trio.move(torch.device("meta"))
    trio.method.use_optimizer([RATE, RATE, 2 * RATE])
    method, rates = trio.method, trio.batch.x.new_zeros(3)

    def descend(gradients: Gradients, scale: Scale) -> None:
        """With the rates on the device, as in a CUDA graph, wherever torch can do that on meta tensors."""
        method.optimizer.descend(gradients, scale, rates if isinstance(scale, Tensor) else None)

    with NoLiterals(), OnDevice(), Supervisor(method, strict=False):
        method.learn_from(trio.batch, descend)
