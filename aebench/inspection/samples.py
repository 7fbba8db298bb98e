"""Reconstructions beside their inputs, and the first layer's filters."""

from functools import partial

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from aebench.inspection.drawing import INK, by_width, label_of, picture, profile, sheet
from aebench.inspection.subject import Finding, Skipped, Subject, statistics
from aebench.metrics.previews import example, spread_of
from aebench.nets.layers import Dense
from aebench.nets.spatial import Conv
from aebench.nets.temporal import Temporal
from aebench.report.figures.style import colour
from aebench.report.figures.written import Passage, is_written, written_figure
from aebench.report.numbers import number

NAMED_COLUMNS = 24  # the most that fit along an axis


def reconstructions(subject: Subject) -> Finding:
    dataset, shade = subject.dataset, colour(subject.record.method)
    outputs = torch.cat([subject.net(rows[None])[0] for rows in subject.test.split(32)])
    given, rebuilt = dataset.x[subject.test_rows].astype(np.float64), subject.unscaled(outputs)
    errors = np.ma.masked_invalid((rebuilt - given) ** 2).mean(1).filled(0)  # missing cells are not scored
    images, table = dataset.kind == "image", dataset.kind == "table"
    count = min(10 if images else 6, len(errors))
    shown = errors.argsort()[np.linspace(0, len(errors) - 1, count).round().astype(int)]
    spread = spread_of(dataset, subject.test_rows)
    examples = [example(dataset, subject.test_rows[i], rebuilt[i], spread, channel=0) for i in shown]
    headings = {i: f"{label_of(dataset, subject.test_rows[i])}, error {number(errors[i], 2)}" for i in shown}
    passages = [
        Passage(heading, {"rebuilt": own}) for heading, own in zip(headings.values(), examples, strict=True)
    ]

    def pictures(width: float) -> Figure:
        picks = by_width(width, _some(shown, 5), shown)
        figure, axes = sheet(width, 3 * len(picks), len(picks), 0.1 + min(width / len(picks), 1.2))
        limits = float(np.nanmin(given)), float(np.nanmax(given))
        for place, i in enumerate(picks):
            first, second, third = axes[place :: len(picks)]
            picture(first, given[i].reshape(dataset.shape), limits)
            picture(second, rebuilt[i].reshape(dataset.shape), limits)
            picture(third, np.abs(rebuilt[i] - given[i]).reshape(dataset.shape), (0, limits[1] - limits[0]))
            third.set_xlabel(number(errors[i], 2), size=8)
        for ax, name in zip(axes[:: len(picks)], ("input", "rebuilt", "error"), strict=True):
            ax.set_ylabel(name)
        return figure

    def lines(width: float) -> Figure:
        picks, across = by_width(width, _some(shown, 3), shown), by_width(width, 1, 3)
        named = 0 < len(dataset.columns) <= by_width(width, NAMED_COLUMNS, NAMED_COLUMNS // 2 + 2)
        figure, axes = sheet(width, len(picks), across, 1.4 + 0.3 * named, sharex=True, sharey=True)
        for ax, i in zip(axes, picks, strict=True):
            profile(ax, dataset, given[i], color=INK, label="input")
            profile(ax, dataset, rebuilt[i], color=shade, label="rebuilt")
            ax.set_title(headings[i], loc="left", size=8)
        for ax in axes[-across:]:
            ax.set_xlabel("column" if table else "time")
            if named:
                ax.set_xticks(
                    range(len(dataset.columns)), [n[:14] for n in dataset.columns], rotation=90, size=7
                )
        figure.supylabel("value, in the data's own units", size=9)
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
        return figure

    caption = (
        "Test rows and their reconstructions, from the best to the worst, with their mean squared errors."
    )
    numbers = {"rows": len(errors), "error": statistics(torch.from_numpy(errors))}
    numbers["shown"] = subject.test_rows[shown].tolist()
    summary = f"mean squared error {errors.mean():.4g} on {len(errors)} test rows"
    draw = partial(written_figure, passages) if is_written(examples) else pictures if images else lines
    return Finding(summary, numbers, draw, caption)


def _some(shown: np.ndarray, most: int) -> np.ndarray:
    """The first, the last and evenly between."""
    return shown[np.linspace(0, len(shown) - 1, min(most, len(shown))).round().astype(int)]


def _first_layer(subject: Subject) -> Tensor:
    """Its weights (filter, ...), each shaped as a row or as a piece of one."""
    first, shape = subject.net.encoder.layers[0], subject.dataset.shape
    if isinstance(first, Conv):
        return first.kernel[0]
    if isinstance(first, Dense):
        return first.matrix[0].T.unflatten(1, shape)
    if isinstance(subject.net, Temporal):  # the finest scale's filters, where they read the series itself
        return next(subject.net.encoder.parameters())[0, :, : shape[0]]
    for (weight,) in first.parameters():  # of a user's module: the first that can read a row
        if weight.shape[1:] == (subject.net.features,):
            return weight.unflatten(1, shape)
        if weight.ndim == len(shape) + 1 > 2 and weight.shape[1] == shape[0]:
            return weight
    raise Skipped("no linear or convolutional layer of this network reads the rows")


def filters(subject: Subject) -> Finding:
    dataset, weights = subject.dataset, _first_layer(subject)
    norms = weights.flatten(1).norm(dim=1)
    most = {"image": 48, "series": 16, "table": 64}[dataset.kind]
    shown = norms.argsort(descending=True, stable=True)[:most].numpy()
    largest = weights[shown].numpy()

    def table(width: float) -> Figure:
        figure, (ax,) = sheet(width, 1, 1, 3.2)
        reach = float(weights.abs().max())
        look = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "aspect": "auto", "interpolation": "nearest"}
        figure.colorbar(ax.imshow(largest, **look), label="weight")
        ax.set(xlabel="column", ylabel="filter, by norm")
        ax.locator_params(integer=True)
        if 0 < len(dataset.columns) <= by_width(width, 18, 2 * NAMED_COLUMNS):
            names = [name[:20] for name in dataset.columns]
            ax.set_xticks(range(len(names)), names, rotation=90, size=7)
        return figure

    def images(width: float) -> Figure:
        across = min(len(shown), by_width(width, 8, 12))
        figure, axes = sheet(width, len(shown), across, min(width / across, 1.2))
        for ax, weight in zip(axes, largest, strict=True):
            picture(ax, weight)
        return figure

    def series(width: float) -> Figure:
        across = by_width(width, 2, 4)
        figure, axes = sheet(
            width, len(shown), across, 0.6 if len(shown) > 8 else 1.0, sharex=True, sharey=True
        )
        for ax, weight in zip(axes, largest, strict=True):
            ax.plot(weight.reshape(len(weight), -1).T, lw=0.6, marker="." if weight.shape[-1] < 16 else "")
            ax.locator_params("x", integer=True, nbins=3)
        for ax in axes[-across:]:
            ax.tick_params(labelbottom=True)
        figure.supxlabel("place" if dataset.alphabet else "time", size=9)
        figure.supylabel("weight", size=9)
        return figure

    caption = f"First-layer filters ({len(shown)} of {len(norms)}), the largest first."
    caption += " Each has its own scale." * (dataset.kind == "image")
    draw = {"table": table, "image": images, "series": series}[dataset.kind]
    numbers = {"count": len(norms), "norm": statistics(norms), "shown": shown.tolist()}
    return Finding(f"{len(norms)}, of median norm {norms.median():.3g}", numbers, draw, caption)
