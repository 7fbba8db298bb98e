"""What the Jacobians at test rows show: bi-orthogonality, the spectrum, curvature and the hidden bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from aebench.cpa import diagnostics, measures
from aebench.cpa.jacobians import jacobian
from aebench.inspection.drawing import GREY, INK, by_width, histograms, maths, sheet
from aebench.inspection.subject import Finding, Skipped, Subject, evenly, statistics
from aebench.nets.autoencoder import Autoencoder
from aebench.report.figures.panels import plain_ticks
from aebench.report.figures.style import colour
from aebench.training.diagnostics import CHUNK, PROBE_NOISE

RAYS, CURVED_ROWS = 512, 48


def _each(measure: Callable[[Autoencoder, Tensor], Tensor], net: Autoencoder, x: Tensor) -> Tensor:
    return torch.cat([measure(net, rows[None])[0] for rows in x.split(CHUNK)])


def _both(
    subject: Subject, measure: Callable[[Autoencoder, Tensor], Tensor]
) -> dict[str, tuple[Tensor, str]]:
    """A measure of each test row before and after training, with a colour for each."""
    return {
        "untrained": (_each(measure, subject.untrained, subject.test), GREY),
        "trained": (_each(measure, subject.net, subject.test), colour(subject.record.method)),
    }


def _statistics(both: dict[str, tuple[Tensor, str]]) -> dict[str, Any]:
    return {name: statistics(values) for name, (values, _) in both.items()}


def biorthogonality(subject: Subject) -> Finding:
    latent, features = subject.net.latent, subject.net.features
    if latent > features:
        raise Skipped(f"a code of {latent} units cannot be bi-orthogonal on {features} features")
    both = _both(subject, diagnostics.biorthogonality)
    products = _both(subject, lambda net, x: torch.matmul(*measures.jacobians(net, x)))

    def draw(width: float) -> Figure:
        figure = Figure(figsize=(width, by_width(width, 3.1, 1.9)), layout="constrained")
        axes = figure.subplot_mosaic(
            by_width(width, "ab;hh", "abh"), width_ratios=by_width(width, None, [1, 1, 1.3])
        )
        for key, (name, (product, _)) in zip("ab", products.items(), strict=True):
            look: dict[str, Any] = {
                "cmap": "RdBu_r",
                "vmin": -1,
                "vmax": 1,
                "extent": (0.5, latent + 0.5, latent + 0.5, 0.5),
            }
            image = axes[key].imshow(product.mean(0).numpy(), interpolation="nearest", **look)
            maths(axes[key], title=f"$A_E A_D$, {name}")
            axes[key].locator_params(integer=True, min_n_ticks=1, nbins=4)
        figure.colorbar(image, ax=[axes["a"], axes["b"]], shrink=0.7, ticks=[-1, 0, 1])
        histograms(axes["h"], r"$\Vert A_E A_D - I\,\Vert \,/\, \Vert I\,\Vert$", both)
        return figure

    caption = (
        "Bi-orthogonality: the product of the encoder's and the decoder's slopes, which is the identity "
        "where a surface is rebuilt exactly. Its mean over test rows, and its distance from I at each."
    )
    numbers = {"rows": len(subject.test)} | _statistics(both)
    before, after = (values.mean() for values, _ in both.values())
    summary = f"|A_E A_D - I| / |I| is {after:.3f}; untrained, {before:.3f}"
    return Finding(summary, numbers, draw, caption)


def spectrum(subject: Subject) -> Finding:
    both = _both(subject, measures.spectrum)
    norms = _both(subject, lambda net, x: jacobian(net.encoder, x).norm2().sqrt())
    ranks, bounds = measures.rank(both["trained"][0]), measures.jacobian_bound(subject.net.encoder)
    bound = None if bounds is None else float(bounds)

    def draw(width: float) -> Figure:
        figure, (left, right) = sheet(width, 2, by_width(width, 1, 2), by_width(width, 1.7, 2.2))
        for name, (values, shade) in both.items():
            low, median, high = np.quantile(values.numpy(), [0.1, 0.5, 0.9], 0)
            order = np.arange(1, len(median) + 1)
            left.plot(order, median, "o-" if len(order) <= 32 else "-", color=shade, ms=3, label=name)
            left.fill_between(order, low, high, color=shade, alpha=0.2, lw=0)
        left.axhline(1, color=INK, lw=0.6, ls=":")
        left.set_ylim(0, None)
        maths(left, xlabel="order", ylabel="singular value of $A_D A_E$")
        left.locator_params("x", integer=True, min_n_ticks=1)
        left.legend()
        histograms(right, r"$\Vert A_E \Vert$", norms)
        return figure

    caption = (
        "Singular values of the autoencoder's Jacobian (the median, and the middle 80% of test rows), and "
        "the norm of the encoder's."
    )
    numbers = {
        "rows": len(subject.test),
        "singular_values": {name: values.quantile(0.5, 0).tolist() for name, (values, _) in both.items()},
        "rank": statistics(ranks),
        "jacobian_norm": _statistics(norms),
        "layer_norm_bound": bound,
    }
    summary = (
        f"rank {int(ranks.median())} of {both['trained'][0].shape[1]}; "
        f"|A_E| is {norms['trained'][0].mean():.3g}"
    )
    summary += "" if bound is None else f", and its bound {bound:.3g}"
    return Finding(summary, numbers, draw, caption)


def curvature(subject: Subject) -> Finding:
    (decoder,) = subject.with_regions(subject.single.decoder)
    codes = subject.net.encode(subject.rows(evenly(subject.test_rows, CURVED_ROWS))[None]).float()
    rays = torch.randn(RAYS, decoder.inputs, generator=torch.Generator().manual_seed(0), dtype=codes.dtype)
    sums, counts = (part[0] for part in measures.curvature(decoder, codes, rays))
    # An encoder can inflate the code while the decoder shrinks; the ratio does not change with that.
    relative = sums / counts.clamp_min(1) / jacobian(decoder, codes).norm2()[0].sqrt().clamp_min(1e-30)
    caption = (
        f"Curvature of the decoder on the regions of test rows. Neighbours are the regions that {RAYS} "
        "rays enter, so the sum and their number are lower bounds."
    )
    found = {
        "sum_at_least": (r"$\Sigma\, \Vert A - A\prime \Vert$ over neighbours", sums),
        "neighbours_at_least": ("neighbours found", counts),
        "relative_jump": (r"mean $\Vert A - A\prime \Vert \,/\, \Vert A \Vert$", relative),
    }

    def draw(width: float) -> Figure:
        figure, axes = sheet(width, 3, by_width(width, 1, 3), by_width(width, 1.3, 1.9))
        for ax, (label, values) in zip(axes, found.values(), strict=True):
            histograms(ax, label, {label: (values, colour(subject.record.method))})
        return figure

    numbers = {"rows": len(sums), "rays": RAYS} | {key: statistics(v) for key, (_, v) in found.items()}
    summary = f"at least {sums.mean():.3g}; the slope changes by {relative.mean():.1%} at a boundary"
    return Finding(summary, numbers, draw, caption)


def hidden(subject: Subject) -> Finding:
    x, shade = subject.test, colour(subject.record.method)
    noise = PROBE_NOISE * torch.randn(x.shape, generator=torch.Generator().manual_seed(0), dtype=x.dtype)
    numbers: dict[str, Any] = {"rows": len(x), "noise": PROBE_NOISE, "saturation": None}
    sides = {}
    for name, rows in {"clean": x, "corrupted": x + noise}.items():
        found = _each(lambda net, x: torch.stack(diagnostics.hidden_bound(net, x), -1), subject.net, rows)
        error, bound, _ = found.T
        holds = float((error <= bound).double().mean())
        numbers[name] = {"hidden_error": statistics(error), "bound": statistics(bound), "holds": holds}
        sides[name] = found[:, :2].clamp_min(
            1e-12 * float(found[:, :2].max()) + 1e-30
        )  # zero has no logarithm
    norms = _both(subject, lambda net, x: jacobian(net.encoder, x).norm2().sqrt())
    numbers["jacobian_norm"], spreads = _statistics(norms), {r"$\Vert A_E \Vert$": norms}
    if diagnostics.saturation(subject.net, x[None, :1]) is not None:
        shares = _both(subject, lambda net, x: torch.as_tensor(diagnostics.saturation(net, x)))
        numbers["saturation"], spreads["share of saturated units"] = _statistics(shares), shares

    def draw(width: float) -> Figure:
        across = by_width(width, 1, 3 if len(spreads) == 1 else 2)
        figure, axes = sheet(width, 2 + len(spreads), across, by_width(width, 1.6, 2.1))
        for ax, (name, dots) in zip(axes, sides.items(), strict=False):
            ends = float(dots.min()) / 1.5, float(dots.max()) * 1.5
            ax.plot(ends, ends, color=INK, lw=0.7)
            ax.scatter(*dots.numpy().T[::-1], s=6, color=shade, alpha=0.6, lw=0)
            ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
            maths(
                ax,
                xlabel=r"$\Vert A_E \Vert^2\, \Vert x - g(h) \Vert^2$",
                ylabel=r"$\Vert h - f(g(h)) \Vert^2$",
            )
            ax.set_title(f"{name} rows", loc="left")
            for axis in ax.xaxis, ax.yaxis:
                plain_ticks(axis)
        for ax, (label, values) in zip(axes[2:], spreads.items(), strict=True):
            histograms(ax, label, values)
        return figure

    clean, corrupted = numbers["clean"]["holds"], numbers["corrupted"]["holds"]
    summary = f"the bound holds at {clean:.0%} of clean and {corrupted:.0%} of corrupted rows"
    caption = (
        "The code's reconstruction error against its Taylor bound, one dot a test row. Below the line, "
        f"{summary}. Corrupted rows have Gaussian noise of deviation {PROBE_NOISE}."
    )
    return Finding(summary, numbers, draw, caption)
