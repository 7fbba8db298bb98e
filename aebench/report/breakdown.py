"""Results that belong side by side: the same methods with more labels, or another metric or network."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from aebench.report.findings import Findings, is_trivial
from aebench.report.wording import brief, in_order
from aebench.results.footing import shared_keys, value_of
from aebench.results.problems import ALL, LABELS, named_settings
from aebench.results.rescoring import recorded, rescore
from aebench.results.selection import label

METRIC = "metric"


class Breakdown(NamedTuple):
    key: str  # what differs from column to column
    columns: dict[str, Findings]  # by its value
    condition: str = ""  # what they share

    @property
    def first(self) -> Findings:
        return next(iter(self.columns.values()))

    def holds(self, findings: Findings) -> bool:
        return any(findings is own for own in self.columns.values())


def by_problem(tasks: list[Findings]) -> list[Breakdown]:
    """Findings that differ only in their labels or, on one data set, only in their metric."""
    found: list[Breakdown] = []
    for key in LABELS, METRIC:
        groups: dict[tuple[str, str], dict[str, Findings]] = defaultdict(dict)
        for findings in tasks:
            if findings.has_scores and not any(earlier.holds(findings) for earlier in found):
                rest = " ".join(
                    part for part in findings.condition.split(" ") if not part.startswith(f"{key}=")
                )
                value = findings.metric.name if key == METRIC else str(findings.rows[0].fixed.get(key, ALL))
                groups[findings.task, rest][value] = findings
        for (_, rest), columns in groups.items():
            sets = {data for findings in columns.values() for data in findings.data}
            if len(columns) > 1 and (key == LABELS or len(sets) == 1):
                order = sorted(in_order(columns), key=ALL.__eq__) if key == LABELS else columns
                found.append(Breakdown(key, {value: columns[value] for value in order}, rest))
    return found


def by_metric(findings: Findings) -> Breakdown:
    """The same trials, scored by the study's metric, if that has any score, and by each further one."""
    columns = {findings.metric.name: findings} if findings.has_scores else {}
    for name in sorted(recorded(findings.rows).keys() - {findings.metric.name}):
        if not findings.oracle and (rows := rescore(findings.rows, name, choose=False)):
            columns[name] = findings.of(rows)
    return Breakdown(METRIC, columns, findings.condition)


def by_setting(findings: Findings) -> Breakdown | None:
    """Where several methods were each run at several values of a setting that they share, such as net.latent.

    A method that lacks the setting stands in every column.
    """
    rows = findings.rows
    candidates = {key for row in rows for key in shared_keys(row) - set(row.ablated)}
    values = defaultdict(set)
    for row in (row for row in rows if not is_trivial(row)):
        for key in candidates:
            values[key, row.method, row.data].add(value_of(row, key))
    swept = {(key, method) for (key, method, _), seen in values.items() if len(seen - {None}) > 1}
    keys = sorted({key for key, _ in swept})
    if len({method for _, method in swept}) < 2:
        return None
    places = [{key: value for key in keys if (value := value_of(row, key)) is not None} for row in rows]
    widest = {label(place): place for place in places if not any(place.items() < p.items() for p in places)}
    columns = {}
    for name in in_order(widest):
        own = [
            replace(row, variant=label({k: v for k, v in named_settings(row).items() if k not in keys}))
            for row, place in zip(rows, places, strict=True)
            if place.items() <= widest[name].items()
        ]
        heading = widest[name][keys[0]] if len(keys) == 1 else brief(name)
        columns[heading] = findings.of(own, condition=name)
    return Breakdown(" and ".join(keys), columns, findings.condition)
