"""The score against the strength of each corruption, and how far test rows lie from a change."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from aebench.report.corrupted import curves_of, kinds, trained_on
from aebench.report.figures.panels import (
    MOST_PANELS,
    Plot,
    draw_means,
    is_column,
    panels,
    plain_ticks,
    runs,
    score_axis,
    score_label,
)
from aebench.report.figures.style import INK, Look, looks
from aebench.report.findings import Findings
from aebench.results.ranking import method_key
from aebench.results.selection import Row

MOST_FIGURES = 6
RING: Look = {
    "linestyle": "",
    "marker": "o",
    "markerfacecolor": "none",
    "markeredgewidth": 0.6,
    "markersize": 7.5,
}
CHANGES = {"either": "class or region", "class": "class", "region": "region"}  # the first that a record has


def robustness_plots(findings: Findings) -> Iterator[Plot]:
    shown = kinds(findings)
    rows = [row for row in findings.rows if method_key(row) in findings.nontrivial]
    rows = [row for row in rows if any(map(curves_of, row.scored.values()))]
    caption = (
        "Means and standard errors over seeds and folds. Strength 0 is the clean test rows. All methods get "
        "the same corrupted rows, and nothing is chosen on them. Rings mark a method that was trained on "
        "that kind."
    )
    caption += " The adversarial rows are made for each network, so baselines have none." * (
        "adversarial" in shown
    )
    pages = runs(sorted({row.data for row in rows}), max(1, MOST_PANELS // len(shown))) if shown else []
    caption += " --data chooses other data sets." * (len(pages) > MOST_FIGURES)
    for page, sets in enumerate(pages[:MOST_FIGURES], 1):
        title = f"Test {findings.metric.title} on corrupted rows: {', '.join(map(findings.names.data, sets))}"
        draw = partial(_curves, findings, [row for row in rows if row.data in sets], sets, shown)
        yield Plot(f"robustness-{page}", title, caption, draw, section="results")
    if rows := [
        row for row in rows if shown and any(r.robustness.get("distances") for r in row.scored.values())
    ]:
        present = {
            key for row in rows for r in row.scored.values() for key in r.robustness.get("distances", ())
        }
        change = next(key for key in CHANGES if key in present)
        caption = (
            f"The share of test rows that keep their {CHANGES[change].replace(' or ', ' and ')} within a "
            "Euclidean distance, in scaled units. A line further right is more stable. "
            "Quantiles are averaged over seeds and folds."
        )
        title = f"Distance to the nearest change of {CHANGES[change]}"
        yield Plot("distances", title, caption, partial(_distances, findings, rows, change))


def _curves(
    findings: Findings, rows: list[Row], sets: Sequence[str], shown: list[str], width: float
) -> Figure:
    styles = looks(who for who in findings.methods if who in set(map(method_key, rows)))
    legend = {findings.name(who): style for who, style in styles.items()}
    legend |= {"trained on this kind": RING | {"color": INK}} if any(map(trained_on, rows)) else {}
    has = {(row.data, kind) for row in rows for record in row.scored.values() for kind in curves_of(record)}
    places = [place for place in product(sets, shown) if place in has]
    if is_column(width):  # which holds two panels in a line
        places.sort(key=lambda place: (sets.index(place[0]) // 2, shown.index(place[1])))
    titles = [f"{findings.names.data(data)}\n" * (len(sets) > 1) + kind for data, kind in places]
    label = score_label("test", findings.metric)
    figure, axes = panels(width, titles, "strength", label, legend, least=0.7, across=len(shown))
    for ax, (data, kind) in zip(axes, places, strict=True):
        for place, row in enumerate(row for row in rows if row.data == data):
            points, style = _points(row, kind), styles[method_key(row)]
            draw_means(ax, points, style, place, len(styles))
            if kind in trained_on(row):
                strengths = [strength for strength in points if strength]
                ax.plot(strengths, [np.mean(points[x]) for x in strengths], color=style["color"], **RING)
        if findings.metric.scale == "log" and ax.dataLim.ymin > 0:
            ax.set_yscale("log")
        ax.margins(0.08)
        plain_ticks(ax.xaxis, 3)
        score_axis(ax.yaxis, findings.metric)
    return figure


def _points(row: Row, kind: str) -> dict[float, list[float]]:
    """Each strength's scores, from the clean ones on."""
    points = defaultdict(list)
    for record in row.scored.values():
        if curve := curves_of(record).get(kind):
            for strength, score in zip(
                [0, *curve["strengths"]], [record.test_error, *curve["scores"]], strict=True
            ):
                if score is not None:
                    points[strength].append(score)
    return dict(sorted(points.items()))


def _distances(findings: Findings, rows: list[Row], change: str, width: float) -> Figure:
    sets = sorted({row.data for row in rows})[:MOST_PANELS]
    styles = looks(who for who in findings.methods if who in set(map(method_key, rows)))
    legend = {findings.name(who): style for who, style in styles.items()}
    figure, axes = panels(
        width, list(map(findings.names.data, sets)), "distance", "test rows unchanged (%)", legend
    )
    for ax, data in zip(axes, sets, strict=True):
        for row in (row for row in rows if row.data == data):
            found = [
                own for r in row.scored.values() if (own := r.robustness.get("distances", {}).get(change))
            ]
            if found:
                quantiles = np.array(found, dtype=float).mean(0)
                shares = np.linspace(100, 0, len(quantiles))
                ax.plot(quantiles, shares, linewidth=1, markersize=3, markevery=5, **styles[method_key(row)])
        if ax.dataLim.xmax > 0:
            ax.set_xscale("log", nonpositive="mask")
        plain_ticks(ax.xaxis, 3)
        plain_ticks(ax.yaxis)
    return figure
