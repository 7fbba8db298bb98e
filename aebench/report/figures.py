"""Which figures a report has, and saving them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import matplotlib.style

from aebench.report.findings import Findings, by_task
from aebench.report.learning import learning_curves
from aebench.report.overview import critical_difference, overview
from aebench.report.panels import Plot
from aebench.report.sensitivity import heat_maps, key_plots
from aebench.report.style import THEME, save
from aebench.report.wording import Names
from aebench.results.selection import Row


class Picture(NamedTuple):
    png: Path
    title: str
    caption: str


def _plots(findings: Findings, rows: list[Row]) -> Iterator[Plot]:
    yield from overview(findings)
    yield from critical_difference(findings)
    yield from learning_curves(findings)
    if not findings.oracle:  # these two choose on validation rows
        yield from heat_maps(findings)
        if findings.stem == findings.task:  # once a task: a key such as data.train_size spans its conditions
            whole = [row for row in rows if row.task == findings.task]
            yield from key_plots(Findings(whole, Names(whole)))


def draw_figures(findings: Findings, rows: list[Row], folder: Path) -> list[Picture]:
    """Save every figure as PNG and PDF, and remove those of an earlier report that no longer apply."""
    pictures = []
    with matplotlib.style.context(THEME, after_reset=True):
        for plot in _plots(findings, rows):
            if findings.oracle:
                plot.figure.text(0.995, 0.01, "Oracle: selected on test rows", ha="right", color="#B3261E")
            png = save(plot.figure, folder / f"{findings.stem}-{plot.stem}")
            pictures.append(Picture(png, plot.title, plot.caption))
    current = {picture.png.stem for picture in pictures}
    for file in folder.glob(f"{findings.stem}-*.p[nd][gf]"):
        if file.stem not in current:
            file.unlink()
    return pictures


def headline_images(rows: list[Row], folder: Path) -> list[Picture]:
    """The figures that W&B cannot draw from the runs, as PNG only: a sweep waits for these."""
    pictures = []
    with matplotlib.style.context(THEME, after_reset=True):
        for findings in by_task(rows):
            for plot in (*overview(findings), *critical_difference(findings), *heat_maps(findings)):
                png = folder / f"{findings.stem}-{plot.stem}.png"
                plot.figure.savefig(png, dpi=100)
                pictures.append(Picture(png, plot.title, plot.caption))
    return pictures
