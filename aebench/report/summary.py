"""What a task has to say before any score is shown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from aebench.report.tables.cells import ResultTable

if TYPE_CHECKING:
    from aebench.report.figures.panels import Plot


class Summary(NamedTuple):
    """It opens the page, and what a sweep or `aebench-report` prints.

    Where no row has a test score, it takes the place of the verdict and of the table of scores.
    """

    headline: str
    lines: Sequence[str] = ()
    tables: Sequence[ResultTable] = ()
    plots: Callable[[], Iterable[Plot]] = tuple  # called only for the page, since matplotlib loads slowly
    printed: Sequence[str] = ()  # further lines for the terminal, which is too narrow for the tables
