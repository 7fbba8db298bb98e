"""The rows that `ablate` has set apart, and which of them is the full method."""

from collections import defaultdict
from typing import NamedTuple

from aebench.results.footing import value_of
from aebench.results.pairwise import MethodPair, best_variant
from aebench.results.problems import named_settings
from aebench.results.ranking import MethodKey, method_key
from aebench.results.selection import Row, label

OFF = ("0", "false", "null", "none", "[]", "")  # the values that switch a part of a method off


class Ablation(NamedTuple):
    method: MethodKey  # with the settings that all its rows share
    keys: list[str]
    values: dict[MethodKey, list[str]]  # of each combination; the full method comes first
    rows: list[Row]
    chosen: (
        bool  # whether several combinations had as many parts on, so that validation rows chose the full one
    )

    @property
    def full(self) -> MethodKey:
        return next(iter(self.values))

    @property
    def pairs(self) -> list[MethodPair]:
        return [(who, self.full) for who in self.values if who != self.full]


def ablations(rows: list[Row]) -> list[Ablation]:
    groups = defaultdict(list)
    for row in rows:
        if row.ablated:
            rest = {key: value for key, value in named_settings(row).items() if key not in row.ablated}
            groups[row.method, label(rest)].append(row)
    found = []
    for method, own in groups.items():
        keys = sorted({key for row in own for key in row.ablated})
        values = {method_key(row): [value_of(row, key) or "" for key in keys] for row in own}
        parts_off = {who: sum(value in OFF for value in shown) for who, shown in values.items()}
        fullest = [who for who in values if parts_off[who] == min(parts_off.values())]
        full = best_variant([row for row in own if method_key(row) in fullest], method[0]) or fullest[0]
        order = sorted(values, key=lambda who: (who != full, parts_off[who], who))
        if len(values) > 1:
            found.append(Ablation(method, keys, {who: values[who] for who in order}, own, len(fullest) > 1))
    return found
