"""Stacked layers for images. Rows stay flat; a series is an image one pixel high."""

import math

import torch
from torch import Tensor, nn

from aebench.nets.layers import Layer, Switch
from aebench.nets.streams import Streams

Pair = tuple[int, int]
Shape = tuple[int, int, int]  # channel, height, width


def convolve(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Pair = (1, 1),
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
) -> Tensor:
    """Of (member, row, channel, height, width), run as one group a member. Weights are as `Conv` has them."""
    bias = None if bias is None else bias.flatten()
    y = torch.conv2d(_grouped(x), weight.flatten(0, 1), bias, stride, padding, dilation, groups=len(x))
    return _ungrouped(y, len(x))


def _grouped(x: Tensor) -> Tensor:
    return x.transpose(0, 1).flatten(1, 2)


def _ungrouped(images: Tensor, members: int) -> Tensor:
    return images.unflatten(1, (members, -1)).transpose(0, 1)


class Conv(Layer):
    """A convolution with weights (member, output, input, height, width)."""

    dilation: Pair = (1, 1)  # of a layer that version 0.1 pickled

    def __init__(
        self,
        shape: Shape,
        weight: "Tensor | Conv",
        bias: Tensor,
        padding: Pair,
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
    ) -> None:
        """Given a layer in place of `weight`, use its adjoint."""
        super().__init__()
        self.tied_to = (weight,) if isinstance(weight, Conv) else ()
        if isinstance(weight, Tensor):
            self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)
        self.shape, self.padding, self.stride, self.dilation = shape, padding, stride, dilation
        height, width = (math.ceil(room / step) for room, step in zip(self._room(), stride, strict=True))
        self.output_shape: Shape = (bias.shape[1], height, width)

    @classmethod
    def random(
        cls,
        streams: Streams,
        name: str,
        shape: Shape,
        channels: int,
        size: Pair,
        tie: "Conv | None" = None,
        stride: Pair = (1, 1),
        dilation: Pair = (1, 1),
    ) -> "Conv":
        """With Glorot's weights, and padded so that only `stride` changes the height and the width."""
        glorot = math.sqrt(6 / ((shape[0] + channels) * math.prod(size)))
        weight = tie or streams.initial(f"{name} weight", (channels, shape[0], *size), glorot)
        bias = streams.initial(f"{name} bias", (channels,), 0.1 * glorot)
        padding = (size[0] // 2 * dilation[0], size[1] // 2 * dilation[1])
        return cls(shape, weight, bias, padding, stride, dilation)

    @property
    def kernel(self) -> Tensor:
        return self.tied_to[0].weight.transpose(1, 2).flip(-2, -1) if self.tied_to else self.weight

    def forward(self, x: Tensor) -> Tensor:
        return self._convolve(x, self.bias)

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        return self._convolve(v, None)

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        images = _grouped(_as_images(u, self.output_shape))
        unread = [(room - 1) % stride for room, stride in zip(self._room(), self.stride, strict=True)]
        kernel = self.kernel.flatten(0, 1)
        pulled = torch.conv_transpose2d(
            images, kernel, None, self.stride, self.padding, unread, len(u), self.dilation
        )
        return _as_rows(_ungrouped(pulled, len(u)), u)

    def _room(self) -> list[int]:
        """How many places the window could take along each axis."""
        axes = zip(self.shape[1:], self.padding, self.dilation, self.kernel.shape[3:], strict=True)
        return [length + 2 * padding - dilation * (size - 1) for length, padding, dilation, size in axes]

    def _convolve(self, x: Tensor, bias: Tensor | None) -> Tensor:
        images = _as_images(x, self.shape)
        return _as_rows(convolve(images, self.kernel, bias, self.stride, self.padding, self.dilation), x)


def _as_images(x: Tensor, shape: Shape) -> Tensor:
    return x.flatten(1, -2).unflatten(2, shape)


def _as_rows(images: Tensor, like: Tensor) -> Tensor:
    return images.reshape(*like.shape[:-1], -1)


def _positions(shape: Shape) -> Tensor:
    return torch.arange(math.prod(shape), dtype=torch.float64).view(1, *shape)


class Selection(Layer):
    """A layer whose every output is one of its inputs."""

    inputs: int

    def source(self, state: Tensor | None) -> Tensor:
        """The input that each output copies, broadcastable to (member, row, vector, output)."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        return self.push(x.unsqueeze(2), self.state(x)).squeeze(2)

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        source = self.source(state)
        rows = torch.broadcast_shapes(v.shape[:-1], source.shape[:-1])
        return v.expand(*rows, -1).gather(-1, source.expand(*rows, -1))

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        u, source = torch.broadcast_tensors(u, self.source(state))
        return u.new_zeros(*u.shape[:-1], self.inputs).scatter_add(-1, source, u)


class Upsample(Selection):
    """Repeat pixels up to a given height and width."""

    index: Tensor
    size: Pair | None = None  # None in a converted layer or an old pickle, which uses `index` alone

    def __init__(self, shape: Shape, size: Pair) -> None:
        super().__init__()
        self.inputs = math.prod(shape)
        self.shape, self.size = shape, size
        index = nn.functional.interpolate(_positions(shape), size, mode="nearest-exact")
        self.register_buffer("index", index.long().flatten(), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        if self.size is None:
            return super().forward(x)
        images = x.reshape(-1, *self.shape)
        return _as_rows(nn.functional.interpolate(images, self.size, mode="nearest-exact"), x)

    def source(self, state: Tensor | None) -> Tensor:
        return self.index


class MaxPool(Selection, Switch):
    """The largest value of each window. Its state is the position of that value."""

    windows: Tensor  # (output, place in the window): positions in the flat input

    def __init__(self, shape: Shape, size: Pair, stride: Pair, ceil: bool) -> None:
        """With `ceil`, windows that overhang the far edges count too."""
        super().__init__()
        self.shape, self.size, self.stride, self.ceil = shape, size, stride, ceil
        self.inputs = math.prod(shape)
        positions = _positions(shape)
        _, channels, height, width = nn.functional.max_pool2d(positions, size, stride, ceil_mode=ceil).shape
        self.output_shape: Shape = (channels, height, width)
        padded = nn.functional.pad(positions, (0, size[1], 0, size[0]), mode="replicate")[0]
        windows = padded.unfold(1, size[0], stride[0]).unfold(2, size[1], stride[1])[:, :height, :width]
        self.register_buffer("windows", windows.long().reshape(-1, math.prod(size)), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        return self._pool(x)[0].reshape(*x.shape[:2], -1)

    def state(self, x: Tensor) -> Tensor:
        starts = torch.arange(0, self.inputs, self.inputs // self.shape[0], device=x.device)
        return (self._pool(x.detach())[1] + starts.view(-1, 1, 1)).reshape(*x.shape[:2], -1)

    def _pool(self, x: Tensor) -> tuple[Tensor, Tensor]:
        images = x.reshape(-1, *self.shape)
        return nn.functional.max_pool2d_with_indices(images, self.size, self.stride, ceil_mode=self.ceil)

    def source(self, state: Tensor | None) -> Tensor:
        assert state is not None
        return state.unsqueeze(2)

    def margins(self, x: Tensor, state: Tensor) -> Tensor:
        return (x.gather(-1, state).unsqueeze(-1) - x[..., self.windows]).flatten(-2)

    def beyond(self, state: Tensor, crossed: Tensor) -> Tensor:
        challenger = torch.where(crossed.unflatten(-1, self.windows.shape), self.windows, -1).amax(-1)
        return torch.where(challenger >= 0, challenger, state)
