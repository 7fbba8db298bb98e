"""The exact regions of a network on a window of a plane (Fig. 1), found layer by layer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from aebench.cpa import polygons as shapes
from aebench.cpa.regions import require_regions
from aebench.errors import UserError
from aebench.nets.chain import Chain
from aebench.nets.layers import Layer, Switch

LIMIT = 50_000  # regions
TIE = 1e-11  # relative to a layer's largest input: far above rounding, and far below any visible region
CHUNK_VALUES = 1 << 19  # polygons times units, at a time

Window = Sequence[Sequence[float]]  # (left, right), (bottom, top)


class TooManyRegions(UserError):
    pass


@dataclass(frozen=True)
class Plane:
    """The inputs `origin + point @ axes`, for points (..., 2)."""

    origin: Tensor
    axes: Tensor  # (2, input)

    @classmethod
    def whole(cls, inputs: int) -> "Plane":
        """An input space of two dimensions, or of one, which the second coordinate does not move."""
        return cls(torch.zeros(inputs, dtype=torch.float64), torch.eye(2, inputs, dtype=torch.float64))

    @classmethod
    def through(cls, samples: Tensor) -> "Plane":
        """Through three rows, about their mean, and keeping distances. The first two lie level."""
        axes, lengths = torch.linalg.qr((samples[1:] - samples[0]).T)
        if len(lengths) < 2 or lengths.diagonal().abs().min() <= 1e-9 * lengths.abs().max():
            raise UserError("The three samples lie on one line, so they give no plane.")
        return cls(samples.mean(0), (axes * lengths.diagonal().sign()).T)

    def lift(self, points: Tensor) -> Tensor:
        return self.origin + points @ self.axes

    def project(self, rows: Tensor) -> Tensor:
        return (rows - self.origin) @ self.axes.T


def around(points: Tensor, margin: float = 0.1) -> Window:
    """A window that holds the points (point, 2), with a margin in shares of its longer side."""
    low, high = points.amin(0), points.amax(0)
    pad = margin * (float((high - low).max()) or 1.0)
    return torch.stack([low - pad, high + pad], 1).tolist()


class _Local(NamedTuple):
    """A layer's input as an affine function on each polygon."""

    value: Tensor  # (1, polygon, unit), at the polygon's centre
    jacobian: Tensor  # (1, polygon, 2, unit)

    def through(self, layer: Layer) -> "_Local":
        return _Local(layer.forward(self.value), layer.push(self.jacobian, layer.state(self.value)))

    def on(self, parents: Tensor, moved: Tensor) -> "_Local":
        """The same functions on pieces of the polygons, whose centres have `moved`."""
        jacobian = self.jacobian[:, parents]
        value = self.value[:, parents].addcmul_(moved[:, :1], jacobian[:, :, 0])
        return _Local(value.addcmul_(moved[:, 1:], jacobian[:, :, 1]), jacobian)

    def leaving(self, chain: Chain, entry: "_Local | None") -> "_Local":
        if not chain.skip or entry is None:
            return self
        bypass = entry.through(chain.skip)
        return _Local(self.value + bypass.value, self.jacobian + bypass.jacobian)

    @classmethod
    def of(cls, plane: Plane, points: Tensor) -> "_Local":
        return cls(plane.lift(points).unsqueeze(0), plane.axes.expand(1, len(points), -1, -1))


class Partition:
    """Convex polygons that tile a window, on each of which the network is affine. All is in float64."""

    def __init__(self, chains: Sequence[Chain], plane: Plane, window: Window, vertices: Tensor) -> None:
        self._chains, self._plane, self._vertices = chains, plane, vertices
        self.window = window
        self.areas = shapes.areas(vertices)
        self.centres = shapes.centres(vertices)

    def __len__(self) -> int:
        return len(self._vertices)

    @cached_property
    def polygons(self) -> list[Tensor]:
        """Each region's vertices (vertex, 2), anticlockwise."""
        real = shapes.distinct(self._vertices)
        return list(self._vertices[real].split(real.sum(1).tolist()))

    def lift(self, points: Tensor) -> Tensor:
        """The flat inputs (..., input) that points (..., 2) of the window stand for."""
        return self._plane.lift(torch.as_tensor(points, dtype=torch.float64))

    def project(self, rows: Tensor) -> Tensor:
        """The points (row, 2) of the plane that are nearest to rows of inputs."""
        return self._plane.project(torch.as_tensor(rows, dtype=torch.float64).flatten(1))

    @torch.no_grad()
    def affine_maps(self, regions: slice | Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A (region, output, 2) and b (region, output): the output is A p + b at a region's points p."""
        slopes, offsets = [], []
        for centres in self.centres[slice(None) if regions is None else regions].reshape(-1, 2).split(128):
            local = _Local.of(self._plane, centres)
            for chain in self._chains:
                entry = local
                for layer in chain.layers:
                    local = local.through(layer)
                local = local.leaving(chain, entry)
            slopes.append(local.jacobian[0].mT)
            offsets.append(local.value[0] - (centres.unsqueeze(1) @ local.jacobian[0]).squeeze(1))
        return torch.cat(slopes), torch.cat(offsets)


@torch.no_grad()
def partition(chains: Sequence[Chain], plane: Plane, window: Window, limit: int = LIMIT) -> Partition:
    """The regions of `chains`, applied one after another. Each has one member, in float64."""
    for chain in chains:
        require_regions(chain, "A partition")
    (left, right), (bottom, top) = window
    box = torch.tensor([[[left, bottom], [right, bottom], [right, top], [left, top]]], dtype=torch.float64)
    # A chain stands in the list where it ends. Nothing after the last switch moves a boundary.
    steps: list[Layer | Chain] = []
    for chain in chains:
        steps += [*chain.layers, chain]
    while steps and not isinstance(steps[-1], Switch):
        steps.pop()
    start = _Local.of(plane, shapes.centres(box))
    found = _Descent(steps, _widest(chains), limit).regions(0, box, start, start if chains[0].skip else None)
    return Partition(chains, plane, window, shapes.join(list(found)))


def _widest(chains: Sequence[Chain]) -> int:
    traces = [chain.trace(torch.zeros(1, 1, chain.inputs, dtype=torch.float64)) for chain in chains]
    return max(inputs.shape[-1] for trace in traces for inputs in trace.inputs)


class _Descent:
    """Takes polygons through the layers a chunk at a time, so that memory does not grow with their number."""

    def __init__(self, steps: Sequence[Layer | Chain], widest: int, limit: int) -> None:
        self.steps, self.limit, self.count = steps, limit, 1
        self.chunk = math.ceil(CHUNK_VALUES / widest)
        self.bypassed = any(isinstance(step, Chain) and step.skip for step in steps)

    def regions(self, index: int, polygons: Tensor, local: _Local, entry: _Local | None) -> Iterator[Tensor]:
        """`local` is the input of step `index`, and `entry` that of its chain, kept for a linear path."""
        while index < len(self.steps) and not isinstance(self.steps[index], Switch):
            if isinstance(step := self.steps[index], Chain):
                local = local.leaving(step, entry)
                entry = local if self.bypassed else None
            else:
                local = local.through(step)
            index += 1
        if index == len(self.steps):
            yield polygons
            return
        layer, centres = self.steps[index], shapes.centres(polygons)
        assert isinstance(layer, Switch)
        pieces, parents = self._cut(layer, polygons, centres, local)
        if index + 1 == len(self.steps):
            yield pieces
            return
        for part, parent in zip(pieces.split(self.chunk), parents.split(self.chunk), strict=True):
            moved = shapes.centres(part) - centres[parent]
            above = local.on(parent, moved).through(layer)
            yield from self.regions(index + 1, part, above, entry and entry.on(parent, moved))

    def _cut(self, layer: Switch, polygons: Tensor, centres: Tensor, local: _Local) -> tuple[Tensor, Tensor]:
        state = layer.state(local.value)
        assert state is not None
        # (polygon, unit, rival): by how much the unit's state at the centre leads each other state.
        along_u, along_v, margin = (
            layer.margins(x, state)[0].unflatten(1, (state.shape[-1], -1))
            for x in (*local.jacobian.unbind(2), local.value)
        )
        extent = (polygons - centres.unsqueeze(1)).abs().amax(1)[..., None, None]
        reach = (along_u.abs() * extent[:, 0]).addcmul_(along_v.abs(), extent[:, 1])
        scale = local.value[0].abs().amax(1) + reach.amax((1, 2))
        if not scale.isfinite().all():
            raise UserError("The network's values are not finite on this window.")
        # Few units can switch within a polygon's bounding box, and only those are looked at closely.
        owner, unit = (margin < reach).any(-1).nonzero(as_tuple=True)
        u, v, centre = along_u[owner, unit], along_v[owner, unit], centres[owner]
        leads = torch.stack([u, v, margin[owner, unit] - u * centre[:, :1] - v * centre[:, 1:]], -1)
        contests = torch.cat([torch.zeros_like(leads[:, :1]), -leads], 1)

        most = self.limit - self.count + len(polygons)
        pieces, parents = shapes.subdivide(polygons, owner, contests, TIE * scale[owner], most)
        self.count += len(pieces) - len(polygons)
        if self.count > self.limit:
            raise TooManyRegions(
                f"This window holds more than {self.limit:,} regions. Take a smaller one, or raise the limit."
            )
        return pieces, parents
