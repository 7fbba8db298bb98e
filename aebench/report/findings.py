"""One task's results with their statistics: what the tables, figures and verdict are made from."""

from collections import defaultdict
from functools import cached_property
from itertools import groupby
from statistics import fmean

import numpy as np

from aebench.report.wording import Names
from aebench.results.paired import Standing, mean_error, scaled, standings
from aebench.results.problems import by_condition
from aebench.results.ranking import Entrant, Ranking, entrant, rank
from aebench.results.selection import Row


class Findings:
    """Rows of one task, in which each data set poses one problem.

    `condition` says what sets them apart from the task's other rows, and `oracle` that they were
    selected on test errors.
    """

    def __init__(
        self, rows: list[Row], names: Names, oracle: bool = False, condition: str = "", place: int = 1
    ) -> None:
        self.rows, self.names, self.oracle, self.condition = rows, names, oracle, condition
        self.task = rows[0].task
        self.data = sorted({row.data for row in rows})
        self.title = f"{self.task}, {condition}" if condition else self.task
        self.stem = self.task if place == 1 else f"{self.task}{place}"  # of its files

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.rows)

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.rows)

    @cached_property
    def gaps(self) -> dict[Entrant, dict[str, float]]:
        """How far each mean is above the lowest on its data set, on the task's scale."""
        found: dict[Entrant, dict[str, float]] = defaultdict(dict)
        for data in self.data:
            scored = [row for row in self.rows if row.data == data and row.errors]
            means = scaled(self.task, [mean_error(row) for row in scored])
            for row, above in zip(scored, means - means.min(initial=np.inf), strict=True):
                found[entrant(row)][data] = float(above)
        return dict(found)

    @cached_property
    def entrants(self) -> list[Entrant]:
        """The ranked ones in order, then the others by their mean gap."""
        unranked = sorted({entrant(row) for row in self.rows} - set(self.ranking.entrants))
        unranked.sort(key=lambda e: fmean(self.gaps[e].values()) if e in self.gaps else np.inf)
        return self.ranking.entrants + unranked

    def name(self, who: Entrant) -> str:
        return self.names.of(*who)


def by_task(rows: list[Row], oracle: bool = False) -> list[Findings]:
    """One for each task, or several where a data set's content or split differs between rows."""
    tasks = [by_condition(list(part)) for _, part in groupby(rows, key=lambda row: row.task)]
    names = Names(row for conditions in tasks for part in conditions.values() for row in part)
    return [
        Findings(part, names, oracle, condition, place)
        for conditions in tasks
        for place, (condition, part) in enumerate(conditions.items(), 1)
    ]
