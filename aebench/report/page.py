"""Writing a report's folder: the page, the tables and the figures."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from aebench.files import replacing
from aebench.report.advice import advice
from aebench.report.contents import Contents
from aebench.report.figures.drawing import draw_figures, saved
from aebench.report.findings import Findings
from aebench.report.html import render
from aebench.report.published import citations
from aebench.report.tables import comparisons, scores
from aebench.report.tables.latex import latex
from aebench.report.tables.markdown import markdown, markdown_text
from aebench.report.verdict import ORACLE, verdict
from aebench.report.wording import capital, count, listing
from aebench.results.frames import write_csv
from aebench.results.records import Record

# What an earlier report may have left. The folder may be a paper's, so nothing else is removed.
SERIES = "metric|details|published|curves|grid|by|timeline|pool"
KINDS = rf"(main|focus|ranks|oracle|overview|budget|({SERIES})-.*)(-column)?"
FLOATS_AT_ONCE = 10  # LaTeX holds only so many floats that it has yet to place


class Chapter:
    """Everything that the report shows of one set of findings."""

    def __init__(self, findings: Findings, contents: Contents, folder: Path) -> None:
        self.name, self.stem, self.verdict = findings.title, findings.stem, verdict(findings)
        self.summary, self.has_scores = findings.summary, findings.has_scores
        self.opening = saved(self.summary.plots() if self.summary else (), findings, folder / "figures")
        self.focus = comparisons.focus_tables(findings, contents.warnings)
        self.main = scores.main_table(findings, contents.warnings)
        self.citations = citations(findings.rows)
        self.comparisons = [
            *comparisons.oracle_tables(findings, contents.honest),
            *comparisons.ranking_tables(findings),
            *scores.further_tables(findings),
            *scores.ensemble_tables(findings),
        ]
        self.orderings = comparisons.ordering_tables(findings)
        self.details, self.diagnostics = scores.detail_tables(findings), scores.diagnostic_tables(findings)
        self.pictures = draw_figures(findings, contents, folder / "figures")

    def markdown(self, preface: list[str]) -> str:
        parts = [
            f"## {markdown_text(capital(self.name))}",
            markdown_text(" ".join([*preface, self.verdict.headline, *self.verdict.evidence])),
            *map(markdown, [*self.focus, self.main]),
            *(markdown_text(f"Published: {citation}") for citation in self.citations),
            *map(markdown, self.comparisons + self.orderings + self.details),
            markdown_text(scores.DETAIL_NOTE),
        ]
        return "\n\n".join(parts)

    def latex(self) -> dict[str, str]:
        """By the stem of each table's file, which is also its label."""
        # The intervals would make the details wider than a page.
        details = [
            replace(s, headers=s.headers[:-2], lines=[line[:-2] for line in s.lines]) for s in self.details
        ]
        shown = [
            *(self.summary.tables if self.summary else ()),
            self.main,
            *self.focus,
            *self.comparisons,
            *self.orderings,
            *details,
        ]
        return {f"{self.stem}-{table.stem}": latex(table, f"tab:{self.stem}-{table.stem}") for table in shown}


def write_report(contents: Contents, out: str | Path | None = None) -> Path:
    """Write everything, by default into the first study, and return the page's path."""
    folder = Path(out).expanduser() if out else contents.studies[0] / "report"
    write_csv(scores.table_frame(contents.tasks, contents.rows, contents.warnings), folder / "table.csv")
    (folder / "focus.csv").unlink(missing_ok=True)
    if len(frame := comparisons.focus_frame(contents.tasks)):
        write_csv(frame, folder / "focus.csv")
    earlier = re.compile(
        rf"({'|'.join(re.escape(f.task) for f in contents.tasks)})\d*-{KINDS}\.(tex|pdf|png)"
    )
    for file in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if earlier.fullmatch(file.name):
            file.unlink()

    chapters = [Chapter(findings, contents, folder) for findings in contents.tasks]
    preface = [ORACLE] * contents.oracle + contents.notes
    _write(folder / "table.md", "\n\n".join(chapter.markdown(preface) for chapter in chapters) + "\n")
    _write_latex({stem: code for chapter in chapters for stem, code in chapter.latex().items()}, folder)
    _write(folder / "index.html", _page(contents, chapters, preface))
    return folder / "index.html"


def _write_latex(tables: dict[str, str], folder: Path) -> None:
    needs, parts = "% Needs \\usepackage{booktabs}.\n", []
    for place, (stem, code) in enumerate(tables.items(), 1):
        _write(folder / "tables" / f"{stem}.tex", needs + code)
        parts.append(code + "\\clearpage\n" * (place % FLOATS_AT_ONCE == 0))
    _write(folder / "table.tex", needs + "\n".join(parts))


def _page(contents: Contents, chapters: list[Chapter], preface: list[str]) -> str:
    records = [record for row in contents.honest for record in row.records]
    commands = [line for line, _ in Counter(r.command for r in records).most_common() if line]
    return render(
        "page.html.j2",
        title=" + ".join(study.resolve().name for study in contents.studies),
        scope=_scope(records),
        oracle=contents.oracle,
        preface=preface,
        advice=advice(contents.rows),
        tasks=chapters,
        detail_note=scores.DETAIL_NOTE,
        warnings=contents.warnings,
        datasets={r.data: r.dataset for r in records if r.dataset.features and not r.parent},
        commands=[*commands, contents.command],
        versions=sorted({f"{name} {version}" for r in records for name, version in r.versions.items()}),
    )


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _scope(records: list[Record]) -> list[str]:
    seconds = sum(r.seconds for r in records)
    size, unit = (3600, "h") if seconds > 5400 else (60, "min") if seconds > 90 else (1, "s")
    devices = listing(sorted({r.device for r in records if r.device}))
    return [
        count(len({r.data for r in records}), "data set"),
        count(len({r.method for r in records}), "method"),
        count(len({r.seed for r in records}), "seed"),
        count(len(records), "trial"),
        f"{seconds / size:.1f} {unit} of training" + (f" on {devices}" if devices else ""),
    ]
