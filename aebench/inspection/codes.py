"""The codes of test rows, by class."""

from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from aebench.inspection.drawing import by_width, sheet
from aebench.inspection.subject import Finding, Subject, evenly
from aebench.nets.autoencoder import principal_components
from aebench.report.figures.style import NAMED_CLASSES, class_look

DOTS = 2000


def codes(subject: Subject) -> Finding:
    dataset, latent, rows = subject.dataset, subject.net.latent, evenly(subject.split.test, DOTS)
    code = torch.cat([subject.net.encode(part[None])[0] for part in subject.rows(rows).split(256)])
    labels = np.zeros(len(rows), int) if dataset.y is None else dataset.y[rows]
    classes, places = np.unique(labels, return_inverse=True)
    names = ["all rows"] if dataset.y is None else [dataset.classes[label][:14] for label in classes]
    points, titles, kept = code.numpy(), ["code unit 1", "code unit 2"], 1.0
    if latent > 2:
        mean, frame = principal_components(code, 2)
        points = ((code - mean) @ frame).numpy()
        shares = points.var(0) / max(code.numpy().var(0).sum(), 1e-300)
        titles = [f"component {i + 1} of the code ({share:.0%})" for i, share in enumerate(shares)]
        kept = float(shares.sum())
    elif latent == 1:  # a strip for each class, spread so that dots do not hide each other
        points = np.column_stack([points, places + np.random.default_rng(0).uniform(-0.3, 0.3, len(rows))])
        titles = ["code", "class"]

    def draw(width: float) -> Figure:
        figure, (ax,) = sheet(width, 1, 1, by_width(width, 2.9, 4.0))
        size = float(np.clip(by_width(width, 2500, 5000) / len(rows), 4, 16))
        for i, name in enumerate(names):
            ax.scatter(
                *points[places == i].T, s=size, lw=0, alpha=0.85, label=name, **class_look(i, len(names))
            )
        ax.set(xlabel=titles[0], ylabel=titles[1])
        if latent == 1:
            ax.set_yticks(*((range(len(names)), names) if len(names) <= NAMED_CLASSES else ([],)))
        elif 1 < len(names) <= NAMED_CLASSES:
            across = by_width(width, 30, 70) // (4 + max(map(len, names)))
            # Handles are named here, since matplotlib leaves out a label that starts with "_".
            place: dict[str, Any] = {"loc": "outside lower center", "handletextpad": 0, "columnspacing": 0.8}
            figure.legend(
                ax.collections, names, title="class", ncols=across, markerscale=5 / size**0.5, **place
            )
        return figure

    caption = f"The codes of {len(rows)} test rows" + ", by class" * (len(names) > 1)
    caption += ", along their first two principal components." if latent > 2 else "."
    numbers = {"rows": len(rows), "classes": 0 if dataset.y is None else len(names), "variance_shown": kept}
    return Finding(f"{len(rows)} test rows; {kept:.0%} of their variance is shown", numbers, draw, caption)
