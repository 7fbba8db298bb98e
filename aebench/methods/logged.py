"""The values that a method logs, from `self.log` to each member's mean over an epoch."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aebench.errors import UserError

LOSS, RECONSTRUCTION, PENALTY = "train_loss", "reconstruction", "penalty"
TAKEN = (LOSS, "val_error", "test_error")  # a record's own curves


class Logged(NamedTuple):
    """The outcome of a step, or the sum of several steps' outcomes."""

    names: tuple[str, ...]  # of the curves; a step's first is its loss
    values: Tensor  # (member, curve, row), each times its row's weight
    descents: int = 0  # the optimizer's steps on one batch


class EpochLog:
    """Sums stay on the device until the epoch is over."""

    def __init__(self) -> None:
        self.sums: dict[tuple[tuple[str, ...], int], Tensor] = {}  # by the names and the number of rows
        self.counts: Counter[tuple[tuple[str, ...], int]] = Counter()
        self.in_hook = False

    @contextmanager
    def noting_hook(self, running: bool) -> Iterator[None]:
        before, self.in_hook = self.in_hook, running
        try:
            yield
        finally:
            self.in_hook = before

    def add(self, logged: Logged, steps: int = 1) -> None:
        key = logged.names, logged.values.shape[2]
        self.sums[key] = self.sums[key] + logged.values if key in self.sums else logged.values
        self.counts[key] += steps

    def take(self) -> dict[str, list[float]]:
        """Each member's means, by curve. The log is then empty."""
        totals: dict[str, list[list[float]]] = defaultdict(list)
        counts: Counter[str] = Counter()
        for key, values in self.sums.items():
            for name, column in zip(key[0], values.sum(2).T.tolist(), strict=True):
                totals[name].append(column)
                counts[name] += self.counts[key]
        self.sums.clear()
        self.counts.clear()
        return {name: [sum(own) / counts[name] for own in zip(*totals[name], strict=True)] for name in totals}


def curve_name(name: str) -> str:
    return f"logged_{name}" if name in TAKEN else str(name)


def by_row(name: str, value: Any, like: Tensor) -> Tensor:
    """A logged value as a tensor like the rows' weights: (member, row)."""
    if isinstance(value, Real | np.bool_):
        return torch.full_like(like, float(value))
    if not isinstance(value, Tensor) or (value.ndim and len(value) != len(like)):
        given = (
            f"has the shape {tuple(value.shape)}"
            if isinstance(value, Tensor)
            else f"is a {type(value).__name__}"
        )
        raise UserError(
            f"The value logged as '{name}' {given}. Log a number, or a tensor with a value for each member, "
            "(member,), or for each of its rows, (member, row)."
        )
    value = value.detach().to(like)
    if value.ndim > 2 and value.shape[1] == like.shape[1]:
        return value.flatten(2).mean(2)
    if value.ndim and value.shape != like.shape:
        value = value.reshape(len(like), -1).mean(1, keepdim=True)
    return value.expand_as(like)
