"""Tables for the terminal. Every sweep ends with one, so this loads neither matplotlib nor `scipy.stats`."""

import math
import textwrap
from itertools import groupby

from tabulate import tabulate

from aebench.report.cautions import cautions, notices
from aebench.report.findings import by_task
from aebench.report.wording import UNITS, Names, choice, count, listing, number, score
from aebench.results.frames import settings_tried
from aebench.results.paired import ALPHA, MIN_PAIRS, Standing, mean_error
from aebench.results.regression import Change
from aebench.results.selection import Row

WIDTH = 100


def best_first(standing: Standing) -> float:
    return mean_error(standing.row) if standing.best else math.inf


def marking_rule(found: list[Standing]) -> str:
    """What a marked row is, for the text under a table."""
    rivals = [s for s in found if s.best and s.best is not s.row]
    few = f"fewer than {MIN_PAIRS} distinct splits in common"
    if not any(s.behind for s in rivals):
        return f"the lowest mean. Nothing is tested with {few}." if rivals else "the lowest mean."
    return (
        "the lowest mean, and those not significantly worse (two-sided paired t-test, "
        f"Holm-adjusted over all pairs, level {ALPHA})."
    ) + ("" if all(s.behind for s in rivals) else f" Rows with {few} are not tested.")


def terminal_table(rows: list[Row]) -> str:
    """One block per data set, best first, within 100 columns."""
    if not rows:
        return "No results yet."
    tasks = by_task(rows)
    names, found = tasks[0].names, [s for findings in tasks for s in findings.standings]
    troubles = [status for status in ("diverged", "failed") if any(row.count(status) for row in rows)]
    blocks = []
    sets = (
        (f, data, list(block)) for f in tasks for data, block in groupby(f.standings, lambda s: s.row.data)
    )
    for findings, data, block in sets:
        lines = [
            [
                *(names(s.row), score(s.row, "+-") + " *" * s.marked, len(s.row.errors)),
                *map(s.row.count, troubles),
                *(settings_tried(s.row), choice(s.row)),
            ]
            for s in sorted(block, key=best_first)
        ]
        table = _fitted(lines, ["method", "test error", "n", *troubles, "tried", "chosen setting"])
        blocks.append(f"{data}: {findings.title}, {UNITS[findings.task]}\n{table}")
    notes = [
        *(f"{tag} {variant}" for tag, variant in names.legend.items()),
        "Mean +- standard deviation over n seeds and folds; tried counts the settings searched.",
        f"* marks {marking_rule(found)}",
        *notices(cautions(rows), rows),
    ]
    return "\n\n".join([*blocks, "\n".join(textwrap.fill(note, WIDTH) for note in notes)])


def regression_table(compared: list[Change], rows: list[Row], baseline: list[Row]) -> str:
    """Each result beside its stored one, and how many could not be compared."""
    names, lines = Names(rows), []
    for change in compared:
        outcome = ["WORSE" if change.worse else "ok"]
        outcome += [f"no result in {count(change.lost, 'split')}"] if change.lost else []
        outcome += [f"differs in {listing(change.edited)}"] if change.edited else []
        figures = number(change.mean), number(change.stored), number(change.noise, 2)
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
    room = WIDTH - 4 - max(map(len, middle.splitlines()))
    first = min(max(len(line[0]) for line in lines), room * 3 // 5)
    last = room - max(first, len(headers[0]) + 2)
    lines = [[textwrap.fill(a, first), *rest, textwrap.fill(z, last)] for a, *rest, z in lines]
    return tabulate(lines, headers, disable_numparse=True)
