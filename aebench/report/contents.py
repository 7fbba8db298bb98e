"""What a report is about: which studies, data sets and methods, by which metric, and under which names."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from aebench.errors import UserError, one_of, unknown
from aebench.report.breakdown import by_problem
from aebench.report.findings import by_task
from aebench.report.warnings import study_warnings
from aebench.report.wording import display_names
from aebench.results.oracle import select_on_test
from aebench.results.records import Record, read_studies
from aebench.results.rescoring import rescore
from aebench.results.selection import select as select_rows


class Contents:
    """The arguments are those of `aebench.make_report`."""

    def __init__(
        self,
        studies: Sequence[str | Path],
        *,
        focus: str | None = None,
        data: str | Iterable[str] = (),
        methods: str | Iterable[str] = (),
        names: Mapping[str, str] | None = None,
        metric: str | None = None,
        select: str = "val",
    ) -> None:
        self.studies = [Path(study).expanduser() for study in studies]
        self.records = read_studies(self.studies)
        self.oracle = one_of("selection", select, ("val", "test")) == "test"
        if self.oracle and metric:
            raise UserError(
                "--select test cannot be used with --metric: only the sweep's own metric has test curves."
            )
        known, sets = sorted({r.method for r in self.records}), sorted({r.data for r in self.records})
        self.data = [found for name in _listed(data, sets) for found in _data_sets(name, sets)]
        self.methods = [one_of("method", name, known) for name in _listed(methods, known)]
        if focus and self.methods:
            self.methods = list(dict.fromkeys([focus, *self.methods]))
        self.overrides = {
            key: shown
            for name, shown in (names or {}).items()
            for key in ([name] if name in known else _data_sets(name, sets, "method or data set", known))
        }

        if focus:
            one_of("method", focus, known)
        kept = self.filtered(self.records)
        if not kept or (focus and not any(r.method == focus for r in kept)):
            raise UserError(f"No trial of {focus or 'these methods'} is on these data sets.")
        own = {r.method for r in kept if not str(r.config.model.target or "aebench.").startswith("aebench.")}
        self.focus = own.pop() if focus is None and len(own) == 1 else focus or ""

        self.honest = select_rows(kept)
        self.rows = (
            select_on_test(self.honest)
            if self.oracle
            else rescore(self.honest, metric)
            if metric
            else self.honest
        )
        shown = display_names(self.rows) | self.overrides
        self.tasks = by_task(self.rows, self.oracle, self.focus, shown)
        self.breakdowns = by_problem(self.tasks)
        self.warnings = study_warnings(self.rows, shown)
        self.notes = []
        if missing := len(self.honest) - len(self.rows):
            lack = "track_test=true" if self.oracle else f"the metric {metric}"
            self.notes.append(f"Left out, for lack of {lack}: {missing} of {len(self.honest)} rows.")

        flags = {"data": ",".join(self.data), "methods": ",".join(self.methods), "metric": metric}
        words = [word for flag, value in flags.items() if value for word in (f"--{flag}", value)]
        words += ["--focus", focus] if focus is not None else []
        words += [word for pair in self.overrides.items() for word in ("--names", "=".join(pair))]
        self.command = shlex.join(
            ["aebench-report", *map(str, studies), *words, *["--select", "test"] * self.oracle]
        )

    def filtered(self, records: list[Record]) -> list[Record]:
        return [
            r
            for r in records
            if r.data in (self.data or [r.data]) and r.method in (self.methods or [r.method])
        ]


def _listed(given: str | Iterable[str], known: list[str]) -> list[str]:
    """Names, which may be joined by commas unless the comma is part of one."""
    items = [given] if isinstance(given, str) else list(given)
    whole = {*known, *(name.partition("/")[2] for name in known)}
    return [
        name.strip()
        for item in items
        for name in ([item] if item in whole else item.split(","))
        if name.strip()
    ]


def _data_sets(name: str, sets: list[str], what: str = "data set", others: Sequence[str] = ()) -> list[str]:
    """A data set is named with its family, or without."""
    short = {data: data.partition("/")[2] or data for data in sets}
    if found := [data for data in sets if name in (data, short[data])]:
        return found
    raise unknown(what, name, [*others, *short.values()])
