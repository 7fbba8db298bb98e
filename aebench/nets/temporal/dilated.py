"""The form that fills gaps: residual convolutions at full length, which correct the series that they read."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from aebench.nets import layers
from aebench.nets.layers import Switch
from aebench.nets.step import covered
from aebench.nets.streams import Streams
from aebench.nets.temporal.maps import Filters, MapChain, MapLayer, Maps, Size, Unscale, flat, unflat


class Opening(MapLayer):
    """From a series to itself and a hidden map, which is made from its shape and from where its gaps are."""

    def __init__(self, streams: Streams, size: Size, width: int, taps: int) -> None:
        super().__init__([size], [size, (width, size[1])])
        self.filters = Filters(streams, "opening", 2 * size[0], width, taps, gain=0.7)

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        (series,) = maps
        gaps = torch.zeros_like(series).flatten(2)
        if offset:  # a cover gives the same value in both calls
            gaps = 1 - (covered(gaps + 1, output=False) - covered(gaps, output=False))
        inputs = torch.cat([series - series.mean(-1, keepdim=True), gaps.view_as(series)], 2)
        return [series, self.filters(inputs, offset)]


class Residual(MapLayer, Switch):
    """Adds a convolution of the activated hidden map to that map. Its state is the activation's slope."""

    def __init__(self, sizes: Sequence[Size], filters: Filters, dilation: int, activation: str) -> None:
        super().__init__(sizes, sizes)
        self.filters, self.dilation, self.activation = filters, dilation, layers.activation(activation)
        self.piecewise_affine, self.start = self.activation.piecewise_affine, math.prod(sizes[0])

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return self.add(maps, self.filters(self.activation(maps[1]), dilation=self.dilation))

    def add(self, maps: Maps, change: Tensor) -> Maps:
        return [maps[0], maps[1] + change]

    def state(self, x: Tensor) -> Tensor | None:
        return self.activation.state(x[..., self.start :])

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        assert state is not None
        v = v.expand(-1, state.shape[1], -1, -1)
        (active,) = unflat(self.activation.push(v[..., self.start :], state).flatten(1, 2), self.sizes[1:])
        change = self.filters(active, offset=False, dilation=self.dilation)
        return flat(self.add(unflat(v.flatten(1, 2), self.sizes), change)).unflatten(1, v.shape[1:3])

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        assert state is not None
        return super().pull(u.expand(-1, state.shape[1], -1, -1), state)

    def margins(self, x: Tensor, state: Tensor) -> Tensor:
        assert isinstance(self.activation, Switch)
        return self.activation.margins(x[..., self.start :], state)

    def beyond(self, state: Tensor, crossed: Tensor) -> Tensor:
        assert isinstance(self.activation, Switch)
        return self.activation.beyond(state, crossed)


class Correction(Residual):
    """Adds it to the series, and drops the hidden map."""

    def add(self, maps: Maps, change: Tensor) -> Maps:
        return [maps[0] + change]


class Rescale(MapLayer):
    """Back to the data set's scaling."""

    def __init__(self, unscale: Unscale) -> None:
        super().__init__(unscale.sizes, unscale.sizes)
        self.of = (unscale,)  # a tuple is not registered twice

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return [self.of[0].inverse(maps[0], offset)]


def halves(
    streams: Streams, size: Size, width: int, taps: int, dilations: Sequence[int], activation: str
) -> tuple[MapChain, MapChain]:
    """The code is the series with the hidden map, after half of the residual layers."""
    unscale, opening = Unscale(streams.members, size), Opening(streams, size, width, taps)
    sizes = opening.output_sizes
    residuals = [
        Residual(sizes, Filters(streams, f"residual {i}", width, width, taps, 0.4), dilation, activation)
        for i, dilation in enumerate(dilations)
    ]
    # From zero, so that the untrained network gives what it reads.
    correction = Correction(sizes, Filters(streams, "correction", width, size[0], 1, 0.0), 1, activation)
    middle, features, code = len(residuals) // 2, math.prod(size), sum(map(math.prod, sizes))
    return (
        MapChain([unscale, opening, *residuals[:middle]], features, code, decodes=False),
        MapChain([*residuals[middle:], correction, Rescale(unscale)], code, features, decodes=True),
    )
