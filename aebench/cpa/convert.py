"""A user's network as a `Chain` of one member, in float64 on the CPU. The original is left as it is."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from aebench.cpa.unroll import with_regions
from aebench.errors import UserError
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense, Diagonal, Layer, Rectifier
from aebench.nets.spatial import Conv, MaxPool, Pair, Shape, Upsample

Network = nn.Module | Callable[[Tensor], Tensor]
Size = tuple[int, ...]


class Rescale(Diagonal):
    """x * factor + offset, feature by feature."""

    def __init__(self, factor: Tensor, offset: Tensor) -> None:
        super().__init__()
        self.factor, self.offset = factor, offset

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor + self.offset

    def state(self, x: Tensor) -> Tensor:
        return self.factor.expand_as(x)


@torch.no_grad()
def as_chain(network: Network, shape: Size) -> Chain:
    """`shape` is that of one row of input."""
    model = getattr(network, "__self__", None)
    if isinstance(getattr(model, "net", None), Autoencoder) and network.__name__ in ("encode", "decode"):
        chain = _half(model, network.__name__ == "decode")
        if math.prod(shape) != chain.inputs:
            raise UserError(f"Expected rows of {chain.inputs} values, not of the shape {shape}.")
        return chain
    if not isinstance(network, nn.Module):
        raise UserError("Give an nn.Sequential, or a loaded model's `encode` or `decode`.")

    layers: list[Layer] = [Rescale(*torch.tensor([1.0, 0.0], dtype=torch.float64))]  # never an empty chain
    rows = x = torch.randn(2, *shape, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
    modules = list(_leaves(network, ""))
    copy = deepcopy(network).to("cpu", torch.float64)
    for name, original in modules:
        module, before = copy.get_submodule(name), tuple(x.shape[1:])
        try:
            _require(not module.training or type(module) not in RANDOM, "call .eval() on the network first")
            x = module(x.clone())
            _require(isinstance(x, Tensor) and len(x) == len(rows), "it must return one tensor, row by row")
            layer = CONVERTERS[type(module)](module, before)
        except (RuntimeError, ValueError, IndexError) as error:
            cause = (
                error if isinstance(error, UserError) else f"it cannot take rows of shape {before} ({error})"
            )
            raise UserError(f"{_title(name, original)} is not supported here: {cause}.") from None
        layers += [layer] if layer else []
    inputs, outputs = rows[0].numel(), x[0].numel()
    chain = Chain(layers, inputs, outputs, decodes=inputs < outputs)
    wanted = copy(rows.clone()).reshape(len(rows), -1)
    if not wanted.isfinite().all():
        raise UserError("The network's output is not finite.")
    if not torch.allclose(chain(rows.reshape(1, len(rows), -1))[0], wanted, atol=1e-9 * float(wanted.norm())):
        raise UserError("The network does more than apply its layers in turn. Has it a forward hook?")
    return chain


def _leaves(module: nn.Module, name: str) -> Iterator[tuple[str, nn.Module]]:
    if type(module).forward is nn.Sequential.forward:
        for key, child in module._modules.items():  # `named_children` drops a layer that is used twice
            assert child is not None
            yield from _leaves(child, f"{name}.{key}".lstrip("."))
    elif type(module) in CONVERTERS:  # not a subclass, whose forward pass may be anything
        yield name, module
    else:
        supported = ", ".join(kind.__name__ for kind in CONVERTERS)
        raise UserError(f"{_title(name, module)} is not supported. Use an nn.Sequential of: {supported}.")


def _title(name: str, module: nn.Module) -> str:
    return f"Layer {name} ({type(module).__name__})" if name else type(module).__name__


def _require(condition: bool, otherwise: str) -> None:
    if not condition:
        raise UserError(otherwise)


def _bias(module: Any) -> Tensor:
    return (module.weight.new_zeros(len(module.weight)) if module.bias is None else module.bias).unsqueeze(0)


def _linear(module: nn.Linear, shape: Size) -> Layer:
    _require(len(shape) == 1, f"it needs flat rows, not {shape}; put nn.Flatten() before it")
    return Dense(module.weight.T.unsqueeze(0).contiguous(), _bias(module))


def _image(module: nn.Module, shape: Size) -> Shape:
    series = type(module).__name__.endswith("1d")
    wanted = "(channel, time)" if series else "(channel, height, width)"
    _require(len(shape) == 3 - series, f"it needs rows of shape {wanted}, not {shape}")
    return shape[0], 1 if series else shape[1], shape[-1]


def _pair(value: Any, shape: Size, height: int = 1) -> Pair:
    """A layer's setting along height and width. A series is one pixel high."""
    first, last = (value, value) if isinstance(value, int) else (value[0], value[-1])
    return height if len(shape) == 2 else first, last


def _convolution(module: nn.Conv1d | nn.Conv2d, shape: Size) -> Layer:
    image, size = _image(module, shape), _pair(module.kernel_size, shape)
    plain = module.groups == 1 and set(module.dilation) == {1} and module.padding_mode == "zeros"
    _require(plain, "it needs groups=1, dilation=1 and padding_mode='zeros'")
    if module.padding == "same":
        _require(size[0] % 2 == size[1] % 2 == 1, "padding='same' needs an odd kernel")
        padding = size[0] // 2, size[1] // 2
    else:
        padding = _pair(0 if module.padding == "valid" else module.padding, shape, 0)
    weight = module.weight.reshape(1, *module.weight.shape[:2], *size)
    return Conv(image, weight, _bias(module), padding, _pair(module.stride, shape))


def _pooling(module: nn.MaxPool1d | nn.MaxPool2d, shape: Size) -> Layer:
    image = _image(module, shape)
    plain = _pair(module.padding, shape, 0) == (0, 0) and _pair(module.dilation, shape) == (1, 1)
    _require(plain, "it needs padding=0 and dilation=1")
    return MaxPool(image, _pair(module.kernel_size, shape), _pair(module.stride, shape), module.ceil_mode)


def _upsampling(module: nn.Upsample, shape: Size) -> Layer:
    _require(module.mode.startswith("nearest"), "it needs mode='nearest' or 'nearest-exact'")
    layer = Upsample((math.prod(shape), 1, 1), (1, 1))
    layer.index = module(layer.index.double().view(1, *shape)).long().flatten()
    layer.size = None
    return layer


def _leaky(module: nn.LeakyReLU, shape: Size) -> Layer:
    _require(module.negative_slope < 1, "it needs a negative_slope below 1")
    return Rectifier(module.negative_slope)


def _normalisation(module: nn.BatchNorm1d | nn.BatchNorm2d, shape: Size) -> Layer:
    _require(module.track_running_stats, "it needs track_running_stats=True")
    offset, one = (module(torch.full((1, *shape), level, dtype=torch.float64)).flatten() for level in (0, 1))
    return Rescale(one - offset, offset)


def _nothing(module: nn.Module, shape: Size) -> None:
    """A chain's rows are always flat, so a change of shape needs no layer."""


CONVERTERS: dict[type, Callable[[Any, Size], Layer | None]] = {
    nn.Linear: _linear,
    nn.Conv1d: _convolution,
    nn.Conv2d: _convolution,
    nn.ReLU: lambda module, shape: Rectifier(0.0),
    nn.LeakyReLU: _leaky,
    nn.MaxPool1d: _pooling,
    nn.MaxPool2d: _pooling,
    nn.Upsample: _upsampling,
    nn.BatchNorm1d: _normalisation,
    nn.BatchNorm2d: _normalisation,
    nn.Dropout: _nothing,
    nn.Flatten: _nothing,
    nn.Unflatten: _nothing,
    nn.Identity: _nothing,
}
RANDOM = (nn.BatchNorm1d, nn.BatchNorm2d, nn.Dropout)  # in training mode, not a function of the row alone


def _half(model: Any, decodes: bool) -> Chain:
    """A loaded model's encoder or decoder, with its scaling folded in."""
    net = deepcopy(model.autoencoder()).to(
        "cpu", torch.float64
    )  # whole, since tied layers share their weights
    shift, scale = model.shift.to("cpu", torch.float64), model.scale.to("cpu", torch.float64)
    half = with_regions(net.decoder if decodes else net.encoder, "An affine map")
    if decodes and net.sigmoid_output:
        raise UserError(
            "This decoder ends in a sigmoid, so it is not piecewise affine: net.output=linear is."
        )
    if decodes:
        layers = [*half.layers, Rescale(scale, shift)]
        skip = half.skip and Dense(half.skip.matrix * scale, half.skip.bias * scale)
    else:
        layers = [Rescale(1 / scale, -shift / scale), *half.layers]
        skip = half.skip and Dense(
            half.skip.matrix / scale.unsqueeze(1), half.skip.bias - (shift / scale) @ half.skip.matrix
        )
    return Chain(layers, half.inputs, half.outputs, decodes=half.decodes, skip=skip)
