"""One task's results with their statistics: what the tables, figures and verdict are made from."""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from functools import cached_property
from itertools import groupby
from statistics import fmean

import numpy as np

from aebench.report.numbers import Format, formats
from aebench.report.summary import Summary
from aebench.report.wording import Names
from aebench.results.footing import with_network_names
from aebench.results.paired import Standing, mean_cost, mean_difference, mean_error, standings
from aebench.results.pairwise import Comparison, best_variant, compare, matched_pairs
from aebench.results.problems import by_condition
from aebench.results.ranking import MethodKey, Ranking, method_key, rank
from aebench.results.selection import Row
from aebench.tasks.base import reported_task


def is_trivial(row: Row) -> bool:
    """Whether it is the task's baseline that ignores its input."""
    trivial = reported_task(row.task).trivial
    return any(record.config.model.target == trivial for record in row.trials[:1])


def is_network(row: Row) -> bool:
    return any(record.epochs is not None for record in row.chosen.values())


class Findings:
    """Rows of one task and metric, in which each data set poses one problem.

    `condition` says what sets them apart from the task's other rows, `oracle` that they were selected on test
    rows, and `focus` names the method that the report is about.
    """

    def __init__(
        self,
        rows: list[Row],
        names: Names,
        *,
        oracle: bool = False,
        focus: str = "",
        condition: str = "",
        place: int = 1,
    ) -> None:
        self.rows, self.names, self.oracle, self.condition = rows, names, oracle, condition
        self.task, self.metric = rows[0].task, rows[0].metric
        self.data = sorted({row.data for row in rows})
        self.focus = best_variant(rows, focus)
        self.title = f"{self.task}, {condition}" if condition else self.task
        self.stem = self.task if place == 1 else f"{self.task}{place}"  # of its files

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.rows)

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.rows, self.focus)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """The focus against each other method, the strongest first.

        Beating a constant prediction is no finding, and would only weaken the other tests.
        """
        rows = [row for row in self.rows if not is_trivial(row)]
        found = compare(rows, matched_pairs(rows, self.focus[0])) if self.focus else []
        return sorted(found, key=lambda pair: -pair.mean)

    @cached_property
    def formats(self) -> dict[str, Format]:
        means = {data: [mean_error(row) for row in self.on(data)] for data in self.data}
        return formats(self.metric, means)

    @cached_property
    def differences(self) -> dict[MethodKey, dict[str, float]]:
        """How far each mean's cost is above the best on its data set."""
        found: dict[MethodKey, dict[str, float]] = defaultdict(dict)
        for data in self.data:
            rows = sorted(self.on(data), key=mean_cost)
            for row in rows:
                found[method_key(row)][data] = mean_difference(row, rows[0])
        return dict(found)

    @cached_property
    def methods(self) -> list[MethodKey]:
        """The focus, the ranked ones in order, then the others by their mean difference."""
        unranked = sorted({method_key(row) for row in self.rows} - set(self.ranking.methods))
        unranked.sort(key=lambda e: fmean(self.differences[e].values()) if e in self.differences else np.inf)
        return sorted(self.ranking.methods + unranked, key=lambda who: who != self.focus)

    @cached_property
    def nontrivial(self) -> list[MethodKey]:
        """Those worth drawing: a constant prediction would squeeze the others into a corner."""
        shown = {method_key(row) for row in self.rows if row.errors and not is_trivial(row)}
        return [who for who in self.methods if who in shown]

    @cached_property
    def summary(self) -> Summary | None:
        return reported_task(self.task).summary(self)

    @property
    def has_scores(self) -> bool:
        """False where the task's summary is all that there is to show, as in a log with no labels."""
        return any(row.errors for row in self.rows) or not self.summary

    @property
    def validated(self) -> bool:
        return any(row.validated for row in self.rows)

    def on(self, data: str) -> list[Row]:
        """The rows that have a result on this data set."""
        return [row for row in self.rows if row.data == data and row.errors]

    def name(self, who: MethodKey) -> str:
        return self.names.of(*who)

    def name_of(self, variants: list[MethodKey]) -> str:
        """Of one method: with its variant, unless there are several."""
        return self.name(variants[0] if len(set(variants)) == 1 else (variants[0][0], ""))

    def of(self, rows: list[Row], condition: str | None = None) -> "Findings":
        """Other rows, with the same names and focus."""
        focus, condition = self.focus[0] if self.focus else "", condition or self.condition
        return Findings(rows, self.names, oracle=self.oracle, focus=focus, condition=condition)

    def renamed(self, shown: Mapping[str, str]) -> "Findings":
        """The same findings, and the statistics computed so far, under other names."""
        other = copy(self)
        vars(other).pop("summary", None)
        other.names = copy(self.names)
        other.names.shown = shown
        return other


def by_task(
    rows: list[Row], oracle: bool = False, focus: str = "", shown: Mapping[str, str] | None = None
) -> list[Findings]:
    """One for each task, or several where the metric, or a data set's content or split, differs."""
    tasks = [
        by_condition(list(part)) for _, part in groupby(with_network_names(rows), key=lambda row: row.task)
    ]
    names = Names((row for conditions in tasks for part in conditions.values() for row in part), shown)
    return [
        Findings(part, names, oracle=oracle, focus=focus, condition=condition, place=place)
        for conditions in tasks
        for place, (condition, part) in enumerate(conditions.items(), 1)
    ]
