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
    """Write what `aebench-report` does with the options of these names, and return the page's path."""
    contents = Contents(
        [study, *others], focus=focus, data=data, methods=methods, names=names, metric=metric, select=select
    )
    return write_report(contents, out)
