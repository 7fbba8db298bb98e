"""What the inspection's figures share."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from aebench.datamodules.dataset import Dataset
from aebench.report.style import save

WIDTH = 10.0

GREY, INK = "#999999", "#222222"


def sheet(title: str, rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, np.ndarray]:
    """A figure under a sentence that says how to read it, and its axes (row, column)."""
    figure = Figure(figsize=(WIDTH, height), layout="constrained")
    figure.suptitle(textwrap.fill(title, 140), x=0.01, ha="left", size=9.5)
    return figure, figure.subplots(rows, columns, squeeze=False, **options)


def store(figure: Figure, stem: Path) -> None:
    """Lay the figure out once. Left to itself, matplotlib lays out and draws twice for each format."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    save(figure, stem)


def histograms(ax: Axes, label: str, series: Mapping[str, tuple[Tensor, str]]) -> None:
    """Named values, each with its colour, on shared bins."""
    everything = np.concatenate([values.numpy() for values, _ in series.values()])
    low, high = everything.min(), everything.max()
    pad = 0.02 * (high - low) if high - low > 1e-6 * max(abs(high), 1e-6) else 0.05 * max(abs(high), 1.0)
    for name, (values, colour) in series.items():
        ax.hist(
            values.numpy(),
            min(40, 12 + len(everything) // 12),
            range=(low - pad, high + pad),
            color=colour,
            alpha=0.75,
            label=name,
        )
    ax.set(xlabel=label, ylabel="test rows")
    ax.locator_params("y", integer=True)
    if len(series) > 1:
        ax.set_ylim(0, 1.25 * ax.get_ylim()[1])  # room for the legend
        ax.legend(loc="upper center", ncols=2, columnspacing=1, handlelength=1)


def picture(ax: Axes, image: np.ndarray, limits: tuple[float, float] | None = None) -> None:
    """An image (channel, height, width). Without `limits` it is signed, with zero in the middle."""
    reach = float(np.abs(image).max()) or 1.0
    low, high = limits or (-reach, reach)
    levels = np.clip((image - low) / ((high - low) or 1.0), 0, 1)
    shown = levels.transpose(1, 2, 0) if len(image) == 3 else np.hstack(list(levels))
    ax.imshow(shown, cmap="gray" if limits else "RdBu_r", vmin=0, vmax=1, interpolation="nearest")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_visible(False)


def profile(ax: Axes, dataset: Dataset, row: np.ndarray, **look: Any) -> None:
    """A flat row as a line. A series' channels stand side by side."""
    lines = row.reshape(-1, dataset.shape[-1])
    gaps = np.full((len(lines), 1), np.nan)
    few = dataset.kind == "table" and len(row) <= 40
    ax.plot(np.hstack([lines, gaps]).ravel(), lw=1.1, marker="." if few else "", **look)
    ax.locator_params("x", integer=True)


def label_of(dataset: Dataset, row: int) -> str:
    name = "" if dataset.y is None else f", class {dataset.classes[dataset.y[row]][:14]}"
    return f"row {row}{name}"
