"""A stack of one method on a tiny network and a few made-up rows, driven by hand."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.loader import Batch
from aebench.methods import hooks
from aebench.methods.base import CPAAutoencoder
from aebench.methods.logged import LOSS
from aebench.nets.step import training_on
from aebench.nets.streams import Streams
from aebench.spec.trial import Trial
from aebench.tasks.base import task_named
from aebench.training.assemble import build_method, unlabelled
from aebench.training.loop import take_steps
from aebench.training.session import start
from aebench.training.supervisor import Supervisor

ROWS, BATCH = 20, 5  # no axis of a stack of three is as long as another, so a mix-up shows
STAGES = (0.0, 0.3, 1.0)  # the values of `progress` at which a step is taken
EPOCHS, RATE = 10, 0.003
LABELS = (0, 1, 2, 0, 1, 2, -1)
State = dict[str, Tensor]


@dataclass(frozen=True)
class Candidate:
    """A method with its settings and network, and the shape of a row."""

    trial: Trial
    shape: tuple[int, ...]
    others: Mapping[str, Any] = field(default_factory=dict)  # second values of its PerMember settings

    def member(self, seed: int = 0, changes: Mapping[str, Any] | None = None) -> Trial:
        config = self.trial.config.changed(
            {f"model.{name}": value for name, value in (changes or {}).items()}
        )
        return replace(self.trial, seed=seed, config=config)

    def stack(
        self, *members: Trial, dtype: torch.dtype = torch.float64, jitter: float = 0.2, plain: bool = False
    ) -> "Fixture":
        """With `plain`, a plain autoencoder takes the method's place."""
        return Fixture(members or [self.trial], self.shape, dtype, jitter, plain)

    def trio(self, dtype: torch.dtype = torch.float64, jitter: float = 0.2) -> "Fixture":
        members = self.member(0), self.member(1), self.member(2, self.others)
        return self.stack(*members, dtype=dtype, jitter=jitter)


class Fixture:
    def __init__(
        self,
        trials: Sequence[Trial],
        shape: tuple[int, ...],
        dtype: torch.dtype,
        jitter: float,
        plain: bool = False,
    ) -> None:
        self.trials, config = trials, trials[0].config
        keys = [(trial.seed, trial.fold) for trial in trials]
        bounded = config.settings.get("net.output", "linear") != "linear"
        scaling = "minmax" if bounded else "standard"
        task, dataset = task_named(config.task), _bumps(shape)
        split = partial(task.split, dataset, config)
        labelled = replace(dataset, y=np.resize(LABELS, len(dataset.x)), classes=("a", "b", "c"))
        self.data = StackDataModule(keys, labelled, split, batch_size=BATCH, scaling=scaling)
        loader = self.data.place(torch.device("cpu"), dtype)
        (self.block,) = task.blocks(config, shape, bounded)
        method = build_method(trials, self.block)
        if plain:
            method = CPAAutoencoder(method.net)
            method.net.decoder.bottleneck = None
        self.method = start(method, loader)
        self.batch = next(iter(loader))
        self.method.use_optimizer([RATE] * len(trials), "sgd")
        self.method.attach_trainer(EPOCHS, len(loader))
        self.supervisor = Supervisor(self.method, strict=False)
        self.method.leave_eval()
        with self.supervisor.watching():
            self.supervisor.call_each(hooks.AT_START)
        # Weights that start at zero would hide whatever they multiply.
        random = Streams(keys, scope="fixture")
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
        self.method.stack_trainer.counters["steps"] = 0

    def losses(self, other: CPAAutoencoder | None = None) -> list[Tensor]:
        """Of each objective on the batch, with no step between them, and no change of running statistics."""
        method = other or self.method
        supervisor = Supervisor(other, strict=False) if other else self.supervisor
        with supervisor.watching(), training_on(self.batch.weight, self.batch.y) as step:
            step.passed.update(method.modules())
            return [objective(self.batch) for objective in method.objectives()]

    def gradient(self, rows: Tensor) -> State:
        """Of the sum of the members' mean `rows`, by parameter."""
        learned = {name: p for name, p in self.method.named_parameters() if p.requires_grad}
        if not rows.requires_grad:
            return {name: torch.zeros_like(parameter) for name, parameter in learned.items()}
        total = rows.reshape(len(rows), -1).mean(1).sum()
        found = torch.autograd.grad(total, list(learned.values()), materialize_grads=True)
        return dict(zip(learned, found, strict=True))

    def train(self, optimizer: str = "sgd", momentum: float = 0.9) -> State:
        """The state after a few one-step epochs. By SGD, because Adam hides a gradient's scale."""
        self.method.use_optimizer([RATE] * self.method.random.members, optimizer, momentum)
        for progress in STAGES:
            self.begin_epoch(progress)
            with self.supervisor.watching(progress, "step"):
                take_steps(self.supervisor, [self.batch], 0, 1)
                self.supervisor.call("on_train_epoch_end")
        return self.state()

    def mean_loss(self) -> Tensor:
        """Each member's, over the steps since this was last asked."""
        return torch.tensor(self.method.epoch_log.take()[LOSS], dtype=torch.float64)

    def keep(self, members: list[int]) -> None:
        """Shed the other members, as training does when they stop."""
        self.method.assign({name: tensor[members] for name, tensor in self.state().items()})
        self.method.random.select(members)
        self.batch = Batch._make(part if part is None else part[members] for part in self.batch)

    def move(self, device: torch.device) -> None:
        self.method.place(device, self.batch.x.dtype)
        self.batch = Batch._make(part if part is None else part.to(device) for part in self.batch)

    def begin_epoch(self, progress: float) -> None:
        self.method.leave_eval()
        self.method.stack_trainer.counters.update(epoch=round(progress * EPOCHS), progress=progress)
        with self.supervisor.watching(progress):
            self.supervisor.call("on_train_epoch_start")


def _bumps(shape: tuple[int, ...]) -> Dataset:
    rng = np.random.default_rng(0)
    position = np.linspace(0, 1, math.prod(shape))
    x = np.exp(-8 * (position - rng.random((ROWS, 1))) ** 2) + 0.1 * rng.random((ROWS, len(position)))
    return unlabelled("bumps", x.astype(np.float32), shape)
