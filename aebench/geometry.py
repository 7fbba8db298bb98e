"""The piecewise-affine geometry of your own `nn.Sequential`, or of a loaded model's `encode` or `decode`.

Inputs have a leading row axis. Results are float64 tensors on the CPU, without gradient, in which
inputs and outputs are flat. docs/guides/geometry.md lists the supported layers.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from aebench.cpa import jacobians
from aebench.cpa import partition as subdivision
from aebench.cpa.convert import Network, as_chain
from aebench.cpa.partition import LIMIT, Partition, Plane, Window, around
from aebench.cpa.regions import cross
from aebench.errors import UserError, at_least

__all__ = ["affine_map", "neighbour", "partition"]

_STEP = 1e-9  # past a boundary, relative to the distance from zero


class Neighbour(NamedTuple):
    distance: Tensor  # (row,), in lengths of the direction; inf where the ray never leaves its region
    a: Tensor  # (row, output, input); the row's own where the ray never leaves
    b: Tensor  # (row, output)


@torch.no_grad()
def affine_map(network: Network, x: Tensor) -> tuple[Tensor, Tensor]:
    """A (row, output, input) and b (row, output), with network(x) = A x + b on each row's region."""
    x = _rows("x", x)
    a, b = jacobians.affine_map(as_chain(network, tuple(x.shape[1:])), x.flatten(1).unsqueeze(0))
    return a[0].contiguous(), b[0]


@torch.no_grad()
def neighbour(network: Network, x: Tensor, direction: Tensor) -> Neighbour:
    """Where each ray x + t * direction first leaves its region, and the affine map of the one it enters."""
    x, direction = _rows("x", x), _rows("direction", direction)
    if direction.shape != x.shape:
        raise UserError(
            f"direction must have the shape of x, {tuple(x.shape)}, not {tuple(direction.shape)}."
        )
    chain = as_chain(network, tuple(x.shape[1:]))
    x, direction = x.flatten(1).unsqueeze(0), direction.flatten(1).unsqueeze(0)
    distance = cross(chain, x, direction).distance
    # Switching one unit is not always enough: a ReLU that wakes also wins the pooling window after it.
    past = distance + _STEP * (distance + (x.norm(dim=-1) + _STEP) / direction.norm(dim=-1))
    a, b = jacobians.affine_map(chain, x + past.nan_to_num(posinf=0.0).unsqueeze(-1) * direction)
    return Neighbour(distance[0], a[0].contiguous(), b[0])


def partition(
    network: Network, window: Window | None = None, *, through: Tensor | None = None, limit: int = LIMIT
) -> Partition:
    """The exact regions on the window ((left, right), (bottom, top)) of a 2-D input.

    With `through`, three rows of any input, the window lies on their plane, and by default holds them.
    More than `limit` regions are refused as soon as that many are found.
    """
    if through is None:
        if window is None:
            raise UserError("Give a window of a 2-D input, or three rows as `through`.")
        shape, plane = torch.Size([2]), Plane.whole(2)
    else:
        samples = _rows("through", through)
        if len(samples) != 3:
            raise UserError(f"through must hold three rows, not {len(samples)}.")
        shape, plane = samples.shape[1:], Plane.through(samples.flatten(1))
        window = around(plane.project(samples.flatten(1))) if window is None else window
    return subdivision.partition(
        [as_chain(network, tuple(shape))], plane, _checked(window), at_least("limit", limit, 1)
    )


def _rows(name: str, values: Tensor) -> Tensor:
    rows = torch.as_tensor(values, dtype=torch.float64, device="cpu").detach()
    if rows.ndim < 2 or not rows.numel():
        raise UserError(
            f"{name} must hold rows along its first axis, not have the shape {tuple(rows.shape)}."
        )
    if not rows.isfinite().all():
        raise UserError(f"{name} has values that are missing or not finite.")
    return rows


def _checked(window: Window) -> Window:
    try:
        (left, right), (bottom, top) = sides = [[float(end) for end in side] for side in window]
        if 0 < right - left < math.inf and 0 < top - bottom < math.inf:
            return sides
    except (TypeError, ValueError):
        pass
    raise UserError(f"window must be ((left, right), (bottom, top)), finite and ascending, not {window}.")
