"""Straight lines across the gaps of series, in operations that can be replayed and exported."""

import torch
from torch import Tensor

FAR = 1e30  # steps to a known value, where there is none


def interpolated(series: Tensor, missing: Tensor) -> Tensor:
    """A straight line across each gap of the last axis, and the nearest value at its ends.

    A series with no known value stays as it is.
    """
    (before, since), (after, until) = (_nearest(series, missing, side) for side in (1, -1))
    share = since / (since + until).clamp_min(1)
    return before * (1 - share) + after * share


def _nearest(values: Tensor, missing: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The nearest known value on one side, and its distance. The reach doubles, as ONNX has no cummax."""

    def moved(x: Tensor, steps: int) -> Tensor:
        edge = torch.full_like(x[..., :steps], FAR)
        return torch.cat([edge, x[..., :-steps]] if side > 0 else [x[..., steps:], edge], -1)

    distance = missing.to(values.dtype) * FAR
    for power in range((values.shape[-1] - 1).bit_length()):
        further = moved(distance, 2**power) + 2**power
        values = moved(values, 2**power).where(further < distance, values)
        distance = torch.minimum(further, distance)
    return values, distance
