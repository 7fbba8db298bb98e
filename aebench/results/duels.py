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
    mean_gap,
    t_test,
    tied,
)
from aebench.results.ranking import Entrant, entrant, repeated, sets_needed, wilcoxon
from aebench.results.selection import Row


@dataclass(frozen=True)
class Duel:
    rival: Entrant
    data: list[str]  # the sets on which both have a result
    gaps: np.ndarray  # our cost minus the rival's: on each data set or, if there is one, in each split
    interval: Difference | None  # of the mean gap, not adjusted
    p: float | None  # adjusted for the number of rivals

    @property
    def mean(self) -> float:
        mean = float(self.gaps.mean())
        return mean if abs(mean) >= ROUNDING else 0.0

    @property
    def tally(self) -> tuple[int, int, int]:
        """Wins, ties and losses."""
        wins, losses = int((self.gaps < -ROUNDING).sum()), int((self.gaps > ROUNDING).sum())
        return wins, len(self.gaps) - wins - losses, losses

    @property
    def significant(self) -> bool:
        """A rank test can point away from a mean that one data set has carried. That proves nothing."""
        wins, _, losses = self.tally
        return self.p is not None and self.p < ALPHA and (wins - losses) * self.mean < 0


def duels(rows: list[Row], focus: Entrant) -> list[Duel]:
    """Each uses all the data sets that the two share. The strongest rival comes first.

    The focus was named before the results were seen, so Holm's adjustment need only cover its own pairs.
    """
    results: dict[Entrant, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if row.errors:
            results[entrant(row)][row.data] = row
    ours = results.pop(focus, {})
    found = [_duel(ours, theirs) for theirs in results.values() if ours.keys() & theirs.keys()]
    adjusted = iter(holm([duel.p for duel in found if duel.p is not None]))
    found = [duel if duel.p is None else replace(duel, p=next(adjusted)) for duel in found]
    return sorted(found, key=lambda duel: -duel.mean)


def _duel(ours: dict[str, Row], theirs: dict[str, Row]) -> Duel:
    shared = sorted(ours.keys() & theirs.keys())
    row, other = ours[shared[0]], theirs[shared[0]]
    data = [name for name in shared if name not in repeated(shared, row.metric)]
    gaps = np.array([mean_gap(ours[name], theirs[name]) for name in data])
    if len(data) > 1:
        interval = t_test(gaps) if len(data) >= MIN_PAIRS else None
        p = wilcoxon(gaps)[1] if len(data) >= sets_needed() else None
        return Duel(entrant(other), data, gaps, interval, p)
    if pairs := [
        (error, other.errors[split]) for split, error in row.errors.items() if split in other.errors
    ]:
        gaps = np.subtract(*tied(row.metric.costs(pairs), row.metric).T)
    interval = difference(row, other)
    return Duel(entrant(other), data, gaps, interval, interval.p if interval else None)


def best_variant(rows: list[Row], method: str) -> Entrant | None:
    """The method's variant with the most data sets and, among those, the best validation scores."""
    costs: dict[Entrant, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.method == method and row.errors:
            scores = [record.val_error or 0.0 for record in row.chosen.values()]
            costs[entrant(row)][row.data] = float(row.metric.costs(fmean(scores)))
    return min(costs, key=lambda who: (-len(costs[who]), fmean(costs[who].values())), default=None)
