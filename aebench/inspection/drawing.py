"""What the inspection's figures share."""

import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch import Tensor

from aebench.datamodules.dataset import Dataset
from aebench.report.figures.style import COLUMN, save_both

GREY, INK = "#999999", "#222222"
T = TypeVar("T")


def by_width(width: float, column: T, page: T) -> T:
    return column if width <= COLUMN else page


def sheet(width: float, panels: int, across: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure and its axes, in lines of `across` that are each `height` inches high."""
    lines = math.ceil(panels / across)
    figure = Figure(figsize=(width, lines * height), layout="constrained")
    axes = list(figure.subplots(lines, min(across, panels), squeeze=False, **options).flat)
    for spare in axes[panels:]:
        spare.remove()
    return figure, axes[:panels]


def maths(ax: Axes, **texts: str) -> None:
    """Set labels that hold our own formulas. Other text is literal, since a name may hold dollar signs."""
    for name, text in texts.items():
        getattr(ax, f"set_{name}")(text, parse_math=True, **({"loc": "left"} if name == "title" else {}))


def store(draw: Callable[[float], Figure], stem: Path) -> None:
    def laid_out(width: float) -> Figure:
        """Left to itself, matplotlib lays out and draws twice for each format."""
        figure = draw(width)
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)
        return figure

    save_both(laid_out, stem)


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
    maths(ax, xlabel=label, ylabel="test rows")
    ax.locator_params("x", nbins=4)
    ax.locator_params("y", integer=True, nbins=5)
    if len(series) > 1:
        ax.set_ylim(0, 1.3 * ax.get_ylim()[1])  # room for the legend
        ax.legend(
            loc="upper center",
            ncols=2,
            columnspacing=0.6,
            handlelength=0.7,
            handletextpad=0.3,
            borderaxespad=0,
            borderpad=0,
        )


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
    ax.plot(np.hstack([lines, gaps]).ravel(), lw=0.9, marker="." if few else "", ms=3, **look)
    ax.locator_params("x", integer=True, nbins=4)


def label_of(dataset: Dataset, row: int) -> str:
    name = "" if dataset.y is None else f", class {dataset.classes[dataset.y[row]][:14]}"
    return f"row {row}{name}"
