"""The steps that a task's training is made of."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import torch
from torch import Tensor

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.feed import Feed, Part
from aebench.engine.replay import Replay, choose
from aebench.methods.base import CPAAutoencoder
from aebench.methods.stacked import StackedModule
from aebench.metrics.predictions import Map, Predictor
from aebench.nets.autoencoder import principal_components
from aebench.nets.streams import Streams
from aebench.spec.config import Config
from aebench.spec.trial import Trial
from aebench.training import loop
from aebench.training.assemble import build_method
from aebench.training.checkpoint import Checkpoints
from aebench.training.task import task_named
from aebench.training.tracker import History, Tracker

ROUNDS = 50  # a budget in steps is spent in this many equal epochs
WATCHED_ROWS = 16


class Scored(Protocol):
    def __call__(self, x: Tensor) -> Tensor: ...
    def encode(self, x: Tensor) -> Tensor: ...


@dataclass
class Trained:
    """A stack with each member at its best epoch. Tensors have a leading member axis."""

    model: Predictor
    histories: list[History]
    diagnostics: dict[str, Tensor | None] = field(default_factory=dict)
    # "method.*", the first autoencoder with its method; and "classifier.*"
    weights: dict[str, Tensor] = field(default_factory=dict)


class Training:
    """Of trials that differ only in seed, fold, learning rates and their method's per-member settings."""

    def __init__(self, trials: Sequence[Trial], data: StackDataModule, runtime: loop.Runtime) -> None:
        self.trials, self.data, self.runtime = trials, data, runtime
        self.config = config = trials[0].config
        self.task = task_named(config.task)
        double = config.trainer.precision == "64-true"
        self.feed = data.place(runtime.device, torch.float64 if double else torch.float32)
        self.blocks = self.task.blocks(config, data.dataset.shape, data.unit_interval)
        lengths = phase_lengths(config, data.dataset.shape)
        self.epochs, self._epochs_planned = lengths[-1], sum(lengths)
        self._epochs_done = 0
        self._checkpoints = Checkpoints(runtime.checkpoints, runtime.checkpoint_seconds, runtime.device)

    def streams(self, scope: str) -> Streams:
        return Streams(self.data.members, scope=scope)

    def start(self, index: int = 0, feed: Feed | None = None) -> CPAAutoencoder:
        """The untrained method on one of `blocks`."""
        return start(build_method(self.trials, self.blocks[index], index), feed or self.feed)

    def pretrain(self, name: str, module: StackedModule, feed: Feed) -> None:
        """Train every member for the whole of its budget."""
        pretrain = self.config.pretrain
        self._optimize(module, pretrain.optimizer, [trial.config.pretrain.lr for trial in self.trials])
        epochs = _epochs(pretrain.epochs, pretrain.max_steps)
        feed.pace(pretrain.max_steps and math.ceil(pretrain.max_steps / epochs))
        self._fit(name, module, feed, epochs, None, self._replay(module, feed))

    def fit_to_best(self, name: str, module: StackedModule, scored: Scored) -> Trained:
        """Train `module`, and leave each member at the epoch where `scored` did best on validation rows.

        Trials that are to be pooled end on the last epoch.
        """
        config, metric, feed = self.config, self.trials[0].metric, self.feed
        module.place(feed.device, feed.dtype)
        self._optimize(module, config.optimizer.name, [trial.config.optimizer.lr for trial in self.trials])
        replay = self._replay(module, feed)
        watched: Map = partial(replay.forward, scored) if replay else scored

        def measure(part: Part) -> Tensor:
            model = Predictor(self.task.output(watched, feed), scored.encode)
            found = self.task.predictions(model, feed, part, config)
            return torch.stack([found.measure(metric).to(feed.device), found.loss().to(feed.device)], 1)

        validate = partial(measure, "val")

        @torch.no_grad()
        def score(part: Part) -> Tensor:
            if config.pooled and part == "val":  # nothing is chosen, so this only watches for divergence
                return scored(feed.sample(WATCHED_ROWS)).abs().mean((1, 2)).unsqueeze(1).expand(-1, 2)
            if replay and part == "val" and module.random.members == 1 and feed.holds(part):
                return replay.forward(
                    validate
                )  # a lone member's rows are constants, so the metric replays too
            return measure(part)

        fixed = [trial.choice.epoch or 0 for trial in self.trials if trial.choice] or None
        if config.pooled:
            fixed = [self.epochs] * len(self.trials)
        tracker = Tracker(
            score, metric.sign, len(self.trials), config.patience, config.track_test, fixed, config.last_epoch
        )
        feed.pace(config.trainer.max_steps and math.ceil(config.trainer.max_steps / self.epochs))
        self._fit(name, module, feed, self.epochs, tracker, replay)
        return Trained(Predictor(self.task.output(scored, feed), scored.encode), tracker.histories)

    def _optimize(self, module: StackedModule, name: str, rates: list[float]) -> None:
        optimizer = self.config.optimizer
        module.use_optimizer(rates, name, optimizer.momentum, optimizer.weight_decay)

    def _replay(self, module: StackedModule, feed: Feed) -> Replay | None:
        cuda, lightning = feed.device.type == "cuda", self.config.trainer.lightning
        return choose(module, next(iter(feed)), self.runtime.engine, lightning, cuda)[0]

    def _fit(
        self,
        name: str,
        module: StackedModule,
        feed: Feed,
        epochs: int,
        tracker: Tracker | None,
        replay: Replay | None,
    ) -> None:
        def on_epoch(done: int) -> None:
            self.runtime.on_progress((self._epochs_done + done) / self._epochs_planned)

        self.data.feed = feed
        schedule, lightning = self.config.optimizer.schedule, self.config.trainer.lightning
        phase = loop.Phase(name, epochs, schedule, lightning, self._checkpoints, on_epoch)
        loop.fit(module, self.data, phase, tracker, replay)
        self._epochs_done += epochs


def phase_lengths(config: Config, shape: tuple[int, ...]) -> list[int]:
    """The epochs of each block's pre-training, if there is any, and then of the phase that is selected on."""
    blocks, pretrain = task_named(config.task).blocks(config, shape, False), config.pretrain
    pretraining = [_epochs(pretrain.epochs, pretrain.max_steps)] * len(blocks) if pretrain.trains else []
    return [*pretraining, _epochs(config.trainer.max_epochs, config.trainer.max_steps)]


def _epochs(epochs: int, steps: int | None) -> int:
    return min(steps, ROUNDS) if steps else epochs


def start(method: CPAAutoencoder, feed: Feed) -> CPAAutoencoder:
    """Put a new method on the rows' device, and let it and its linear path see the training rows."""
    method.place(feed.device, feed.dtype)
    net = method.net
    with torch.no_grad():
        if net.encoder.skip:
            net.start_linear_path(*feed.fit(lambda x, *_: principal_components(x, net.latent)))
        method.prepare(feed)
    return method.eval()
