"""Comparisons within one data set, paired by seed and fold.

Every sweep ends with these, so they use `scipy.special`, which loads far faster than `scipy.stats`.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtr, stdtrit

from aebench.results.problems import problem
from aebench.results.resampling import correction
from aebench.results.selection import Row
from aebench.spec.metric import Metric

ALPHA = 0.05
MIN_PAIRS = 3
ROUNDING = 1e-9  # differences below this are ties
FLOAT32 = 1e-5  # and so are scores that agree to this share, as PCA and a network that starts at PCA do


@dataclass(frozen=True)
class Difference:
    """A mean difference of costs, its interval at level ALPHA, and the two-sided p-value."""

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
    def first(self) -> bool:
        """Whether it is the best, or equals it."""
        return self.best is not None and mean_difference(self.row, self.best) < ROUNDING

    @property
    def marked(self) -> bool:
        """Whether it is first, or was tested and not found worse."""
        return self.first or (self.behind is not None and (self.behind.p >= ALPHA or self.behind.mean <= 0))


def mean_and_std(row: Row) -> tuple[float, float]:
    """Of the test errors over seeds and folds; NaN where there are too few."""
    errors = list(row.errors.values())
    mean = math.fsum(errors) / len(errors) if errors else math.nan
    # About the first error, so that equal errors have no spread from rounding.
    return mean, float(np.std(np.subtract(errors, errors[0]), ddof=1)) if len(errors) > 1 else math.nan


def mean_error(row: Row) -> float:
    return mean_and_std(row)[0]


def mean_cost(row: Row) -> float:
    """The mean on the scale where differences are compared, with lower as better."""
    return float(row.metric.costs(mean_error(row)))


def tied(costs: ArrayLike, metric: Metric) -> np.ndarray:
    """Along the last axis, each cost becomes the lowest that differs from it only by rounding."""
    costs = np.asarray(costs, dtype=float)
    own, others = costs[..., :, None], costs[..., None, :]
    margin = FLOAT32 * (1 if metric.scale == "log" else np.abs(own))
    return np.where(np.abs(own - others) <= margin, others, own).min(-1)


def mean_difference(row: Row, other: Row) -> float:
    ours, theirs = tied([mean_cost(row), mean_cost(other)], row.metric)
    return float(ours - theirs)


def t_test(
    differences: np.ndarray, overlap: float = 0.0, freedom: float = math.inf, step: float = 0.0
) -> Difference:
    """The paired t-test, with the variance of the mean widened from s²/n to s²(1/n + overlap).

    `freedom` caps the degrees of freedom. Scores that move in steps often differ by the same amount in
    every split by chance, so s² is at least the variance of rounding two numbers to `step`.
    """
    n, mean = len(differences), float(differences.mean())
    variance = max(differences.var(ddof=1), step**2 / 6)
    error, freedom = math.sqrt(variance * (1 / n + overlap)), min(n - 1, freedom)
    if error < ROUNDING:
        return Difference(mean, mean, mean, float(abs(mean) < ROUNDING), n)
    margin = error * float(stdtrit(freedom, 1 - ALPHA / 2))
    return Difference(mean, mean - margin, mean + margin, 2 * float(stdtr(freedom, -abs(mean) / error)), n)


def one_row(row: Row) -> float:
    """What one test row is worth, if every score is a share of its test rows; otherwise 0."""
    sizes = np.array([record.dataset.test for record in row.scored.values()])
    counts = row.metric.costs(list(row.errors.values())) * sizes
    return 1 / sizes.min() if sizes.all() and np.allclose(counts, counts.round(), 1e-6, 0) else 0.0


def difference(row: Row, other: Row) -> Difference | None:
    """`row`'s cost minus `other`'s, over the splits that both finished, if there are enough."""
    ours, theirs = row.errors, other.errors
    splits = [split for split in ours if split in theirs]
    # Records of format 1 say less about their splits, so ask the newer row.
    witness = max(row, other, key=lambda candidate: candidate.trials[0].dataset.redrawn is not None)
    if len(splits) < MIN_PAIRS or not (repeats := correction(witness, splits)):
        return None
    first, second = tied(row.metric.costs([(ours[split], theirs[split]) for split in splits]), row.metric).T
    return t_test(first - second, *repeats, step=min(one_row(row), one_row(other)))


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) step-down adjustment, in the order given."""
    order = np.argsort(p_values)
    steps = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(steps, 1.0)[np.argsort(order)].tolist()


def standings(rows: Iterable[Row]) -> list[Standing]:
    """Test each row against the one with the best mean on its problem. Keeps the rows' order."""
    found = [Standing(row) for row in rows]
    contests = defaultdict(list)
    for standing in found:
        if standing.row.errors:
            contests[problem(standing.row)].append(standing)
    for contest in contests.values():
        best = min(contest, key=lambda standing: mean_cost(standing.row))
        for standing in contest:
            standing.best = best.row
        # The same errors pick the best, so any pair could have been the one tested: adjust for them all.
        pairs = combinations([best, *(standing for standing in contest if standing is not best)], 2)
        tested = [(a, b, test) for a, b in pairs if (test := difference(b.row, a.row))]
        for (first, second, test), p in zip(tested, holm([test.p for *_, test in tested]), strict=True):
            if first is best:
                second.behind = replace(test, p=p)
    return found
