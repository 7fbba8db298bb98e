"""The three ways to corrupt a row (Vincent et al., 2010)."""

import math

import torch
from torch import Tensor

from aebench.errors import one_of
from aebench.nets.streams import Streams

HIGHEST_LEVELS = {"gaussian": math.inf, "masking": 1.0, "salt_pepper": 1.0}


def highest_level(kind: str, key: str = "model.corruption") -> float:
    return HIGHEST_LEVELS[one_of(key, kind, HIGHEST_LEVELS)]


def corrupted(x: Tensor, kind: str, level: Tensor, random: Streams, stream: str) -> Tensor:
    """`level` (member, 1) is a standard deviation, or the fraction of the features that is hit."""
    level = level.unsqueeze(-1)
    if kind == "gaussian":
        return torch.addcmul(x, level, random.normal(stream, x.shape[1:]))
    draw = random.uniform(stream, x.shape[1:])
    if kind == "masking":
        return x * (draw >= level)
    low, high = x.detach().amin((1, 2), keepdim=True), x.detach().amax((1, 2), keepdim=True)
    return torch.where(draw >= level, x, torch.where(draw < level / 2, low, high))
