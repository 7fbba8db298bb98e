"""Tables of scores on corrupted test rows."""

from dataclasses import replace

from aebench.report.breakdown import Breakdown
from aebench.report.corrupted import corrupted, kinds, trained_on
from aebench.report.findings import Findings
from aebench.report.tables.cells import Cell, ResultTable
from aebench.report.tables.comparisons import COMPARISON_HEADERS, comparison_cells, comparison_notes
from aebench.report.tables.crossed import crossed_table
from aebench.report.tables.scores import legend, named, titled
from aebench.report.verdict import PLAIN
from aebench.report.wording import capital, listing
from aebench.results.pairwise import compare, matched_pairs
from aebench.results.ranking import MethodKey, method_key, sets_needed

MEAN = "The corrupted score is the mean over all kinds and strengths but the adversarial ones."


def robustness_tables(findings: Findings) -> list[ResultTable]:
    if not (overall := corrupted(findings)):
        return []
    clean = findings.of(
        [row for row in findings.rows if any(row.trials is own.trials for own in overall.rows)]
    )
    each = {capital(kind): own for kind in kinds(findings) if (own := corrupted(findings, kind))}
    columns = {"Clean": clean, "Corrupted": overall, **each}
    scores = crossed_table(Breakdown("corruption", columns, findings.condition), "robustness")
    seen = [
        f"{findings.name(who)} was trained on {listing(practised)}."
        for who in overall.methods
        if (practised := _seen(overall, who))
    ]
    notes = [*scores.notes, f"Each kind is a mean over its strengths. {MEAN}", *seen]
    return [replace(scores, notes=notes), *_tests(findings, overall)]


def corrupted_by(breakdown: Breakdown) -> list[ResultTable]:
    """The mean on corrupted rows, for each number of labels or each metric."""
    columns = {value: own for value, findings in breakdown.columns.items() if (own := corrupted(findings))}
    if not columns:
        return []
    table = crossed_table(breakdown._replace(columns=columns), "robustness-by")
    return [replace(table, title=f"{table.title}, on corrupted rows", notes=[*table.notes, MEAN])]


def _seen(findings: Findings, who: MethodKey) -> list[str]:
    return sorted({kind for row in findings.rows if method_key(row) == who for kind in trained_on(row)})


def _tests(findings: Findings, overall: Findings) -> list[ResultTable]:
    """Against the focus, the plain network, or else the best on clean rows: corrupted rows do not pick it."""
    tested = [who for who in findings.nontrivial if who in overall.methods]
    reference = min(tested, key=lambda who: (who != findings.focus, who[0] not in PLAIN), default=None)
    rows = [row for row in overall.rows if method_key(row) in tested]
    pairs = [(other, own) for own, other in matched_pairs(rows, reference[0])] if reference else []
    sets = sorted({row.data for row in rows})
    # With too few data sets for a test across them, each is tested on its own, over its splits.
    apart = 1 < len(sets) < sets_needed(len(pairs))
    found = [
        pair
        for scope in ([[data] for data in sets] if apart else [sets])
        for pair in sorted(
            compare([row for row in rows if row.data in scope], pairs), key=lambda own: own.mean
        )
    ]
    if not found:
        return []
    lines = [
        [
            *[Cell(findings.names.data(pair.data[0]))] * apart,
            named(findings, pair.ours, words=apart),
            Cell(", ".join(_seen(overall, pair.ours)) or "-", words=True),
            *comparison_cells(findings.metric, pair),
        ]
        for pair in found
    ]
    against = findings.name_of([pair.other for pair in found])
    better = "above" if findings.metric.higher_is_better else "below"
    notes = [
        f"The change in test {findings.metric.title} on corrupted rows; "
        f"{better} zero a method is better than {against}.",
        MEAN,
        *comparison_notes(found),
        *legend(findings),
    ]
    headers = [
        *[Cell("Data set")] * apart,
        Cell("Method", words=apart),
        Cell("Trained on", words=True),
        *COMPARISON_HEADERS,
    ]
    title = titled(findings, f"On corrupted rows: each method against {against}")
    return [ResultTable("robustness-tests", title, headers, lines, notes)]
