"""A study's results on corrupted test rows, as findings of their own."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from statistics import fmean

from aebench.report.findings import Findings
from aebench.results.frames import CORRUPTED
from aebench.results.records import Record
from aebench.results.selection import Row

KINDS = ("noise", "masking", "shift", "warp", "adversarial")  # in the order in which they are shown


def curves_of(record: Record) -> dict[str, dict[str, list[float]]]:
    return record.robustness.get("curves", {})


def trained_on(row: Row) -> set[str]:
    """The kinds of corruption that any of its scored trials saw in training."""
    return {kind for record in row.scored.values() for kind in record.robustness.get("trained_on", ())}


def kinds(findings: Findings) -> list[str]:
    found = {kind for row in findings.rows for record in row.scored.values() for kind in curves_of(record)}
    return (
        [] if findings.oracle else [*(kind for kind in KINDS if kind in found), *sorted(found - set(KINDS))]
    )


def corrupted(findings: Findings, kind: str | None = None) -> Findings | None:
    """Scored by the mean over the strengths of one kind, or else by `test_corrupted`."""

    def score(record: Record) -> float | None:
        if kind is None:
            return record.metrics.get(CORRUPTED)
        scores = curves_of(record).get(kind, {}).get("scores")
        return fmean(scores) if scores and None not in scores else None

    rows = [row for row in map(partial(_scored_by, score), findings.rows) if row.errors]
    return findings.of(rows) if rows and not findings.oracle else None


def _scored_by(score: Callable[[Record], float | None], row: Row) -> Row:
    return replace(
        row,
        chosen={split: replace(r, test_error=score(r)) for split, r in row.chosen.items()},
        refits={parent: replace(r, test_error=score(r)) for parent, r in row.refits.items()},
    )
