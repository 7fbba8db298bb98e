"""The events that open a report, the terminal's summary and the operator's page. They need no labels."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from aebench.report.findings import Findings
from aebench.report.summary import Summary
from aebench.report.tables.cells import Cell, ResultTable, cells
from aebench.report.wording import count
from aebench.results.choosing import RECOMMENDED
from aebench.results.ranking import method_key
from aebench.results.records import Record
from aebench.results.selection import Row
from aebench.tasks.anomaly.reasons import WORDS

if TYPE_CHECKING:
    from aebench.report.figures.panels import Plot

MOST_LISTED, MOST_DRAWN, MOST_PRINTED, MOST_LINES = 20, 6, 5, 12
Described = Mapping[str, Any]  # an event, as in a preview


def summary(findings: Findings) -> Summary | None:
    """Of the first split. A table of rows has one only where no labels give it a score."""
    firsts = [(row, next(iter(row.scored.values()))) for row in findings.rows if row.scored]
    firsts = [(row, record) for row, record in firsts if "true_negatives" in record.metrics]
    logs = all(record.dataset.log_values or record.timeline for _, record in firsts)
    if not firsts or (not logs and any(row.errors for row in findings.rows)):
        return None
    leaders = (findings.focus or RECOMMENDED, RECOMMENDED)
    lead = min((row for row, _ in firsts), key=lambda row: [row.method != name for name in leaders])
    own = [(row, record) for row, record in firsts if method_key(row) == method_key(lead)]
    flagged, rows = (sum(_counts(record)[i] for _, record in own) for i in range(2))
    counts = [_event_count(row, record) for row, record in own]
    who, where = findings.name(method_key(lead)), findings.names.data(lead.data)
    where = where if len(own) == 1 else count(len(own), "log" if logs else "table")
    headline = f"{who} flagged {flagged:,} of the {rows:,} test rows of {where}."
    if None not in counts:
        found = count(sum(counts), "event") if any(counts) else "no event"  # type: ignore[arg-type]
        headline = f"{who} found {found} in the test rows of {where}."
    lines = [flagged_share(flagged, rows, own[0][1].config.threshold.false_alarms)]
    if labelled := _total(own, "labelled_events"):
        lines.append(
            f"It caught {_total(own, 'caught_events')} of {count(labelled, 'labelled event')}, and raised "
            f"{count(_total(own, 'needless_events'), 'false one')}."
        )
    elif not any(row.errors for row in findings.rows):
        lines.append("No test row is labelled as an anomaly, so the methods cannot be ranked.")

    previews = {findings.names.data(row.data): _preview(row) for row, _ in own if _preview(row)}
    events = [
        event | ({"log": name} if len(own) > 1 else {})
        for name, preview in previews.items()
        for event in preview["events"]
    ]
    events.sort(key=lambda event: -event["gravity"])
    tables = [events_table(events[:MOST_LISTED], sum(filter(None, counts)))] if events else []
    if flagged and not events:
        lines.append(
            f"aebench-apply {'--events lists the events' if logs else 'gives the flags'} of any file."
        )
    if 1 < len(firsts) <= MOST_LINES:
        tables.append(_flags_table(findings, firsts))
    overviews = [chart for own in previews.values() for chart in own["overviews"]] if len(own) == 1 else []

    def plots() -> Iterator["Plot"]:
        from aebench.tasks.anomaly.charts import plots_of

        return plots_of(overviews, events[:MOST_DRAWN])

    printed = [f"Event {number}: {sentence(event)}" for number, event in enumerate(events[:MOST_PRINTED], 1)]
    printed += [
        f"{findings.name(method_key(row))} flagged {_counts(record)[0]:,} rows there."
        for row, record in firsts
        if len(own) == 1 and row is not own[0][0]
    ]
    return Summary(headline, lines, tables, plots, printed)


def sentence(event: Described, ended: bool = True) -> str:
    """A described event, for the terminal."""
    when = (
        f"{event['start']} to {event['end']}" if ended and event["end"] != event["start"] else event["start"]
    )
    where = "".join(f", {event[key]}" for key in ("log", "machine") if key in event)
    return f"{when}{where}, {WORDS[event['reason']]}: {event['detail']}."


def flagged_share(flagged: int, rows: int, rate: float) -> str:
    return (
        f"{flagged:,} of {count(rows, 'row')} flagged ({flagged / max(rows, 1):.1%}). "
        f"The threshold is set to flag at most {100 * rate:.3g}% of normal rows."
    )


def events_table(events: Sequence[Described], total: int) -> ResultTable:
    """`events` are the gravest, in order. They are numbered so, and listed in the order of time."""
    keys = [key for key in ("log", "machine") if key in events[0]]
    headers = [Cell("Event"), *(Cell(key.title(), words=True) for key in (*keys, "start", "end", "reason"))]
    headers += [*cells("Rows", "Peak"), Cell("What happened", words=True)]
    labelled = any("labelled" in event for event in events)
    lines = []
    for number, event in sorted(
        enumerate(events, 1), key=lambda pair: (pair[1].get("log"), pair[1]["start"])
    ):
        words = (*(event[key] for key in (*keys, "start", "end")), WORDS[event["reason"]])
        peak = "" if event["peak"] is None else f"{event['peak']:,.{event['peak'] < 100:d}f}"
        line = [Cell(str(number)), *(Cell(str(text), words=True) for text in words)]
        line += [*cells(f"{event['rows']:,}", peak), Cell(event["detail"], words=True)]
        lines.append(line + cells("yes" if event.get("labelled") else "no") * labelled)
    title = "Events" if total <= len(events) else f"The {len(events)} gravest of {total:,} events"
    note = "Events are numbered from the gravest. The peak is the highest alarm score."
    return ResultTable("events", title, headers + cells("Labelled") * labelled, lines, [note])


def _flags_table(findings: Findings, firsts: Sequence[tuple[Row, Record]]) -> ResultTable:
    lines = []
    for row, record in firsts:
        (flagged, rows), events = _counts(record), _event_count(row, record)
        names = (
            Cell(findings.name(method_key(row)), method=row.method),
            Cell(findings.names.data(row.data), words=True),
        )
        lines.append(
            [*names, *cells("" if events is None else events, f"{flagged:,}", f"{100 * flagged / rows:.1f}")]
        )
    headers = [
        Cell("Method"),
        Cell("Data", words=True),
        *cells("Events", "Rows flagged", "% of the test rows"),
    ]
    return ResultTable("flags", "What each method flagged", headers, lines, ["In the first split."])


def _preview(row: Row) -> dict[str, Any]:
    return row.previewed.preview.get("events", {}) if row.previewed else {}


def _event_count(row: Row, record: Record) -> int | None:
    found = _preview(row).get("count", record.metrics.get("raised_events"))
    return None if found is None else int(found)


def _counts(record: Record) -> tuple[int, int]:
    """Of the test rows that were flagged, and of all."""
    flagged, others = (
        int(sum(record.metrics[f"{truth}_{kind}"] or 0 for truth in ("true", "false")))
        for kind in ("positives", "negatives")
    )
    return flagged, flagged + others


def _total(firsts: Sequence[tuple[Row, Record]], figure: str) -> int:
    return int(sum(record.metrics.get(figure) or 0 for _, record in firsts))
