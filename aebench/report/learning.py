"""Error against epoch."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from aebench.report.findings import Findings
from aebench.report.panels import Plot, looks, panels, plain_ticks
from aebench.report.wording import TRIVIAL, UNITS
from aebench.results.curves import band
from aebench.results.ranking import entrant
from aebench.results.selection import Row

MOST_LINES = 10


def learning_curves(findings: Findings) -> Iterator[Plot]:
    """The chosen trials' curves, with references as level lines. One figure for every ten networks."""
    trained = [row for row in findings.rows if any(r.curves.get("val_error") for r in row.chosen.values())]
    tracked = all(r.curves.get("test_error") for row in trained for r in row.chosen.values())
    key, part = ("test_error", "test") if tracked else ("val_error", "validation")
    networks = [who for who in findings.entrants if who in set(map(entrant, trained))]
    levels = [who for who in findings.entrants if who not in networks and who[0] not in TRIVIAL]
    levels = [who for who in levels if who in findings.gaps][:3]
    for page, start in enumerate(range(0, len(networks), MOST_LINES), 1):
        shown = networks[start : start + MOST_LINES]
        styles = looks(shown + levels)
        styles |= {who: styles[who] | {"marker": "", "linewidth": 1} for who in levels}
        data = sorted({row.data for row in trained if entrant(row) in shown})
        legend = {findings.name(who): style for who, style in styles.items()}
        figure, axes = panels(data, "epoch", f"{part} {UNITS[findings.task]}", legend)
        for ax, name in zip(axes, data, strict=True):
            rows = [
                row for row in findings.rows if row.data == name and entrant(row) in styles and row.chosen
            ]
            _draw(ax, rows, key, styles)
        title = f"{part.capitalize()} error against epoch" + (
            f" ({page})" if len(networks) > MOST_LINES else ""
        )
        caption = (
            "Each split's chosen setting: the line is the mean over seeds and folds, and the band their "
            "range. A trial that stopped early keeps its last value. Level lines are references."
        )
        yield Plot(f"curves-{page}", title, caption, figure)


def _draw(ax: Axes, rows: list[Row], key: str, styles: dict) -> None:
    lowest, settled = [], []
    for row in rows:
        mean, low, high = band(row.chosen.values(), key)
        style = styles[entrant(row)]
        if not len(mean):
            mean = low = np.mean([getattr(r, key) for r in row.chosen.values()], keepdims=True)
            ax.axhline(mean[0], **style)
        elif np.isfinite(mean).any():
            ax.fill_between(range(len(mean)), low, high, color=style["color"], alpha=0.15, linewidth=0)
            ax.plot(mean, linewidth=1.3, markersize=3.5, markevery=max(1, len(mean) // 5), **style)
        else:
            continue
        lowest.append(np.nanmin(low))
        settled.append(np.nanmax(mean[len(mean) // 8 :], initial=np.nanmin(mean)))
    if lowest and max(settled) > min(lowest):
        # The first epochs run off the top: with them in view, the differences that matter would vanish.
        bottom, top = min(lowest), max(settled)
        if rows[0].task == "reconstruction" and bottom > 0:
            ax.set(yscale="log", ylim=(bottom * (bottom / top) ** 0.05, top * (top / bottom) ** 0.15))
        else:
            ax.set_ylim(bottom - 0.05 * (top - bottom), top + 0.15 * (top - bottom))
    ax.margins(x=0)
    ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
    plain_ticks(ax.yaxis)
