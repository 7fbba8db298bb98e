"""Exact partitions (Fig. 1) and the decoder's piecewise-flat surface (Fig. 2)."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from mpl_toolkits.mplot3d.art3d import Poly3DCollection
from torch import Tensor

from aebench.cpa.partition import Partition, Plane, TooManyRegions, around, partition
from aebench.cpa.polygons import join
from aebench.errors import UserError
from aebench.inspection.drawing import INK, by_width, sheet
from aebench.inspection.subject import Finding, Skipped, Subject, evenly
from aebench.nets.autoencoder import principal_components
from aebench.nets.chain import Chain
from aebench.report.figures.style import colour

REGIONS, CONV_REGIONS = 20_000, 4000  # in a window; a convolutional network's cost far more each
SHOWN = 500  # training rows drawn


class View(NamedTuple):
    """The regions on a window of the input or of the code space."""

    regions: Partition
    zoom: float  # the window's side, as a share of the one that holds the samples
    through: list[int]  # the rows that give a slice; none where the window lies in the space itself
    points: Tensor  # (sample, 2): the rows of `through`, which lie in the plane
    shadows: Tensor  # (sample, 2): training rows, projected on the plane


def _shown(subject: Subject) -> np.ndarray:
    return evenly(subject.split.train, SHOWN)


def _far_apart(subject: Subject) -> list[int]:
    """A training row far from the mean, the one farthest from it, and the one farthest from their line."""
    x = subject.rows(_shown(subject))
    first = int((x - x.mean(0)).norm(dim=1).argmax())
    x = x - x[first]
    second = int(x.norm(dim=1).argmax())
    along = torch.nn.functional.normalize(x[second], dim=0)
    third = int((x - (x @ along).outer(along)).norm(dim=1).argmax())
    return _shown(subject)[[first, second, third]].tolist()


@lru_cache(2)  # the surface is drawn on the code's partition
def _view(subject: Subject, space: str) -> View:
    net = subject.net
    chains = subject.with_regions(*([net.decoder] if space == "code" else [net.encoder, net.decoder]))
    through = [] if chains[0].inputs <= 2 else list(subject.options.through or _far_apart(subject))
    rows = subject.rows(np.array([*through, *_shown(subject)]))
    rows = net.encode(rows[None])[0] if space == "code" else rows
    samples, rows = rows[: len(through)], rows[len(through) :]
    try:
        plane = Plane.through(samples) if through else Plane.whole(chains[0].inputs)
    except UserError:
        raise Skipped(
            f"rows {through} lie on one line of the {space} space; choose others with --through"
        ) from None
    points, shadows = plane.project(samples), plane.project(rows)
    limit = subject.options.regions or (
        CONV_REGIONS if subject.record.settings.get("net.channels") else REGIONS
    )
    return View(
        *_largest(chains, plane, points if through else shadows, shadows, limit), through, points, shadows
    )


def _largest(
    chains: Sequence[Chain], plane: Plane, points: Tensor, rows: Tensor, limit: int
) -> tuple[Partition, float]:
    """Grow a window from the most central of `rows`, until it holds `points` or nearly `limit` regions.

    The middle of the points may be far from any row. A small window is cheap and shows how far the next may
    grow: regions go about as the area.
    """
    window = torch.tensor(around(points), dtype=torch.float64)
    middle = window.mean(1, keepdim=True)
    square = (window - middle).amax() * torch.tensor([-1.0, 1.0])
    central = rows[torch.cdist(rows, rows).sqrt().sum(1).argmin()].unsqueeze(1)
    central = central.clamp(middle + square[0], middle + square[1])
    zoom, too_far, fitted = 2.0**-12, math.inf, None
    while True:
        try:
            centre = torch.lerp(central, middle, zoom**2)
            fitted = partition(chains, plane, (centre + zoom * square).tolist(), limit), zoom
        except TooManyRegions:
            if fitted is None:
                raise Skipped(f"even a tiny window has more than {limit} regions; raise --regions") from None
            too_far = zoom
        regions, zoom = fitted
        growth = min(4.0, (0.7 * limit / len(regions)) ** 0.5, (too_far / zoom) ** 0.5)
        if 0.6 < zoom < 1 < too_far:  # the whole window is worth a try
            growth = math.inf
        if zoom == 1 or growth < 1.25:
            return fitted
        zoom = min(1.0, zoom * growth)


def _jacobians(view: View, frame: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
    """Each region's |A|_F, then A and b in the coordinates of `frame` (output, n)."""
    parts = []
    for some in torch.arange(len(view.regions)).split(1024):
        a, b = view.regions.affine_maps(some)
        axes = a.new_zeros(a.shape[1], 0) if frame is None else frame
        parts.append((torch.linalg.matrix_norm(a), axes.T @ a, b @ axes))
    norms, slopes, offsets = map(torch.cat, zip(*parts, strict=True))
    return norms, slopes, offsets


def _inside(view: View) -> Tensor:
    """Which of the training rows fall in the window."""
    low, high = torch.tensor(view.regions.window, dtype=torch.float64).T
    return ((view.shadows >= low) & (view.shadows <= high)).all(1)


def _numbers(view: View) -> dict[str, Any]:
    (left, right), (bottom, top) = view.regions.window
    return {
        "regions": len(view.regions),
        "through": view.through,
        "window": view.regions.window,
        "zoom": view.zoom,
        "rows_shown": int(_inside(view).sum()),
        "window_area": (right - left) * (top - bottom),
        "area_sum": float(view.regions.areas.sum()),
    }


def _place(view: View, space: str) -> str:
    rows = ", ".join(map(str, view.through))
    place = f"{space} space, on the plane through rows {rows}" if rows else f"{space} space"
    return place + (f" (a window of {view.zoom:.1%} of their span)" if view.zoom < 1 else "")


def _line_width(view: View) -> float:
    return float(np.clip(10 / len(view.regions) ** 0.5, 0.05, 0.5))


def _draw(ax: Axes, view: View) -> PolyCollection:
    polygons = [polygon.numpy() for polygon in view.regions.polygons]
    cells = PolyCollection(polygons, array=_jacobians(view)[0].numpy(), cmap="YlGnBu", edgecolors=INK)
    cells.set_linewidth(_line_width(view))
    ax.add_collection(cells)
    ax.scatter(view.shadows[:, 0], view.shadows[:, 1], s=12, color="#D55E00", edgecolors="white", lw=0.5)
    ax.scatter(
        view.points[:, 0], view.points[:, 1], s=30, marker="D", color="#D55E00", edgecolors="white", lw=0.6
    )
    for row, point in zip(view.through, view.points.tolist(), strict=False):
        box = {"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 1}
        ax.annotate(
            f"row {row}", tuple(point), (0, 7), textcoords="offset points", ha="center", bbox=box, size=8
        )
    ax.set(xlim=view.regions.window[0], ylim=view.regions.window[1], aspect="equal")
    ax.locator_params(nbins=5)
    if not view.through and not view.shadows[:, 1].any():  # a space of one dimension
        ax.set_yticks([])
    return cells


def partitions(subject: Subject) -> Finding:
    views, numbers = {}, dict[str, Any]()
    for space in ("input", "code"):
        try:
            views[space] = _view(subject, space)
            numbers[space] = _numbers(views[space])
        except Skipped as reason:
            numbers[space] = {"skipped": str(reason)}
    if not views:
        raise Skipped(numbers["input"]["skipped"])

    def draw(width: float) -> Figure:
        figure, axes = sheet(
            width, len(views), by_width(width, 1, 2), 2.6 if len(views) > 1 else min(0.8 * width, 4)
        )
        for ax, (space, view) in zip(axes, views.items(), strict=True):
            ax.set_title(f"{space} space: {len(view.regions):,} regions", loc="left")
            bar = figure.colorbar(_draw(ax, view), ax=ax, shrink=0.8)
            bar.set_label(r"slope in the plane, $\Vert A \Vert$", parse_math=True)
        return figure

    whose = {"input": "decoder after encoder", "code": "the decoder"}
    places = "; ".join(f"of {whose[space]} in the {_place(view, space)}" for space, view in views.items())
    caption = f"Exact regions, on each of which the network is affine: {places}. Dots are training rows"
    caption += ", projected on the plane." if any(view.through for view in views.values()) else "."
    counts = [
        f"{found['regions']:,} regions in the {space} window"
        if space in views
        else f"{space}: {found['skipped']}"
        for space, found in numbers.items()
    ]
    return Finding("; ".join(counts), numbers, draw, caption)


def surface(subject: Subject) -> Finding:
    view, net = _view(subject, "code"), subject.net
    samples = subject.rows(_shown(subject))
    if net.sigmoid_output:  # the flat pieces are the logits'
        samples = net.decoder(net.encode(samples[None]))[0]
    frame = principal_components(samples, 3)[1]
    _, slopes, offsets = _jacobians(view, frame)
    # Matplotlib takes its limits from uninitialised memory when facets differ in length.
    padded = join([polygon.unsqueeze(0) for polygon in view.regions.polygons])
    facets = (padded @ slopes.mT + offsets.unsqueeze(1)).numpy()
    corners, dots = facets.reshape(-1, 3), (samples @ frame).numpy()
    kept = float(dots.var(0).sum() / samples.var(0, correction=0).sum().clamp_min(1e-300))
    # Light from one side shows where the surface bends.
    normals = torch.nn.functional.normalize(torch.linalg.cross(*slopes.unbind(2)), dim=1)
    light = 0.6 + 0.38 * (normals @ torch.tensor([0.48, 0.36, 0.8], dtype=normals.dtype)).abs()

    what = "logits" if net.sigmoid_output else "rows"
    caption = (
        f"The decoder's {len(facets):,} flat pieces over the {_place(view, 'code')}, along the first three "
        f"principal components of the training {what} ({kept:.0%} of their variance)."
    )
    caption += " Dots, drawn in front, are training rows." * (view.zoom == 1)
    low, high = (
        end(np.concatenate([corners, dots]) if view.zoom == 1 else corners, 0) for end in (np.min, np.max)
    )
    pad = 0.05 * (high - low).max() or 1.0

    def draw(width: float) -> Figure:
        azimuths, space = by_width(width, [-60], [-60, 35]), {"projection": "3d", "computed_zorder": False}
        figure, axes = sheet(width, len(azimuths), 2, 2.8, subplot_kw=space)
        for ax, azimuth in zip(axes, azimuths, strict=True):
            line = 1.5 if net.latent == 1 else _line_width(view)
            faces = light.unsqueeze(1).expand(-1, 3).numpy()
            ax.add_collection3d(
                Poly3DCollection(facets, facecolors=faces, edgecolors="#B3261E", linewidths=line)
            )
            if view.zoom == 1:
                ax.scatter(*dots.T, s=4, lw=0, color=colour("ae"), depthshade=False, zorder=3)
            for i, name in enumerate("xyz"):
                getattr(ax, f"set_{name}lim")(low[i] - pad, high[i] + pad)
                getattr(ax, f"set_{name}label")(f"component {i + 1}", labelpad=-4)
            ax.locator_params(nbins=3)
            ax.tick_params(pad=-2)
            ax.set_box_aspect(None, zoom=0.85)
            ax.view_init(25, azimuth)
        return figure

    numbers = _numbers(view) | {"variance_shown": kept}
    return Finding(f"{len(facets):,} flat pieces", numbers, draw, caption)
