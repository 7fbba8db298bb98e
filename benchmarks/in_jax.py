"""A denoiser in JAX: one compiled `scan` an epoch, a trial at a time, so that its weights stay in cache."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import torch

from aebench.spec.trial import Trial
from benchmarks.textbook import setting
from benchmarks.works import parts

Tree = Any


def start(key: jax.Array, widths: list[int]) -> Tree:
    def uniform(part: int, inputs: int, *shape: int) -> jax.Array:
        return jax.random.uniform(jax.random.fold_in(key, part), shape, minval=-1, maxval=1) / inputs**0.5

    pairs = enumerate(pairwise(widths))
    return [(uniform(2 * k, i, i, o), uniform(2 * k + 1, i, o)) for k, (i, o) in pairs]


def rebuild(layers: Tree, x: jax.Array, linear: tuple[int, ...]) -> jax.Array:
    for k, (weight, bias) in enumerate(layers):
        x = x @ weight + bias if k in linear else jax.nn.relu(x @ weight + bias)
    return x


@partial(jax.jit, static_argnames="linear")
def error(layers: Tree, x: jax.Array, linear: tuple[int, ...]) -> jax.Array:
    return jnp.mean((rebuild(layers, x, linear) - x) ** 2)


@partial(jax.jit, static_argnames=("batch", "linear"), donate_argnames="state")
def epoch(state: Tree, key: jax.Array, data: Tree, batch: int, linear: tuple[int, ...]) -> Tree:
    rows, val, noise, rate = data

    def step(carry: Tree, pair: Tree) -> tuple[Tree, None]:
        (layers, first, second, t), (x, noisy) = carry, pair
        grads = jax.grad(lambda w: jnp.sum((rebuild(w, noisy, linear) - x) ** 2) / batch)(layers)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, grads)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, grads)
        size = rate * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        layers = jax.tree.map(lambda w, m, v: w - size * m / (jnp.sqrt(v) + 1e-8), layers, first, second)
        return (layers, first, second, t + 1), None

    carry, best, least = state
    shuffle, corrupt = jax.random.split(jax.random.fold_in(key, carry[-1].astype(int)))
    order = jnp.resize(jax.random.permutation(shuffle, len(rows)), (math.ceil(len(rows) / batch), batch))
    x = rows[order]
    carry, _ = jax.lax.scan(step, carry, (x, x + noise * jax.random.normal(corrupt, x.shape)))
    found = error(carry[0], val, linear)
    best = jax.tree.map(lambda new, old: jnp.where(found < least, new, old), carry[0], best)
    return carry, best, jnp.minimum(found, least)


def train(trials: list[Trial], device: torch.device) -> list[float]:
    errors = []
    for trial in trials:
        rows, val, test = (jnp.asarray(part.numpy()) for part in parts(trial))
        net, features, key = trial.config.net.flat(), trial.dataset.features, jax.random.key(trial.seed)
        layers = start(key, [features, *net["encoder"], net["latent"], *net["decoder"], features])
        linear = (len(layers) - 1, *([] if net["code_activation"] else [len(net["encoder"])]))
        moments = [jax.tree.map(jnp.zeros_like, layers) for _ in range(2)]
        state = (layers, *moments, jnp.float32(1)), jax.tree.map(jnp.copy, layers), jnp.float32(jnp.inf)
        data = rows, val, jnp.float32(setting(trial)), jnp.float32(trial.settings["optimizer.lr"])
        for _ in range(trial.settings["trainer.max_epochs"]):
            state = epoch(state, key, data, trial.settings["data.batch_size"], linear)
        errors.append(float(error(state[1], test, linear)))
    return errors
