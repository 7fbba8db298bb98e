"""Stand-ins for the torch functions that would be wrong in a stack, while a user's module runs."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

Replacements = dict[Any, Callable[..., Any]]  # for each torch function, what is called in its place
# How many trailing axes share one draw.
DROPOUTS = {functional.dropout: 0, functional.dropout1d: 1, functional.dropout2d: 2, functional.dropout3d: 3}


class Substitutes(TorchFunctionMode):
    """Calls `table[function]` in place of each function that is in the table."""

    def __init__(self, table: Replacements) -> None:
        super().__init__()
        self.table = table

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        return self.table.get(func, func)(*args, **(kwargs or {}))


def dropout(
    keep: Callable[[Sequence[int], float], Tensor],
    shared: int,
    x: Tensor,
    p: float = 0.5,
    training: bool = True,
    inplace: bool = False,
) -> Tensor:
    """`keep(shape, p)` gives the member's own mask, with its scale."""
    if not training or p == 0:
        return x
    mask = keep((*x.shape[: x.ndim - shared], *[1] * shared), p).to(x.dtype)
    return x.mul_(mask) if inplace else x * mask


def batch_norm(
    real: Tensor | None,
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """By the statistics of the rows where `real` (row,) is 1; a lone value gets the running ones."""
    cells = x.reshape(*x.shape[:2], -1)  # (row, channel, position)
    mean, variance = running_mean, running_var
    if training:
        known = real is not None and len(x) % len(real) == 0  # the module may have folded time into the rows
        share = (
            real.repeat_interleave(len(x) // len(real)) if real is not None and known else x.new_ones(len(x))
        )
        count, share = share.sum() * cells.shape[2], share.unsqueeze(1)
        mean = (cells.sum(2) * share).sum(0) / count
        if running_mean is not None:
            mean = mean.where(count > 1, running_mean)
    centred = cells - mean.unsqueeze(1)
    if training:
        variance = ((centred * centred).sum(2) * share).sum(0) / count
        if running_mean is not None:
            variance = variance.where(count > 1, running_var)
            unbiased = variance.detach() * count / (count - 1).clamp_min(1)
            running_mean.add_(momentum * (mean.detach() - running_mean))
            running_var.add_(momentum * (unbiased - running_var))
    scale = (variance + eps).rsqrt()
    return _by_channel(centred, scale if weight is None else scale * weight, bias).reshape(x.shape)


def _by_channel(cells: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    cells = cells if weight is None else cells * weight.unsqueeze(1)
    return cells if bias is None else cells + bias.unsqueeze(1)


def _standardised(x: Tensor, eps: float) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred * (centred.square().mean(-1, keepdim=True) + eps).rsqrt()


def _layer_norm(
    x: Tensor,
    shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    normal = _standardised(x.reshape(-1, math.prod(shape)), eps).reshape(x.shape)
    normal = normal if weight is None else normal * weight
    return normal if bias is None else normal + bias


def _group_norm(
    x: Tensor, groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    normal = _standardised(x.reshape(len(x), groups, -1), eps)
    return _by_channel(normal.reshape(*x.shape[:2], -1), weight, bias).reshape(x.shape)


def _instance_norm(x: Tensor, **options: Any) -> Tensor:
    if not options["use_input_stats"]:
        return functional.instance_norm(x, **options)
    return _group_norm(x, x.shape[1], options["weight"], options["bias"], options["eps"])


# Torch's fused norms take their saved statistics for constants from the third derivative on, and the
# gradient of a penalty on a decoder's Jacobian is a third derivative. Its hardsigmoid has no second.
DIFFERENTIABLE: Replacements = {
    functional.layer_norm: _layer_norm,
    functional.group_norm: _group_norm,
    functional.instance_norm: _instance_norm,
    functional.hardsigmoid: lambda x, inplace=False: (x / 6 + 0.5).clamp(0, 1),
}
