"""Which figures a report has, and saving them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.style
from matplotlib.figure import Figure

from aebench.report.breakdown import by_problem
from aebench.report.contents import Contents
from aebench.report.figures.cost import cost_plots
from aebench.report.figures.labels import label_plots
from aebench.report.figures.learning import learning_curves, logged_curves
from aebench.report.figures.overview import critical_difference, focus, overview
from aebench.report.figures.panels import Plot
from aebench.report.figures.profiles import budget_plots, key_plots
from aebench.report.figures.robustness import robustness_plots
from aebench.report.figures.sensitivity import heat_maps
from aebench.report.figures.style import PAGE, THEME, save_both
from aebench.report.findings import Findings, by_task
from aebench.report.tables.scores import legend
from aebench.report.wording import Names
from aebench.results.footing import with_network_names
from aebench.results.problems import LABELS
from aebench.results.selection import Row
from aebench.tasks.base import reported_task


class Picture(NamedTuple):
    png: Path  # at page width
    title: str
    caption: str
    section: str = "figures"  # of the page

    @property
    def column(self) -> Path:
        return self.png.with_stem(f"{self.png.stem}-column")


def _plots(findings: Findings, contents: Contents) -> Iterator[Plot]:
    kinds: list[Callable[[Findings], Iterable[Plot]]] = [
        focus,
        overview,
        critical_difference,
        robustness_plots,
        learning_curves,
        logged_curves,
        cost_plots,
        reported_task(findings.task).figures,
    ]
    if not findings.oracle:  # these choose on validation rows
        kinds += [budget_plots, heat_maps]
    # Budgets of labels share their pre-training, so the largest stands for them all.
    budgets = [list(own.columns.values()) for own in contents.breakdowns if own.key == LABELS]
    if any(findings in own[:-1] for own in budgets):
        kinds = [focus, critical_difference, robustness_plots]
    drawn = [(kind, findings) for kind in kinds]
    # A key such as data.train_size spans the conditions, so it is drawn once, with the first.
    own = findings.task, findings.metric.name
    if not findings.oracle and findings is next(f for f in contents.tasks if (f.task, f.metric.name) == own):
        rows = [row for row in with_network_names(contents.rows) if (row.task, row.metric.name) == own]
        drawn.append((key_plots, Findings(rows, Names(rows, findings.names.shown), focus=contents.focus)))
    for breakdown in contents.breakdowns:
        yield from label_plots(breakdown) if breakdown.first is findings else ()
    for kind, shown in drawn:
        yield from (plot._replace(caption=" ".join([plot.caption, *legend(shown)])) for plot in kind(shown))


def _stamped(plot: Plot, width: float) -> Figure:
    """An oracle's figure says so itself, since it may travel without its caption."""
    figure = plot.draw(width)
    figure.text(0.995, 0.995, "Oracle", ha="right", va="top", color="#B3261E", size=8)
    return figure


def draw_figures(findings: Findings, contents: Contents, folder: Path) -> list[Picture]:
    return saved(_plots(findings, contents), findings, folder)


def saved(plots: Iterable[Plot], findings: Findings, folder: Path) -> list[Picture]:
    """Save each figure at both widths, as PNG and PDF."""
    pictures = []
    for plot in plots:
        draw = partial(_stamped, plot) if findings.oracle else plot.draw
        png = save_both(draw, folder / f"{findings.stem}-{plot.stem}")
        pictures.append(Picture(png, plot.title, plot.caption, plot.section))
    return pictures


def headline_images(rows: list[Row], folder: Path) -> list[Picture]:
    """The figures that W&B cannot draw from the runs, as PNG only: a sweep waits for these."""
    pictures = []
    with matplotlib.style.context(THEME, after_reset=True):
        tasks = by_task(rows)
        for findings in tasks:
            plots = [plot for own in by_problem(tasks) if own.first is findings for plot in label_plots(own)]
            kinds = overview, critical_difference, heat_maps, robustness_plots
            for plot in (*plots, *(plot for kind in kinds for plot in kind(findings))):
                png = folder / f"{findings.stem}-{plot.stem}.png"
                plot.draw(PAGE).savefig(png, dpi=150)
                pictures.append(Picture(png, plot.title, plot.caption))
    return pictures
