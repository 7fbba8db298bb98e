"""Writing a report's folder: the page, the tables and the figures."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

from aebench.files import replacing
from aebench.report.advice import advice
from aebench.report.contents import Contents
from aebench.report.figures.drawing import Picture, draw_figures, saved
from aebench.report.findings import Findings
from aebench.report.html import render
from aebench.report.published import citations
from aebench.report.tables import comparisons, layout, scores
from aebench.report.tables.ablations import ablation_frame, ablation_tables
from aebench.report.tables.cells import ResultTable
from aebench.report.tables.cost import cost_tables
from aebench.report.tables.latex import latex
from aebench.report.tables.markdown import markdown, markdown_text
from aebench.report.tables.robustness import robustness_tables
from aebench.report.verdict import ORACLE
from aebench.report.warnings import table_warnings
from aebench.report.wording import capital, count, listing
from aebench.results.frames import write_csv
from aebench.results.records import Record

# What an earlier report may have left. The folder may be a paper's, so nothing else is removed.
SERIES = (
    "metric|details|published|curves|grid|by|timeline|pool|ablation|labels|robustness|logged|examples|codes"
)
KINDS = rf"(main|focus|ranks|oracle|overview|budget|time|distances|robustness|({SERIES})-.*)(-column)?"
FLOATS_AT_ONCE = 10  # LaTeX holds only so many floats that it has yet to place


class Chapter:
    """Everything that the report shows of one set of findings."""

    def __init__(self, findings: Findings, contents: Contents, folder: Path) -> None:
        breakdown = layout.place_of(findings, contents.breakdowns)
        self.name, self.stem, self.summary = findings.title, findings.stem, findings.summary
        self.verdict = layout.verdict_of(findings, contents.breakdowns)
        self.subject = findings.task if breakdown else findings.title  # of the verdict

        main, further = scores.main_table(findings, contents.warnings), scores.further_tables(findings)
        self.spare = []  # tables that others repeat. A paper may want them, so they get a LaTeX file
        if merged := layout.all_metrics(findings):
            main, self.spare, further = replace(merged, warnings=main.warnings), further, []
        crossed = layout.side_by_side(findings, contents.breakdowns)
        if crossed and breakdown and breakdown.first is findings:
            rows = [row for own in breakdown.columns.values() for row in own.rows]
            crossed[0] = replace(crossed[0], warnings=table_warnings(contents.warnings, rows))
        repeated = not merged and (not findings.has_scores or (breakdown and len(findings.data) == 1))
        self.spare += [main] * bool(repeated)
        self.results = [
            *ablation_tables(findings),
            *comparisons.focus_tables(findings, contents.warnings),
            *crossed,
            *[main] * (not repeated),
        ]
        self.citations = citations(findings.rows)
        self.comparisons = [
            *robustness_tables(findings),
            *comparisons.oracle_tables(findings, contents.honest),
            *comparisons.ranking_tables(findings),
            *further,
            *scores.ensemble_tables(findings),
            *cost_tables(findings),
        ]
        self.orderings = comparisons.ordering_tables(findings)
        self.details, self.diagnostics = scores.detail_tables(findings), scores.diagnostic_tables(findings)
        self.opening = saved(self.summary.plots() if self.summary else (), findings, folder / "figures")
        self.pictures = draw_figures(findings, contents, folder / "figures")

    def pictures_in(self, section: str) -> list[Picture]:
        return [picture for picture in self.pictures if picture.section == section]

    def markdown(self, preface: list[str]) -> str:
        said = [*preface, *([self.summary.headline, *self.summary.lines] if self.summary else ())]
        said += [self.verdict.headline, *self.verdict.evidence] if self.verdict else []
        parts = [
            f"## {markdown_text(capital(self.name))}",
            markdown_text(" ".join(said)),
            *map(markdown, [*(self.summary.tables if self.summary else ()), *self.results]),
            *(markdown_text(f"Published: {citation}") for citation in self.citations),
            *map(markdown, self.comparisons + self.orderings + self.details),
            markdown_text(scores.DETAIL_NOTE),
        ]
        return "\n\n".join(filter(None, parts))

    def tables_for_print(self) -> list[ResultTable]:
        # The intervals would make the details wider than a page.
        details = [
            replace(own, headers=own.headers[:-2], lines=[line[:-2] for line in own.lines], notes=[])
            for own in self.details
        ]
        opening = self.summary.tables if self.summary else ()
        return [*opening, *self.results, *self.comparisons, *self.orderings, *details]


def write_report(contents: Contents, out: str | Path | None = None) -> Path:
    """Write everything, by default into the first study, and return the page's path."""
    folder = Path(out).expanduser() if out else contents.studies[0] / "report"
    write_csv(scores.table_frame(contents.tasks, contents.rows, contents.warnings), folder / "table.csv")
    for name, frame in ("focus", comparisons.focus_frame), ("ablation", ablation_frame):
        (folder / f"{name}.csv").unlink(missing_ok=True)
        if len(lines := frame(contents.tasks)):
            write_csv(lines, folder / f"{name}.csv")
    earlier = re.compile(
        rf"({'|'.join(re.escape(f.task) for f in contents.tasks)})\d*-{KINDS}\.(tex|pdf|png)"
    )
    for file in [*folder.glob("figures/*"), *folder.glob("tables/*")]:
        if earlier.fullmatch(file.name):
            file.unlink()

    chapters = [Chapter(findings, contents, folder) for findings in contents.tasks]
    preface = [ORACLE] * contents.oracle + contents.notes
    _write(folder / "table.md", "\n\n".join(chapter.markdown(preface) for chapter in chapters) + "\n")
    _write_latex(chapters, folder)
    _write(folder / "index.html", _page(contents, chapters, preface))
    return folder / "index.html"


def _write_latex(chapters: list[Chapter], folder: Path) -> None:
    """A file for each table, whose stem is also its label, and `table.tex` with all that the page shows."""
    needs = "% Needs \\usepackage{booktabs}.\n"

    def written(chapter: Chapter, table: ResultTable) -> str:
        stem = f"{chapter.stem}-{table.stem}"
        _write(folder / "tables" / f"{stem}.tex", needs + (code := latex(table, f"tab:{stem}")))
        return code

    for chapter in chapters:
        for table in chapter.spare:
            written(chapter, table)
    codes = [written(chapter, table) for chapter in chapters for table in chapter.tables_for_print()]
    parts = [code + "\\clearpage\n" * (place % FLOATS_AT_ONCE == 0) for place, code in enumerate(codes, 1)]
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
        shows_data=any(chapter.pictures_in("data") for chapter in chapters),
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
