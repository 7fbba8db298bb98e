"""A stack of one method on a tiny network and a few made-up rows, driven by hand."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.loader import Batch
from aebench.nets.step import training_on
from aebench.nets.streams import Streams
from aebench.spec.trial import Trial
from aebench.tasks.base import task_named
from aebench.training.assemble import build_method, unlabelled
from aebench.training.session import start

ROWS, BATCH = 20, 5  # no axis of a stack of three is as long as another, so a mix-up shows
STAGES = (0.0, 0.3, 1.0)  # the values of `progress` at which a step is taken
RATE = 0.003
State = dict[str, Tensor]


@dataclass(frozen=True)
class Subject:
    """A method with its settings and network, and the shape of a row."""

    trial: Trial
    shape: tuple[int, ...]

    def member(self, seed: int = 0, changes: Mapping[str, Any] | None = None) -> Trial:
        config = self.trial.config.changed(
            {f"model.{name}": value for name, value in (changes or {}).items()}
        )
        return replace(self.trial, seed=seed, config=config)

    def stack(self, *members: Trial, dtype: torch.dtype = torch.float64, jitter: float = 0.2) -> "Specimen":
        return Specimen(members or [self.trial], self.shape, dtype, jitter)

    def trio(self, dtype: torch.dtype = torch.float64) -> "Specimen":
        return self.stack(*map(self.member, range(3)), dtype=dtype)


class Specimen:
    def __init__(
        self, trials: Sequence[Trial], shape: tuple[int, ...], dtype: torch.dtype, jitter: float
    ) -> None:
        self.trials, config = trials, trials[0].config
        keys = [(trial.seed, trial.fold) for trial in trials]
        bounded = config.settings.get("net.output", "linear") != "linear"
        scaling = "minmax" if bounded else "standard"
        task, dataset = task_named(config.task), _bumps(shape)
        split = partial(task.split, dataset, config)
        self.data = StackDataModule(keys, dataset, split, batch_size=BATCH, scaling=scaling)
        loader = self.data.place(torch.device("cpu"), dtype)
        (self.block,) = task.blocks(config, shape, bounded)
        self.method = start(build_method(trials, self.block), loader)
        self.batch = next(iter(loader))
        # Weights that start at zero would hide whatever they multiply.
        random = Streams(keys, scope="specimen")
        for name, parameter in self.method.net.named_parameters():
            parameter.data += random.initial(name, parameter.shape[1:], jitter)
        self.begin_epoch(1.0)
        self.initial = self.state()

    def state(self) -> State:
        return {name: tensor.clone() for name, tensor in self.method.state_dict().items()}

    def rewind(self, state: State | None = None) -> None:
        """Go back to the first weights, or to `state`, and to the start of every random stream."""
        self.method.load_state_dict(state or self.initial)
        self.method.random.counts.clear()

    def losses(self) -> list[Tensor]:
        """Of each objective on the batch, with no step between them, and no change of running statistics."""
        with training_on(self.batch.weight) as step:
            step.passed.update(self.method.modules())
            return [objective(self.batch) for objective in self.method.objectives()]

    def gradient(self, rows: Tensor) -> State:
        """Of the sum of the members' mean `rows`, by parameter."""
        learned = {name: p for name, p in self.method.named_parameters() if p.requires_grad}
        if not rows.requires_grad:
            return {name: torch.zeros_like(parameter) for name, parameter in learned.items()}
        total = rows.reshape(len(rows), -1).mean(1).sum()
        found = torch.autograd.grad(total, list(learned.values()), materialize_grads=True)
        return dict(zip(learned, found, strict=True))

    def train(self) -> State:
        """The state after a few one-step epochs. SGD, because Adam hides a gradient's scale."""
        self.method.use_optimizer([RATE] * self.method.random.members, "sgd")
        for progress in STAGES:
            self.begin_epoch(progress)
            self.method.training_step(self.batch)
            self.method.on_train_epoch_end()
        return self.state()

    def keep(self, members: list[int]) -> None:
        """Shed the other members, as training does when they stop."""
        self.method.assign({name: tensor[members] for name, tensor in self.state().items()})
        self.method.random.select(members)
        self.batch = Batch(self.batch.x[members], None, self.batch.weight[members])

    def move(self, device: torch.device) -> None:
        self.method.place(device, self.batch.x.dtype)
        self.batch = Batch(self.batch.x.to(device), None, self.batch.weight.to(device))

    def begin_epoch(self, progress: float) -> None:
        self.method.train()
        self.method.progress = progress
        self.method.on_train_epoch_start()


def _bumps(shape: tuple[int, ...]) -> Dataset:
    rng = np.random.default_rng(0)
    position = np.linspace(0, 1, math.prod(shape))
    x = np.exp(-8 * (position - rng.random((ROWS, 1))) ** 2) + 0.1 * rng.random((ROWS, len(position)))
    return unlabelled("bumps", x.astype(np.float32), shape)
