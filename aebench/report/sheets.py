"""The report's tables as plain cells, which `markup` spells in each format."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import pandas as pd

from aebench.report.cautions import Caution, notices
from aebench.report.findings import Findings
from aebench.report.published import published
from aebench.report.tables import best_first, marking_rule
from aebench.report.verdict import ORACLE, ranking_rules
from aebench.report.wording import UNITS, choice, gap, number, p_value, score
from aebench.results.frames import settings_tried, summary_frame
from aebench.results.paired import ALPHA, Standing, mean_error, scaled, standings
from aebench.results.ranking import entrant
from aebench.results.selection import Row


@dataclass(frozen=True)
class Cell:
    text: str
    bold: bool = False
    method: str | None = None  # whose colour it wears
    asides: Sequence[str] = ()  # published figures


@dataclass(frozen=True)
class Sheet:
    """A table whose first column names its lines."""

    title: str
    headers: list[Cell]
    lines: list[list[Cell]]
    notes: list[str] = field(default_factory=list)


def _cells(*texts: object) -> list[Cell]:
    return [Cell(str(text)) for text in texts]


def _named(findings: Findings, who: tuple[str, str]) -> Cell:
    return Cell(findings.name(who), method=who[0])


def _score(standing: Standing) -> Cell:
    row = standing.row
    lost = "failed" if row.count("failed") else "diverged" if row.count("diverged") else "-"
    asides = [f"{figure.model} {figure.error:.4g}" for figure in published(row)]
    return Cell(score(row) if row.errors else lost, standing.marked, asides=asides)


def _title(findings: Findings, title: str) -> str:
    title += f", with {findings.condition}" if findings.condition else ""
    return f"{title} (oracle: selected on test rows)" if findings.oracle else title


def main_sheet(findings: Findings, warnings: list[Caution]) -> Sheet:
    """Data sets against methods, with the longer of the two down the page."""
    cells = {(s.row.data, entrant(s.row)): _score(s) for s in findings.standings}
    grid = [[Cell("Data set"), *(_named(findings, who) for who in findings.entrants)]]
    grid += [
        [Cell(data), *(cells.get((data, who), Cell("-")) for who in findings.entrants)]
        for data in findings.data
    ]
    if len(findings.entrants) > len(findings.data):
        grid[0][0] = Cell("Method")
        grid = [list(line) for line in zip(*grid, strict=True)]
    sizes = sorted({len(row.errors) for row in findings.rows if row.errors} or {0})
    n = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
    used = {row.variant for row in findings.rows}
    notes = [
        f"Test {UNITS[findings.task]}: mean ± standard deviation over seeds and folds (n = {n}).",
        ORACLE if findings.oracle else "Each split's epoch and setting were chosen on validation rows.",
        f"Bold marks {marking_rule(findings.standings)}",
        *(f"{tag} {variant}" for tag, variant in findings.names.legend.items() if variant in used),
        *notices(warnings, findings.rows),
    ]
    return Sheet(_title(findings, f"{findings.task.capitalize()} error"), grid[0], grid[1:], notes)


def citations(findings: Findings) -> list[str]:
    return list(dict.fromkeys(figure.citation for row in findings.rows for figure in published(row)))


def detail_sheets(findings: Findings) -> list[Sheet]:
    """For each data set: counts, search budgets, chosen settings and paired intervals."""
    headers = _cells("Method", "Test error", "n", "Diverged", "Failed", "Tried", "Chosen setting")
    headers += _cells(f"Above the best ({1 - ALPHA:.0%} interval)", "p")
    lines = defaultdict(list)
    for s in sorted(findings.standings, key=best_first):
        row, above = s.row, ["best" if s.best is s.row else "-", "-"]
        if s.behind:
            mean, low, high = (gap(row.task, value) for value in (s.behind.mean, s.behind.low, s.behind.high))
            above = [f"{mean} ({low} to {high})", p_value(s.behind.p)]
        counts = len(row.errors), row.count("diverged"), row.count("failed"), settings_tried(row)
        lines[row.data].append(
            [
                _named(findings, entrant(row)),
                Cell(score(row), s.marked),
                *_cells(*counts, choice(row), *above),
            ]
        )
    return [
        Sheet(_title(findings, f"{data}, {findings.task}"), headers, lines[data]) for data in findings.data
    ]


DETAIL_NOTE = (
    "Tried is the number of settings searched. A percentage after a setting is the share of splits that "
    "chose it. Intervals are paired by seed and fold, on log ratios for reconstruction, and widened where "
    "splits overlap (Nadeau and Bengio, 2003). The p-values are two-sided, and Holm-adjusted over all "
    "pairs; the intervals are not adjusted."
)


def ranking_sheets(findings: Findings) -> list[Sheet]:
    """Mean ranks and each entrant against the first; none for one data set or one method."""
    ranking = findings.ranking
    if len(ranking.data) < 2 or len(ranking.entrants) < 2:
        return []
    first = findings.name(ranking.entrants[0])
    headers = _cells("Method", "Mean rank", "Sets won", f"Error against {first}", "Better / tied / worse")
    lines = []
    for j, who in enumerate(ranking.entrants):
        change = ranking.change(j, 0)
        tally = " / ".join(str(side.sum()) for side in (change < 0, change == 0, change > 0))
        against = [gap(findings.task, change.mean()), tally] if j else ["-", "-"]
        if ranking.adjusted:
            against.append(p_value(ranking.adjusted[0, j]) if j else "-")
        mean_rank = Cell(
            f"{ranking.ranks[j]:.2f}", bold=not j or (ranking.testable and not ranking.differ(0, j))
        )
        lines.append([_named(findings, who), mean_rank, *_cells(ranking.sets_won(j), *against)])
    headers += _cells("p (Holm)") if ranking.adjusted else []
    title = _title(findings, f"Ranks on {len(ranking.data)} data sets")
    return [Sheet(title, headers, lines, [ranking_rules(findings.task, ranking)])]


def flattery_sheets(findings: Findings, honest: list[Row]) -> list[Sheet]:
    """How much lower each method's error looks when it is selected on test rows."""
    if not findings.oracle:
        return []
    fair = {id(row.trials): row for row in honest if row.errors}
    changes = defaultdict(list)
    for row in findings.rows:
        if row.errors and (other := fair.get(id(row.trials))):
            flattered, true = scaled(row.task, [mean_error(row), mean_error(other)])
            changes[entrant(row)].append((flattered - true, row.data))
    lines = []
    for who in (who for who in findings.entrants if who in changes):
        most, where = min(changes[who])
        usual = fmean(change for change, _ in changes[who])
        spelled = gap(findings.task, usual), f"{gap(findings.task, most)} on {where}" if most else "-"
        lines.append([_named(findings, who), *_cells(*spelled)])
    note = "The change in test error from selecting on test rows instead of validation rows."
    return [Sheet("How much the oracle flatters", _cells("Method", "On average", "At most"), lines, [note])]


def metric_sheets(findings: Findings) -> list[Sheet]:
    """For each data set, the chosen trials' means of whatever else was measured."""
    sheets = []
    for data in findings.data:
        means = {
            entrant(row): pd.DataFrame([r.metrics for r in row.scored.values()], dtype=float).mean().dropna()
            for row in findings.rows
            if row.data == data
        }
        keys = sorted({key for found in means.values() for key in found.index} - {"mean_error"})
        lines = [
            [_named(findings, who), *_cells(*(number(means[who].get(key), 3) for key in keys))]
            for who in findings.entrants
            if who in means and any(key in means[who] for key in keys)
        ]
        sheets += [Sheet(data, _cells("Method", *keys), lines)] if lines else []
    return sheets


def table_frame(rows: list[Row], warnings: list[Caution], oracle: bool) -> pd.DataFrame:
    """The summary, with each row's test against the best. Gaps are log ratios for reconstruction."""
    found = standings(rows)
    tests = {
        column: [getattr(s.behind, part, None) for s in found]
        for column, part in {"gap": "mean", "gap_low": "low", "gap_high": "high", "p_holm": "p"}.items()
    }
    return summary_frame(rows).assign(
        selection="test (oracle)" if oracle else "validation",
        bold=[s.marked for s in found],
        **tests,
        published=["; ".join(_score(s).asides) for s in found],
        warnings=["; ".join(w.title for w in warnings if w.concerns(row)) for row in rows],
    )
