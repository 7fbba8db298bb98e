"""Figures that compare the methods over all data sets."""

import textwrap
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aebench.report.figures.panels import LETTER, Plot, difference_unit, is_column, plain_ticks, score_label
from aebench.report.figures.style import INK, colour, marker
from aebench.report.findings import Findings
from aebench.results.paired import ALPHA
from aebench.results.ranking import MethodKey, method_key


class Spread(NamedTuple):
    dots: np.ndarray
    centre: float
    bar: tuple[float, float] | None


def _ladder(findings: Findings, methods: list[MethodKey], x_label: str, width: float) -> tuple[Figure, Axes]:
    """Axes with a line for each method, the first on top."""
    names = [textwrap.fill(findings.name(who), 20 if is_column(width) else 40) for who in methods]
    left = 0.14 + 1.15 * LETTER * max(len(line) for name in names for line in name.splitlines())
    x_label = textwrap.fill(x_label, int((width - left) / LETTER))
    step = 0.04 + 0.155 * max(name.count("\n") + 1 for name in names)
    bottom = 0.42 + 0.19 * x_label.count("\n")
    height = bottom + 0.05 + step * (len(names) + 0.2)
    figure = Figure(figsize=(width, height))
    ax = figure.add_axes(
        (left / width, bottom / height, 1 - (left + 0.14) / width, 1 - (bottom + 0.05) / height)
    )
    for who, label in zip(methods, ax.set_yticks(range(len(names)), names), strict=True):
        label.label1.set_fontweight("bold" if who == findings.focus else "normal")
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=x_label, axisbelow=True)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid(linewidth=0.5)
    return figure, ax


def _spreads(
    findings: Findings,
    spreads: dict[MethodKey, Spread],
    x_label: str,
    log: bool,
    level: float | None,
    width: float,
) -> Figure:
    figure, ax = _ladder(findings, list(spreads), x_label, width)
    for y, ((method, _), (dots, centre, bar)) in enumerate(spreads.items()):
        ax.plot(
            dots, np.full(len(dots), y + 0.24), "o", color=colour(method), alpha=0.5, markersize=2.6, mew=0
        )
        if bar:
            ax.plot(bar, [y, y], "|-", color=colour(method), linewidth=1.1, markersize=4)
        ax.plot(centre, y, marker(method), color=colour(method), markersize=6, mec="white", mew=0.5)
    if level is not None:
        ax.axvline(level, color=INK, linewidth=0.7, zorder=1)
    if log and all(spread.dots.min() > 0 for spread in spreads.values()):
        ax.set_xscale("log", nonpositive="clip")
    plain_ticks(ax.xaxis, 4 if is_column(width) else 7)
    return figure


def _changes(findings: Findings, costs: np.ndarray, bar: tuple[float, float] | None) -> Spread:
    """Differences of costs, as ratios or differences of the metric itself."""
    metric = findings.metric
    changes = metric.sign * np.array([*costs, costs.mean(), *(bar or ())])
    shown = np.exp(changes) if metric.scale == "log" else changes * (100 if metric.percent else 1)
    return Spread(shown[: len(costs)], shown[len(costs)], (shown[-2], shown[-1]) if bar else None)


def _relative_to(findings: Findings, ours: str, theirs: str) -> str:
    metric = findings.metric
    if metric.scale == "log":
        return f"test {metric.title}: {ours} / {theirs}"
    return f"test {metric.title}: {ours} − {theirs}" + f" ({difference_unit(metric)})" * metric.percent


def overview(findings: Findings) -> Iterator[Plot]:
    """Every ranked result as a dot: one for each data set, or for each split if there is one data set."""
    metric, spreads, data = findings.metric, {}, findings.ranking.data
    log = metric.scale == "log"
    # Means over different data sets could not be compared.
    shown = [who for who in findings.nontrivial if who in findings.ranking.methods]
    if len(data) == 1:
        scores = {method_key(row): np.array(list(row.errors.values())) for row in findings.on(data[0])}
        for who in shown:
            dots = scores[who] * (100 if metric.percent else 1)
            mean, std = dots.mean(), dots.std(ddof=1) if len(dots) > 1 else 0
            spreads[who] = Spread(
                dots, mean, (max(mean - std, dots.min()) if log else mean - std, mean + std) if std else None
            )
        x_label, level = score_label("test", metric), None
        caption = f"On {data[0]}: a dot for each seed and fold, and their mean and standard deviation."
    else:
        for who in shown:
            differences = np.array([findings.differences[who][name] for name in data])
            error = differences.std(ddof=1) / np.sqrt(len(differences))
            spreads[who] = _changes(
                findings,
                differences,
                (differences.mean() - error, differences.mean() + error) if error else None,
            )
        x_label, level = _relative_to(findings, "method", "best"), float(log)
        mean = "geometric mean" if log else "mean"
        caption = f"A dot for each of {len(data)} data sets, and their {mean} with its standard error."
    if spreads:
        yield Plot(
            "overview", "All results", caption, partial(_spreads, findings, spreads, x_label, log, level)
        )


def focus(findings: Findings) -> Iterator[Plot]:
    """The focus against each other method, as in its table."""
    if not findings.focus or not findings.comparisons:
        return
    ours, log = findings.name_of([pair.ours for pair in findings.comparisons]), findings.metric.scale == "log"
    spreads = {
        pair.other: _changes(
            findings, pair.differences, (own.low, own.high) if (own := pair.interval) else None
        )
        for pair in findings.comparisons
    }
    each = "data set" if any(len(pair.data) > 1 for pair in findings.comparisons) else "seed and fold"
    caption = (
        f"{'Right' if findings.metric.higher_is_better else 'Left'} of the line, {ours} is better. A dot for "
        f"each {each}, and their {'geometric ' * log}mean with its {1 - ALPHA:.0%} interval."
    )
    draw = partial(_spreads, findings, spreads, _relative_to(findings, ours, "other"), log, float(log))
    yield Plot("focus", f"{ours} against each other method", caption, draw)


def critical_difference(findings: Findings) -> Iterator[Plot]:
    """Mean ranks, with a bar through each group that the tests cannot tell apart."""
    ranking = findings.ranking
    if not ranking.testable:
        return
    test = "Wilcoxon's test with Holm's step-down" if ranking.adjusted else "Nemenyi's test"
    caption = f"Mean ranks and standard errors. A vertical bar joins those that {test} does not tell apart."
    if not ranking.adjusted:
        caption += f" The shaded band is the critical difference, {ranking.critical_difference:.2f} ranks."
    yield Plot("ranks", "Critical-difference diagram", caption, partial(_ranks, findings))


def _ranks(findings: Findings, width: float) -> Figure:
    ranking = findings.ranking
    k, cliques = len(ranking.methods), ranking.cliques()
    figure, ax = _ladder(findings, ranking.methods, f"mean rank over {len(ranking.data)} data sets", width)
    for y, ((method, _), rank, error) in enumerate(
        zip(ranking.methods, ranking.ranks, ranking.rank_errors, strict=True)
    ):
        ax.plot([rank - error, rank + error], [y, y], "|-", color=colour(method), linewidth=1.1, markersize=4)
        ax.plot(rank, y, marker(method), color=colour(method), markersize=6, mec="white", mew=0.5)
        ax.annotate(f"{rank:.2f}", (rank + error, y), (4, 0), textcoords="offset points", va="center", size=8)
    step = (k - 1) * 0.07 / (ax.bbox.width / figure.dpi)
    for i, (first, last) in enumerate(cliques):
        x = 1 - step * (len(cliques) - i + 1)
        ax.plot([x, x], [first - 0.15, last + 0.15], color=INK, linewidth=1.8, solid_capstyle="round")
    ax.set_xlim(1 - step * (len(cliques) + 2.5), k + 5 * step)
    ticks = MaxNLocator(6 if is_column(width) else 12, integer=True).tick_values(1, k)
    ax.set_xticks([1, *(rank for rank in ticks if 1 < rank <= k)])
    if not ranking.adjusted:
        reach = min(ranking.ranks[0] + ranking.critical_difference, k + 5 * step)
        ax.axvspan(ranking.ranks[0], reach, color="#000000", alpha=0.06, linewidth=0)
    return figure
