"""The form that describes a series: convolutions at every time scale, pooled over time."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Loader
from aebench.nets import layers
from aebench.nets.layers import Dense, Layer
from aebench.nets.streams import Streams
from aebench.nets.temporal.maps import Filters, MapChain, MapLayer, Maps, Size, Unscale, slide

COARSEST = 12  # a series is halved until it has fewer steps
SEGMENTS = 4  # of each scale, whose means the code is made from
TAPS = 3  # of every convolution but the first
LEVEL_FILTERS = 8  # one filter in so many starts with a response to the series' level
THRESHOLDS = 6  # of a filter, for its pooled features
PLACES = 8  # segments of time in which pooled features place a pattern
GOLDEN = (math.sqrt(5) - 1) / 2  # spreads the filters' quantiles evenly
RAMP = 0.04  # "above a threshold" rises over this share of the values on each side, and is continuous
NARROWEST = 1e-3  # of a ramp, where an untrained filter's response has deviation 1
CALIBRATED_ROWS, SORTED = 48, 1024  # the rows, and about how many of their values, that quantiles come from
POOLED_AT_ONCE = 1 << 13  # values of the rows, so that their maps stay in cache


def halved(steps: int) -> int:
    return (steps + 1) // 2


def _smoothed(x: Tensor) -> Tensor:
    """The mean of each step and the next."""
    return (x + torch.cat([x[..., 1:], x[..., -1:]], -1)) / 2


def _listed(filters: Iterable[Filters]) -> Sequence[Filters]:
    return cast(Sequence[Filters], nn.ModuleList(filters))


class Bank(MapLayer):
    """Filters on a series and its first difference, at each of several scales an octave apart."""

    gains: Tensor  # (member, scale, input, 2): for a filter's shape, and for its mean

    def __init__(self, streams: Streams, size: Size, width: int, taps: int) -> None:
        channels, lengths = size[0], [size[1]]
        while lengths[-1] >= COARSEST:
            lengths.append(halved(lengths[-1]))
        super().__init__([size], [(width, halved(steps)) for steps in lengths])
        self.filters = _listed(
            Filters(streams, f"scale {scale}", 2 * channels, width, taps) for scale in range(len(lengths))
        )
        self.register_buffer("gains", torch.ones(streams.members, len(lengths), 2 * channels, 2))
        # A filter starts on the series or on its difference, and on a few channels, or it would blur them.
        number, channel = torch.arange(width).unsqueeze(1), torch.arange(2 * channels)
        for scale, filters in enumerate(self.filters):
            drawn = streams.initial(f"scale {scale} channels", (width, 2 * channels), 1).abs() < 1 / channels
            own = channel % channels == (number // 2 + scale * width // 2) % channels
            reads = (drawn | own) & (channel // channels == number % 2)
            weight = filters.weight.data
            weight -= weight.mean(-1, keepdim=True) * (number % LEVEL_FILTERS > 0).unsqueeze(-1)
            weight *= reads.unsqueeze(-1)

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return [
            self._respond(scale, x[..., ::2] if scale else x, offset, stride=2)
            for scale, x in enumerate(self._scales(maps[0]))
        ]

    def finely(self, series: Tensor) -> Iterator[tuple[Tensor, int]]:
        """Each scale's map at more steps than training needs, and how many times more."""
        for scale, x in enumerate(self._scales(series)):
            yield self._respond(scale, x, True, dilation=2 if scale else 1), 4 if scale else 2

    def prepare(self, series: Tensor) -> None:
        """A smooth series' level dwarfs its shape, so a step in the weights has to count less there."""
        taps = self.filters[0].weight.shape[-1]
        for scale, x in enumerate(self._scales(series)):
            x = x[..., ::2] if scale else x
            shape = x.unfold(-1, min(taps, x.shape[-1]), 1)[..., ::2, :].var(-1, correction=0).mean((1, 3))
            sizes = torch.stack([shape, taps * x.square().mean((1, 3))], -1)
            self.gains[:, scale] = sizes.where(sizes > 1e-10, 1).rsqrt()

    def _scales(self, series: Tensor) -> Iterator[Tensor]:
        """Scale s > 0 is smoothed over 2^s steps, and has a value for every 2^(s-1)."""
        change = series - torch.cat([series[..., :1], series[..., :-1]], -1)
        x = torch.cat([series, change], 2)
        for scale in range(len(self.filters)):
            if scale:
                x = _smoothed(x[..., ::2] if scale > 1 else x)
            yield x

    def _respond(self, scale: int, x: Tensor, offset: bool, stride: int = 1, dilation: int = 1) -> Tensor:
        filters, (of_shape, of_mean) = self.filters[scale], self.gains[:, scale].unsqueeze(1).split(1, -1)
        weight = filters.weight * of_shape + filters.weight.mean(-1, keepdim=True) * (of_mean - of_shape)
        return slide(x, weight, filters.bias if offset else None, stride, dilation)


class EachScale(MapLayer):
    """A convolution with stride 2 on each map."""

    def __init__(self, streams: Streams, name: str, sizes: Sequence[Size], width: int) -> None:
        super().__init__(sizes, [(width, halved(steps)) for _, steps in sizes])
        self.filters = _listed(
            Filters(streams, f"{name} scale {scale}", size[0], width, TAPS)
            for scale, size in enumerate(sizes)
        )

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return [filters(x, offset, stride=2) for filters, x in zip(self.filters, maps, strict=True)]


class Means(MapLayer):
    """Each channel's mean over a few segments of time."""

    def __init__(self, sizes: Sequence[Size]) -> None:
        super().__init__(sizes, [(width, min(SEGMENTS, steps)) for width, steps in sizes])

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        return [_segment_means(x, count) for x, (_, count) in zip(maps, self.output_sizes, strict=True)]


def _segments(steps: int, count: int) -> list[slice]:
    """Stretches that cover the steps. They overlap where `count` does not divide them."""
    return [slice(i * steps // count, math.ceil((i + 1) * steps / count)) for i in range(count)]


def _segment_means(x: Tensor, count: int) -> Tensor:
    """From (..., step) to (..., count)."""
    steps = x.shape[-1]
    if steps % count == 0:
        return x if steps == count else x.unflatten(-1, (count, -1)).mean(-1)
    return torch.stack([x[..., part].mean(-1) for part in _segments(steps, count)], -1)


class Expand(MapLayer):
    """A convolution that gives several steps for each that it reads."""

    def __init__(self, streams: Streams, name: str, size: Size, output: Size, gain: float = 1.0) -> None:
        super().__init__([size], [output])
        self.factor = math.ceil(output[1] / size[1])
        self.filters = Filters(streams, name, size[0], self.factor * output[0], TAPS, gain)

    def on_maps(self, maps: Maps, offset: bool = True) -> Maps:
        phases = self.filters(maps[0], offset).unflatten(2, (-1, self.factor))
        return [phases.mT.flatten(-2)[..., : self.output_sizes[0][1]]]


class Pyramid(MapChain):
    """An encoder that also describes a series by many more features than its code has."""

    thresholds: Tensor  # (member, convolution, filter, threshold)
    slopes: Tensor  # of the ramp at each

    def __init__(
        self, streams: Streams, size: Size, widths: Sequence[int], taps: int, latent: int, activation: str
    ) -> None:
        convolutions: list[MapLayer] = [Bank(streams, size, widths[0], taps)]
        for depth, width in enumerate(widths[1:], 1):
            convolutions.append(EachScale(streams, f"depth {depth}", convolutions[-1].output_sizes, width))
        means = Means(convolutions[-1].output_sizes)
        steps = [
            Unscale(streams.members, size),
            *(layer for conv in convolutions for layer in (conv, layers.activation(activation))),
            means,
            Dense.random(streams, "code", sum(map(math.prod, means.output_sizes)), latent, None),
        ]
        super().__init__(steps, math.prod(size), latent, decodes=False)
        self.size = size
        shape = (streams.members, len(means.sizes) * len(widths), max(widths), THRESHOLDS)
        self.register_buffer("thresholds", torch.zeros(shape))
        self.register_buffer("slopes", torch.ones(shape))

    def prepare(self, x: Tensor) -> None:
        """Scale each filter to a response of deviation 1 on these rows, with a threshold among its values.

        This does the work of batch norm at the start, and leaves the network piecewise affine in training.
        """
        unscale, bank, *_ = self.layers
        assert isinstance(unscale, Unscale) and isinstance(bank, Bank)
        maps = unscale.on_maps([x.unflatten(-1, self.size)])
        bank.prepare(maps[0])
        for conv, activation in zip(self.layers[1:-2:2], self.layers[2:-2:2], strict=True):
            assert isinstance(conv, Bank | EachScale)
            for filters, response in zip(conv.filters, conv.on_maps(maps, offset=False), strict=True):
                deviation, mean = torch.std_mean(response, (1, 3), correction=0)
                deviation = deviation.where(deviation > 1e-6, 1)
                bound = math.sqrt(6 / filters.weight[0, 0].numel()) / 2  # of the bias that `Filters` drew
                filters.bias.copy_(1.2 * filters.bias / bound - mean / deviation)
                filters.weight.div_(deviation[..., None, None])
            maps = [activation(part) for part in conv.on_maps(maps)]

    @torch.no_grad()
    def calibrate(self, rows: Loader) -> None:
        """Put each filter's thresholds at quantiles of its response to training rows, as MiniRocket does.

        Training moves the responses, so this is done again after it.
        """
        x = rows.sample(CALIBRATED_ROWS, "train")
        offsets = (torch.arange(self.thresholds.shape[2], device=x.device) * GOLDEN % 1).unsqueeze(1)
        shares = (torch.arange(THRESHOLDS, device=x.device) + offsets) / THRESHOLDS
        for place, response in enumerate(self._responses(x)):
            values, width = response.transpose(1, 2).flatten(2), response.shape[2]
            stride = 2 * (values.shape[-1] // (2 * SORTED)) + 1
            values = values[..., ::stride].sort().values
            spots = [
                (shares[:width] + step).clamp(0, 1) * (values.shape[-1] - 1) for step in (-RAMP, 0, RAMP)
            ]
            low, middle, high = (values.gather(-1, at.long().expand(len(x), -1, -1)) for at in spots)
            self.thresholds[:, place, :width] = middle
            self.slopes[:, place, :width] = 2 / (high - low).clamp_min(NARROWEST)

    def pooled(self, x: Tensor) -> Tensor:
        """What each filter finds in a row, and roughly where: (member, row, feature)."""
        if torch.compiler.is_exporting():
            return self._pooled(x)
        pieces = x.split(1 + POOLED_AT_ONCE // x[:, 0].numel(), 1)
        return torch.cat([self._pooled(rows) for rows in pieces], 1)

    def _pooled(self, x: Tensor) -> Tensor:
        found: Maps = []
        for place, response in enumerate(self._responses(x)):
            own = (part[:, None, place, : response.shape[2]] for part in (self.thresholds, self.slopes))
            found += _statistics(response, *own)
        return torch.cat([part.flatten(2) for part in found], -1)

    def _responses(self, x: Tensor) -> Iterator[Tensor]:
        """Of every convolution before its activation, scale by scale."""
        unscale, bank, activation, *upper, _, _ = self.layers
        assert isinstance(unscale, Unscale) and isinstance(bank, Bank)
        (series,) = unscale.on_maps([x.unflatten(-1, self.size)])
        for scale, (response, density) in enumerate(bank.finely(series)):
            yield response
            for conv in upper[::2]:
                assert isinstance(conv, EachScale)
                response = conv.filters[scale](activation(response), stride=2, dilation=density)
                yield response


def _statistics(response: Tensor, thresholds: Tensor, slopes: Tensor) -> Maps:
    """A response's size, how often it is above each threshold, and in which segments it is above one."""
    above = (response.unsqueeze(-2) - thresholds.unsqueeze(-1)).mul_(slopes.unsqueeze(-1)).clamp_(-1, 1)
    # The filters take turns, so that segments are described at every quantile.
    turns = np.eye(THRESHOLDS)[np.arange(response.shape[2]) // 2 % THRESHOLDS, None]
    averages = np.zeros((response.shape[-1], PLACES))
    for place, steps in enumerate(_segments(len(averages), PLACES)):
        averages[steps, place] = 1 / (steps.stop - steps.start)
    shares = above @ response.new_tensor(averages)
    sizes = response.relu().mean(-1, keepdim=True), response.amax(-1, keepdim=True)
    return [shares.mean(-1), *sizes, (shares * response.new_tensor(turns).mT).sum(-2)]


def decoder(streams: Streams, size: Size, width: int, latent: int, activation: str) -> MapChain:
    """From the code to a short map, and from there to the series, with up to four times the steps a layer."""
    lengths = [size[1], halved(halved(size[1]))]
    while lengths[-1] >= COARSEST:
        lengths.append(halved(lengths[-1]))
    sizes = [*((width, steps) for steps in lengths[:0:-1]), size]
    steps: list[Layer] = [Dense.random(streams, "decoder", latent, math.prod(sizes[0]), None)]
    for depth, (inner, outer) in enumerate(pairwise(sizes)):
        gain = 0.3 if outer is size else 1.0
        steps += [layers.activation(activation), Expand(streams, f"decoder {depth}", inner, outer, gain)]
    return MapChain(steps, latent, math.prod(size), decodes=True)
