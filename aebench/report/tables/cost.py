"""What each method costs in time."""

from collections import defaultdict
from statistics import fmean

from aebench.report.findings import Findings
from aebench.report.numbers import change_text, number
from aebench.report.tables.cells import ResultTable, cells
from aebench.report.tables.scores import legend, named, titled
from aebench.report.wording import listing
from aebench.results.ranking import MethodKey, method_key
from aebench.results.selection import Row

STACKED = (
    "A trial's time is its share of its stack's wall-clock time, scoring included, so it depends on the size "
    "of the stack and on what else the machine did."
)


def timed(findings: Findings) -> dict[MethodKey, list[Row]]:
    """The ranked methods' rows, on the data sets that they all have."""
    ranking, found = findings.ranking, defaultdict(list)
    for row in findings.rows:
        if row.data in ranking.data and method_key(row) in ranking.methods:
            found[method_key(row)].append(row)
    return {who: found[who] for who in findings.nontrivial if seconds(found[who])}


def seconds(rows: list[Row]) -> float:
    """Of the whole search for one split, summed over the rows."""
    return sum(
        sum(r.seconds for r in row.records) / len({(r.seed, r.fold) for r in row.trials}) for row in rows
    )


def behind_best(findings: Findings, who: MethodKey) -> float:
    return fmean(findings.differences[who][data] for data in findings.ranking.data)


def cost_tables(findings: Findings) -> list[ResultTable]:
    lines, devices = [], set[str]()
    for who, rows in timed(findings).items():
        trials = [record for row in rows for record in row.trials]
        devices.update(record.device for record in trials)
        splits = sum(len({(r.seed, r.fold) for r in row.trials}) for row in rows)
        times = (
            fmean(r.seconds for r in trials),
            seconds(rows) / len(rows),
            sum(r.seconds for row in rows for r in row.records),
        )
        behind = change_text(findings.metric, behind_best(findings, who))
        lines.append(
            [named(findings, who), *cells(f"{len(trials) / splits:.3g}", *map(number, times), behind)]
        )
    headers = cells("Method", "Settings", "A trial (s)", "A search (s)", "In all (s)", "Against the best")
    notes = [
        "A search is all the settings of one seed and fold, on one data set. The last column is the "
        f"mean change in test {findings.metric.title} from each data set's best method.",
        STACKED + f" Trained on {listing(sorted(devices - {''}))}." * any(devices),
        *legend(findings),
    ]
    return [ResultTable("time", titled(findings, "What each method costs"), headers, lines, notes)] * bool(
        lines
    )
