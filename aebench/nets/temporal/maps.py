"""Layers whose rows are several feature maps, each (member, row, channel, step).

A chain of them passes the maps on as they are. Only a trace, for Jacobians and regions, lays them end to end.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from aebench.nets.chain import Chain
from aebench.nets.layers import Layer
from aebench.nets.spatial import convolve
from aebench.nets.streams import Streams

Maps = list[Tensor]
Size = tuple[int, int]  # channels and steps


def flat(maps: Maps) -> Tensor:
    return torch.cat([part.flatten(2) for part in maps], -1) if maps[1:] else maps[0].flatten(2)


def unflat(x: Tensor, sizes: Sequence[Size]) -> Maps:
    parts = x.split([math.prod(size) for size in sizes], -1) if sizes[1:] else [x]
    return [part.unflatten(-1, size) for part, size in zip(parts, sizes, strict=True)]


def slide(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int = 1, dilation: int = 1) -> Tensor:
    """Filters (member, output, input, tap) along a map, centred on every `stride`-th step."""
    padding = weight.shape[-1] // 2 * dilation
    found = convolve(x.unsqueeze(3), weight.unsqueeze(3), bias, (1, stride), (0, padding), (1, dilation))
    return found.squeeze(3)


class Filters(nn.Module):
    """One convolution along time, with He's weights times `gain`."""

    def __init__(
        self, streams: Streams, name: str, inputs: int, outputs: int, taps: int, gain: float = 1.0
    ) -> None:
        super().__init__()
        bound = gain * math.sqrt(6 / (inputs * taps))
        self.weight = nn.Parameter(streams.initial(f"{name} weight", (outputs, inputs, taps), bound))
        self.bias = nn.Parameter(streams.initial(f"{name} bias", (outputs,), bound / 2))

    def forward(self, x: Tensor, offset: bool = True, stride: int = 1, dilation: int = 1) -> Tensor:
        return slide(x, self.weight, self.bias if offset else None, stride, dilation)


class MapLayer(Layer):
    """An affine map from maps of `sizes` to maps of `output_sizes`."""

    def __init__(self, sizes: Sequence[Size], output_sizes: Sequence[Size]) -> None:
        super().__init__()
        self.sizes, self.output_sizes = list(sizes), list(output_sizes)

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        """Without `offset`, only the linear part."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return flat(self.on_maps(unflat(x, self.sizes)))

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        maps = unflat(v.flatten(1, 2), self.sizes)
        return flat(self.on_maps(maps, offset=False)).unflatten(1, v.shape[1:3])

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        """The adjoint of `push`, which is linear and so has the same gradient at any point."""
        training = torch.is_grad_enabled()
        with torch.enable_grad():
            v = u.new_zeros(*u.shape[:-1], sum(map(math.prod, self.sizes))).requires_grad_()
            return torch.autograd.grad(self.push(v, state), v, u, create_graph=training)[0]


class MapChain(Chain):
    """Between two `MapLayer`s it may have only layers that act on each value alone."""

    def through(self, x: Tensor) -> Tensor:
        maps: Maps = []
        last = max(place for place, layer in enumerate(self.layers) if isinstance(layer, MapLayer))
        for layer in self.layers[: last + 1]:
            if isinstance(layer, MapLayer):
                maps = layer.on_maps(maps or unflat(x, layer.sizes))
            elif maps:
                maps = [layer.forward(part) for part in maps]
            else:
                x = layer.forward(x)
        x = flat(maps)
        for layer in self.layers[last + 1 :]:
            x = layer.forward(x)
        return x


class Unscale(MapLayer):
    """Gives a series its own shape again, with one mean and deviation for each channel.

    A data set's scaling takes a mean off each step, so a pattern would change as it moves in time.
    """

    stretch: Tensor  # (member, 1, channel, step)
    origin: Tensor

    def __init__(self, members: int, size: Size) -> None:
        super().__init__([size], [size])
        self.register_buffer("stretch", torch.ones(members, 1, *size))
        self.register_buffer("origin", torch.zeros(members, 1, *size))

    def prepare(self, x: Tensor, shift: Tensor, scale: Tensor) -> None:
        """From some scaled training rows, and the units of `Loader`."""
        x, shift, scale = (part.double().unflatten(-1, self.sizes[0]) for part in (x, shift, scale))
        deviation, mean = torch.std_mean(x * scale + shift, (1, 3), correction=0, keepdim=True)
        typical = scale.mean(3, keepdim=True)
        deviation = deviation.where(deviation > 1e-6 * typical, typical)
        self.stretch.copy_(scale / deviation)
        self.origin.copy_((shift - mean) / deviation)

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return [torch.addcmul(self.origin, maps[0], self.stretch) if offset else maps[0] * self.stretch]

    def inverse(self, series: Tensor, offset: bool = True) -> Tensor:
        return (series - self.origin if offset else series) / self.stretch
