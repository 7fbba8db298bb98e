"""The steps that a task's training is made of."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

import torch
from torch import Tensor

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.loader import Loader, Part
from aebench.engine.replay import Replay, choose
from aebench.methods.base import CPAAutoencoder
from aebench.methods.stacked import StackedModule
from aebench.metrics.predictions import Predictions, Predictor
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.streams import Streams
from aebench.spec.config import Block
from aebench.spec.trial import Trial
from aebench.training import loop
from aebench.training.assemble import build_method
from aebench.training.checkpoint import Checkpoints
from aebench.training.tracker import History, Score, Tracker
from aebench.training.transfer import start_from_source

WATCHED_ROWS = 16


Predict = Callable[[Predictor, Loader, Part], Predictions]  # what a task makes of a model on some rows


class Scorable(Protocol):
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

    def score_anew(self, model: Predictor) -> None:
        """Epochs were compared on the network alone, and settings are to be compared on this model of it."""
        self.model = model
        for history in self.histories:
            history.final = False


class Training:
    """Of trials that differ only in seed, fold, learning rates and their method's per-member settings."""

    def __init__(
        self, trials: Sequence[Trial], data: StackDataModule, blocks: list[Block], runtime: loop.Runtime
    ) -> None:
        self.trials, self.data, self.runtime = trials, data, runtime
        self.config = config = trials[0].config
        double = config.trainer.precision == "64-true"
        self.loader = data.place(runtime.device, torch.float64 if double else torch.float32)
        self.blocks = blocks
        self.shared: Path | None = (
            None  # a folder in which the stacks of a study may leave files for each other
        )
        self._epochs_planned = sum(config.phases(len(blocks)))
        self._epochs_done = 0
        self._checkpoints = Checkpoints(runtime.checkpoints, runtime.checkpoint_seconds, runtime.device)

    def streams(self, scope: str) -> Streams:
        return Streams(self.data.members, scope=scope)

    def start(self, index: int = 0, loader: Loader | None = None) -> CPAAutoencoder:
        """The untrained method on one of `blocks`."""
        method = build_method(self.trials, self.blocks[index], index)
        return start(
            method,
            loader or self.loader,
            partial(start_from_source, block=self.blocks[index], config=self.config),
        )

    def pretrain(self, name: str, module: StackedModule, loader: Loader) -> None:
        """Train every member for the whole of its budget."""
        pretrain = self.config.pretrain
        epochs, rates = pretrain.length, [trial.config.pretrain.lr for trial in self.trials]
        loader.pace(pretrain.max_steps and math.ceil(pretrain.max_steps / epochs))
        self._optimize(module, pretrain.optimizer, rates, epochs * self._batches(loader))
        self._fit(name, module, loader, epochs, None, self._replay(module, loader))

    def fit_to_best(self, name: str, module: StackedModule, scored: Scorable, predict: Predict) -> Trained:
        """Train `module`, and leave each member at the epoch where `scored` did best on validation rows."""
        fixed = [trial.choice.epoch or 0 for trial in self.trials if trial.choice] or None
        replay = self._prepare(module)
        score = self._scorer(module, scored, predict, replay)
        return self._fit_tracked(name, module, scored, score, fixed, replay)

    def fit_to_end(self, name: str, module: StackedModule, scored: Scorable, predict: Predict) -> Trained:
        """Train `module` for all its epochs. Validation rows are only watched for divergence."""
        replay = self._prepare(module)
        on_test = self._scorer(module, scored, predict, replay)

        @torch.no_grad()
        def score(part: Part) -> Tensor:
            if part == "test":
                return on_test(part)
            return scored(self.loader.sample(WATCHED_ROWS)).abs().mean((1, 2)).unsqueeze(1).expand(-1, 2)

        return self._fit_tracked(
            name, module, scored, score, [self.config.trainer.length] * len(self.trials), replay
        )

    def _prepare(self, module: StackedModule) -> Replay | None:
        module.place(self.loader.device, self.loader.dtype)
        trainer, rates = self.config.trainer, [trial.config.optimizer.lr for trial in self.trials]
        self.loader.pace(trainer.max_steps and math.ceil(trainer.max_steps / trainer.length))
        self._optimize(module, self.config.optimizer.name, rates, trainer.length * self._batches(self.loader))
        return self._replay(module, self.loader)

    def _scorer(
        self, module: StackedModule, scored: Scorable, predict: Predict, replay: Replay | None
    ) -> Score:
        metric, loader = self.trials[0].metric, self.loader
        model = Predictor(partial(replay.forward, scored) if replay else scored, scored.encode)

        def measure(part: Part) -> Tensor:
            found = predict(model, loader, part)
            return torch.stack([found.measure(metric).to(loader.device), found.loss().to(loader.device)], 1)

        validate = partial(measure, "val")

        @torch.no_grad()
        def score(part: Part) -> Tensor:
            # A lone member's validation rows are constants, so its metric can be replayed too.
            if replay and part == "val" and module.random.members == 1 and loader.holds(part):
                return replay.forward(validate)
            return measure(part)

        return score

    def _fit_tracked(
        self,
        name: str,
        module: StackedModule,
        scored: Scorable,
        score: Score,
        fixed: list[int] | None,
        replay: Replay | None,
    ) -> Trained:
        config, sign, trainer = self.config, self.trials[0].metric.sign, self.config.trainer
        tracker = Tracker(
            score, sign, len(self.trials), config.patience, config.track_test, fixed, config.last_epoch
        )
        self._fit(name, module, self.loader, trainer.length, tracker, replay)
        return Trained(Predictor(scored, scored.encode), tracker.histories)

    def _optimize(self, module: StackedModule, name: str, rates: list[float], batches: int) -> None:
        """For a phase of so many `batches`."""
        shared, own = self.config.optimizer, [trial.config.optimizer for trial in self.trials]
        warmup, clip = [each.warmup * batches for each in own], [each.clip for each in own]
        module.use_optimizer(rates, name, shared.momentum, shared.weight_decay, warmup, clip)

    def _batches(self, loader: Loader) -> int:
        """Of an epoch. As in Lightning, a limit is a count or a share."""
        limit = self.config.trainer.limit_train_batches or math.inf
        return int(min(len(loader), limit if limit >= 1 else limit * len(loader)))

    def _replay(self, module: StackedModule, loader: Loader) -> Replay | None:
        cuda, lightning = loader.device.type == "cuda", self.config.trainer.lightning
        return choose(module, next(iter(loader)), self.runtime.engine, lightning, cuda)[0]

    def _fit(
        self,
        name: str,
        module: StackedModule,
        loader: Loader,
        epochs: int,
        tracker: Tracker | None,
        replay: Replay | None,
    ) -> None:
        def on_epoch(done: int) -> None:
            self.runtime.on_progress((self._epochs_done + done) / self._epochs_planned)

        self.data.loader = loader
        schedule, lightning = self.config.optimizer.schedule, self.config.trainer.lightning
        phase = loop.Phase(name, epochs, schedule, lightning, self._checkpoints, on_epoch)
        loop.fit(module, self.data, phase, tracker, replay)
        self._epochs_done += epochs


def start(
    method: CPAAutoencoder, loader: Loader, initialise: Callable[[Autoencoder], None] = lambda net: None
) -> CPAAutoencoder:
    """Put a new method on the rows' device, and let it and its network see the training rows."""
    method.place(loader.device, loader.dtype)
    with torch.no_grad():
        method.net.prepare(loader)
        initialise(method.net)
        method.prepare(loader)
    return method.eval()
