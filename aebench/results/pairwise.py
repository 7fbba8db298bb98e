"""Pairwise comparisons that were named beforehand: a method against each other one, or against its parts."""

from collections import defaultdict
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np

from aebench.results.footing import unequal_keys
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

MethodPair = tuple[MethodKey, MethodKey]


@dataclass(frozen=True)
class Comparison:
    ours: MethodKey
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

    def numbers(self) -> dict[str, float | None]:
        """As the CSV files name them."""
        low, high = (self.interval.low, self.interval.high) if self.interval else (None, None)
        tally = dict(zip(("wins", "ties", "losses"), self.tally, strict=True))
        test = {"gap": self.mean, "gap_low": low, "gap_high": high, "p_holm": self.p}
        return {"data_sets": len(self.data), **tally, **test}


def matched_pairs(rows: list[Row], method: str) -> list[MethodPair]:
    """Each other method's variants, with the variant of `method` that was trained most like them.

    So `net.latent=8` meets `net.latent=8`. Among variants that match as well, validation rows choose.
    """
    variants = {method_key(row): row for row in rows if row.errors}
    ours, best = {who: row for who, row in variants.items() if who[0] == method}, best_variant(rows, method)
    if not best:
        return []
    pairs = [(best, who) for who, row in ours.items() if who != best and not unequal_keys(ours[best], row)]
    for name in dict.fromkeys(name for name, _ in variants if name != method):
        theirs = [who for who in variants if who[0] == name]
        apart = {(a, b): len(unequal_keys(ours[a], variants[b])) for a in ours for b in theirs}
        for other in theirs:
            nearest = [who for who in ours if apart[who, other] == min(apart.values())]
            if partner := best_variant([row for row in rows if method_key(row) in nearest], method):
                pairs.append((partner, other))
    return pairs


def compare(rows: list[Row], pairs: list[MethodPair]) -> list[Comparison]:
    """Each uses all the data sets that the two share.

    The pairs were named before the results were seen, so Holm's adjustment need cover only them.
    """
    results: dict[MethodKey, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if row.errors:
            results[method_key(row)][row.data] = row
    found = [_comparison(results[a], results[b]) for a, b in pairs if results[a].keys() & results[b].keys()]
    adjusted = iter(holm([pair.p for pair in found if pair.p is not None]))
    return [pair if pair.p is None else replace(pair, p=next(adjusted)) for pair in found]


def _comparison(ours: dict[str, Row], theirs: dict[str, Row]) -> Comparison:
    shared = sorted(ours.keys() & theirs.keys())
    row, other = ours[shared[0]], theirs[shared[0]]
    data = [name for name in shared if name not in repeated(shared, row.metric)]
    differences = np.array([mean_difference(ours[name], theirs[name]) for name in data])
    if len(data) > 1:
        interval = t_test(differences) if len(data) >= MIN_PAIRS else None
        p = wilcoxon(differences)[1] if len(data) >= sets_needed() else None
        return Comparison(method_key(row), method_key(other), data, differences, interval, p)
    if pairs := [
        (error, other.errors[split]) for split, error in row.errors.items() if split in other.errors
    ]:
        differences = np.subtract(*tied(row.metric.costs(pairs), row.metric).T)
    interval = difference(row, other)
    return Comparison(
        method_key(row), method_key(other), data, differences, interval, interval.p if interval else None
    )


def best_variant(rows: list[Row], method: str) -> MethodKey | None:
    """The method's variant with the most data sets and, among those, the best validation scores."""
    costs: dict[MethodKey, dict[str, float]] = defaultdict(dict)
    for row in rows:
        if row.method == method and row.errors:
            scores = [record.val_error or 0.0 for record in row.chosen.values()]
            costs[method_key(row)][row.data] = float(row.metric.costs(fmean(scores)))
    return min(costs, key=lambda who: (-len(costs[who]), fmean(costs[who].values())), default=None)
