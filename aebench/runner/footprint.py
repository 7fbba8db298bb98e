"""Building a trial before the sweep starts, to refuse bad settings early and to measure its size."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from aebench.datamodules import catalog
from aebench.datamodules.dataset import MOST_FITTED
from aebench.datamodules.loader import Batch
from aebench.datamodules.scaling import in_unit_interval, keeps_unit_interval
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder
from aebench.methods.references import Baseline
from aebench.methods.unscored import unscored_change
from aebench.methods.untouched import require_trained
from aebench.nets.step import training_on
from aebench.spec.config import Block, Net
from aebench.spec.flat import as_list
from aebench.spec.trial import Trial
from aebench.tasks.base import task_named
from aebench.training.assemble import build_baseline, build_method, is_baseline
from aebench.training.transfer import start_from_source

COPIES = 6  # of the weights: themselves, gradients, two moments, the best so far and a checkpoint
MODEST = 2048  # features, units or channels
_warn_once = cache(logging.getLogger(__name__).warning)


@dataclass(frozen=True)
class Footprint:
    """Of one trial."""

    working: int  # bytes that a step touches
    held: int  # bytes in all
    cost: float  # bytes touched over the whole trial, which stands in for its time


def check(trial: Trial, free: int | None = None) -> list[CPAAutoencoder]:
    """Construct the trial's model, which raises UserError on a value that it cannot take.

    With `free` bytes, weights that would not fit are refused before they are made.
    """
    config, facts = trial.config, trial.dataset
    if is_baseline(config):
        baseline = build_baseline(config)
        train = facts.train + config.refit * facts.val
        baseline.check(facts.shape, train, facts.val + facts.test)
        if train > (most := baseline.most_rows):
            raise UserError(f"model={trial.method} takes at most {most} training rows; set data.train_size.")
        if trial.metric.takes == "codes" and type(baseline).encode is Baseline.encode:
            raise UserError(
                f"model={trial.method} has no code, so it cannot be ranked by {trial.metric.name}."
            )
        return []
    dataset = catalog.load(config.data.source)
    bounded = keeps_unit_interval(dataset, config.data.scaling)
    sigmoid = isinstance(config.net, Net) and config.net.output == "sigmoid"
    if sigmoid and not (bounded or (config.data.scaling == "none" and in_unit_interval(dataset.stored))):
        raise UserError(f"net.output=sigmoid needs {trial.data} to lie in [0, 1]: set data.scaling=minmax.")
    blocks = task_named(trial.task).blocks(config, facts.shape, bounded)
    if free is not None and _may_be_huge(trial):
        refuse_beyond(trial, COPIES * _weight_bytes(trial, blocks), free)
    methods = [build_method([trial], block, index) for index, block in enumerate(blocks)]
    start_from_source(methods[0].net, blocks[0], config, task_named(trial.task).scored_halves)
    return methods


def refuse_beyond(trial: Trial, held: int, free: int) -> None:
    if (needed := held + 4 * trial.dataset.values) > free:
        advice = "model.generators=low_rank" if "dense" in trial.settings.values() else "a smaller net"
        raise UserError(
            f"One trial of {trial.method} on {trial.data} needs {needed / 2**30:.1f} GiB, and "
            f"{free / 2**30:.1f} GiB is free. Use {advice}, or a smaller data.batch_size."
        )


def measure(trial: Trial) -> Footprint:
    config, facts = trial.config, trial.dataset
    methods = check(trial)
    if not methods:
        size = 8 * min(facts.train * facts.features, facts.values + MOST_FITTED)
        return Footprint(size, size, 100.0 * size)
    scored = task_named(trial.task).scored_halves
    for method in methods:
        method.place(torch.device("cpu"), torch.float32)
    rows = min(config.data.batch_size, facts.train)
    weights = [_bytes(method) for method in methods]
    # A step touches weights, gradients and two moments, and each saved activation and its gradient.
    working = [
        4 * size + 2 * _activations(method, rows) for size, method in zip(weights, methods, strict=True)
    ]
    with _refusals_only():
        if warning := unscored_change(methods[0], _batch(methods[0], rows)):
            _warn_once(warning)
    with _refusals_only():
        require_trained(methods[0], _batch(methods[0], rows), scored)
    steps = config.trainer.max_steps or config.trainer.max_epochs * facts.train / rows
    width = 2 if config.trainer.precision == "64-true" else 1
    steps += config.pretrain.max_steps or config.pretrain.epochs * facts.train / rows
    cost = sum(working) * max(1, steps)
    return Footprint(width * max(working), width * (sum(working) + 2 * sum(weights)), cost)


@contextmanager
def _refusals_only() -> Iterator[None]:
    """With any other fault, the stack will fail in the same way, and keep the traceback."""
    try:
        yield
    except UserError:
        raise
    except Exception:
        pass


def _batch(method: CPAAutoencoder, rows: int) -> Batch:
    x = torch.rand(1, rows, method.net.features, generator=torch.Generator().manual_seed(0))
    return Batch(x, torch.arange(rows).unsqueeze(0) % 2, torch.full((1, rows), 1 / rows))


def _bytes(method: CPAAutoencoder) -> int:
    return sum(tensor.nbytes for tensor in method.state_dict().values())


def _may_be_huge(trial: Trial) -> bool:
    """Sizing a model without building it takes longer than building a small one."""
    given = (trial.config.net.flat() | trial.config.model.extras).values()
    sizes = [size for value in given for size in as_list(value) if isinstance(size, int)]
    return not isinstance(trial.config.net, Net) or max(trial.dataset.features, *sizes) > MODEST


def _weight_bytes(trial: Trial, blocks: list[Block]) -> int:
    """Found with tensors that take no memory. A model that needs their values to be built counts as 0."""
    try:
        from torch._subclasses import FakeTensorMode  # a private name: without it, every model counts as 0

        with FakeTensorMode(allow_non_fake_inputs=True):
            return sum(_bytes(build_method([trial], block, index)) for index, block in enumerate(blocks))
    except Exception:
        return 0


def _activations(method: CPAAutoencoder, rows: int) -> int:
    """The bytes that one step saves for its backward pass."""
    saved: dict[int, int] = {}

    def note(tensor: Tensor) -> Tensor:
        saved[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    batch = _batch(method, rows)
    saving = torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor)
    with _refusals_only(), training_on(batch.weight, batch.y), saving:
        losses = [objective(batch) for objective in method.objectives()]  # alive, so no address is reused
        del losses
    own = {parameter.untyped_storage().data_ptr() for parameter in method.parameters()}
    return sum(size for address, size in saved.items() if address not in own)
