"""The decoder's regions against training samples, in a growing ball of the code space (Fig. 3)."""

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from aebench.cpa.measures import regions_in_balls
from aebench.inspection.drawing import GREY, INK, by_width, sheet
from aebench.inspection.subject import Finding, Subject, evenly
from aebench.report.figures.panels import plain_ticks
from aebench.report.figures.style import colour

RADII = [2.0**power for power in range(-6, 2)]  # in spreads of the code, so that networks compare
CENTRES = 5


def balls(subject: Subject) -> Finding:
    (decoder,), probes = subject.with_regions(subject.single.decoder), subject.options.probes
    radii = subject.spread * torch.tensor(RADII)
    centres = subject.codes[evenly(np.arange(len(subject.codes)), CENTRES)]
    regions = torch.stack(
        [
            regions_in_balls(decoder, centre.float(), radii, probes, seed)
            for seed, centre in enumerate(centres)
        ]
    )
    distances = (subject.codes - centres.unsqueeze(1)).norm(dim=-1)
    samples = (distances.unsqueeze(-1) <= radii).sum(1)
    numbers = {
        "radius": RADII,
        "code_spread": subject.spread,
        "centres": len(centres),
        "training_rows": len(subject.codes),
        "probes": [1 + probes * (i + 1) for i in range(len(RADII))],
        "samples": samples.median(0).values.tolist(),
        "regions_at_least": regions.median(0).values.tolist(),
        "regions_per_sample_at_least": (regions / samples).median(0).values.tolist(),
    }
    at = RADII.index(1)
    summary = (
        f"at least {numbers['regions_at_least'][at]:,} regions and {numbers['samples'][at]:,} training rows "
        "within one code spread of a row"
    )
    caption = (
        "Regions of the decoder and training rows in a ball about a training row's code; the median of "
        f"{CENTRES} balls. The radius is relative to the root mean square distance of the codes from their "
        "mean. Regions are counted at random probes, so the count is a lower bound, and cannot pass theirs."
    )
    method = subject.record.method
    return Finding(summary, numbers, partial(ball_figure, {method: (method, numbers)}), caption)


def ball_figure(models: Mapping[str, tuple[str, dict[str, Any]]], width: float) -> Figure:
    """A panel for each title, from a method's name and its numbers."""
    across = min(len(models), by_width(width, 1, 3))
    figure, axes = sheet(width, len(models), across, 2.5 if len(models) <= across else 1.9, sharey=True)
    for ax, (name, (method, found)) in zip(axes, models.items(), strict=True):
        radii = found["radius"]
        ax.plot(radii, found["regions_at_least"], "o-", color=colour(method), ms=4, label="regions, at least")
        ax.plot(radii, found["samples"], "s--", color=INK, ms=3, lw=1, label="training rows")
        ax.plot(radii, found["probes"], ":", color=GREY, label="probes")
        ax.set(xscale="log", yscale="log", xlabel="relative radius")
        if len(models) > 1:
            ax.set_title(textwrap.fill(name, int(14 * width / across)), loc="left")
        ax.grid()
    for ax in axes:
        ax.set_xticks(RADII[::2], [f"1/{1 / r:g}" if r < 1 else f"{r:g}" for r in RADII[::2]])
        ax.set_xticks([], minor=True)
        plain_ticks(ax.yaxis)
    for ax in axes[::across]:
        ax.set_ylabel("count in the ball")
    look = {"ncols": 3, "columnspacing": 1, "handlelength": 1.6}
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", **look)
    return figure
