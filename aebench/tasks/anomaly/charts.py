"""The operator's figures: the signals, what was expected, and the alarm score with its threshold."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from aebench.metrics.ranges import ranges
from aebench.report.figures.panels import Look, Plot, is_column, plain_ticks
from aebench.spec.preview import read_array
from aebench.tasks.anomaly.reasons import WORDS

Chart = Mapping[str, Any]  # as in a preview
MEASURED: Look = {"color": "#1A1A1A", "linewidth": 0.8}
EXPECTED: Look = {"color": "#0072B2", "linewidth": 0.9, "linestyle": (0, (3, 1.2))}
LIMIT: Look = {"color": "#B3261E", "linewidth": 0.8, "linestyle": ":"}
FLAGGED, LABELLED = "#F7CDB0", "#777777"


def plots_of(overviews: Sequence[Chart], events: Sequence[Mapping[str, Any]]) -> Iterator[Plot]:
    for number, chart in enumerate(overviews, 1):
        title = "All rows" + (f" of {chart['machine']}" if chart["machine"] else "")
        caption = "Flagged rows are shaded: their alarm score is above the threshold, or a check fails."
        yield Plot(f"events-all-{number}", title, caption, partial(_figure, chart, False))
    for number, event in enumerate(events, 1):
        if "chart" in event:
            place = "".join(f", {event[key]}" for key in ("log", "machine") if key in event)
            title = f"Event {number}: {WORDS[event['reason']]}{place}"
            caption = f"From {event['start']} to {event['end']}: {event['detail']}."
            yield Plot(f"events-{number}", title, caption, partial(_figure, event["chart"], True))


def _figure(chart: Chart, with_expected: bool, width: float) -> Figure:
    count, narrow = len(chart["signals"]) + 1, is_column(width)
    top, bottom, left = 0.42 if narrow else 0.26, 0.42, 0.78  # inches
    height = top + bottom + 0.85 * count + 0.4 * (count == 2)
    figure = Figure(figsize=(width, height))
    edges = {
        "left": left / width,
        "right": 1 - 0.1 / width,
        "top": 1 - top / height,
        "bottom": bottom / height,
    }
    axes = figure.subplots(count, sharex=True, gridspec_kw=edges | {"hspace": 0.16})
    times = np.array(chart["times"])
    times = (1000 * times).astype("datetime64[ms]") if chart["axis"] == "date" else times

    for ax, signal in zip(axes, chart["signals"], strict=False):
        _band(ax, times, read_array(signal["values"]), MEASURED)
        if with_expected:
            ax.plot(times, read_array(signal["expected"]).mean(0), **EXPECTED)
        low, high = ax.get_ylim()
        for limit in (limit for limit in signal["limits"] if low < limit < high):
            ax.axhline(limit, **LIMIT)
        _label(ax, signal["name"], left / (width - left))
    axes[-1].plot(times, 10 ** read_array(chart["log_alarm_score"])[1], **MEASURED)
    axes[-1].axhline(chart["threshold"], **LIMIT)
    axes[-1].set_yscale("log")
    _label(axes[-1], "alarm score", left / (width - left))
    for ax in axes:
        _shade(ax, times, chart["flagged"], 1, FLAGGED)
        ax.margins(x=0)
        plain_ticks(ax.yaxis, 3)
    _shade(axes[-1], times, chart["labelled"], 0.07, LABELLED)
    if chart["axis"] == "date":
        locator = AutoDateLocator(minticks=2, maxticks=5 if narrow else 9)
        axes[-1].xaxis.set(major_locator=locator, major_formatter=ConciseDateFormatter(locator))
    else:
        plain_ticks(axes[-1].xaxis, 4 if narrow else 8)
        axes[-1].set_xlabel(chart["axis"])

    legend: dict[str, Any] = {"measured": Line2D([], [], **MEASURED)}
    legend |= {"expected": Line2D([], [], **EXPECTED)} if with_expected else {}
    legend |= {"limit or threshold": Line2D([], [], **LIMIT), "flagged": Patch(color=FLAGGED)}
    legend |= {"labelled": Patch(color=LABELLED)} if chart["labelled"] else {}
    figure.legend(
        legend.values(), list(legend), loc="upper center", ncols=3 if narrow else 5, borderaxespad=0
    )
    return figure


def _band(ax: Axes, times: np.ndarray, extremes: np.ndarray, look: Look) -> None:
    """A line through each point's lowest and highest value, so that no spike is lost."""
    ax.plot(times.repeat(2), extremes.T.ravel(), **look)


def _label(ax: Axes, name: str, margin: float) -> None:
    ax.set_ylabel(textwrap.fill(name, 16, max_lines=2, placeholder="…"), size=8, va="top")
    ax.yaxis.set_label_coords(-0.98 * margin, 0.5)


def _shade(ax: Axes, times: np.ndarray, points: Sequence[int], height: float, colour: str) -> None:
    marked = np.isin(np.arange(len(times)), points)
    for start, stop in zip(*ranges(marked), strict=True):
        ax.axvspan(
            times[start], times[min(stop, len(times) - 1)], 0, height, color=colour, linewidth=0.8, zorder=0
        )
