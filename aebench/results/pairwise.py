"""One method against each of the others: the question of a paper that proposes it."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from aebench.results.paired import (
    ALPHA,
    MIN_PAIRS,
    ROUNDING,
    Difference,
    difference,
    holm,
    mean_difference,
    t_test,
    tied,
)
from aebench.results.ranking import MethodKey, method_key, repeated, sets_needed, wilcoxon
from aebench.results.selection import Row


@dataclass(frozen=True)
class Comparison:
    other: MethodKey
    data: list[str]  # the sets on which both have a result
    differences: np.ndarray  # our cost minus the other's: on each data set or, if there is one, in each split
    interval: Difference | None  # of the mean difference, not adjusted
    p: float | None  # adjusted for the number of other methods

    @property
    def mean(self) -> float:
        mean = float(self.differences.mean())
        return mean if abs(mean) >= ROUNDING else 0.0

    @property
    def tally(self) -> tuple[int, int, int]:
        """Wins, ties and losses."""
        wins, losses = int((self.differences < -ROUNDING).sum()), int((self.differences > ROUNDING).sum())
        return wins, len(self.differences) - wins - losses, losses

    @property
    def significant(self) -> bool:
        """A rank test can point away from a mean that one data set has carried. That proves nothing."""
        wins, _, losses = self.tally
        return self.p is not None and self.p < ALPHA and (wins - losses) * self.mean < 0


def compare(rows: list[Row], focus: MethodKey) -> list[Comparison]:
    """Each uses all the data sets that the two share. The strongest of them comes first.

    The focus was named before the results were seen, so Holm's adjustment need only cover its own pairs.
    """
    results: dict[MethodKey, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if row.errors:
            results[method_key(row)][row.data] = row
    ours = results.pop(focus, {})
    found = [_comparison(ours, theirs) for theirs in results.values() if ours.keys() & theirs.keys()]
    adjusted = iter(holm([pair.p for pair in found if pair.p is not None]))
    found = [pair if pair.p is None else replace(pair, p=next(adjusted)) for pair in found]
    return sorted(found, key=lambda pair: -pair.mean)


def _comparison(ours: dict[str, Row], theirs: dict[str, Row]) -> Comparison:
    shared = sorted(ours.keys() & theirs.keys())
    row, other = ours[shared[0]], theirs[shared[0]]
    data = [name for name in shared if name not in repeated(shared, row.metric)]
    differences = np.array([mean_difference(ours[name], theirs[name]) for name in data])
    if len(data) > 1:
        interval = t_test(differences) if len(data) >= MIN_PAIRS else None
        p = wilcoxon(differences)[1] if len(data) >= sets_needed() else None
        return Comparison(method_key(other), data, differences, interval, p)
    if pairs := [
        (error, other.errors[split]) for split, error in row.errors.items() if split in other.errors
    ]:
        differences = np.subtract(*tied(row.metric.costs(pairs), row.metric).T)
    interval = difference(row, other)
    return Comparison(method_key(other), data, differences, interval, interval.p if interval else None)


def best_variant(rows: list[Row], method: str) -> MethodKey | None:
    """The method's variant with the most data sets and, among those, the best validation scores."""
    costs: dict[MethodKey, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.method == method and row.errors:
            scores = [record.val_error or 0.0 for record in row.chosen.values()]
            costs[method_key(row)][row.data] = float(row.metric.costs(fmean(scores)))
    return min(costs, key=lambda who: (-len(costs[who]), fmean(costs[who].values())), default=None)
