"""The score against the epoch."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aebench.report.figures.panels import (
    MOST_PANELS,
    Look,
    Plot,
    looks,
    panels,
    runs,
    score_axis,
    score_label,
)
from aebench.report.findings import Findings
from aebench.results.curves import band
from aebench.results.ranking import MethodKey, method_key
from aebench.results.selection import Row

MOST_LINES = 10
MOST_FIGURES = 4  # they take longer to draw than all the rest of a report


def learning_curves(findings: Findings) -> Iterator[Plot]:
    """The chosen trials' curves, with baselines as level lines. The best networks come first."""
    trained = [row for row in findings.rows if any(r.curves.get("val_error") for r in row.chosen.values())]
    tracked = all(r.curves.get("test_error") for row in trained for r in row.chosen.values())
    key, part = ("test_error", "test") if tracked else ("val_error", "validation")
    networks = [who for who in findings.methods if who in set(map(method_key, trained))]
    levels = [who for who in findings.nontrivial if who not in networks][:3]
    pages = list(
        product(runs(networks, MOST_LINES), runs(sorted({row.data for row in trained}), MOST_PANELS))
    )
    caption = (
        "Each split's chosen setting: the line is the mean over seeds and folds, and the band their "
        "range. A trial that stopped early keeps its last value. Level lines are references."
    )
    if len(pages) > MOST_FIGURES:
        caption += (
            f" Of {len(pages)} such figures {MOST_FIGURES} are drawn; --data and --methods choose others."
        )
    for page, (shown, data) in enumerate(pages[:MOST_FIGURES], 1):
        styles = looks([*shown, *levels])
        styles |= {who: styles[who] | {"marker": ""} for who in levels}
        title = f"{part.capitalize()} {findings.metric.title} against epoch" + f" ({page})" * (len(pages) > 1)
        yield Plot(f"curves-{page}", title, caption, partial(_figure, findings, data, styles, key, part))


def _figure(
    findings: Findings, data: Sequence[str], styles: dict[MethodKey, Look], key: str, part: str, width: float
) -> Figure:
    legend = {findings.name(who): style for who, style in styles.items()}
    titles = [findings.names.data(name) for name in data]
    figure, axes = panels(width, titles, "epoch", score_label(part, findings.metric), legend)
    for ax, name in zip(axes, data, strict=True):
        _draw(ax, [row for row in findings.on(name) if method_key(row) in styles], key, styles)
        score_axis(ax.yaxis, findings.metric)
    return figure


def _draw(ax: Axes, rows: list[Row], key: str, styles: dict[MethodKey, Look]) -> None:
    kept = []  # the values that stay in view
    for row in rows:
        mean, low, high = band(row.chosen.values(), key)
        style = styles[method_key(row)]
        if not len(mean):
            kept.append(np.mean([getattr(r, key) for r in row.chosen.values()]))
            ax.axhline(kept[-1], linewidth=0.8, **style)
        elif np.isfinite(mean).any():
            ax.fill_between(range(len(mean)), low, high, color=style["color"], alpha=0.15, linewidth=0)
            ax.plot(mean, linewidth=1, markersize=2.8, markevery=max(1, len(mean) // 4), **style)
            # The first epochs may run out of view: with them in it, the differences that matter would vanish.
            kept += [
                np.nanmax(high) if row.metric.higher_is_better else np.nanmin(low),
                *mean[len(mean) // 8 :],
            ]
    if kept and (top := np.nanmax(kept)) > (bottom := np.nanmin(kept)):
        if rows[0].metric.scale == "log" and bottom > 0:
            ax.set(yscale="log", ylim=(bottom * (bottom / top) ** 0.08, top * (top / bottom) ** 0.08))
        else:
            ax.set_ylim(bottom - 0.08 * (top - bottom), top + 0.08 * (top - bottom))
    ax.margins(x=0.04)
    ax.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
