"""Made-up series and logs, and small temporal networks."""

import numpy as np
import pandas as pd
import torch

from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.sweep.plan import Planner
from aebench.sweep.single import shipped_configs

FORMS = {
    "pyramid": {"form": "pyramid", "channels": [4, 3], "kernel": 5, "latent": 3},
    "dilated": {"form": "dilated", "channels": [3], "kernel": 3, "latent": 3, "dilations": [1, 2, 5]},
}
SMALL = "net=temporal net.channels=[6] net.latent=4 trainer.max_steps=4 data.batch_size=8"


def network(form, shape, keys=(0,), **changes):
    """In float64, and away from its start, where some weights are zero."""
    net = build_autoencoder(Streams(list(keys)), shape, **FORMS[form] | changes).double()
    for name, tensor in net.state_dict().items():
        tensor += net.streams.initial(f"nudge {name}", tensor.shape[1:], 0.3)
    return net


def rows(*shape):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def bumps(count=60, steps=40):
    """A narrow or a wide bump, anywhere in the first of two channels. The second has other units."""
    rng, y = np.random.default_rng(0), np.arange(count) % 2
    distance = np.arange(steps) - rng.uniform(6, steps - 6, (count, 1))
    bump = np.exp(-np.square(distance / (1 + 2 * y[:, None]))) + rng.normal(size=(count, steps)) / 30
    return np.stack([bump, 500 + 20 * np.sin(np.arange(steps) / 9 + rng.random((count, 1)))], 1), y


def twin_sensors(count=500):
    """Two readings of one rough signal, so that each tells what interpolation cannot know of the other."""
    rng = np.random.default_rng(0)
    signal = np.sin(np.arange(count) / 8) + rng.normal(size=count) / 2
    return pd.DataFrame({"a": signal, "b": 40 + 3 * signal + rng.normal(size=count) / 10})


def plan(overrides):
    expander = shipped_configs()
    blocks = expander.blocks(expander.parse(overrides.split()), [])
    return Planner(expander, 1000).trials(expander.points(blocks, 1000))
