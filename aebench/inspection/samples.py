"""Reconstructions beside their inputs, and the first layer's filters."""

import numpy as np
import torch

from aebench.inspection.drawing import INK, label_of, picture, profile, sheet
from aebench.inspection.subject import Finding, Subject, statistics
from aebench.nets.layers import Dense
from aebench.nets.spatial import Conv
from aebench.report.style import colour

NAMED_COLUMNS = 24  # the most that fit along an axis


def reconstructions(subject: Subject) -> Finding:
    dataset, shade = subject.dataset, colour(subject.record.method)
    outputs = torch.cat([subject.net(rows[None])[0] for rows in subject.test.split(32)])
    given, rebuilt = dataset.x[subject.test_rows].astype(np.float64), subject.unscaled(outputs)
    errors = np.ma.masked_invalid((rebuilt - given) ** 2).mean(1).filled(0)  # missing cells are not scored
    count = min(10 if dataset.kind == "image" else 6, len(errors))
    shown = errors.argsort()[np.linspace(0, len(errors) - 1, count).round().astype(int)]
    title = "Test rows and their reconstructions, from the best to the worst."

    if dataset.kind == "image":
        figure, axes = sheet(title, 3, count, 3.7)
        limits = float(np.nanmin(given)), float(np.nanmax(given))
        for column, i in zip(axes.T, shown, strict=True):
            picture(column[0], given[i].reshape(dataset.shape), limits)
            picture(column[1], rebuilt[i].reshape(dataset.shape), limits)
            picture(
                column[2], np.abs(rebuilt[i] - given[i]).reshape(dataset.shape), (0, limits[1] - limits[0])
            )
            column[2].set_xlabel(f"{errors[i]:.3g}")
        for ax, name in zip(axes[:, 0], ("input", "rebuilt", "error"), strict=True):
            ax.set_ylabel(name)
    else:
        if table := dataset.kind == "table":  # its columns have units of their own
            given, rebuilt = (given - subject.scaler.shift) / subject.scaler.scale, outputs.numpy()
        figure, axes = sheet(title + " Columns are scaled as in training." * table, 2, 3, 5.0, sharey=True)
        for ax, i in zip(axes.flat, shown, strict=False):
            profile(ax, dataset, given[i], color=INK, label="input")
            profile(ax, dataset, rebuilt[i], color=shade, label="rebuilt")
            ax.set_title(f"{label_of(dataset, subject.test_rows[i])}, error {errors[i]:.3g}", loc="left")
            if 0 < len(dataset.columns) <= NAMED_COLUMNS:
                names = [name[:14] for name in dataset.columns]
                ax.set_xticks(range(len(names)), names, rotation=90, size=6.5)
        for ax in axes.flat[count:]:
            ax.set_axis_off()
        figure.supxlabel("column" if table else "time", size=9)
        axes[0, 0].legend()
    numbers = {"rows": len(errors), "error": statistics(torch.from_numpy(errors))}
    numbers["shown"] = subject.test_rows[shown].tolist()
    return Finding(f"mean squared error {errors.mean():.4g} on {len(errors)} test rows", numbers, figure)


def filters(subject: Subject) -> Finding:
    dataset, first = subject.dataset, subject.net.encoder.layers[0]
    assert isinstance(first, Conv | Dense)
    weights = first.kernel[0] if isinstance(first, Conv) else first.matrix[0].T.unflatten(1, dataset.shape)
    norms = weights.flatten(1).norm(dim=1)
    most = {"image": 48, "series": 16, "table": 64}[dataset.kind]
    shown = norms.argsort(descending=True, stable=True)[:most].numpy()
    title = f"First-layer filters ({len(shown)} of {len(norms)}), the largest first."

    if dataset.kind == "table":
        figure, ((ax,),) = sheet(title, 1, 1, 5.0)
        reach = float(weights.abs().max())
        look = {"cmap": "RdBu_r", "vmin": -reach, "vmax": reach, "aspect": "auto", "interpolation": "nearest"}
        figure.colorbar(ax.imshow(weights[shown].numpy(), **look), label="weight")
        ax.set(xlabel="column", ylabel="filter, by norm")
        if 0 < len(dataset.columns) <= 3 * NAMED_COLUMNS:
            names = [name[:20] for name in dataset.columns]
            ax.set_xticks(range(len(names)), names, rotation=90, size=6.5)
    else:
        images = dataset.kind == "image"
        columns = min(len(shown), 12 if images else 4)
        rows = -(-len(shown) // columns)
        height = 0.6 + rows * (min(10 / columns, 2.0) if images else 1.3)
        figure, axes = sheet(
            title + " Each has its own scale." * images, rows, columns, height, sharey=not images
        )
        for ax, weight in zip(axes.flat, weights[shown].numpy(), strict=False):
            if images:
                picture(ax, weight)
            else:
                ax.plot(weight.reshape(len(weight), -1).T, lw=1, marker="." if weight.shape[-1] < 16 else "")
                ax.locator_params("x", integer=True)
        for ax in axes.flat[len(shown) :]:
            ax.set_axis_off()
    numbers = {"count": len(norms), "norm": statistics(norms), "shown": shown.tolist()}
    return Finding(f"{len(norms)}, of median norm {norms.median():.3g}", numbers, figure)
