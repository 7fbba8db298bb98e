"""The public face of Eq. 3's fit, which checks what it is given."""

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from aebench.errors import UserError, at_least
from aebench.lie import fit

MOST_FEATURES = 128  # the start holds d^2 numbers for each of 2000 pairs
MOST_UNKNOWNS = 4096  # a side of each round's linear system


def learn_generators(
    x: Tensor | ArrayLike, count: int = 1, *, neighbours: int = 2, rounds: int = 100
) -> Tensor:
    """Generators (count, d, d), in float64, of the group along which the rows x (row, d) lie."""
    for name, value in (("count", count), ("neighbours", neighbours), ("rounds", rounds)):
        at_least(name, value, 1)
    rows = x.detach().double() if isinstance(x, Tensor) else torch.tensor(np.array(x, dtype=float))
    if rows.ndim != 2 or len(rows) < 2 or not rows.numel() or not rows.isfinite().all():
        raise UserError(f"x must be two or more rows of finite numbers; its shape is {tuple(rows.shape)}.")
    if rows.shape[1] > MOST_FEATURES or count * rows.shape[1] > MOST_UNKNOWNS:
        raise UserError(
            f"{count} generators of {rows.shape[1]} features are too many. Project the rows on at most "
            f"{min(MOST_FEATURES, MOST_UNKNOWNS // count)} principal components first."
        )
    return fit.learn_generators(rows, count, neighbours=neighbours, rounds=rounds)
