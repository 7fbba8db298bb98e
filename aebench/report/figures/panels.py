"""Figures made of small panels. They are laid out by hand: a layout engine triples the drawing time."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev
from typing import Any, Literal, NamedTuple, TypeVar, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from matplotlib.transforms import offset_copy

from aebench.report.figures.style import COLUMN, Look
from aebench.report.figures.style import looks as looks  # tasks' figures take it from here
from aebench.report.numbers import power
from aebench.spec.metric import Metric

MOST_PANELS = 12  # more would not fit a page
TALLEST = 6.8  # inches, which leaves room for a caption
LETTER = 0.058  # inches, of 8-point type
IN_LEGEND: Look = {"markersize": 3.5, "linewidth": 1}
SYMBOLS = {
    "model.lam": r"$\lambda$",
    "model.noise": r"$\varepsilon$",
    "model.beta": r"$\beta$",
    "model.k": "$k$",
}

T = TypeVar("T")


class Plot(NamedTuple):
    stem: str
    title: str
    caption: str
    draw: Callable[[float], Figure]  # at a width in inches
    section: Literal["results", "data", "figures"] = "figures"  # of the page


def runs(items: Sequence[T], most: int) -> list[Sequence[T]]:
    """The fewest runs of at most `most` items, as even as they can be."""
    parts = math.ceil(len(items) / most)
    return [
        items[math.ceil(i * len(items) / parts) : math.ceil((i + 1) * len(items) / parts)]
        for i in range(parts)
    ]


def panels(
    width: float,
    titles: Sequence[str],
    x_label: str,
    y_label: str,
    legend: dict[str, Look] | None = None,
    least: float = 0.95,
    across: int | None = None,
    below: float = 0.0,
) -> tuple[Figure, list[Axes]]:
    """A panel for each title, `least` inches wide or more, under a legend. A label may be a config key.

    There are `across` in a line if they fit, and `below` inches are left free at the foot.
    """
    left, right, between, bottom, above = 0.64, 0.06, 0.48, 0.42 + below, 0.44  # inches around the panels
    second_line = 0.14 * any("\n" in title for title in titles)
    above += second_line
    most = max(1, int((width - left - right + between) // (least + between)))
    rows, legend = max(math.ceil(len(titles) / most), 1 + (len(titles) > 3)), legend or {}
    columns = math.ceil(len(titles) / rows)
    if across and across <= most:
        rows, columns = math.ceil(len(titles) / across), min(across, len(titles))
    entries = [LETTER * len(name) + 0.4 for name in legend]
    abreast = len(entries) if sum(entries) < width else max(1, int(width // max(entries)))
    top = 0.22 + second_line + (0.08 + 0.15 * math.ceil(len(legend) / abreast) if legend else 0)
    panel = max(
        0.5,
        min(
            2.2,
            max(0.52 * width / columns, 1.05 if across else 0),
            (TALLEST - top - bottom + above) / rows - above,
        ),
    )
    height = top + rows * (panel + above) - above + bottom
    upright = SYMBOLS.get(y_label) or textwrap.fill(y_label, int((height - top) / LETTER))
    left += 0.15 * upright.count("\n")
    panel_width = (width - left - right - (columns - 1) * between) / columns
    figure = Figure(figsize=(width, height))
    edges = {
        "left": left / width,
        "right": 1 - right / width,
        "top": 1 - top / height,
        "bottom": bottom / height,
    }
    grid = figure.add_gridspec(rows, columns, wspace=between / panel_width, hspace=above / panel, **edges)
    axes = [figure.add_subplot(grid[i]) for i in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        room = int((panel_width + 0.35) / (1.12 * LETTER))
        lines = [shortened(line, room) for line in title.split("\n")]
        short, letters = "\n".join(lines), max(map(len, lines))
        # Given places spare matplotlib from measuring every tick to place titles and labels.
        ax.set_title(short, loc="right" if letters * 1.12 * LETTER > panel_width else "center", y=1.0, pad=4)
        for axis in ax.xaxis, ax.yaxis:
            axis.set_label_coords(0, 0)
    x, y = (edges["left"] + edges["right"]) / 2, (edges["top"] + edges["bottom"]) / 2
    figure.supxlabel(
        SYMBOLS.get(x_label, x_label), x=x, y=(0.03 + below) / height, size=9, parse_math=x_label in SYMBOLS
    )
    figure.supylabel(upright, x=0.02 / width, y=y, size=9, ma="center", parse_math=y_label in SYMBOLS)
    if legend:
        handles = [Line2D([], [], **(IN_LEGEND | look)) for look in legend.values()]
        spacing = {"handlelength": 2, "handletextpad": 0.4, "columnspacing": 1, "labelspacing": 0.25}
        figure.legend(handles, list(legend), loc="upper center", ncols=abreast, borderaxespad=0, **spacing)
    return figure, axes


def draw_means(
    ax: Axes, points: Mapping[float, Sequence[float]], style: Look, place: int, lines: int
) -> None:
    """A line through the mean scores, with their standard errors. It is one of `lines` in the panel."""
    means = np.array([fmean(scores) for scores in points.values()])
    errors = np.array([standard_error(scores) for scores in points.values()])
    ax.plot(list(points), means, markersize=3.2, linewidth=1, **style)
    draw_bars(ax, list(points), means - errors, means + errors, style, place, lines)


def standard_error(scores: Sequence[float]) -> float:
    return stdev(scores) / math.sqrt(len(scores)) if len(scores) > 1 else 0.0


def draw_bars(
    ax: Axes, x: Sequence[float], low: np.ndarray, high: np.ndarray, style: Look, place: int, lines: int
) -> None:
    """Each line's are a little to one side, or the last line's would hide all the others."""
    shift = min(1.0, 6 / lines) * (place - (lines - 1) / 2)
    bars = ax.vlines(x, low, high, color=style["color"], linewidth=0.6, alpha=0.7)
    bars.set_transform(offset_copy(ax.transData, cast(Figure, ax.figure), x=shift, units="points"))


def shortened(text: str, letters: int) -> str:
    """Cut in the middle, since names often differ at their ends."""
    return text if len(text) <= letters else f"{text[: letters // 2]}…{text[-((letters - 1) // 2) :]}"


def tick(value: float, _: object = None) -> str:
    """Short, and with a real minus sign or power of ten."""
    digits, _, exponent = f"{value:.2e}".partition("e")
    if not value or -4 < int(exponent) < 5:
        return f"{value:.5g}".replace("-", "−")
    return f"{float(digits):g}×{power(int(exponent))}".removeprefix("1×").replace("-", "−")


def plain_ticks(axis: Axis, most: int = 4) -> None:
    """A few ticks in ordinary digits. Call it once the scale and limits are set."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high > 4 * low:
        subs = (1,) if high > 100 * low else (1, 3) if high > 12 * low else (1, 2, 5)
        axis.set_major_locator(LogLocator(subs=subs, numticks=most + 1))
    else:
        axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(tick))


def score_axis(axis: Axis, metric: Metric, most: int = 4) -> None:
    """Ticks in the metric's own unit. Call it once the limits are set."""
    plain_ticks(axis, most)
    if metric.percent:
        axis.set_major_formatter(FuncFormatter(lambda value, _: tick(100 * value)))


def score_label(part: str, metric: Metric) -> str:
    return f"{part} {metric.title}" + " (%)" * metric.percent


def difference_unit(metric: Metric) -> str:
    return "%" if metric.scale == "log" else "percentage points" if metric.percent else metric.title


def in_difference_unit(metric: Metric, costs: Any) -> Any:
    """Differences of costs, which stay above zero for worse."""
    if metric.scale == "log":
        return 100 * metric.sign * (math.e ** (metric.sign * costs) - 1)
    return 100 * costs if metric.percent else costs


def is_column(width: float) -> bool:
    return width <= COLUMN
