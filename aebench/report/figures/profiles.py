"""The score against a swept key, and against the size of the search."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from aebench.report.figures.panels import (
    LETTER,
    MOST_PANELS,
    Plot,
    difference_unit,
    draw_bars,
    in_difference_unit,
    panels,
    plain_ticks,
    score_axis,
    score_label,
    standard_error,
    tick,
)
from aebench.report.figures.style import Look, looks
from aebench.report.findings import Findings, is_trivial
from aebench.report.verdict import yardsticks
from aebench.report.wording import capital, in_order
from aebench.results.budget import expected_curves
from aebench.results.frames import searched
from aebench.results.problems import LABELS, named_settings
from aebench.results.ranking import MethodKey, method_key
from aebench.results.records import Record
from aebench.results.selection import CODE, DIGEST, Row, label, preference
from aebench.spec.flat import text
from aebench.spec.metric import Metric

POOLED = "Mean over data sets"
BUDGET = "settings tried"
LEVEL = ""  # in place of a value, for a method that has none on the axis

Profile = dict[
    MethodKey, dict[str, list[float]]
]  # for each line and each value on its x axis, the splits' scores


def winners(row: Row, *keys: str) -> dict[tuple[str, ...], list[Record]]:
    """For each value of `keys`, each split's best trial on validation rows over the other axes."""
    best: dict[tuple[str, ...], dict[Any, Record]] = defaultdict(dict)
    finished = [r for r in row.trials if r.status == "ok" and all(key in r.settings for key in keys)]
    for r in sorted(finished, key=preference):
        best[tuple(text(r.settings[key]) for key in keys)].setdefault((r.seed, r.fold), r)
    return {values: list(splits.values()) for values, splits in best.items()}


def value_tick(value: str) -> str:
    return tick(float(value)) if _is_number(value) else value


def _is_number(value: str) -> bool:
    return bool(re.fullmatch(r"-?\d+\.?\d*(e[-+]?\d+)?", value))


def key_plots(findings: Findings) -> Iterator[Plot]:
    """For each key that some method was run at several values of, whether it is tuned or makes variants."""
    found: dict[str, dict[str, Profile]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for row in findings.rows:
        if is_trivial(row) or not row.errors:
            continue
        # A line along one axis needs all other axes to be chosen, which those of an ensemble are not.
        axes = searched(row)
        for key in (key for key in axes if set(axes) <= {key, *row.tuned}):
            for (value,), records in winners(row, key).items():
                found[key][row.data][method_key(row)][value] = [
                    r.test_error for r in records if r.test_error is not None
                ]
        named = named_settings(row)
        for key in named.keys() - {DIGEST, CODE, LABELS}:
            rest = label({other: value for other, value in named.items() if other != key})
            found[key][row.data][row.method, rest][text(named[key])] = list(row.errors.values())
    for key, sets in sorted(found.items()):
        swept = {
            data: {who: points for who, points in own.items() if len(points) > 1}
            for data, own in sets.items()
        }
        if swept := {data: profile for data, profile in swept.items() if profile}:
            levels = [_add_levels(findings, data, profile) for data, profile in swept.items()]
            stem, title = "by-" + re.sub(r"[^\w.]", "_", key), f"Test {findings.metric.title} against {key}"
            note = "The other axes are chosen on validation rows."
            if any(row.ensembles for row in findings.rows):
                note = "A value that is pooled over is shown on its own."
            note += " Level lines are methods that were not run along this axis." * any(levels)
            yield _plot(findings, swept, key, "test", stem, title, note)


def _add_levels(findings: Findings, data: str, profile: Profile) -> bool:
    """Add the plain network and the best baseline, unless they have a line or several variants."""
    drawn = {method for method, _ in profile}
    wanted = {method for method, _ in yardsticks(findings)} - drawn
    rows = [row for row in findings.on(data) if row.method in wanted]
    levels = [row for row in rows if [other.method for other in rows].count(row.method) == 1]
    profile |= {method_key(row): {LEVEL: list(row.errors.values())} for row in levels}
    return bool(levels)


def budget_plots(findings: Findings) -> Iterator[Plot]:
    """Only if something was searched. A method with one setting is a level line."""
    sets: dict[str, Profile] = defaultdict(dict)
    for row in findings.rows:
        if row.errors and not is_trivial(row) and row.validated:
            curves = expected_curves(row).T
            sets[row.data][method_key(row)] = {str(n): list(scores) for n, scores in enumerate(curves, 1)}
    if sets := {data: own for data, own in sets.items() if any(len(points) > 1 for points in own.values())}:
        note = (
            "The best of so many settings, drawn at random from those tried (Dodge et al., 2019). "
            "Level lines have one setting."
        )
        title = capital(f"expected best validation {findings.metric.title} against the search budget")
        yield _plot(findings, sets, BUDGET, "expected best validation", "budget", title, note)


def _plot(
    findings: Findings, sets: dict[str, Profile], key: str, part: str, stem: str, title: str, note: str
) -> Plot:
    metric, pool = findings.metric, len(sets) > MOST_PANELS
    y_label = (
        f"{part} score, behind the best ({difference_unit(metric)})" if pool else score_label(part, metric)
    )
    shown = (
        {POOLED: _pooled(metric, sets)} if pool else {findings.names.data(d): own for d, own in sets.items()}
    )
    order = {who: place for place, who in enumerate(findings.methods)}
    styles = looks(
        sorted({who for own in shown.values() for who in own}, key=lambda who: (order.get(who, 0), who))
    )
    over = "the data sets that a line has" if pool else "seeds and folds"
    caption = f"{note} Bars are standard errors over {over}."
    return Plot(stem, title, caption, partial(_figure, findings, shown, styles, key, y_label))


def _pooled(metric: Metric, sets: dict[str, Profile]) -> Profile:
    """Each point's distance behind the best on its data set."""
    differences: Profile = defaultdict(lambda: defaultdict(list))
    for profile in sets.values():
        costs = {
            (who, x): float(metric.costs(fmean(scores)))
            for who in profile
            for x, scores in profile[who].items()
        }
        best = min(costs.values())
        for (who, x), cost in costs.items():
            differences[who][x].append(cost - best)
    return differences


def _figure(
    findings: Findings,
    sets: dict[str, Profile],
    styles: dict[MethodKey, Look],
    key: str,
    y_label: str,
    width: float,
) -> Figure:
    metric, legend = findings.metric, {findings.name(who): style for who, style in styles.items()}
    figure, axes = panels(width, list(sets), key, y_label, legend)
    for ax, (name, profile) in zip(axes, sets.items(), strict=True):
        places = _x_axis(
            ax, in_order(value for points in profile.values() for value in points if value != LEVEL), key
        )
        for place, (who, points) in enumerate(profile.items()):
            own = in_order(points)
            means = np.array([fmean(points[x]) for x in own])
            errors = np.array([standard_error(points[x]) for x in own])
            low, high = means - errors, means + errors
            if name == POOLED:
                low, means, high = (in_difference_unit(metric, values) for values in (low, means, high))
            x = [places.get(value, max(places.values())) for value in own]
            if len(own) == 1:
                ax.axhline(
                    means[0], linewidth=0.8, color=styles[who]["color"], linestyle=styles[who]["linestyle"]
                )
            some = slice(None, None, 1 + len(x) // (5 if key == BUDGET else 12))
            ax.plot(x, means, markersize=3, linewidth=1, markevery=some, **styles[who])
            draw_bars(ax, x[some], low[some], high[some], styles[who], place, len(profile))
        if name != POOLED and metric.scale == "log" and ax.dataLim.ymin > 0:
            ax.set_yscale("log")
        plain_ticks(ax.yaxis) if name == POOLED else score_axis(ax.yaxis, metric)
    return figure


def _x_axis(ax: Axes, values: list[str], key: str) -> dict[str, float]:
    """Where each value stands. A grid's are evenly spaced, which suits decades, zero, lists and words."""
    if key == BUDGET:
        ax.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))
        return {value: float(value) for value in values}
    if len(values) > 10 and all(map(_is_number, values)):  # drawn at random
        low, high = float(values[0]), float(values[-1])
        ax.set_xscale("log" if 0 < 10 * low <= high else "linear")
        ax.update_datalim([(low, 0), (high, 0)], updatey=False)
        ax.autoscale_view(scaley=False)
        plain_ticks(ax.xaxis, 2 if ax.bbox.width < 1.3 * ax.figure.dpi else 4)
        return {value: float(value) for value in values}
    ticks = [value_tick(value) for value in values]
    room = ax.bbox.width / ax.figure.dpi / len(values) / LETTER  # letters from one tick to the next
    step = math.ceil((max((len(a) + len(b)) / 2 for a, b in pairwise([*ticks, ""])) + 0.7) / room)
    ax.set_xticks(range(0, len(values), step), ticks[::step])
    ax.set_xlim(-0.5, len(values) - 0.5)
    return {value: place for place, value in enumerate(values)}
