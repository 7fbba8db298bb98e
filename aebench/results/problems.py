"""Which rows may be compared: those that were trained and scored on the same rows of the same data."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from aebench.results.selection import DIGEST, SAME_CONTENT, Row, in_several_versions, label, text
from aebench.spec.config import Config
from aebench.spec.fields import Role

LABELS, ALL = "data.labels", "all"  # a trial that uses all labels has no such setting
METRIC_CODE = "metric.code"
SPLIT_KEYS = (*Config.names(Role.PROBLEM), "data.test_size")


def problem(row: Row) -> tuple[str, ...]:
    """Equal for rows that may be compared."""
    return (
        row.task,
        row.metric.name,
        row.data,
        *(text(row.fixed.get(key)) for key in (DIGEST, METRIC_CODE, *SPLIT_KEYS)),
    )


def named_settings(row: Row) -> dict[str, Any]:
    """The settings that the row's variant spells out."""
    return {
        key: value for key, value in row.fixed.items() if f" {label({key: value})} " in f" {row.variant} "
    }


def _varying(rows: list[Row], keys: Iterable[str]) -> set[str]:
    return {key for key in keys if len({text(row.fixed.get(key)) for row in rows}) > 1}


def content_keys(rows: list[Row]) -> set[str]:
    """The settings that can explain why one data set has several digests, such as `data.drop`."""
    versions = defaultdict(list)
    for row in rows:
        if row.fixed[DIGEST]:
            versions[row.fixed[DIGEST]].append(row)
    keys = {key for row in rows for key in row.fixed if key.startswith("data.")} - {DIGEST, *SAME_CONTENT}
    # A setting that varies under one digest does not change the content.
    idle = {key for same in versions.values() for key in _varying(same, keys)}
    return _varying(rows, keys - idle) if len(versions) > 1 else set()


def by_condition(rows: list[Row]) -> dict[str, list[Row]]:
    """One task's rows, in groups within which each data set poses one problem.

    A group is named by what sets it apart, such as "data.train_size=20", or "" if nothing does. Those
    settings are taken out of its rows' variants.
    """
    sets = defaultdict(list)
    for row in rows:
        sets[row.data].append(row)
    telling = {key for same in sets.values() for key in _varying(same, SPLIT_KEYS) | content_keys(same)}
    telling |= {"metric"} if len({row.metric.name for row in rows}) > 1 else set()
    telling |= {METRIC_CODE} if in_several_versions(rows, METRIC_CODE) else set()

    def condition(row: Row) -> dict[str, Any]:
        return {
            key: value
            for key, value in ({LABELS: ALL} | row.fixed | {"metric": row.metric.name}).items()
            if key in telling
        }

    digests = defaultdict(set)
    for row in rows:
        digests[row.data, label(condition(row))].add(row.fixed[DIGEST])
    groups = defaultdict(list)
    for row in rows:
        own = condition(row)
        if len(digests[row.data, label(own)] - {""}) > 1:
            own[DIGEST] = row.fixed[DIGEST]
        rest = {key: value for key, value in named_settings(row).items() if key not in {DIGEST, *telling}}
        groups[label(own)].append(replace(row, variant=label(rest)))
    return dict(
        sorted(groups.items(), key=lambda group: ("metric" in group[1][0].fixed, len(group[0]), group[0]))
    )
