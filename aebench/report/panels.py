"""Figures made of small panels. They are laid out by hand: a layout engine triples the drawing time."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from aebench.report.style import colour, marker

WIDTH = 10.0  # inches, for every figure, so that text has one size on the page
DASHES: tuple[Any, ...] = ("-", "--", ":", "-.", (0, (6, 1)), (0, (3, 1, 1, 1, 1, 1)))


class Plot(NamedTuple):
    stem: str
    title: str
    caption: str
    figure: Figure


def looks(series: Iterable[tuple[str, str]]) -> dict[tuple[str, str], dict[str, Any]]:
    """Line styles by (method, variant). A method's variants share its colour and differ in dashes."""
    seen, found = Counter[str](), {}
    for method, variant in series:
        dashes = DASHES[seen[method] % len(DASHES)]
        found[method, variant] = {"color": colour(method), "marker": marker(method), "linestyle": dashes}
        seen[method] += 1
    return found


def panels(
    titles: list[str], x_label: str, y_label: str, legend: dict[str, dict[str, Any]] | None = None
) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, under a legend of line styles."""
    columns = {1: 1, 2: 2, 3: 3, 4: 2, 5: 3, 6: 3, 9: 3}.get(len(titles), 4)
    rows, legend = math.ceil(len(titles) / columns), legend or {}
    across = max(1, min(8, 120 // (max(map(len, legend), default=0) + 8)))
    top = 0.4 + 0.22 * math.ceil(len(legend) / across)
    panel = 3.0 if columns < 3 else 2.2 if columns == 3 else 1.7
    height = top + rows * (panel + 0.75)
    figure = Figure(figsize=(WIDTH, height))
    grid = figure.add_gridspec(
        rows,
        columns,
        left=0.09,
        right=0.98,
        top=1 - top / height,
        bottom=0.75 / height,
        wspace=0.08 * columns,
        hspace=0.75 / panel,
    )
    axes = [figure.add_subplot(grid[i]) for i in range(len(titles))]
    for ax, title in zip(axes, titles, strict=True):
        # Given places spare matplotlib from measuring every tick to place titles and labels.
        ax.set_title(textwrap.fill(title, 104 // columns, max_lines=2, placeholder="…"), loc="left", y=1.0)
        for axis in ax.xaxis, ax.yaxis:
            axis.set_label_coords(0, 0)
    figure.supxlabel(x_label, y=0.08 / height, size=9.5)
    figure.supylabel(y_label, x=0.008, size=9.5)
    if legend:
        handles = [Line2D([], [], markersize=5, **look) for look in legend.values()]
        figure.legend(handles, list(legend), loc="upper center", ncols=across, handlelength=2.8)
    return figure, axes


def plain_ticks(axis: Axis) -> None:
    """A few ticks in ordinary digits. Call it once the scale and limits are set."""
    low, high = sorted(axis.get_view_interval())
    if axis.get_scale() == "log" and high > 4 * low:
        subs = (1,) if high > 100 * low else (1, 2, 5) if high > 12 * low else (1, 2, 3, 5)
        axis.set_major_locator(LogLocator(subs=subs, numticks=6))
    else:
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.5g}".replace("e-0", "e-")))
