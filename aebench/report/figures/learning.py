"""The score, the losses and whatever a method logged, against the epoch."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aebench.report.figures.panels import (
    MOST_PANELS,
    Plot,
    panels,
    plain_ticks,
    runs,
    score_axis,
    score_label,
)
from aebench.report.figures.style import Look, looks
from aebench.report.findings import Findings
from aebench.results.curves import SCORES, band, curve_names
from aebench.results.ranking import MethodKey, method_key
from aebench.results.selection import Row

MOST_LINES = 10
MOST_FIGURES = 4  # they take longer to draw than all the rest of a report
BARS = 3  # on each line
LINES = (
    "A line is the mean over seeds and folds of each split's chosen setting, and its bars are their range. "
    "A trial that stopped early keeps its last value."
)


def learning_curves(findings: Findings) -> Iterator[Plot]:
    """The chosen trials' scores, with baselines as level lines. The best networks come first."""
    trained = [row for row in findings.rows if any(r.curves.get("val_error") for r in row.chosen.values())]
    tracked = all(r.curves.get("test_error") for row in trained for r in row.chosen.values())
    key, part = ("test_error", "test") if tracked else ("val_error", "validation")
    networks = [who for who in findings.methods if who in set(map(method_key, trained))]
    levels = [who for who in findings.nontrivial if who not in networks][:3]
    pages = list(
        product(runs(networks, MOST_LINES), runs(sorted({row.data for row in trained}), MOST_PANELS))
    )
    caption = LINES + " Level lines are baselines." * bool(levels) + _cut_short(len(pages))
    for page, (shown, data) in enumerate(pages[:MOST_FIGURES], 1):
        title = f"{part.capitalize()} {findings.metric.title} against epoch" + f" ({page})" * (len(pages) > 1)
        yield Plot(
            f"curves-{page}",
            title,
            caption,
            partial(_scores, findings, data, looks([*shown, *levels]), key, part),
        )


def logged_curves(findings: Findings) -> Iterator[Plot]:
    """Every curve but the scores: the loss, its parts, and what methods gave to `self.log`."""
    drawn: dict[tuple[str, str], list[Row]] = {}
    for data in findings.data:
        rows = [
            row
            for row in findings.rows
            if row.data == data and method_key(row) in findings.methods[:MOST_LINES]
        ]
        for name in curve_names(record for row in rows for record in row.chosen.values()):
            # A penalty that is always zero is none.
            own = [row for row in rows if any(any(r.curves.get(name, ())) for r in row.chosen.values())]
            if own and name not in SCORES:
                drawn[data, name] = own
    names = {name for _, name in drawn}
    if names <= {"train_loss"}:  # alone, it adds little to the scores
        return
    pages = runs(list(drawn), MOST_PANELS // len(names) * len(names) or MOST_PANELS)
    caption = (
        f"Means over each epoch's training steps. {LINES} Where a network is pre-trained, train_loss counts "
        "the epochs of fine-tuning, and the other curves those of pre-training." + _cut_short(len(pages))
    )
    for page, some in enumerate(pages[:MOST_FIGURES], 1):
        title = "Losses and logged values against epoch" + f" ({page})" * (len(pages) > 1)
        yield Plot(
            f"logged-{page}", title, caption, partial(_logged, findings, {key: drawn[key] for key in some})
        )


def _cut_short(figures: int) -> str:
    note = f" Of {figures} such figures {MOST_FIGURES} are drawn; --data and --methods choose others."
    return note * (figures > MOST_FIGURES)


def _scores(
    findings: Findings, data: Sequence[str], styles: dict[MethodKey, Look], key: str, part: str, width: float
) -> Figure:
    legend = {findings.name(who): style for who, style in styles.items()}
    titles = [findings.names.data(name) for name in data]
    figure, axes = panels(width, titles, "epoch", score_label(part, findings.metric), legend)
    for ax, name in zip(axes, data, strict=True):
        rows = [row for row in findings.on(name) if method_key(row) in styles]
        _draw(ax, rows, key, styles, log=findings.metric.scale == "log")
        score_axis(ax.yaxis, findings.metric)
    return figure


def _logged(findings: Findings, drawn: dict[tuple[str, str], list[Row]], width: float) -> Figure:
    present = {method_key(row) for rows in drawn.values() for row in rows}
    styles = looks([who for who in findings.methods if who in present])
    titles = [f"{findings.names.data(data)}\n" * (len(findings.data) > 1) + name for data, name in drawn]
    legend, names = {findings.name(who): style for who, style in styles.items()}, {name for _, name in drawn}
    figure, axes = panels(
        width,
        titles,
        "epoch",
        "value in training",
        legend,
        across=len(names) if len(findings.data) > 1 else None,
    )
    for ax, ((_, name), rows) in zip(axes, drawn.items(), strict=True):
        _draw(ax, rows, name, styles, log=None)
        plain_ticks(ax.yaxis)
    return figure


def _draw(ax: Axes, rows: list[Row], key: str, styles: dict[MethodKey, Look], log: bool | None) -> None:
    """With `log` None, the scale is logarithmic if the values span more than a decade."""
    kept, levels = [], []  # the values that stay in view
    for place, row in enumerate(rows):
        mean, low, high = band(row.chosen.values(), key)
        style = styles[method_key(row)]
        if not len(mean) and key in SCORES:
            scores = [score for r in row.chosen.values() if (score := getattr(r, key)) is not None]
            levels += [np.mean(scores)] if scores else []
            for level in levels[-1:] if scores else ():
                ax.axhline(level, linewidth=0.8, markersize=3, markevery=[1], clip_on=False, **style)
        elif np.isfinite(mean).any():
            # Each method has its bars at epochs of its own, where bands would hide each other.
            shares = 0.1 + 0.9 * (np.arange(BARS) + (place + 0.5) / len(rows)) / BARS
            at = np.unique((shares * len(mean)).astype(int))
            ax.vlines(at, low[at], high[at], color=style["color"], linewidth=0.6)
            ax.plot(mean, linewidth=0.9, markersize=3.2, markevery=at.tolist(), **style)
            # The first epochs may run out of view: with them in it, the differences that matter would vanish.
            kept += [*mean[len(mean) // 8 :], *low[at], *high[at]]
    kept += levels
    if np.isfinite(kept).any() and (top := np.nanmax(kept)) > (bottom := np.nanmin(kept)):
        if bottom > 0 and (top > 10 * bottom if log is None else log):
            ax.set(yscale="log", ylim=(bottom * (bottom / top) ** 0.08, top * (top / bottom) ** 0.08))
        else:
            ax.set_ylim(bottom - 0.08 * (top - bottom), top + 0.08 * (top - bottom))
    ax.margins(x=0.04)
    ax.xaxis.set_major_locator(MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]))
