"""Tables with a line for each method, and a column for each number of labels, metric or network."""

from collections import defaultdict

from aebench.report.breakdown import METRIC, Breakdown
from aebench.report.findings import Findings, is_network
from aebench.report.numbers import formats
from aebench.report.tables.cells import Cell, ResultTable
from aebench.report.tables.scores import legend, marking_rule, named, score, splits_used
from aebench.report.verdict import ORACLE
from aebench.report.wording import capital, listing, slug
from aebench.results.paired import mean_error
from aebench.results.problems import LABELS
from aebench.results.ranking import method_key


def crossed_table(breakdown: Breakdown, stem: str = "") -> ResultTable:
    """Each column is marked and tested on its own, within each data set."""
    first, columns = breakdown.first, breakdown.columns
    sets = sorted({data for findings in columns.values() for data in findings.data})
    means: dict[str, dict[str, list[float]]] = defaultdict(lambda: {data: [] for data in sets})
    for findings in columns.values():
        for data in findings.data:
            means[findings.metric.name][data] += map(mean_error, findings.on(data))
    spell = {value: formats(own.metric, means[own.metric.name]) for value, own in columns.items()}
    scores = {
        (value, s.row.data, method_key(s.row)): score(s, spell[value][s.row.data])
        for value, findings in columns.items()
        for s in findings.standings
    }
    methods = list(dict.fromkeys(who for findings in columns.values() for who in findings.methods))

    units = {data: own.unit for data, own in next(iter(spell.values())).items()}
    one_unit = len(set(units.values())) == 1
    lines = []
    for data in sets:
        place = [Cell(first.names.data(data), unit="" if one_unit else units[data])] * (len(sets) > 1)
        for who in (who for who in methods if any((value, data, who) in scores for value in columns)):
            own = [scores.get((value, data, who), Cell("-")) for value in columns]
            lines.append([*place, named(first, who, words=bool(place)), *own])

    headers = [*[Cell("Data set")] * (len(sets) > 1), Cell("Method", words=len(sets) > 1)]
    if breakdown.key == METRIC:
        headers += [Cell(_arrowed(own), unit=spell[value][sets[0]].unit) for value, own in columns.items()]
        subject, direction = "test scores", "an arrow points the way that is better"
    else:
        headers += map(Cell, columns)
        unit = f" ({units[sets[0]]})" * bool(one_unit and units[sets[0]])
        key = "labels a class" if breakdown.key == LABELS else breakdown.key
        subject = f"test {first.metric.title}{unit} by {key}"
        direction = f"{'higher' if first.metric.higher_is_better else 'lower'} is better"
    title = f"{capital(first.task)}{f' of {sets[0]}' * (len(sets) == 1)}: {subject}"
    title += f", with {breakdown.condition}" * bool(breakdown.condition)
    rows = [row for findings in columns.values() for row in findings.rows]
    spread = " ± standard deviation" * any(len(row.errors) > 1 for row in rows)
    standings = [s for findings in columns.values() for s in findings.standings]
    notes = [
        f"Mean{spread} over {splits_used(rows)}; {direction}.",
        f"Each column is compared on its own. {marking_rule(standings, 'Bold', 'Italic')}",
        *([ORACLE] if first.oracle else _rules(breakdown)),
        *legend(first),
    ]
    return ResultTable(stem or f"by-{slug(breakdown.key)}", title, headers, lines, notes)


def _rules(breakdown: Breakdown) -> list[str]:
    """How the results were chosen, which may depend on the column."""
    columns = defaultdict(list)
    for value, findings in breakdown.columns.items():
        columns[max(findings.rows, key=is_network).rule].append(value)
    if len(columns) == 1:
        return list(columns)
    return [f"Under {listing(values)}: {rule}" for rule, values in columns.items()]


def _arrowed(findings: Findings) -> str:
    return f"{findings.metric.title} {'↑' if findings.metric.higher_is_better else '↓'}"
