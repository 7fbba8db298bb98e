"""A denoiser in JAX, a trial at a time, so that its weights stay in cache."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import lax
from torch import nn

from aebench.spec.trial import Trial
from benchmarks.textbook import Textbook, setting
from benchmarks.works import parts

Tree = Any
Layers = tuple[nn.Module, ...]  # torch's, of which only the kinds and the sizes count
COMPILED: dict[str, Layers] = {}  # JAX compiles again unless it is given the very same layers


def layers_of(net: nn.Module) -> Layers:
    return tuple(layer for layer in net.modules() if not list(layer.children()))


def start(layers: Layers) -> tuple[Tree, Tree]:
    """Torch's initial weights as (*window, input, output), and batch norm's running statistics."""

    def weights(layer: nn.Module) -> Tree:
        if not (own := [jnp.asarray(p.detach().numpy()) for p in layer.parameters()]) or own[0].ndim == 1:
            return own
        channels = (-2, -1) if isinstance(layer, nn.ConvTranspose1d) else (-1, -2)
        return [jnp.moveaxis(own[0], (0, 1), channels), own[1]]

    sizes = {k: layer.num_features for k, layer in enumerate(layers) if isinstance(layer, nn.BatchNorm1d)}
    return [weights(layer) for layer in layers], {k: (jnp.zeros(n), jnp.ones(n)) for k, n in sizes.items()}


def apply(layer: Any, x: jax.Array, *weights: jax.Array) -> jax.Array:
    """With channels last, which XLA runs fastest on a CPU."""
    match layer:
        case nn.Linear():
            return x @ weights[0] + weights[1]
        case nn.ReLU():
            return jax.nn.relu(x)
        case nn.Conv1d() | nn.Conv2d():
            axes = ("NWC", "WIO", "NWC") if x.ndim == 3 else ("NHWC", "HWIO", "NHWC")
            padding = [(int(each), int(each)) for each in layer.padding]
            return (
                lax.conv_general_dilated(x, weights[0], layer.stride, padding, None, None, axes) + weights[1]
            )
        case nn.ConvTranspose1d():  # of 4 taps and stride 2; `lax.conv_transpose` takes six times as long
            early, late = jnp.split(jnp.tensordot(x, weights[0], (2, 1)).reshape(*x.shape[:2], -1), 2, -1)
            pairs = jnp.pad(early, ((0, 0), (0, 1), (0, 0))) + jnp.pad(late, ((0, 0), (1, 0), (0, 0)))
            return pairs.reshape(len(x), -1, layer.out_channels)[:, 1:-1] + weights[1]
        case nn.MaxPool2d():
            return x.reshape(len(x), x.shape[1] // 2, 2, x.shape[2] // 2, 2, -1).max((2, 4))
        case nn.Upsample():
            return x.repeat(2, 1).repeat(2, 2)
        case nn.Unflatten():
            return x.reshape(len(x), *layer.unflattened_size[1:], layer.unflattened_size[0])
        case nn.Flatten():
            return x.reshape(len(x), -1)
    raise NotImplementedError(layer)


def rebuild(
    layers: Layers, weights: Tree, running: Tree, x: jax.Array, training: bool
) -> tuple[jax.Array, Tree]:
    running = dict(running)
    for k, (layer, own) in enumerate(zip(layers, weights, strict=True)):
        if k in running:
            mean, variance = found = (x.mean((0, 1)), x.var((0, 1))) if training else running[k]
            running[k] = jax.tree.map(lambda old, new: 0.9 * old + 0.1 * new, running[k], found)
            x = (x - mean) * (own[0] * lax.rsqrt(variance + 1e-5)) + own[1]
        else:
            x = apply(layer, x, *own)
    return x, running


@partial(jax.jit, static_argnames="layers")
def error(layers: Layers, model: Tree, x: jax.Array) -> jax.Array:
    return jnp.mean((rebuild(layers, model[0], model[1], x, training=False)[0] - x) ** 2)


@partial(jax.jit, static_argnames="layers")
def step(layers: Layers, carry: Tree, x: jax.Array, noisy: jax.Array, rate: jax.Array) -> Tree:
    (weights, running), first, second, t = carry

    def loss(weights: Tree) -> tuple[jax.Array, Tree]:
        rebuilt, moved = rebuild(layers, weights, running, noisy, training=True)
        return jnp.sum((rebuilt - x) ** 2) / len(x), moved

    grads, moved = jax.grad(loss, has_aux=True)(weights)
    first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
    second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, grads)
    size = rate * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
    weights = jax.tree.map(lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), weights, first, second)
    return (weights, moved), first, second, t + 1


def convolves(layers: Layers) -> bool:
    """XLA's convolutions are much slower inside a `scan`. Any other epoch is compiled as a whole."""
    return any(isinstance(layer, nn.Conv1d | nn.Conv2d) for layer in layers)


def epoch(layers: Layers, state: Tree, key: jax.Array, data: Tree, batch: int) -> Tree:
    (carry, best, least), (rows, val, noise, rate) = state, data
    shuffle, corrupt = jax.random.split(jax.random.fold_in(key, carry[-1].astype(int)))
    order = jnp.resize(jax.random.permutation(shuffle, len(rows)), (math.ceil(len(rows) / batch), batch))
    x = rows[order]
    noisy = x + noise * jax.random.normal(corrupt, x.shape)
    if convolves(layers):
        for clean, corrupted in zip(x, noisy, strict=True):
            carry = step(layers, carry, clean, corrupted, rate)
    else:
        carry, _ = lax.scan(lambda c, pair: (step(layers, c, *pair, rate), None), carry, (x, noisy))
    found = error(layers, carry[0], val)
    best = jax.tree.map(lambda new, old: jnp.where(found < least, new, old), carry[0], best)
    return carry, best, jnp.minimum(found, least)


compiled_epoch = jax.jit(epoch, static_argnames=("layers", "batch"), donate_argnames="state")


def train(trials: list[Trial], device: torch.device) -> list[float]:
    errors = []
    for trial in trials:
        rows, val, test = (jnp.asarray(part.numpy()) for part in parts(trial))
        layers, key = layers_of(Textbook(trial)), jax.random.key(trial.seed)
        model = start(layers)
        layers = COMPILED.setdefault(repr(layers), layers)
        moments = [jax.tree.map(jnp.zeros_like, model[0]) for _ in range(2)]
        state = (model, *moments, jnp.float32(1)), jax.tree.map(jnp.copy, model), jnp.float32(jnp.inf)
        data = rows, val, jnp.float32(setting(trial)), jnp.float32(trial.settings["optimizer.lr"])
        run = epoch if convolves(layers) else compiled_epoch
        for _ in range(trial.settings["trainer.max_epochs"]):
            state = run(layers, state, key, data, trial.settings["data.batch_size"])
        errors.append(float(error(layers, state[1], test)))
    return errors
