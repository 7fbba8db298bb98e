"""Comparisons across data sets, after Demšar (JMLR 7, 2006)."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from aebench.results.paired import ALPHA, holm, mean_cost, tied
from aebench.results.selection import Row
from aebench.spec.metric import Metric

MethodKey = tuple[str, str]  # method, variant
TWINS = ("ucr/FiftyWords", "ucr/WordSynonyms")  # the same 905 series, reversed in time and relabelled
DECIMALS = 9  # means that agree to here are tied
SHUFFLES = 20_000  # a p-value near 0.05 is then right to 0.003


def method_key(row: Row) -> MethodKey:
    return row.method, row.variant


def repeated(data: list[str], metric: Metric) -> list[str]:
    """The data sets that are no further evidence. Where rows are rebuilt, other labels make no difference."""
    return [TWINS[1]] if set(TWINS) <= set(data) and metric.target.startswith("aebench.metrics.rows.") else []


def sets_needed(comparisons: int = 1) -> int:
    """The fewest data sets on which a clean sweep, whose p-value is 2 / 2^n, survives Holm's adjustment."""
    return math.floor(math.log2(2 * comparisons / ALPHA)) + 1


def _ranks(values: np.ndarray) -> np.ndarray:
    """Along the last axis, from 1. Ties share the average."""
    ranks = pd.DataFrame(np.atleast_2d(values).round(DECIMALS)).rank(axis="columns")
    return ranks.to_numpy().reshape(values.shape)


@cache
def _sum_chances(steps: tuple[int, ...]) -> np.ndarray:
    """Item s is the chance that a random subset of `steps` sums to at most s."""
    chances = np.zeros(sum(steps) + 1)
    chances[0] = 1
    for step in steps:
        chances[step:] = chances[step:] + chances[:-step]
        chances /= 2
    return chances.cumsum()


def wilcoxon(differences: np.ndarray) -> tuple[float, float]:
    """The smaller rank sum, with zeros split between the signs, and its two-sided p-value.

    The p-value counts every flip of the signs. SciPy's exact one assumes that there are no zeros or ties.
    """
    signs, ranks = np.sign(differences.round(DECIMALS)), _ranks(np.abs(differences))
    smaller = min(ranks[signs > 0].sum(), ranks[signs < 0].sum())
    doubled = tuple(sorted(round(2 * rank) for rank in ranks[signs != 0]))  # shared ranks end in a half
    p = min(1.0, 2 * _sum_chances(doubled)[round(2 * smaller)])
    return float(smaller + ranks[signs == 0].sum() / 2), float(p)


def friedman(scores: np.ndarray) -> tuple[float, float]:
    """The statistic of `scores` (data, method), corrected for ties, and its p-value from seeded shuffles.

    The usual chi-squared p-value can be a third of the true one where many scores are tied.
    """
    centred = _ranks(scores) - (scores.shape[1] + 1) / 2
    if not centred.any():
        return 0.0, 1.0
    rng, sums = np.random.default_rng(0), np.zeros((SHUFFLES, scores.shape[1]))
    for ranks in np.sort(centred):
        sums += rng.permuted(np.broadcast_to(ranks, sums.shape), axis=1)
    observed = np.square(centred.sum(0)).sum()
    p = (1 + np.count_nonzero(np.square(sums).sum(1) >= observed)) / (1 + SHUFFLES)
    return float((scores.shape[1] - 1) * observed / np.square(centred).sum()), float(p)


@dataclass(frozen=True)
class Ranking:
    """Entrants, best first, on the data sets where all of them have a result.

    `scipy.stats` takes most of a second to load, so it is imported only where there is enough to test.
    """

    methods: list[MethodKey]
    data: list[str]
    scores: np.ndarray  # (data, method) the means, as costs
    ranks: np.ndarray  # (method,) mean ranks
    repeats: list[str]  # data sets left out because another holds the same rows

    @property
    def testable(self) -> bool:
        return len(self.methods) > 1 and len(self.data) >= sets_needed()

    @property
    def rank_errors(self) -> np.ndarray:
        """The standard error of each mean rank."""
        return _ranks(self.scores).std(0, ddof=1) / math.sqrt(len(self.data))

    def change(self, i: int, j: int) -> np.ndarray:
        """Place i's scores minus place j's: (data,), with ties exactly zero."""
        return (self.scores[:, i] - self.scores[:, j]).round(DECIMALS)

    def sets_won(self, i: int) -> int:
        """The data sets on which nothing is ahead of place i."""
        return int(np.count_nonzero((self.scores[:, i] - self.scores.min(1)).round(DECIMALS) == 0))

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.methods)), 2))

    @cached_property
    def friedman(self) -> tuple[float, float] | None:
        """The statistic, corrected for ties, and its p-value. Two methods need no such test."""
        if not self.testable or len(self.methods) < 3:
            return None
        return friedman(self.scores)

    @cached_property
    def adjusted(self) -> dict[tuple[int, int], float]:
        """Holm-adjusted Wilcoxon p-values of all pairs; none where no outcome could be significant."""
        if not self.testable or len(self.data) < sets_needed(len(self.pairs)):
            return {}
        raw = [wilcoxon(self.change(i, j))[1] for i, j in self.pairs]
        return dict(zip(self.pairs, holm(raw), strict=True))

    @cached_property
    def critical_difference(self) -> float:
        """The difference in mean rank at which Nemenyi's test separates two methods."""
        from scipy import stats

        k = len(self.methods)
        q = stats.studentized_range.ppf(1 - ALPHA, k, np.inf) / math.sqrt(2)
        return float(q * math.sqrt(k * (k + 1) / (6 * len(self.data))))

    def differ(self, i: int, j: int) -> bool:
        """Whether places i < j are told apart: by Wilcoxon where it has the power, else by Nemenyi."""
        if not self.testable or (self.friedman and self.friedman[1] >= ALPHA):
            return False
        if self.adjusted:
            return self.adjusted[i, j] < ALPHA
        return bool(self.ranks[j] - self.ranks[i] > self.critical_difference)

    def cliques(self) -> list[tuple[int, int]]:
        """The longest runs of places, as (first, last), within which no pair differs."""
        found: list[tuple[int, int]] = []
        for first in range(len(self.methods)):
            last = first
            while last + 1 < len(self.methods) and not any(
                self.differ(i, last + 1) for i in range(first, last + 1)
            ):
                last += 1
            if last > first and (not found or last > found[-1][1]):
                found.append((first, last))
        return found


def rank(rows: list[Row], focus: MethodKey | None = None) -> Ranking:
    """Rank rows of one task and condition, on the largest block of data sets and methods with no blank.

    The block holds the `focus`, however few its data sets.
    """
    means: dict[str, dict[MethodKey, float]] = defaultdict(dict)
    for row in rows:
        if row.errors:
            means[row.data][method_key(row)] = mean_cost(row)

    def covered(field: set[MethodKey]) -> list[str]:
        return [data for data, results in sorted(means.items()) if field <= results.keys()]

    fields = [a.keys() & b.keys() for a in means.values() for b in means.values()]
    fields.append(set.intersection(*fields) if fields else set())
    field = max(fields, key=lambda f: (len(f) > 1, focus in f, len(f) * len(covered(f)), len(f)))
    data, methods = covered(field), sorted(field)
    repeats = repeated(data, rows[0].metric)
    data = [name for name in data if name not in repeats]
    if not data:
        return Ranking([], [], np.empty((0, 0)), np.empty(0), [])
    scores = tied([[means[name][e] for e in methods] for name in data], rows[0].metric)
    ranks = _ranks(scores).mean(0)
    order = np.lexsort((scores.mean(0), ranks))
    return Ranking([methods[i] for i in order], data, scores[:, order], ranks[order], repeats)
