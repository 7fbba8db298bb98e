"""The search for a row's nearest training rows, as tensor operations that can be exported."""

import torch
from torch import Tensor

HELD_DISTANCES = 1 << 22


def nearest_rows(x: Tensor, rows: Tensor, k: int) -> Tensor:
    """(row, k): the numbers of the `rows` that are nearest to each of x, the nearest first."""
    sizes = rows.square().sum(1)
    found = [(sizes - 2 * piece @ rows.T).topk(k, largest=False).indices for piece in pieces(x, len(rows))]
    return torch.cat(found)


def pieces(x: Tensor, others: int) -> tuple[Tensor, ...]:
    """x in parts whose distances from so many other rows fit in memory. An exported graph takes it whole."""
    return (x,) if torch.compiler.is_exporting() else x.split(max(1, HELD_DISTANCES // others))
