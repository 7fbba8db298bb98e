"""Heat maps of the validation score over λ and ε."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from aebench.report.figures.panels import Plot, difference_unit, in_difference_unit, panels, plain_ticks, runs
from aebench.report.figures.profiles import value_tick, winners
from aebench.report.figures.style import INK
from aebench.report.findings import Findings
from aebench.report.wording import in_order
from aebench.results.frames import searched
from aebench.results.ranking import MethodKey, method_key
from aebench.results.selection import Row
from aebench.spec.flat import text
from aebench.spec.metric import Metric

LAM, NOISE = "model.lam", "model.noise"
MOST_MAPS, MAPS_A_FIGURE = 24, 6  # beyond the first, data sets are averaged
LONGEST_SIDE = 10
BAR = 0.5  # inches, for the colour bar
CELL = 0.3  # inches that a number needs


class Grid(NamedTuple):
    differences: pd.Series  # costs above the best cell's, by (ε, λ)
    named: set[tuple[str, ...]]  # the cells of the settings that the tables name


def _grid(row: Row) -> Grid | None:
    cells = winners(row, NOISE, LAM) if {LAM, NOISE} <= set(searched(row)) & set(row.tuned) else {}
    sides = [len(set(side)) for side in zip(*cells, strict=True)]
    if (
        not cells or max(sides) > LONGEST_SIDE or 2 * len(cells) <= np.prod(sides)
    ):  # random draws make no grid
        return None
    costs = row.metric.costs([fmean(r.val_error or 0.0 for r in records) for records in cells.values()])
    usual = [r for r in row.chosen.values() if row.setting(r) in row.usual_settings()[0]]
    named = {tuple(text(record.settings.get(key)) for key in (NOISE, LAM)) for record in usual}
    return Grid(pd.Series(costs - costs.min(), pd.MultiIndex.from_tuples(cells)), named)


def heat_maps(findings: Findings) -> Iterator[Plot]:
    grids: dict[MethodKey, dict[str, Grid]] = defaultdict(dict)
    for row in findings.rows:
        if grid := _grid(row):
            grids[method_key(row)][findings.names.data(row.data)] = grid
    order = {findings.name(who): grids[who] for who in findings.methods if who in grids}
    outline = (
        "The outline is the setting in the tables: the one that most splits chose, or those that tie. "
        "Each split chooses for itself, so that need not be the cell with the best mean, which is 0."
    )
    if sum(map(len, grids.values())) > MOST_MAPS:
        means = {
            name: pd.DataFrame({d: g.differences for d, g in own.items()}).mean(axis="columns")
            for name, own in order.items()
        }
        subjects = {
            "mean over data sets": {name: Grid(differences, set()) for name, differences in means.items()}
        }
        outline = "Each data set chooses for itself, so the tables need not name the lightest cell."
    elif len(findings.data) == 1:
        subjects = {findings.data[0]: {name: grid for name, own in order.items() for grid in own.values()}}
    else:
        subjects = order
    caption = (
        f"Validation {findings.metric.title}, behind the grid's best cell "
        f"({difference_unit(findings.metric)}); "
        f"darker is worse. {outline} Other axes are at their best. A blank cell has no result."
    )
    pages = [
        (subject, dict(run))
        for subject, maps in subjects.items()
        for run in runs(list(maps.items()), MAPS_A_FIGURE)
    ]
    for page, (subject, maps) in enumerate(pages, 1):
        yield Plot(f"grid-{page}", f"λ × ε: {subject}", caption, partial(_figure, findings.metric, maps))


def _figure(metric: Metric, maps: dict[str, Grid], width: float) -> Figure:
    columns = max(grid.differences.index.get_level_values(1).nunique() for grid in maps.values())
    figure, axes = panels(width, list(maps), LAM, NOISE, least=CELL * columns, below=BAR)
    # The scale spans at least 10%, or two points, so that a trifle looks like one. It stops at twice the best
    # error, or ten points, so that a collapsed corner hides nothing.
    least, most = (
        (np.log(1.1), np.log(2)) if metric.scale == "log" else (0.02, 0.1 if metric.percent else np.inf)
    )
    worst = max(grid.differences.max() for grid in maps.values())
    shades = ScalarMappable(Normalize(0, in_difference_unit(metric, np.clip(worst, least, most))), "Blues")
    for ax, grid in zip(axes, maps.values(), strict=True):
        _heat_map(ax, grid, metric, shades)
    height = figure.get_figheight()
    bar = figure.add_axes((0.5 - 1 / width, 0.36 / height, 2 / width, 0.08 / height))
    figure.colorbar(shades, bar, orientation="horizontal", extend="max" if worst > most else "neither")
    bar.set_xlabel(f"behind the best cell ({difference_unit(metric)})", size=8, labelpad=1)
    plain_ticks(bar.xaxis)
    return figure


def _heat_map(ax: Axes, grid: Grid, metric: Metric, shades: ScalarMappable) -> None:
    table, (_, darkest) = grid.differences.unstack(), shades.get_clim()
    table = table.loc[in_order(table.index), in_order(table.columns)]
    differences = np.abs(in_difference_unit(metric, table.to_numpy(float)))
    ax.pcolormesh(np.ma.masked_invalid(differences), cmap=shades.cmap, vmin=0, vmax=darkest)
    decimals = 3 if metric.scale == "linear" and not metric.percent else 1 + (np.nanmax(differences) < 1)
    for (y, x), value in np.ndenumerate(differences):
        if not np.isnan(value):
            words = ">999" if value > 999 else f"{value:.{decimals if 0 < value < 10 else 0}f}"
            ink = "white" if value > 0.6 * darkest else INK
            ax.text(x + 0.5, y + 0.46, words, ha="center", va="center", size=7, color=ink)
    for noise, lam in sorted(grid.named):
        x, y = list(table.columns).index(lam), list(table.index).index(noise)
        ax.fill([x, x + 1, x + 1, x], [y, y, y + 1, y + 1], fill=False, color=INK, clip_on=False)
    ax.set_xticks(np.arange(differences.shape[1]) + 0.5, map(value_tick, table.columns), size=7)
    ax.set_yticks(np.arange(differences.shape[0]) + 0.5, map(value_tick, table.index), size=7)
    ax.tick_params(length=0)
    ax.set_frame_on(False)
