"""Trials planned from real overrides, and trained in this process on made-up rows."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from aebench.runner.train import train_stack
from aebench.sweep.plan import Planner
from aebench.sweep.single import shipped_configs
from aebench.tasks.base import task_named
from aebench.training.loop import Runtime

TINY = "net.encoder=[6] net.latent=3 trainer.max_epochs=4 trainer.precision=64-true optimizer.lr=0.01"
CLASSIFY = "task=classification pretrain.epochs=2"


def clusters(rows=62, features=8, seed=0):
    """Two overlapping classes, with features in different units."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 2
    x = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, features)) + rng.normal(size=(rows, features)) / 2
    return ((x + 1.5 * y[:, None]) * np.arange(1, features + 1) + 5).astype(np.float32), y


def save(file, x, y):
    np.savez(file, x=x, y=y)
    return f"data=file data.path='{file}' data.batch_size=8"


def plan(data, overrides=""):
    expander = shipped_configs()
    blocks = expander.blocks(expander.parse(f"{data} {TINY} {overrides}".split()), [])
    return Planner(expander, 1000).trials(expander.points(blocks, 1000))


def train(trials, place=None):
    """Each trial's record and weights."""
    records, weights_of = train_stack(trials, place or Runtime())
    return [(record, weights_of(i)) for i, record in enumerate(records)]


def assert_same(found, wanted, tolerance=1e-8):
    (record, weights), (other, other_weights) = found, wanted
    loose = {"val_error": None, "val_loss": None, "test_error": None, "seconds": 0, "device": ""}
    assert replace(record, curves={}, metrics={}, **loose) == replace(other, curves={}, metrics={}, **loose)
    for name in ("val_error", "val_loss", "test_error"):
        assert (getattr(record, name) or 0) == pytest.approx(getattr(other, name) or 0, rel=tolerance)
    rounded = max(tolerance, 2e-5)  # records keep six digits of these
    figures = [{k: np.array(v, float) for k, v in (r.curves | r.metrics).items()} for r in (record, other)]
    torch.testing.assert_close(*figures, rtol=rounded, atol=1e-9, equal_nan=True)
    torch.testing.assert_close(
        weights.tensors, other_weights.tensors, rtol=tolerance, atol=tolerance, check_device=False
    )


def loaded(weights):
    return task_named(weights.task).load(weights)
