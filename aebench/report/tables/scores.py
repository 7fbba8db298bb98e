"""The tables of each method's scores."""

import math
from collections import Counter, defaultdict
from dataclasses import replace

import pandas as pd

from aebench.report.breakdown import by_metric
from aebench.report.findings import Findings, is_network
from aebench.report.numbers import Format, change_text, number, p_value
from aebench.report.published import published
from aebench.report.tables.cells import Cell, Mark, ResultTable, cells
from aebench.report.verdict import ORACLE, span, why_at_odds
from aebench.report.warnings import StudyWarning, table_warnings
from aebench.report.wording import capital, choice, count, slug
from aebench.results.frames import CORRUPTED, settings_tried, single_settings, summary_frame
from aebench.results.paired import ALPHA, MIN_PAIRS, Standing, mean_and_std, mean_cost, mean_error
from aebench.results.ranking import MethodKey, method_key
from aebench.results.rescoring import recorded
from aebench.results.selection import Row


def named(findings: Findings, who: MethodKey, words: bool = False) -> Cell:
    return Cell(findings.name(who), method=who[0], words=words)


def titled(findings: Findings, title: str) -> str:
    title += f", with {findings.condition}" if findings.condition else ""
    return f"{title} (oracle: selected on test rows)" if findings.oracle else title


def legend(findings: Findings) -> list[str]:
    used = {row.variant for row in findings.rows}
    return [f"{tag} {variant}." for tag, variant in findings.names.legend.items() if variant in used]


def score(standing: Standing, spell: Format, papers: bool = True) -> Cell:
    row = standing.row
    asides = [f"{own.model} {spell(own.error)}" for own in published(row) if own.same_scale and papers]
    if not row.errors:
        return Cell(
            next((status for status in ("failed", "diverged") if row.count(status)), "-"), asides=asides
        )
    mean, std = mean_and_std(row)
    mark: Mark = "best" if standing.first else "tied" if standing.marked else ""
    return Cell(spell(mean), mark, "" if math.isnan(std) else spell(std), asides=asides)


def best_first(standing: Standing) -> float:
    return mean_cost(standing.row) if standing.best else math.inf


def marking_rule(found: list[Standing], best: str, tied: str) -> str:
    """What the marks mean, given what they are called."""
    rivals = [s for s in found if s.best and s.best is not s.row]
    few = f"fewer than {MIN_PAIRS} distinct splits in common"
    if not any(s.behind for s in rivals):
        return f"{best}: the best mean." + f" Nothing is tested with {few}." * bool(rivals)
    return (
        f"{best}: the best mean. {tied}: not significantly worse (paired t-test, Holm, level {ALPHA})."
    ) + ("" if all(s.behind for s in rivals) else f" Results with {few} are not tested.")


def splits_used(rows: list[Row]) -> str:
    sizes = sorted({len(row.errors) for row in rows if row.errors} or {0})
    return f"{sizes[0]} to {sizes[-1]} splits" if len(sizes) > 1 else count(sizes[0], "split")


def matrix(findings: Findings) -> ResultTable:
    """Data sets against methods, with no notes."""
    names, ranking, spell = findings.names, findings.ranking, findings.formats
    units = Counter(own.unit for own in spell.values())
    shared = next((unit for unit, n in units.items() if 2 * n > len(spell)), "")
    scores = {(s.row.data, method_key(s.row)): score(s, spell[s.row.data]) for s in findings.standings}
    lines = [
        [
            Cell(names.data(data), unit="" if spell[data].unit == shared else spell[data].unit or "×1"),
            *(scores.get((data, who), Cell("-")) for who in findings.methods),
        ]
        for data in findings.data
    ]
    if footer := len(ranking.data) > 1 and len(ranking.methods) > 1:
        ranks = {
            who: Cell(f"{rank:.2f}", "best" if rank == ranking.ranks[0] else "")
            for who, rank in zip(ranking.methods, ranking.ranks, strict=True)
        }
        part = f" ({len(ranking.data)} sets)" if ranking.data != findings.data else ""
        lines.append([Cell(f"Mean rank{part}"), *(ranks.get(who, Cell("-")) for who in findings.methods)])
    corner = Cell(f"Data set ({names.family})" if names.family else "Data set")
    headers = [corner, *(named(findings, who) for who in findings.methods)]
    unit = f" ({shared}{', unless another unit is given' * (len(units) > 1)})" if shared else ""
    title = f"{capital(findings.task)}: test {findings.metric.title}{unit}"
    return ResultTable("main", titled(findings, title), headers, lines, corner="Method", footer=footer)


def main_table(findings: Findings, warnings: list[StudyWarning]) -> ResultTable:
    spread = " ± standard deviation" * any(len(row.errors) > 1 for row in findings.rows)
    direction = "higher" if findings.metric.higher_is_better else "lower"
    notes = [
        f"Mean{spread} over {splits_used(findings.rows)}; {direction} is better.",
        marking_rule(findings.standings, "Bold", "Italic"),
        ORACLE if findings.oracle else max(findings.rows, key=is_network).rule,
        *legend(findings),
    ]
    return replace(matrix(findings), notes=notes, warnings=table_warnings(warnings, findings.rows))


def ensemble_tables(findings: Findings) -> list[ResultTable]:
    """Each pool beside its members, as means over the data sets that have them all."""
    means: dict[MethodKey, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in findings.rows if not findings.oracle else ():
        if row.ensembles and row.errors:
            alone = {choice(own): own for own in single_settings(row).values() if own.errors}
            for setting, own in ({"pooled": row} | alone).items():
                means[method_key(row)][setting][row.data] = mean_error(own)
    lines = []
    for who in (who for who in findings.methods if who in means):
        frame = pd.DataFrame(means[who]).dropna()
        for setting, mean in frame.mean().dropna().items():
            lines.append(
                [
                    named(findings, who),
                    Cell(setting, words=True),
                    *cells(findings.metric.text(mean), len(frame)),
                ]
            )
    title = titled(findings, f"Pools and their single settings: test {findings.metric.title}")
    note = "Picking the best of these would be choosing on test rows. settings.csv has each data set."
    headers = cells("Method", "Setting", "Mean", "Data sets")
    return [ResultTable("pool-settings", title, headers, lines, notes=[note])] if lines else []


def further_tables(findings: Findings) -> list[ResultTable]:
    """The same trials, scored by each further metric."""
    tables = []
    for name, own in by_metric(findings).columns.items():
        if own is not findings:
            table = main_table(own, [])
            if findings.validated:
                table.notes[2] = f"The trials are those chosen by validation {findings.metric.title}."
            tables.append(replace(table, stem=f"metric-{slug(name)}"))
    return tables


def detail_tables(findings: Findings) -> list[ResultTable]:
    """For each data set: counts, search budgets, chosen settings and paired intervals."""
    lines = defaultdict(list)
    for s in sorted(findings.standings, key=best_first):
        row, behind = s.row, ["best" if s.first else "-", "-"]
        if s.behind:
            behind = [
                f"{change_text(row.metric, s.behind.mean)} ({span(row.metric, s.behind)})",
                p_value(s.behind.p),
            ]
        counts = len(row.errors), row.count("diverged"), row.count("failed"), settings_tried(row)
        own = score(s, findings.formats[row.data], papers=False)
        lines[row.data].append(
            [
                named(findings, method_key(row)),
                own,
                *cells(*counts),
                Cell(choice(row), words=True),
                *cells(*behind),
            ]
        )
    tables = []
    for place, data in enumerate(findings.data, 1):
        headers = [
            *(Cell("Method"), Cell("Score", unit=findings.formats[data].unit)),
            *(*cells("n", "Diverged", "Failed", "Tried"), Cell("Chosen setting", words=True)),
            *cells(f"Against the best ({1 - ALPHA:.0%} interval)", "p"),
        ]
        tests = [(s.behind, s.behind.p) for s in findings.standings if s.behind and s.row.data == data]
        notes = why_at_odds(tests)
        title = titled(findings, f"{data}: test {findings.metric.title}")
        tables.append(ResultTable(f"details-{place}-{slug(data)}", title, headers, lines[data], notes))
    return tables


DETAIL_NOTE = (
    "Tried is the number of settings searched. A percentage after a setting is the share of splits that "
    "chose it. Intervals are paired by seed and fold, and widened where splits overlap (Nadeau and Bengio, "
    "2003). The p-values are two-sided, and Holm-adjusted over all pairs; the intervals are not adjusted."
)


def diagnostic_tables(findings: Findings) -> list[ResultTable]:
    """For each data set, the chosen trials' means of whatever else was measured."""
    scores = {f"{part}_{name}" for name in recorded(findings.rows) for part in ("val", "test")}
    tables = []
    for data in findings.data:
        means = {
            method_key(row): pd.DataFrame([r.metrics for r in row.scored.values()], dtype=float)
            .mean()
            .dropna()
            for row in findings.on(data)
        }
        keys = sorted(
            {key for found in means.values() for key in found.index} - {"mean_error", CORRUPTED, *scores}
        )
        lines = [
            [named(findings, who), *cells(*(number(means[who].get(key)) for key in keys))]
            for who in findings.methods
            if who in means and any(key in means[who] for key in keys)
        ]
        if lines:
            tables.append(ResultTable("", data, cells("Method", *keys), lines, corner="Measurement").turned())
    return tables


def table_frame(tasks: list[Findings], rows: list[Row], warnings: list[StudyWarning]) -> pd.DataFrame:
    """The summary, with each row's test against the best. A `gap` is a cost: above zero is worse."""
    tested = {id(s.row.trials): s for findings in tasks for s in findings.standings}
    found = [tested[id(row.trials)] for row in rows]
    tests = {
        column: [getattr(s.behind, part, None) for s in found]
        for column, part in {"gap": "mean", "gap_low": "low", "gap_high": "high", "p_holm": "p"}.items()
    }
    return summary_frame(rows).assign(
        selection=["test (oracle)" if tasks[0].oracle else row.chosen_by for row in rows],
        bold=[s.first for s in found],
        **tests,
        published=[
            "; ".join(f"{f.model} {f.error:.4g}" for f in published(row) if f.same_scale) for row in rows
        ],
        tied=[s.marked and not s.first for s in found],
        settings_tied=[len(row.usual_settings()[0]) for row in rows],
        warnings=["; ".join(w.title for w in warnings if w.concerns(row)) for row in rows],
    )
