"""The steps that a task's training is made of."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.loader import Loader, Part
from aebench.engine.replay import Replay
from aebench.methods import hooks
from aebench.methods.base import CPAAutoencoder
from aebench.methods.draws import seeded_for
from aebench.methods.logged import LOSS
from aebench.methods.stacked import StackedModule
from aebench.methods.training_rows import TrainingRows
from aebench.metrics.predictions import Predictions, Predictor
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.streams import Streams
from aebench.spec.config import Block
from aebench.spec.trial import Trial
from aebench.training import loop
from aebench.training.assemble import build_method, method_class
from aebench.training.checkpoint import Checkpoints
from aebench.training.independence import require_independent
from aebench.training.options import batches_in_epoch
from aebench.training.supervisor import Supervisor
from aebench.training.tracker import Curves, History, Score, Tracker
from aebench.training.transfer import start_from_source
from aebench.training.witness import Witness

WATCHED_ROWS = 16


Predict = Callable[[Predictor, Loader, Part], Predictions]  # what a task makes of a model on some rows


class Scorable(Protocol):
    def __call__(self, *inputs: Any, **named: Any) -> Tensor: ...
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
        self.shared: Path | None = None  # where the stacks of a study may leave files for each other
        self.pretraining_curves: list[Curves] = [{} for _ in trials]  # of all layers, end to end
        self.witness: Witness | None = None  # of the first autoencoder, once that is trained
        self._first: CPAAutoencoder | None = None
        self._tried_hooks: set[str] | None = None
        self._epochs_planned = sum(config.phases(len(blocks)))
        self._epochs_done = 0
        self._checkpoints = Checkpoints(runtime.checkpoints, runtime.checkpoint_seconds, runtime.device)

    def streams(self, scope: str) -> Streams:
        return Streams(self.data.members, scope=scope)

    def start(self, index: int = 0, loader: Loader | None = None) -> CPAAutoencoder:
        """The untrained method on one of `blocks`. Raises `Unstackable` if its trials affect each other."""
        loader, block = loader or self.loader, self.blocks[index]

        def untrained(trials: Sequence[Trial], rows: Loader) -> CPAAutoencoder:
            initialise = partial(start_from_source, block=block, config=self.config)
            return start(build_method(trials, block, index), rows, initialise)

        epochs = self.config.phases(len(self.blocks))[0]
        if index == 0 and epochs and len(self.trials) > 1 and not hooks.is_ours(method_class(self.config)):
            pretrain, trainer = self.config.pretrain, self.config.trainer
            steps = (pretrain if pretrain.trains else trainer).max_steps
            batches = math.ceil(steps / epochs) if steps else len(loader)
            self._tried_hooks = require_independent(self.trials, untrained, loader, epochs, batches)
        method = untrained(self.trials, loader)
        self._first = self._first or method
        return method

    def pretrain(self, name: str, module: StackedModule, loader: Loader) -> None:
        """Train every member for the whole of its budget."""
        pretrain, rates = self.config.pretrain, [trial.config.pretrain.lr for trial in self.trials]
        replay = self._prepare(module, loader, pretrain.length, pretrain.max_steps, pretrain.optimizer, rates)
        tracker = Tracker(len(self.trials))
        self._fit(name, loader, tracker, replay)
        for curves, history in zip(self.pretraining_curves, tracker.histories, strict=True):
            done = max(map(len, curves.values()), default=1)
            for key, curve in history.curves.items() if pretrain.length else ():
                earlier = curves.setdefault("pretrain_loss" if key == LOSS else key, [])
                earlier += [None] * (done - len(earlier)) + curve[1:]

    def fit_to_best(self, name: str, module: StackedModule, scored: Scorable, predict: Predict) -> Trained:
        """Train `module`, and leave each member at the epoch where `scored` did best on validation rows."""
        fixed = [trial.choice.epoch or 0 for trial in self.trials if trial.choice] or None
        replay = self._prepare_last_phase(module)
        return self._fit_tracked(name, scored, self._scorer(scored, predict, replay), fixed, replay)

    def fit_to_end(self, name: str, module: StackedModule, scored: Scorable, predict: Predict) -> Trained:
        """Train `module` for all its epochs. Validation rows are only watched for divergence."""
        replay = self._prepare_last_phase(module)
        on_test = self._scorer(scored, predict, replay)

        @torch.no_grad()
        def score(part: Part) -> Tensor:
            if part == "test":
                return on_test(part)
            return scored(self.loader.sample(WATCHED_ROWS)).abs().mean((1, 2)).unsqueeze(1).expand(-1, 2)

        return self._fit_tracked(name, scored, score, [self.config.trainer.length] * len(self.trials), replay)

    def _prepare_last_phase(self, module: StackedModule) -> Replay:
        module.place(self.loader.device, self.loader.dtype)
        trainer, rates = self.config.trainer, [trial.config.optimizer.lr for trial in self.trials]
        name = self.config.optimizer.name
        return self._prepare(module, self.loader, trainer.length, trainer.max_steps, name, rates)

    def _prepare(
        self,
        module: StackedModule,
        loader: Loader,
        epochs: int,
        steps: int | None,
        optimizer: str,
        rates: list[float],
    ) -> Replay:
        """Give the module its optimizer, trainer and engine, for a phase with a budget in epochs or steps."""
        loader.pace(steps and math.ceil(steps / epochs))
        lightning = self.config.trainer.lightning
        batches = batches_in_epoch(len(loader), lightning)
        shared, own = self.config.optimizer, [trial.config.optimizer for trial in self.trials]
        warmup, clip = [each.warmup * (epochs * batches) for each in own], [each.clip for each in own]
        module.use_optimizer(rates, optimizer, shared.momentum, shared.weight_decay, warmup, clip)
        module.attach_trainer(epochs, batches)
        return Replay(
            module, next(iter(loader)), self.runtime.engine, lightning, loader.device.type == "cuda"
        )

    def _scorer(self, scored: Scorable, predict: Predict, replay: Replay) -> Score:
        metric, loader = self.trials[0].metric, self.loader
        model = Predictor(partial(replay.forward, scored), _code_of(scored))

        def measure(part: Part) -> Tensor:
            found = predict(model, loader, part)
            return torch.stack([found.measure(metric).to(loader.device), found.loss().to(loader.device)], 1)

        validate = partial(measure, "val")

        @torch.no_grad()
        def score(part: Part) -> Tensor:
            # A lone member's validation rows are constants, so its metric can be replayed too.
            if part == "val" and replay.module.random.members == 1 and loader.holds(part):
                return replay.forward(validate)
            return measure(part)

        return score

    def _fit_tracked(
        self, name: str, scored: Scorable, score: Score, fixed: list[int] | None, replay: Replay
    ) -> Trained:
        config, sign = self.config, self.trials[0].metric.sign
        tracker = Tracker(
            len(self.trials), score, sign, config.patience, config.track_test, fixed, config.last_epoch
        )
        self._fit(name, self.loader, tracker, replay)
        for history, curves in zip(tracker.histories, self.pretraining_curves, strict=True):
            history.curves |= curves
        return Trained(Predictor(scored, _code_of(scored)), tracker.histories)

    def _fit(self, name: str, loader: Loader, tracker: Tracker, replay: Replay) -> None:
        def on_epoch(done: int) -> None:
            self.runtime.on_progress((self._epochs_done + done) / self._epochs_planned)

        self.data.loader = loader
        schedule, lightning = self.config.optimizer.schedule, self.config.trainer.lightning
        phase = loop.Phase(name, schedule, lightning, self._checkpoints, on_epoch)
        loop.fit(Supervisor(replay.module, self._tried_hooks), loader, phase, tracker, replay)
        if self._first is replay.module:
            self.witness = Witness.of(self._first.net, loader)
        self._epochs_done += replay.module.stack_trainer.max_epochs


def _code_of(scored: Scorable) -> Callable[[Tensor], Tensor]:
    """An autoencoder's is taken after its bottleneck."""
    return getattr(scored, "code", scored.encode)


def start(
    method: CPAAutoencoder, loader: Loader, initialise: Callable[[Autoencoder], None] = lambda net: None
) -> CPAAutoencoder:
    """Put a new method on the rows' device, and let it and its network see the training rows."""
    method.place(loader.device, loader.dtype)
    with torch.no_grad():
        method.net.prepare(loader)
        initialise(method.net)
        with seeded_for(method.random, "prepare") if method.written_by_user else nullcontext():
            method.prepare(TrainingRows(loader))
    method.enter_eval()
    return method
