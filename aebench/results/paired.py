"""Comparisons within one data set, paired by seed and fold.

Every sweep ends with these, so they use `scipy.special`, which loads far faster than `scipy.stats`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from aebench.results.selection import DIGEST, Row, text

ALPHA = 0.05
MIN_PAIRS = 3
ROUNDING = 1e-9  # differences below this are ties
SPLIT_KEYS = (DIGEST, "folds", "data.train_size", "data.test_size")  # these change the problem itself


@dataclass(frozen=True)
class Difference:
    """A mean difference on the task's scale, its interval at level ALPHA, and the two-sided p-value."""

    mean: float
    low: float
    high: float
    p: float
    n: int


@dataclass
class Standing:
    """A row's place among those that solve the same problem."""

    row: Row
    best: Row | None = None  # None if the row has no result
    behind: Difference | None = None  # row minus best, p adjusted; None for the best or too few pairs

    @property
    def marked(self) -> bool:
        """Whether it is the best, equals it, or was tested and not found worse."""
        if self.behind:
            return self.behind.p >= ALPHA or self.behind.mean <= 0
        return self.best is not None and math.isclose(mean_error(self.row), mean_error(self.best))


def mean_and_std(row: Row) -> tuple[float, float]:
    """Of the test errors over seeds and folds; NaN where there are too few."""
    errors = list(row.errors.values())
    mean = math.fsum(errors) / len(errors) if errors else math.nan
    # About the first error, so that equal errors have no spread from rounding.
    return mean, float(np.std(np.subtract(errors, errors[0]), ddof=1)) if len(errors) > 1 else math.nan


def mean_error(row: Row) -> float:
    return mean_and_std(row)[0]


def scaled(task: str, errors: ArrayLike) -> np.ndarray:
    """Errors on the scale where differences are compared: squared errors span decades, so take logs."""
    errors = np.asarray(errors, dtype=float)
    return np.log(np.maximum(errors, np.finfo(np.float32).tiny)) if task == "reconstruction" else errors


def overlap(row: Row) -> float:
    """Test rows per training row where splits are drawn from one pool (Nadeau and Bengio, 2003)."""
    if folds := row.fixed.get("folds"):
        return 1 / (folds - 1)
    # Data with no test part of its own has a fifth drawn anew by each seed. A fixed test part of just
    # that size is taken for such a draw, which can only widen an interval.
    rows, test = (row.trials[0].dataset.get(part, 0) for part in ("rows", "test"))
    return 1 / 4 if rows and abs(test - rows / 5) <= 1 + rows / 100 else 0.0


def t_test(differences: np.ndarray, overlap: float = 0.0) -> Difference:
    """The paired t-test, with the variance of the mean widened from s²/n to s²(1/n + overlap)."""
    n, mean = len(differences), float(differences.mean())
    error = math.sqrt(differences.var(ddof=1) * (1 / n + overlap))
    if error < ROUNDING:
        return Difference(mean, mean, mean, float(abs(mean) < ROUNDING), n)
    margin = error * float(stdtrit(n - 1, 1 - ALPHA / 2))
    return Difference(mean, mean - margin, mean + margin, 2 * float(stdtr(n - 1, -abs(mean) / error)), n)


def difference(row: Row, other: Row) -> Difference | None:
    """`row` minus `other` over the splits that both finished, if there are enough."""
    ours, theirs = row.errors, other.errors
    pairs = [(error, theirs[split]) for split, error in ours.items() if split in theirs]
    if len(pairs) < MIN_PAIRS:
        return None
    first, second = scaled(row.task, pairs).T
    return t_test(first - second, overlap(row))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    steps = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(steps, 1.0)[np.argsort(order)].tolist()


def problem(row: Row) -> tuple[str, ...]:
    """Equal for rows that are trained and scored on the same rows of the same data."""
    return row.task, row.data, *(text(row.fixed.get(key)) for key in SPLIT_KEYS)


def standings(rows: Iterable[Row]) -> list[Standing]:
    """Test each row against the one with the lowest mean on its problem. Keeps the rows' order."""
    found = [Standing(row) for row in rows]
    contests = defaultdict(list)
    for standing in found:
        if standing.row.errors:
            contests[problem(standing.row)].append(standing)
    for contest in contests.values():
        best = min((standing.row for standing in contest), key=mean_error)
        for standing in contest:
            standing.best = best
        tested = [(s, gap) for s in contest if s.row is not best and (gap := difference(s.row, best))]
        for (standing, gap), p in zip(tested, holm([gap.p for _, gap in tested]), strict=True):
            standing.behind = replace(gap, p=p)
    return found
