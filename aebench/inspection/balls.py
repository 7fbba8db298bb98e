"""The decoder's regions against training samples, in a growing ball of the code space (Fig. 3)."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure

from aebench.cpa.measures import regions_in_balls
from aebench.inspection.drawing import GREY, INK, sheet
from aebench.inspection.subject import Finding, Subject, evenly
from aebench.report.panels import plain_ticks
from aebench.report.style import colour

RADII = [2.0**power for power in range(-6, 2)]  # in spreads of the code, so that networks compare
CENTRES = 5


def balls(subject: Subject) -> Finding:
    decoder, probes = subject.single.decoder, subject.options.probes
    subject.with_regions(decoder)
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
    return Finding(summary, numbers, ball_figure({subject.record.method: (subject.record.method, numbers)}))


def ball_figure(models: Mapping[str, tuple[str, dict[str, Any]]]) -> Figure:
    """A panel for each title, from a method's name and its numbers."""
    columns = min(len(models), 3)
    rows = -(-len(models) // columns)
    title = (
        "Regions of the decoder and training rows in a ball about a training row's code; the median of "
        f"{CENTRES} balls. Regions are counted at random probes, so the count is a lower bound, and it "
        "cannot pass the number of probes."
    )
    figure, axes = sheet(title, rows, columns, 0.9 + 3.2 * rows, sharey=True)
    for ax, (name, (method, found)) in zip(axes.flat, models.items(), strict=False):
        ax.plot(
            found["radius"], found["regions_at_least"], "o-", color=colour(method), label="regions, at least"
        )
        ax.plot(found["radius"], found["samples"], "s--", color=INK, ms=4, label="training rows")
        ax.plot(found["radius"], found["probes"], ":", color=GREY, label="probes")
        ax.set(xscale="log", yscale="log", xlabel="radius, in spreads of the code")
        ax.set_title(textwrap.fill(name, 110 // columns), loc="left")
        ax.grid()
    for ax in axes.flat[: len(models)]:
        ax.set_xticks(RADII, [f"1/{1 / r:g}" if r < 1 else f"{r:g}" for r in RADII])
        ax.set_xticks([], minor=True)
        plain_ticks(ax.yaxis)
    for ax in axes.flat[len(models) :]:
        ax.set_axis_off()
    axes[0, 0].set_ylabel("count in the ball")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
