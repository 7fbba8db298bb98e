"""Tables that compare methods over all data sets: with the focus, by rank, with an oracle or a paper."""

from collections import defaultdict
from itertools import combinations
from statistics import fmean

import numpy as np
import pandas as pd

from aebench.report.findings import Findings
from aebench.report.numbers import change_text, p_value
from aebench.report.published import published
from aebench.report.tables.cells import Cell, Mark, ResultTable, cells
from aebench.report.tables.scores import legend, named, titled
from aebench.report.verdict import ranking_rules, span, why_at_odds
from aebench.report.warnings import StudyWarning, table_warnings
from aebench.results.paired import ALPHA, MIN_PAIRS, mean_cost
from aebench.results.pairwise import Comparison, best_variant
from aebench.results.ranking import DECIMALS, method_key, sets_needed
from aebench.results.selection import Row
from aebench.spec.metric import Metric

COMPARISON_HEADERS = cells("W/T/L", "Change", f"{1 - ALPHA:.0%} interval", "p")


def comparison_cells(metric: Metric, pair: Comparison) -> list[Cell]:
    tally = "/".join(map(str, pair.tally))
    p = Cell(p_value(pair.p), "best" if pair.significant else "")
    return [*cells(tally, change_text(metric, pair.mean), span(metric, pair.interval)), p]


def comparison_notes(pairs: list[Comparison]) -> list[str]:
    """How they were tested."""
    across = (
        "Wins, ties and losses (W/T/L) count data sets by their means. The interval is Student's over data "
        "sets, and p is from Wilcoxon's exact signed-rank test"
    )
    within = "wins, ties and losses (W/T/L) count splits, and the interval and p are from a paired t-test"
    several = {len(pair.data) > 1 for pair in pairs}
    rules = [across] * (True in several) + [f"On one data set, {within}"] * (False in several)
    notes = [f"{'. '.join(rules)}, Holm-adjusted and bold if below {ALPHA}. The intervals are not adjusted."]
    if any(pair.p is None for pair in pairs):
        notes.append(f"A test needs {sets_needed()} data sets or, on one, {MIN_PAIRS} splits in common.")
    return notes * bool(pairs) + why_at_odds([(pair.interval, pair.p) for pair in pairs], True in several)


def focus_tables(findings: Findings, warnings: list[StudyWarning]) -> list[ResultTable]:
    """The focus against each other method, the strongest first."""
    if not (pairs := findings.comparisons):
        return []
    metric, variants = findings.metric, [pair.ours for pair in pairs]
    several = len(set(variants)) > 1
    lines = [
        [
            named(findings, pair.other),
            *[named(findings, pair.ours, words=True)] * several,
            *comparison_cells(metric, pair),
        ]
        for pair in pairs
    ]
    mean = "geometric mean" if metric.scale == "log" else "mean"
    better = "above" if metric.higher_is_better else "below"
    notes = [
        f"The change is the {mean} of its test {metric.title} against theirs; {better} zero it is better.",
        *comparison_notes(pairs),
        *legend(findings),
    ]
    used = {data for pair in pairs for data in pair.data}
    doubts = table_warnings(warnings, [row for row in findings.rows if row.data in used])
    headers = [Cell("Against"), *[Cell("Trained alike", words=True)] * several, *COMPARISON_HEADERS]
    title = titled(findings, f"{findings.name_of(variants)} against each other method")
    return [ResultTable("focus", title, headers, lines, notes, doubts)]


def focus_frame(tasks: list[Findings]) -> pd.DataFrame:
    """The same in numbers. A `gap` is a cost: below zero the focus is better."""
    keys = "task", "condition", "metric", "focus", "focus_variant", "method", "variant"
    return pd.DataFrame(
        dict(zip(keys, (f.task, f.condition, f.metric.name, *pair.ours, *pair.other), strict=True))
        | pair.numbers()
        for f in tasks
        for pair in f.comparisons
    )


def ranking_tables(findings: Findings) -> list[ResultTable]:
    """Mean ranks and each method_key against the first; none for one data set or one method."""
    ranking = findings.ranking
    if len(ranking.data) < 2 or len(ranking.methods) < 2:
        return []
    lines = []
    for j, (who, rank) in enumerate(zip(ranking.methods, ranking.ranks, strict=True)):
        change = ranking.change(j, 0)
        tally = "/".join(str(side.sum()) for side in (change < 0, change == 0, change > 0))
        against = [change_text(findings.metric, change.mean()), tally] if j else ["-", "-"]
        against += [p_value(ranking.adjusted.get((0, j)))] if ranking.adjusted else []
        tied: Mark = "tied" if j and ranking.testable and not ranking.differ(0, j) else ""
        mean_rank = Cell(f"{rank:.2f}", "best" if rank == ranking.ranks[0] else tied)
        lines.append([named(findings, who), mean_rank, *cells(ranking.sets_won(j), *against)])
    headers = cells("Method", "Mean rank", "Sets won", "Change", "W/T/L", *["p"] * bool(ranking.adjusted))
    notes = [
        f"The change in test {findings.metric.title}, and the wins, ties and losses (W/T/L), are against "
        f"{findings.name(ranking.methods[0])}." + " Italic: not significantly worse." * ranking.testable,
        ranking_rules(findings),
        *legend(findings),
    ]
    return [
        ResultTable(
            "ranks", titled(findings, f"Ranks over {len(ranking.data)} data sets"), headers, lines, notes
        )
    ]


def oracle_tables(findings: Findings, honest: list[Row]) -> list[ResultTable]:
    """How much better each method looks when it is selected on test rows."""
    if not findings.oracle:
        return []
    fair = {id(row.trials): row for row in honest if row.errors}
    changes = defaultdict(list)
    for row in findings.rows:
        if row.errors and (other := fair.get(id(row.trials))):
            changes[method_key(row)].append((mean_cost(row) - mean_cost(other), row.data))
    lines = []
    for who in (who for who in findings.methods if who in changes):
        most, where = min(changes[who])
        usual = fmean(change for change, _ in changes[who])
        spelled = (
            change_text(findings.metric, usual),
            f"{change_text(findings.metric, most)} on {where}" if most else "-",
        )
        lines.append([named(findings, who), *cells(*spelled)])
    note = (
        f"The change in test {findings.metric.title} from selecting on test rows instead of validation rows."
    )
    headers = cells("Method", "On average", "At most")
    return [ResultTable("oracle", "How much the oracle flatters", headers, lines, [note])] if lines else []


def ordering_tables(findings: Findings) -> list[ResultTable]:
    """For a paper whose errors are on an unknown scale: its order of the methods beside ours."""
    chosen = {best_variant(findings.rows, method) for method in {row.method for row in findings.rows}}
    papers: dict[str, dict[str, dict]] = defaultdict(lambda: defaultdict(dict))
    for row in findings.rows:
        for figure in published(row):
            if row.errors and method_key(row) in chosen and not figure.same_scale:
                papers[figure.citation][row.data][method_key(row)] = (
                    figure.error,
                    round(mean_cost(row), DECIMALS),
                )
    tables: list[ResultTable] = []
    for citation, sets in papers.items():
        ranks = {
            data: pd.DataFrame(errors).rank(axis="columns")
            for data, errors in sets.items()
            if len(errors) > 1
        }
        shown = [who for who in findings.methods if any(who in own for own in ranks.values())]
        lines, agreed = [], []
        for data, own in ranks.items():
            same = [np.ptp(np.sign(own[a] - own[b])) == 0 for a, b in combinations(own, 2)]
            places = ("{:g} / {:g}".format(*own[who]) if who in own else "-" for who in shown)
            lines.append(cells(findings.names.data(data), *places, f"{sum(same)} of {len(same)}"))
            agreed += same
        if lines:
            lines.append(cells("All", *[""] * len(shown), f"{sum(agreed)} of {len(agreed)}"))
            headers = [
                Cell("Data set"),
                *(named(findings, who) for who in shown),
                Cell("Pairs in the same order"),
            ]
            notes = ["Each cell gives a method's rank in the paper, then here.", citation, *legend(findings)]
            title = titled(findings, "The published order, and ours")
            tables.append(
                ResultTable(f"published-{len(tables) + 1}", title, headers, lines, notes, footer=True)
            )
    return tables
