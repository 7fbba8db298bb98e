"""Figures that compare the methods over all data sets."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aebench.report.findings import Findings
from aebench.report.panels import WIDTH, Plot, plain_ticks
from aebench.report.style import colour, marker
from aebench.report.wording import TRIVIAL, UNITS
from aebench.results.ranking import Entrant, entrant


def _ladder(findings: Findings, entrants: list[Entrant], x_label: str) -> tuple[Figure, Axes]:
    """Axes with a line for each entrant, the first on top."""
    names = [findings.name(who) for who in entrants]
    height = 0.9 + 0.28 * len(names)
    figure = Figure(figsize=(WIDTH, height))
    left = min(0.45, 0.03 + 0.0075 * max(map(len, names)))
    ax = figure.add_axes((left, 0.55 / height, 0.97 - left, 1 - 0.85 / height))
    ax.set_yticks(range(len(names)), names, size=9)
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=x_label, axisbelow=True)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.grid()
    return figure, ax


def overview(findings: Findings) -> Iterator[Plot]:
    """Every result as a dot: one for each data set, or for each split if there is one data set."""
    shown = [who for who in findings.entrants if who in findings.gaps and who[0] not in TRIVIAL]
    if not shown:
        return
    ratios = findings.task == "reconstruction"
    if len(findings.data) == 1:
        dots = {entrant(row): np.array(list(row.errors.values())) for row in findings.rows}
        centres = {who: dots[who].mean() for who in shown}
        x_label, each = f"test {UNITS[findings.task]} on {findings.data[0]}", "seed and fold"
    else:
        unit = np.exp if ratios else lambda gaps: 100 * gaps
        gaps = {who: np.array(list(findings.gaps[who].values())) for who in shown}
        dots = {who: unit(gaps[who]) for who in shown}
        centres = {who: unit(gaps[who].mean()) for who in shown}
        x_label = "test error divided by" if ratios else "percentage points of test error above"
        x_label, each = f"{x_label} the lowest on the data set", "data set"
    figure, ax = _ladder(findings, shown, x_label)
    for y, who in enumerate(shown):
        ink = colour(who[0])
        ax.plot(dots[who], np.full(len(dots[who]), y), "o", color=ink, alpha=0.45, markersize=5, mew=0)
        ax.plot(centres[who], y, marker(who[0]), color=ink, markersize=10, markeredgecolor="white")
    if ratios and all(dots[who].min() > 0 for who in shown):
        ax.set_xscale("log")
    plain_ticks(ax.xaxis)
    mean = "geometric mean" if ratios and each == "data set" else "mean"
    yield Plot("overview", "All results", f"A dot for each {each}; the large mark is their {mean}.", figure)


def critical_difference(findings: Findings) -> Iterator[Plot]:
    """Mean ranks, with a bar through each group that the tests cannot tell apart."""
    ranking = findings.ranking
    if not ranking.testable:
        return
    k = len(ranking.entrants)
    figure, ax = _ladder(findings, ranking.entrants, f"mean rank on {len(ranking.data)} data sets")
    for y, ((method, _), rank) in enumerate(zip(ranking.entrants, ranking.ranks, strict=True)):
        ax.plot(rank, y, marker(method), color=colour(method), markersize=9, markeredgecolor="white")
        ax.annotate(f"{rank:.2f}", (rank, y), (8, 0), textcoords="offset points", va="center", size=8)
    cliques, step = ranking.cliques(), k / 70
    for i, (first, last) in enumerate(cliques):
        x = 1 - step * (len(cliques) - i + 1)
        ax.plot([x, x], [first - 0.15, last + 0.15], color="#222222", linewidth=3, solid_capstyle="round")
    ax.set(xlim=(1 - step * (len(cliques) + 2.5), k + 4 * step), xticks=range(1, k + 1))
    test = "Wilcoxon's test with Holm's step-down"
    caption = "A vertical bar joins methods that {} does not tell apart."
    if not ranking.adjusted:
        test, reach = "Nemenyi's test", min(ranking.ranks[0] + ranking.critical_difference, k + 4 * step)
        ax.axvspan(ranking.ranks[0], reach, color="#000000", alpha=0.06, linewidth=0)
        caption += f" The shaded band is the critical difference, {ranking.critical_difference:.2f} ranks."
    yield Plot("ranks", "Critical-difference diagram", caption.format(test), figure)
