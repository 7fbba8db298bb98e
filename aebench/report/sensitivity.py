"""Error against settings: λ x ε heat maps, and a line plot for each swept key."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from aebench.report.findings import Findings
from aebench.report.panels import Plot, looks, panels, plain_ticks
from aebench.report.wording import TRIVIAL, UNITS
from aebench.results.frames import searched
from aebench.results.paired import scaled
from aebench.results.problems import named_settings
from aebench.results.ranking import entrant
from aebench.results.records import Record
from aebench.results.selection import DIGEST, Row, label, text

LAM, NOISE = "model.lam", "model.noise"
MOST_PANELS = 24  # for each kind of figure; beyond it, data sets are averaged
POOLED = "Mean over data sets"
ABOVE = {"reconstruction": "percent", "classification": "percentage points"}

Series = tuple[str, str]  # method, and what is left of its variant
Profile = dict[Series, dict[str, float]]  # test error by the key's value, as typed


def _winners(row: Row, *keys: str) -> dict[tuple[str, ...], list[Record]]:
    """For each value of `keys`, each split's best trial on validation rows over the other axes."""
    best: dict[tuple[str, ...], dict[Any, Record]] = defaultdict(dict)
    finished = [r for r in row.trials if r.status == "ok" and all(key in r.settings for key in keys)]
    for r in sorted(finished, key=lambda r: (r.val_error, r.val_loss or 0.0)):
        best[tuple(text(r.settings[key]) for key in keys)].setdefault((r.seed, r.fold), r)
    return {values: list(splits.values()) for values, splits in best.items()}


def _in_order(values: Any) -> list[str]:
    """Numbers by size, and lists such as [64,32] by their numbers."""

    def size(value: str) -> tuple[list[float], str]:
        return [float(n) for n in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", value)], value

    return sorted(set(values), key=size)


def _percent(task: str, gap: float) -> float:
    return 100 * float(np.expm1(gap) if task == "reconstruction" else gap)


def heat_maps(findings: Findings) -> Iterator[Plot]:
    """Validation error over λ and ε, above that of the grid's best cell."""
    grids: dict[Series, dict[str, pd.Series]] = defaultdict(dict)
    for row in findings.rows:
        if {LAM, NOISE} <= set(searched(row)) and (cells := _winners(row, NOISE, LAM)):
            errors = scaled(row.task, [fmean(r.val_error or 0.0 for r in rs) for rs in cells.values()])
            grids[entrant(row)][row.data] = pd.Series(errors - errors.min(), pd.MultiIndex.from_tuples(cells))
    order = [who for who in findings.entrants if who in grids]
    if sum(map(len, grids.values())) > MOST_PANELS:
        means = {findings.name(who): pd.DataFrame(grids[who]).mean(axis="columns") for who in order}
        pages = {POOLED.lower(): means}
    elif len(findings.data) == 1 and order:
        pages = {findings.data[0]: {findings.name(who): grids[who][findings.data[0]] for who in order}}
    else:
        pages = {findings.name(who): grids[who] for who in order}
    caption = (
        f"Validation error above the grid's best cell, in {ABOVE[findings.task]}; darker is worse, and "
        "the lowest is outlined. Other axes are at their best. A blank cell has no result."
    )
    for page, (subject, maps) in enumerate(pages.items(), 1):
        figure, axes = panels(list(maps), f"λ ({LAM})", f"ε ({NOISE})")
        for ax, cells in zip(axes, maps.values(), strict=True):
            _heat_map(ax, cells.unstack(), findings.task)
        yield Plot(f"grid-{page}", f"λ × ε: {subject}", caption, figure)


def _heat_map(ax: Axes, grid: pd.DataFrame, task: str) -> None:
    grid = grid.loc[_in_order(grid.index), _in_order(grid.columns)]
    gaps = grid.to_numpy(float)
    # The scale stops at twice the best error, or ten points, so that a collapsed corner hides nothing.
    top = min(max(np.nanmax(gaps), 1e-9), np.log(2) if task == "reconstruction" else 0.1)
    ax.pcolormesh(np.ma.masked_invalid(gaps), cmap="Blues", vmin=0, vmax=top * 1.1)
    narrow = ax.bbox.width / ax.figure.dpi / gaps.shape[1] < 0.42
    for (y, x), value in np.ndenumerate(gaps):
        if not np.isnan(value):
            shown = _percent(task, value)
            words = ">999" if shown > 999 else f"{shown:.0f}" if shown >= 10 else f"{shown:.1f}"
            ink = "white" if value > 0.6 * top else "#222222"
            ax.text(x + 0.5, y + 0.5, words, ha="center", va="center", size=6 if narrow else 8, color=ink)
    y, x = np.unravel_index(np.nanargmin(gaps), gaps.shape)
    ax.fill([x, x + 1, x + 1, x], [y, y, y + 1, y + 1], fill=False, color="#222222", clip_on=False)
    ax.set_xticks(np.arange(gaps.shape[1]) + 0.5, grid.columns, size=6 if narrow else 8)
    ax.set_yticks(np.arange(gaps.shape[0]) + 0.5, grid.index)
    ax.tick_params(length=0)
    ax.set_frame_on(False)


def _profiles(findings: Findings) -> dict[str, dict[str, Profile]]:
    """By key, then data set. A key counts if some method was run at several of its values."""
    found: dict[str, dict[str, Profile]] = defaultdict(lambda: defaultdict(lambda: defaultdict(dict)))
    for row in findings.rows:
        if row.method in TRIVIAL or not row.errors:
            continue
        for key in searched(row):
            for (value,), records in _winners(row, key).items():
                errors = [r.test_error or 0.0 for r in records]
                found[key][row.data][entrant(row)][value] = fmean(errors)
        named = named_settings(row)
        for key in named.keys() - {DIGEST}:
            rest = label({other: value for other, value in named.items() if other != key})
            found[key][row.data][row.method, rest][text(named[key])] = fmean(row.errors.values())
    lines = {
        key: {data: kept for data, profile in sets.items() if (kept := _swept(profile))}
        for key, sets in sorted(found.items())
    }
    return {key: sets for key, sets in lines.items() if sets}


def _swept(profile: Profile) -> Profile:
    return {series: points for series, points in profile.items() if len(points) > 1}


def _pooled(task: str, sets: dict[str, Profile]) -> Profile:
    """Each point's gap above the lowest on its data set, averaged over the data sets."""
    gaps: dict[Series, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for profile in sets.values():
        lowest = scaled(task, min(error for points in profile.values() for error in points.values()))
        for series, points in profile.items():
            for value, error in points.items():
                gaps[series][value].append(float(scaled(task, error) - lowest))
    return {
        series: {value: _percent(task, fmean(seen)) for value, seen in points.items()}
        for series, points in gaps.items()
    }


def key_plots(findings: Findings) -> Iterator[Plot]:
    """Test error against each swept key, whether it is a tuning axis or makes variants."""
    profiles = _profiles(findings)
    tuned, room = {key for row in findings.rows for key in row.tuning}, MOST_PANELS
    for key in sorted(profiles, key=lambda key: key in tuned):  # ablations have first claim on the panels
        sets = profiles[key]
        pool = len(sets) > max(room, 1)
        room -= len(sets)
        y_label = f"test {UNITS[findings.task]}"
        if pool:
            sets, y_label = {POOLED: _pooled(findings.task, sets)}, f"{ABOVE[findings.task]} above the lowest"
        styles = looks(sorted({series for profile in sets.values() for series in profile}))
        legend = {findings.name(series): style for series, style in styles.items()}
        figure, axes = panels(list(sets), key, y_label, legend)
        for ax, profile in zip(axes, sets.values(), strict=True):
            _profile(ax, profile, styles, log=findings.task == "reconstruction" and not pool)
        caption = "The mean over seeds and folds, with the other tuning axes chosen on validation rows."
        yield Plot("by-" + re.sub(r"[^\w.]", "_", key), f"Test error against {key}", caption, figure)


def _profile(ax: Axes, profile: Profile, styles: dict, log: bool) -> None:
    """Values are evenly spaced, which suits decades, zero, lists and words alike."""
    values = _in_order(value for points in profile.values() for value in points)
    for series, points in profile.items():
        own = [value for value in values if value in points]
        ax.plot(
            [*map(values.index, own)], [points[v] for v in own], markersize=4, linewidth=1.3, **styles[series]
        )
    room = ax.bbox.width / ax.figure.dpi * 17 / len(values)  # characters from one tick to the next
    crowded = max(len(a) + len(b) for a, b in pairwise(values)) / 2 + 0.5 > room
    step = 1 + len(values) // 12
    ax.set_xticks(range(0, len(values), step), values[::step], size=7, rotation=25 * crowded)
    ax.set_xlim(-0.5, len(values) - 0.5)
    if log and all(error > 0 for points in profile.values() for error in points.values()):
        ax.set_yscale("log")
    plain_ticks(ax.yaxis)
