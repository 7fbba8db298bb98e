"""A log's anomaly scores over time, against its labels."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from aebench.report.figures.panels import Look, Plot, is_column, looks, panels, plain_ticks, runs
from aebench.report.findings import Findings
from aebench.results.ranking import MethodKey, method_key
from aebench.results.records import Record

MOST_LINES, PANELS, MOST_FIGURES = 4, 6, 6
SHADE = "#DADADA"
THRESHOLD: Look = {"color": "#222222", "linestyle": ":"}
AXES = {"unix_time": "time", "time": "time", "row": "row"}  # a timeline has one of these

Lines = dict[MethodKey, list[Record]]  # of one seed: a record for each fold


def timelines(findings: Findings) -> Iterator[Plot]:
    logs: dict[str, Lines] = {}
    shown = findings.methods[:MOST_LINES]
    for row in findings.rows:
        records = [record for record in row.scored.values() if record.timeline]
        if records and method_key(row) in shown:
            own = [record for record in records if record.seed == records[0].seed]
            logs.setdefault(findings.names.data(row.data), {})[method_key(row)] = own
    caption = (
        "Each test row's alarm score, as a multiple of its detector's threshold, for the first seed. Rows "
        "above the dotted line are flagged, and labelled anomalies are shaded. In a long log a point is the "
        "highest score of a run of rows. --data and --methods choose others."
    )
    pages = runs(list(logs.items()), PANELS) if logs else []
    for page, some in enumerate(pages[:MOST_FIGURES], 1):
        title = "Scores over time" + f" ({page})" * (len(pages) > 1)
        yield Plot(f"timeline-{page}", title, caption, partial(_figure, findings, some, looks(shown)))


def _figure(
    findings: Findings, logs: Sequence[tuple[str, Lines]], styles: dict[MethodKey, Look], width: float
) -> Figure:
    styles = {who: style | {"marker": ""} for who, style in styles.items()}
    legend = {findings.name(who): style for who, style in styles.items()}
    legend |= {"threshold": THRESHOLD, "anomaly": {"color": SHADE, "marker": "s", "linestyle": ""}}
    first = next(iter(logs[0][1].values()))[0]
    titles = [title for title, _ in logs]
    figure, axes = panels(width, titles, AXES[_axis(first)], "alarm score / threshold", legend, least=2.4)
    for ax, (_, lines) in zip(axes, logs, strict=True):
        _draw(ax, lines, styles, ticks=4 if is_column(width) or len(logs) > 1 else 7)
    return figure


def _draw(ax: Axes, lines: Lines, styles: dict[MethodKey, Look], ticks: int) -> None:
    for who, records in lines.items():
        for record in records:
            ratios = np.array(record.timeline.get("alarm") or record.timeline["score"], float)
            if "alarm" not in record.timeline:  # version 0.1.0 held the score itself against the threshold
                ratios /= record.metrics.get("threshold") or 1
            ax.plot(_times(record), ratios, linewidth=0.7, **styles[who])
    for record in records:
        marked = np.array(record.timeline["label"], bool)
        upright = ax.get_xaxis_transform()
        ax.fill_between(
            _times(record), 0, marked, step="post", transform=upright, color=SHADE, linewidth=0, zorder=0
        )
    ax.axhline(1, linewidth=0.8, **THRESHOLD)
    ax.set_yscale("log")
    ax.margins(x=0)
    plain_ticks(ax.yaxis)
    if _axis(record) == "unix_time":
        locator = AutoDateLocator(minticks=2, maxticks=ticks + 1)
        ax.xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        plain_ticks(ax.xaxis, ticks)


def _axis(record: Record) -> str:
    return next(key for key in AXES if key in record.timeline)


def _times(record: Record) -> np.ndarray:
    times = np.array(record.timeline[axis := _axis(record)])
    return (1000 * times).astype("datetime64[ms]") if axis == "unix_time" else times
