"""A study's report, from Python."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from aebench.report.contents import Contents
from aebench.report.page import write_report


def make_report(
    study: str | Path,
    *others: str | Path,
    out: str | Path | None = None,
    focus: str | None = None,
    data: str | Iterable[str] = (),
    methods: str | Iterable[str] = (),
    names: Mapping[str, str] | None = None,
    metric: str | None = None,
    select: str = "val",
) -> Path:
    """Write the report that `aebench-report` writes, and return the path of its page.

    Args:
        study: The study's folder.
        others: Further studies, which are merged with the first.
        out: The report's folder. By default, it is `report` within the study.
        focus: The method to compare with each of the others.
        data: Show only these data sets.
        methods: Show only these methods.
        names: Other names to print for methods or data sets.
        metric: Another metric that the study recorded, to choose and score by.
        select: `"test"` chooses on test rows, to show how much that would flatter each method.
    """
    contents = Contents(
        [study, *others], focus=focus, data=data, methods=methods, names=names, metric=metric, select=select
    )
    return write_report(contents, out)
