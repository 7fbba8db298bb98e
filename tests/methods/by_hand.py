"""Stacks of a method that are stepped by hand, with no Trainer."""

import torch

from aebench.datamodules.loader import Batch
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.training.assemble import stacked_method

FEATURES, LATENT, ROWS, RATE = 5, 3, 6, 0.02


def stack(kind, seeds=(0,), net=(), **settings):
    """A setting that is a list has one value a member."""
    each = [{k: v[i] if isinstance(v, list) else v for k, v in settings.items()} for i in range(len(seeds))]
    block = {"latent": LATENT} | (dict(net) or {"encoder": [4], "activation": "tanh"})
    method = stacked_method(kind, each, lambda: build_autoencoder(Streams(seeds), (FEATURES,), **block))
    method.place(torch.device("cpu"), torch.float64)
    return method


def rows(step=0, members=1, count=ROWS):
    draw = torch.randn(count, FEATURES, generator=torch.Generator().manual_seed(step), dtype=torch.float64)
    return draw.repeat(members, 1, 1)


def batch(step=0, members=1, real=ROWS):
    """Its padding is NaN, which spoils whatever sees it."""
    x, weight = rows(step, members), (torch.arange(ROWS) < real).double().repeat(members, 1) / real
    x[:, real:] = torch.nan
    return Batch(x, torch.arange(ROWS).repeat(members, 1) % 3 - 1, weight)


def trained(method, real=(ROWS, ROWS, 4), **optimizer):
    """The state after one step for each number of `real` rows."""
    members = method.random.members
    method.use_optimizer([RATE] * members, **optimizer)
    for step, count in enumerate(real):
        method.train().training_step(batch(step, members, count))
    return method.state_dict()


def member(state, number):
    return {name: tensor[number] for name, tensor in state.items()}
