"""Writing a report's folder: the page, the tables and the figures."""

import base64
from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from aebench.files import replacing
from aebench.report import markup, sheets
from aebench.report.cautions import Caution
from aebench.report.figures import draw_figures
from aebench.report.findings import Findings
from aebench.report.style import colour
from aebench.report.verdict import ORACLE, verdict
from aebench.report.wording import count, listing
from aebench.results.frames import write_csv
from aebench.results.records import Record
from aebench.results.selection import Row


def write_report(
    folder: Path,
    tasks: list[Findings],
    *,
    title: str,
    rows: list[Row],
    honest: list[Row],
    warnings: list[Caution],
    command: str,
) -> Path:
    """Write everything and return the page's path. `honest` holds the rows as selected on validation."""
    write_csv(sheets.table_frame(rows, warnings, tasks[0].oracle), folder / "table.csv")
    _write(folder / "table.md", "\n\n".join(_markdown(f, honest, warnings) for f in tasks) + "\n")
    floats = "\n".join(_latex(findings, warnings) for findings in tasks)
    _write(folder / "table.tex", "% Needs \\usepackage{booktabs}.\n" + floats)

    records = [record for row in honest for record in (*row.trials, *row.refits.values())]
    templates = Environment(
        loader=PackageLoader("aebench.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"colour": colour, "blocks": markup.blocks, "embedded": _embedded}
    page = templates.get_template("page.html.j2").render(
        title=title,
        scope=_scope(records),
        oracle=ORACLE if tasks[0].oracle else "",
        tasks=[
            {
                "name": findings.title,
                "verdict": verdict(findings),
                "main": sheets.main_sheet(findings, warnings),
                "citations": sheets.citations(findings),
                "comparisons": _comparisons(findings, honest),
                "details": sheets.detail_sheets(findings),
                "metrics": sheets.metric_sheets(findings),
                "pictures": draw_figures(findings, rows, folder / "figures"),
            }
            for findings in tasks
        ],
        detail_note=sheets.DETAIL_NOTE,
        warnings=warnings,
        datasets={r.data: r.dataset for r in records if r.dataset.digest and not r.parent},
        commands=[*(line for line, _ in Counter(r.command for r in records).most_common() if line), command],
        versions=sorted({f"{name} {version}" for r in records for name, version in r.versions.items()}),
    )
    _write(folder / "index.html", page)
    return folder / "index.html"


def _write(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def _embedded(png: Path) -> str:
    return "data:image/png;base64," + base64.b64encode(png.read_bytes()).decode()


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


def _comparisons(findings: Findings, honest: list[Row]) -> list[sheets.Sheet]:
    return sheets.flattery_sheets(findings, honest) + sheets.ranking_sheets(findings)


def _markdown(findings: Findings, honest: list[Row], warnings: list[Caution]) -> str:
    headline, evidence = verdict(findings)
    parts = [
        f"## {markup.markdown_text(findings.title[0].upper() + findings.title[1:])}",
        markup.markdown_text(" ".join([ORACLE] * findings.oracle + [headline, *evidence])),
        markup.markdown(sheets.main_sheet(findings, warnings)),
        *(markup.markdown_text(f"Published: {citation}") for citation in sheets.citations(findings)),
        *map(markup.markdown, _comparisons(findings, honest) + sheets.detail_sheets(findings)),
        markup.markdown_text(sheets.DETAIL_NOTE),
    ]
    return "\n\n".join(parts)


def _latex(findings: Findings, warnings: list[Caution]) -> str:
    """The main table, the ranks, and for each data set the counts and settings."""
    floats = [markup.latex(sheets.main_sheet(findings, warnings))]
    for sheet in sheets.ranking_sheets(findings):
        floats.append(markup.latex(sheet, alignment="l".ljust(len(sheet.headers), "r")))
    for sheet in sheets.detail_sheets(findings):
        # The intervals would make the table wider than a page.
        narrow = sheets.Sheet(sheet.title, sheet.headers[:-2], [line[:-2] for line in sheet.lines])
        floats.append(markup.latex(narrow, alignment="lrrrrrp{4.2cm}"))
    return "\n".join(floats)
