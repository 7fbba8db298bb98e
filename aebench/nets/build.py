"""Autoencoders from the `net` settings."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import torch

from aebench.errors import UserError, one_of
from aebench.nets import layers
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense, Diagonal, Dropout, Gate, Layer
from aebench.nets.own import build_own
from aebench.nets.spatial import Conv, MaxPool, Shape, Upsample
from aebench.nets.streams import Streams
from aebench.nets.temporal import build_temporal


def build_autoencoder(streams: Streams, shape: tuple[int, ...], **options: Any) -> Autoencoder:
    """From a net file's keys: the user's module if they name a `_target_`, and otherwise one of ours."""
    options.pop("_method_", None)  # a stored network names the method whose bottleneck it needs
    if "_target_" in options:
        return build_own(streams, tuple(shape), options.pop("_target_"), options)
    if "form" in options:
        return build_temporal(streams, shape, **options)
    return _built_in(streams, shape, **options)


def _built_in(
    streams: Streams,
    shape: tuple[int, ...],
    *,
    latent: int,
    encoder: Sequence[int] = (),
    decoder: Sequence[int] | None = None,
    channels: Sequence[int] = (),
    kernel: int = 3,
    activation: str = "relu",
    code_activation: bool = False,
    output: str = "linear",
    tied: bool = False,
    linear_path: bool = False,
    dropout: float = 0.0,
) -> Autoencoder:
    """Convolutional blocks (one per item of `channels`), then dense layers, and the mirror image of both."""
    mirrored = list(reversed(encoder))
    decoder = mirrored if decoder is None else list(decoder)
    if tied and decoder != mirrored:
        raise UserError(
            f"net.tied needs a decoder that mirrors the encoder: net.decoder={mirrored}, or null."
        )
    if one_of("net.output", output, ("linear", "sigmoid")) == "sigmoid" and linear_path:
        raise UserError("net.linear_path starts at PCA, which needs net.output=linear.")
    if not 0 <= dropout < 1:
        raise UserError(f"net.dropout must be from 0 to below 1, not {dropout}.")
    features = math.prod(shape)

    down, up, width = _convolutions(streams, shape, channels, kernel, activation, tied)
    ties: list[Dense] = []
    for i, (inputs, outputs) in enumerate(pairwise([width, *encoder, latent])):
        ties.append(Dense.random(streams, f"encoder {i}", inputs, outputs, None))
        down += [ties[-1], layers.activation(activation)]
    dense_up: list[Layer] = []
    for i, (inputs, outputs) in enumerate(pairwise([latent, *decoder, width])):
        dense = Dense.random(streams, f"decoder {i}", inputs, outputs, ties.pop() if tied else None)
        dense_up += [dense, layers.activation(activation)]
    down = down if code_activation else down[:-1]
    up = [*dense_up, *up][:-1]
    if dropout:
        down, up = (
            _with_dropout(down, streams, "encoder", dropout),
            _with_dropout(up, streams, "decoder", dropout),
        )

    skip_down = skip_up = None
    if linear_path:
        members = streams.members
        skip_down = Dense(torch.zeros(members, features, latent), torch.zeros(members, latent))
        weight = skip_down if tied else torch.zeros(members, latent, features)
        skip_up = Dense(weight, torch.zeros(members, features))
        _silence(down, members, latent, tied)
        _silence(up, members, features, tied)
    return Autoencoder(
        Chain(down, features, latent, decodes=False, skip=skip_down),
        Chain(up, latent, features, decodes=True, skip=skip_up),
        streams,
        shape,
        sigmoid_output=output == "sigmoid",
    )


def _convolutions(
    streams: Streams,
    shape: tuple[int, ...],
    channels: Sequence[int],
    kernel: int,
    activation: str,
    tied: bool,
) -> tuple[list[Layer], list[Layer], int]:
    """The encoder's blocks, the decoder's, and the number of features between them."""
    if not channels:
        return [], [], math.prod(shape)
    if len(shape) == 1:
        raise UserError("net=conv needs series or images; the columns of a table have no order.")
    if kernel % 2 == 0:
        raise UserError(f"net.kernel must be odd, not {kernel}.")
    series = len(shape) == 2
    size, pool = ((1, kernel), (1, 2)) if series else ((kernel, kernel), (2, 2))
    current: Shape = (shape[0], 1 if series else shape[1], shape[-1])
    down: list[Layer] = []
    up: list[Layer] = []
    for i, count in enumerate(channels):
        conv = Conv.random(streams, f"encoder conv {i}", current, count, size, None)
        # Pooling comes first: after a ReLU, whole windows would tie at zero.
        pooling = MaxPool(conv.output_shape, pool, pool, ceil=True)
        down += [conv, pooling, layers.activation(activation)]
        tie = conv if tied else None
        back = Conv.random(streams, f"decoder conv {i}", conv.output_shape, current[0], size, tie)
        up = [Upsample(pooling.output_shape, current[1:]), back, layers.activation(activation), *up]
        current = pooling.output_shape
    return down, up, math.prod(current)


def _with_dropout(chain: list[Layer], streams: Streams, name: str, p: float) -> list[Layer]:
    """Dropout after every activation."""
    dropped: list[Layer] = []
    for i, layer in enumerate(chain):
        dropped.append(layer)
        if isinstance(layer, Diagonal):
            dropped.append(Dropout(streams, f"{name} dropout {i}", p))
    return dropped


def _silence(chain: list[Layer], members: int, outputs: int, tied: bool) -> None:
    """Start the layers' output at zero, in a way that still lets a gradient in."""
    if isinstance(chain[-1], Dense | Conv) and not tied:
        for parameter in chain[-1].parameters():
            parameter.data.zero_()
    else:
        chain.append(Gate(members, outputs))
