"""Tables for the terminal. Every sweep ends with one, so this loads neither matplotlib nor `scipy.stats`."""

import re
import shutil
import sys
import textwrap
from itertools import chain, zip_longest

from tabulate import tabulate

from aebench.report.advice import advice
from aebench.report.breakdown import by_metric, by_problem
from aebench.report.findings import Findings, by_task
from aebench.report.numbers import LOWER, RAISED, number
from aebench.report.tables.ablations import ablation_tables
from aebench.report.tables.cells import Cell, ResultTable
from aebench.report.tables.layout import all_metrics, place_of, side_by_side
from aebench.report.tables.robustness import robustness_tables
from aebench.report.tables.scores import (
    best_first,
    ensemble_tables,
    further_tables,
    marking_rule,
    matrix,
    score,
    splits_used,
)
from aebench.report.verdict import AT_ODDS
from aebench.report.warnings import StudyWarning, study_warnings, table_warnings
from aebench.report.wording import Names, choice, count, listing, wrapped
from aebench.results.frames import settings_tried
from aebench.results.ranking import method_key
from aebench.results.regression import Change
from aebench.results.selection import Row

WIDTH, LONGEST = 100, 40  # characters of a line, and of a cell
LEAST_ROOM = 38  # for a table's first and last columns, however many stand between them
MARKS = {"best": "*", "tied": "~", "": " "}


def plain(text: str) -> str:
    """Our own symbols in ASCII, which every terminal and log file can hold."""
    text = re.sub(f"[{RAISED}]+", lambda raised: "^" + raised[0].translate(LOWER), text)
    return text.replace("×", "x").replace("±", "+-").replace(" ↑", "").replace(" ↓", "")


def terminal_table(rows: list[Row]) -> str:
    """A matrix of data sets and methods or, for one data set, each method with its chosen setting."""
    return terminal_text(by_task(rows), study_warnings(rows)) if rows else "No results yet."


def terminal_text(tasks: list[Findings], warnings: list[StudyWarning]) -> str:
    blocks = []
    for findings in tasks:
        if summary := findings.summary:
            blocks.append(paragraphs(summary.headline, *(f"- {line}" for line in summary.lines)))
            blocks += [paragraphs(*summary.printed)] if summary.printed else map(table_text, summary.tables)
    scored, breakdowns = [findings for findings in tasks if findings.has_scores], by_problem(tasks)
    for findings in tasks:
        blocks += map(table_text, side_by_side(findings, breakdowns))
        if findings.has_scores and not place_of(findings, breakdowns):
            blocks.append(_one_set(findings) if len(findings.data) == 1 else _matrix(findings))
            blocks += map(_explained, robustness_tables(findings))
        blocks += map(table_text, ensemble_tables(findings))
        if not any(row.errors for row in findings.rows):  # as with no labels
            blocks += map(table_text, [own] if (own := all_metrics(findings)) else further_tables(findings))
        blocks += map(_explained, ablation_tables(findings))
    notes = [f"{tag} {variant}" for tag, variant in tasks[0].names.legend.items()]
    if rows := [row for findings in scored for row in findings.rows if row.errors]:
        spread = " +- standard deviation" * any("+-" in block for block in blocks)
        notes.append(f"Mean{spread} over {splits_used(rows)} (seeds and folds).")
        notes.append(marking_rule([s for findings in scored for s in findings.standings], "*", "~"))
    rows = [row for findings in tasks for row in findings.rows]
    notes += table_warnings(warnings, rows) + advice(rows)
    return "\n\n".join(filter(None, [*blocks, paragraphs(*notes)]))


def _explained(table: ResultTable) -> str:
    """With its caption, and the reason if an interval and its test disagree."""
    reasons = [note for note in table.notes if note.startswith(AT_ODDS)]
    return f"{table_text(table)}\n{paragraphs(table.notes[0], *reasons)}"


def paragraphs(*texts: str) -> str:
    return "\n".join(textwrap.fill(plain(text), WIDTH, subsequent_indent="  ") for text in texts)


def table_text(table: ResultTable) -> str:
    """As one block if it can be: turned, squeezed or without the deviations, before it is cut."""
    width = max(WIDTH, shutil.get_terminal_size().columns if sys.stdout.isatty() else 0)
    views = [table, table.turned()] if table.corner else [table]
    styles = [(" ± ", 20, 2), ("±", 12, 2), ("", 12, 2), ("", 7, 1)]
    narrow = min(views, key=lambda view: len(view.headers))
    layouts = chain(
        (_block(view, *style) for style in styles for view in views),
        (
            "\n\n".join(_block(b, *styles[-1]) for b in narrow.blocks(n))
            for n in range(1, len(narrow.headers))
        ),
    )
    fitting = (text for text in layouts if max(map(len, text.splitlines())) <= width)
    return f"{textwrap.fill(plain(table.title), WIDTH)}\n{next(fitting, '') or _block(table, *styles[-1])}"


def _spelled(cell: Cell, sign: str = " ± ") -> str:
    """`sign` leads the deviation, which is left out without one."""
    spread = sign + cell.spread if sign and cell.spread else ""
    text = cell.text if len(cell.text) <= LONGEST else f"{cell.text[: LONGEST - 15]}...{cell.text[-12:]}"
    return plain(text + spread + (f" ({cell.unit})" if cell.unit else ""))


def _block(table: ResultTable, sign: str, letters: int, gap: int) -> str:
    """Headers are wrapped to `letters`, and columns are `gap` apart. `tabulate` cannot set them so close."""
    heads = [
        [part + " " * (gap - 1) for part in wrapped(_spelled(cell), letters)][::-1]
        for cell in table.headers[1:]
    ]
    head = list(zip_longest([_spelled(table.headers[0])], *heads, fillvalue=""))[::-1]
    body = [
        (_spelled(name), *(_spelled(cell, sign) + MARKS[cell.mark] for cell in rest))
        for name, *rest in table.lines
    ]
    first, *widths = (max(map(len, column)) for column in zip(*head, *body, strict=True))
    aligns = [str.ljust if cell.words else str.rjust for cell in table.headers[1:]]
    rule = ("-" * first, *("-" * (width - 1) + " " for width in widths))
    return "\n".join(
        name.ljust(first + gap)
        + (" " * gap)
        .join(align(text, width) for align, text, width in zip(aligns, rest, widths, strict=True))
        .rstrip()
        for name, *rest in (*head, rule, *body)
    )


def _matrix(findings: Findings) -> str:
    troubles = {status: sum(row.count(status) for row in findings.rows) for status in ("diverged", "failed")}
    lost = listing(f"{count(n, 'trial')} {status}" for status, n in troubles.items() if n)
    return table_text(matrix(findings)) + f"\n{lost}." * bool(lost)


def _one_set(findings: Findings) -> str:
    (data,) = findings.data
    troubles = [
        status for status in ("diverged", "failed") if any(row.count(status) for row in findings.rows)
    ]
    columns = (
        list(by_metric(findings).columns.values()) if any(row.errors for row in findings.rows) else [findings]
    )
    scores = [{method_key(s.row): score(s, own.formats[data]) for s in own.standings} for own in columns]
    lines, sign = [], " ± " if len(columns) < 3 else "±"
    for row in (s.row for s in sorted(findings.standings, key=best_first)):
        found = [own.get(method_key(row), Cell("-")) for own in scores]
        counts = [len(row.errors), *map(row.count, troubles), settings_tried(row)]
        lines.append(
            [
                findings.names(row),
                *(f"{_spelled(c, sign)} {MARKS[c.mark]}" for c in found),
                *counts,
                choice(row),
            ]
        )
    units = {own.metric.name: own.formats[data].unit for own in columns}
    between = " " if len(columns) == 1 else "\n"
    headings = [plain(f"test {name}" + f"{between}({unit})" * bool(unit)) for name, unit in units.items()]
    table = _fitted(lines, ["method", *headings, "n", *troubles, "tried", "chosen setting"])
    return f"{data}: {findings.title}, {findings.metric.title}\n{table}"


def regression_table(compared: list[Change], rows: list[Row], baseline: list[Row]) -> str:
    """Each result beside its stored one, and how many could not be compared."""
    names, lines = Names(rows), []
    for change in compared:
        outcome = ["WORSE" if change.worse else "ok"]
        outcome += [f"no result in {count(change.lost, 'split')}"] if change.lost else []
        outcome += [f"differs in {listing(change.edited)}"] if change.edited else []
        figures = map(plain, (number(change.mean, 4), number(change.stored, 4), number(change.noise, 2)))
        lines.append([f"{change.row.data} {names(change.row)}", *figures, "; ".join(outcome)])
    table = _fitted(lines, ["result", "now", "baseline", "noise", "outcome"])
    worse = sum(change.worse for change in compared)
    ending = [f"{worse} of {count(len(compared), 'result')} worse than the baseline by more than its noise."]
    for side, among in ("study", rows), ("baseline", baseline):
        if len(among) > len(compared):
            ending.append(f"Not compared: {count(len(among) - len(compared), 'row')} of the {side}.")
    return "\n".join([table, *ending])


def _fitted(lines: list[list], headers: list[str]) -> str:
    """Wrap the first and last columns so that the table stays within WIDTH."""
    middle = tabulate([line[1:-1] for line in lines], headers[1:-1], disable_numparse=True)
    room = max(LEAST_ROOM, WIDTH - 4 - max(map(len, middle.splitlines())))
    first = min(max(len(line[0]) for line in lines), room * 3 // 5)
    last = room - max(first, len(headers[0]) + 2)
    lines = [[textwrap.fill(a, first), *rest, textwrap.fill(z, last)] for a, *rest, z in lines]
    return tabulate(lines, headers, disable_numparse=True)
