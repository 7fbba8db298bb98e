"""Each method's codes of the same test rows, by class."""

import math
from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from aebench.report.figures.examples import previews
from aebench.report.figures.panels import LETTER, Plot, is_column, shortened
from aebench.report.figures.style import NAMED_CLASSES, class_look
from aebench.report.findings import Findings
from aebench.spec.preview import CodeMap


def code_plots(findings: Findings) -> Iterator[Plot]:
    sets, note = previews(findings, "codes")
    for place, (data, own) in enumerate(sets.items(), 1):
        maps = {findings.name(who): CodeMap.from_stored(preview["codes"]) for who, preview in own.items()}
        first = next(iter(maps.values()))
        caption = (
            f"The codes of {len(first.labels)} test rows of the first split, along their first two principal "
            f"components. The percentage is the share of the codes' variance that these two hold.{note}"
        )
        title = f"{findings.names.data(data)}: codes" + " by class" * (len(first.classes) > 1)
        yield Plot(f"codes-{place}", title, caption, partial(_figure, maps), section="data")


def _figure(maps: dict[str, CodeMap], width: float) -> Figure:
    classes = next(iter(maps.values())).classes
    names = [name[:14] or "no class" for name in classes] if 1 < len(classes) <= NAMED_CLASSES else []
    across = min(len(maps), 3 if is_column(width) else 6)
    lines, side = math.ceil(len(maps) / across), min(1.7, width / across)
    abreast = max(1, int(width / (0.35 + LETTER * (6 + max(map(len, names), default=0)))))
    bottom = 0.06 + 0.17 * math.ceil(len(names) / abreast)
    figure = Figure(figsize=(width, height := lines * (side + 0.22) + bottom))
    for i, (name, own) in enumerate(maps.items()):
        x = (width - across * side) / 2 + i % across * side + 0.04
        y = height - (i // across + 1) * (side + 0.22)
        ax = figure.add_axes((x / width, y / height, (side - 0.08) / width, (side - 0.08) / height))
        size = min(12, max(3, 700 * side / len(own.labels)))
        for label in range(len(classes)):
            first, second = own.points[own.labels == label].T
            ax.scatter(first, second, s=size, lw=0, alpha=0.85, **class_look(label, len(classes)))
        title = f"{shortened(name, int(side / LETTER) - 8)} ({own.share:.0%})"
        ax.set_title(title, size=8, y=1, pad=3)
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set(visible=True, color="#CCCCCC")
    if names:
        handles = [
            Line2D([], [], linestyle="", markersize=4, **class_look(i, len(names))) for i in range(len(names))
        ]
        spacing = {
            "handletextpad": 0,
            "columnspacing": 0.6,
            "labelspacing": 0.2,
            "borderaxespad": 0,
            "borderpad": 0.1,
        }
        figure.legend(
            handles, [f"class {name}" for name in names], loc="lower center", ncols=abreast, **spacing
        )
    return figure
