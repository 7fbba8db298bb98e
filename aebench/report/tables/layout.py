"""Which tables stand for a set of findings, on the page and in the terminal alike."""

from dataclasses import replace

from aebench.report.breakdown import Breakdown, by_metric, by_setting
from aebench.report.findings import Findings
from aebench.report.tables.cells import ResultTable
from aebench.report.tables.crossed import crossed_table
from aebench.report.tables.robustness import corrupted_by
from aebench.report.verdict import Verdict, breakdown_verdict, verdict


def place_of(findings: Findings, breakdowns: list[Breakdown]) -> Breakdown | None:
    return next((breakdown for breakdown in breakdowns if breakdown.holds(findings)), None)


def verdict_of(findings: Findings, breakdowns: list[Breakdown]) -> Verdict | None:
    """Findings that stand side by side have one verdict, which goes with the first."""
    if breakdown := place_of(findings, breakdowns):
        return breakdown_verdict(breakdown) if breakdown.first is findings else None
    return verdict(findings) if findings.has_scores else None


def side_by_side(findings: Findings, breakdowns: list[Breakdown]) -> list[ResultTable]:
    """By labels or by the study's metric, with the first of such findings; and by network or size."""
    tables = []
    for breakdown in (own for own in breakdowns if own.first is findings):
        tables += [crossed_table(breakdown), *corrupted_by(breakdown)]
    return tables + ([crossed_table(settings)] if (settings := by_setting(findings)) else [])


def all_metrics(findings: Findings) -> ResultTable | None:
    """On one data set, every recorded metric is a column of one table."""
    breakdown = by_metric(findings)
    if len(findings.data) > 1 or all(own is findings for own in breakdown.columns.values()):
        return None
    table = crossed_table(breakdown, "main")
    chosen = [f"Validation {findings.metric.title} chose the trials of all columns."] * findings.validated
    return replace(table, notes=[*table.notes, *chosen])
