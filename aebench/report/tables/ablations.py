"""Each combination of an ablation against the full method."""

from collections.abc import Iterator

import pandas as pd

from aebench.report.findings import Findings
from aebench.report.tables.cells import Cell, ResultTable, cells
from aebench.report.tables.comparisons import COMPARISON_HEADERS, comparison_cells, comparison_notes
from aebench.report.tables.scores import score, splits_used, titled
from aebench.report.wording import brief, slug
from aebench.results.ablation import Ablation, ablations
from aebench.results.paired import Standing, mean_and_std
from aebench.results.pairwise import Comparison, compare
from aebench.results.ranking import MethodKey, method_key, sets_needed
from aebench.results.selection import Row

OVERALL = "all"


def _scopes(ablation: Ablation) -> Iterator[tuple[str, list[Row], dict[MethodKey, Comparison]]]:
    """All data sets together, if there are several, and then each on its own."""
    sets = sorted({row.data for row in ablation.rows})
    for data in [*[OVERALL] * (len(sets) > 1), *sets]:
        rows = [row for row in ablation.rows if data in (OVERALL, row.data)]
        yield data, rows, {pair.ours: pair for pair in compare(rows, ablation.pairs)}


def ablation_tables(findings: Findings) -> list[ResultTable]:
    """With too few data sets for a test across them, each has a table of its own too."""
    tables = []
    for place, ablation in enumerate(ablations(findings.rows), 1):
        enough = len({row.data for row in ablation.rows}) >= sets_needed(len(ablation.values) - 1)
        for number, (data, rows, tests) in enumerate(_scopes(ablation)):
            if not (number and enough):
                stem = f"ablation-{place}" + f"-{number}-{slug(data)}" * bool(number)
                tables.append(_table(findings, ablation, stem, data, rows, tests))
    return tables


def _table(
    findings: Findings,
    ablation: Ablation,
    stem: str,
    data: str,
    rows: list[Row],
    tests: dict[MethodKey, Comparison],
) -> ResultTable:
    metric, own, lines = findings.metric, {method_key(row): row for row in rows}, []
    for who, values in ablation.values.items():
        if who in own:
            line = cells(*values)
            line += (
                [] if data == OVERALL else [score(Standing(own[who]), findings.formats[data], papers=False)]
            )
            blank = cells("full" if who == ablation.full else "-", "-", "-", "-")
            lines.append(line + (comparison_cells(metric, tests[who]) if who in tests else blank))
    headers = [Cell(brief(key)) for key in ablation.keys]
    headers += [] if data == OVERALL else [Cell("Score", unit=findings.formats[data].unit)]
    where = f"over {len({row.data for row in rows})} data sets" if data == OVERALL else f"on {data}"
    title = titled(findings, f"Ablation of {findings.name(ablation.method)} {where}: test {metric.title}")
    worse = "below" if metric.higher_is_better else "above"
    caption = f"Each line against the full method in the first; a change {worse} zero is worse."
    notes = [caption + f" Scores are means over {splits_used(rows)}." * (data != OVERALL)]
    if ablation.chosen:
        notes.append("Of the combinations with the most parts on, the full one does best on validation rows.")
    notes += comparison_notes(list(tests.values()))
    return ResultTable(stem, title, [*headers, *COMPARISON_HEADERS], lines, notes)


def ablation_frame(tasks: list[Findings]) -> pd.DataFrame:
    """The same in numbers, for every data set. A `gap` above zero is worse than the full method."""
    lines = []
    for findings in tasks:
        for ablation in ablations(findings.rows):
            for data, rows, tests in _scopes(ablation):
                for who, row in {method_key(row): row for row in rows}.items():
                    line = {"task": findings.task, "condition": findings.condition, "metric": row.metric.name}
                    line |= {"data": data, "method": who[0], "variant": who[1]}
                    own = dict(zip(ablation.keys, ablation.values[who], strict=True))
                    scores = (
                        {} if data == OVERALL else dict(zip(("mean", "std"), mean_and_std(row), strict=True))
                    )
                    test = tests[who].numbers() if who in tests else {}
                    lines.append(line | own | {"full": who == ablation.full} | scores | test)
    return pd.DataFrame(lines)
