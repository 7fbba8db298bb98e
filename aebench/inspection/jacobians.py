"""What the slopes at test rows show: bi-orthogonality, the spectrum, curvature and the hidden bound."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aebench.cpa import diagnostics, measures
from aebench.cpa.slopes import slope
from aebench.inspection.drawing import GREY, INK, histograms, sheet
from aebench.inspection.subject import Finding, Skipped, Subject, evenly, statistics
from aebench.nets.autoencoder import Autoencoder
from aebench.report.panels import plain_ticks
from aebench.report.style import colour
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
    title = "Bi-orthogonality (Proposition 1): A_E A_D is the identity where a surface is rebuilt exactly."
    figure, ((*maps, ax),) = sheet(title, 1, 3, 3.3)
    products = _both(subject, lambda net, x: torch.matmul(*measures.jacobians(net, x)))
    for panel, (name, (product, _)) in zip(maps, products.items(), strict=True):
        image = panel.imshow(product.mean(0).numpy(), cmap="RdBu_r", vmin=-1, vmax=1, interpolation="nearest")
        panel.set_title(f"Mean A_E A_D, {name}", loc="left")
        panel.locator_params(integer=True, min_n_ticks=1)
    figure.colorbar(image, ax=maps, shrink=0.8)
    histograms(ax, "|A_E A_D - I| / |I|", both)
    numbers = {"rows": len(subject.test)} | _statistics(both)
    before, after = (values.mean() for values, _ in both.values())
    summary = f"|A_E A_D - I| / |I| is {after:.3f}; untrained, {before:.3f}"
    return Finding(summary, numbers, figure)


def spectrum(subject: Subject) -> Finding:
    both = _both(subject, measures.spectrum)
    norms = _both(subject, lambda net, x: slope(net.encoder, x).norm2().sqrt())
    ranks, bound = measures.rank(both["trained"][0]), float(measures.slope_bound(subject.net.encoder))
    title = (
        "Singular values of the Jacobian A_D A_E (Eq. 7): the median, and the middle 80% of test rows. "
        f"The encoder's slope cannot exceed the product of its layers' norms, {bound:.4g}."
    )
    figure, ((left, right),) = sheet(title, 1, 2, 3.6)
    for name, (values, shade) in both.items():
        low, median, high = np.quantile(values.numpy(), [0.1, 0.5, 0.9], 0)
        order = np.arange(1, len(median) + 1)
        left.plot(order, median, "o-" if len(order) <= 32 else "-", color=shade, ms=4, label=name)
        left.fill_between(order, low, high, color=shade, alpha=0.2, lw=0)
    left.axhline(1, color=INK, lw=0.6, ls=":")
    left.set(xlabel="order", ylabel="singular value", ylim=(0, None))
    left.locator_params("x", integer=True, min_n_ticks=1)
    left.legend()
    histograms(right, "|A_E|, the encoder's Jacobian norm", norms)
    numbers = {
        "rows": len(subject.test),
        "singular_values": {name: values.quantile(0.5, 0).tolist() for name, (values, _) in both.items()},
        "rank": statistics(ranks),
        "jacobian_norm": _statistics(norms),
        "layer_norm_bound": bound,
    }
    summary = (
        f"rank {int(ranks.median())} of {both['trained'][0].shape[1]}; "
        f"|A_E| is {norms['trained'][0].mean():.3g}, and its bound {bound:.3g}"
    )
    return Finding(summary, numbers, figure)


def curvature(subject: Subject) -> Finding:
    decoder = subject.single.decoder
    subject.with_regions(decoder)
    codes = subject.net.encode(subject.rows(evenly(subject.test_rows, CURVED_ROWS))[None]).float()
    rays = torch.randn(RAYS, decoder.inputs, generator=torch.Generator().manual_seed(0), dtype=codes.dtype)
    sums, counts = (part[0] for part in measures.curvature(decoder, codes, rays))
    # An encoder can inflate the code while the decoder shrinks; the ratio does not change with that.
    relative = sums / counts.clamp_min(1) / slope(decoder, codes).norm2()[0].sqrt().clamp_min(1e-30)
    title = (
        f"Curvature of the decoder (Eq. 9) on the regions of test rows. Neighbours are those that {RAYS} "
        "rays enter, so the sum and their number are lower bounds."
    )
    figure, axes = sheet(title, 1, 3, 3.2)
    found = {
        "sum_at_least": ("sum of |A - A'| over neighbours", sums),
        "neighbours_at_least": ("neighbours found", counts),
        "relative_jump": ("mean |A - A'| / |A|", relative),
    }
    for ax, (label, values) in zip(axes[0], found.values(), strict=True):
        histograms(ax, label, {label: (values, colour(subject.record.method))})
    numbers = {"rows": len(sums), "rays": RAYS} | {key: statistics(v) for key, (_, v) in found.items()}
    summary = f"at least {sums.mean():.3g}; the slope changes by {relative.mean():.1%} at a boundary"
    return Finding(summary, numbers, figure)


def hidden(subject: Subject) -> Finding:
    x, shade = subject.test, colour(subject.record.method)
    noise = PROBE_NOISE * torch.randn(x.shape, generator=torch.Generator().manual_seed(0), dtype=x.dtype)
    saturates = diagnostics.saturation(subject.net, x[None, :1]) is not None
    title = (
        "The code's reconstruction error against its bound, one dot a test row. The bound holds below the "
        f"line; it is a Taylor bound, sure only as g(h) nears x. "
        f"Corrupted rows have noise of deviation {PROBE_NOISE}."
    )
    figure, (axes,) = sheet(title, 1, 3 + saturates, 3.4)
    numbers: dict[str, Any] = {"rows": len(x), "noise": PROBE_NOISE}
    for ax, (name, rows) in zip(axes, {"clean": x, "corrupted": x + noise}.items(), strict=False):
        sides = _each(lambda net, x: torch.stack(diagnostics.hidden_bound(net, x), -1), subject.net, rows)
        error, bound, _ = sides.T
        holds = float((error <= bound).double().mean())
        numbers[name] = {"hidden_error": statistics(error), "bound": statistics(bound), "holds": holds}
        sides = sides[:, :2].clamp_min(1e-12 * float(sides[:, :2].max()) + 1e-30)  # zero has no logarithm
        ends = float(sides.min()) / 1.5, float(sides.max()) * 1.5
        ax.plot(ends, ends, color=INK, lw=0.7)
        ax.scatter(*sides.numpy().T[::-1], s=8, color=shade, alpha=0.6, lw=0)
        ax.set(
            xscale="log",
            yscale="log",
            xlim=ends,
            ylim=ends,
            xlabel="|J|² |x - g(h)|²",
            ylabel="|h - f(g(h))|²",
        )
        ax.set_title(f"{name.capitalize()}: holds at {holds:.0%}", loc="left")
        for axis in ax.xaxis, ax.yaxis:
            plain_ticks(axis)
        ax.tick_params("x", labelrotation=45)
    norms = _both(subject, lambda net, x: slope(net.encoder, x).norm2().sqrt())
    histograms(axes[2], "|J|, the encoder's Jacobian norm", norms)
    numbers |= {"jacobian_norm": _statistics(norms), "saturation": None}
    if saturates:
        shares = _both(subject, lambda net, x: torch.as_tensor(diagnostics.saturation(net, x)))
        histograms(axes[3], "share of saturated units", shares)
        numbers["saturation"] = _statistics(shares)
    clean, corrupted = numbers["clean"]["holds"], numbers["corrupted"]["holds"]
    return Finding(
        f"the bound holds at {clean:.0%} of clean and {corrupted:.0%} of corrupted rows", numbers, figure
    )
