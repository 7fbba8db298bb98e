"""One Lightning fit of a stack, which sheds stopped members and can resume from any epoch."""

import io
import logging
import math
import time
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from aebench.datamodules.base import StackDataModule
from aebench.files import replacing
from aebench.methods.stacked import StackedModule
from aebench.training.tracker import History, Tracker

SHED_AT = 0.2  # the share of stopped members that makes it worth copying the rest


@dataclass
class Workplace:
    """Where a stack trains, and how it reports. None of this affects a result."""

    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    checkpoints: Path | None = None  # a folder of the stack's own
    checkpoint_seconds: float = 30.0
    on_progress: Callable[[float], None] = lambda share: None
    saved_at: float = field(default_factory=time.monotonic)
    epochs_planned: int = 1  # over all phases
    epochs_before: int = 0  # of the phases that have ended


class Phase(Callback):
    def __init__(
        self,
        name: str,
        module: StackedModule,
        data: StackDataModule,
        place: Workplace,
        epochs: int,
        schedule: str,
        tracker: Tracker | None = None,
    ) -> None:
        """Without a `tracker` every member trains all epochs; with one, each ends on its best weights."""
        self.module, self.data, self.feed, self.place = module, data, data.feed, place
        self.epochs, self.schedule, self.tracker = epochs, schedule, tracker
        self.everyone = self.members = list(range(module.random.members))
        self.epoch = 0
        self.file = place.checkpoints / f"{name}.pt" if place.checkpoints else None
        self.feed.phase = name

    def run(self, **trainer_options: Any) -> None:
        if self.file and self.file.exists():
            self._restore(self.file)
        else:
            self._observe(None)
        if not self._finished():
            self._fit(trainer_options)
        self.place.epochs_before += self.epochs
        self.module.place(self.feed.device, self.feed.dtype)  # Lightning leaves it on the CPU
        self.module.eval()
        if self.tracker:
            self._select(self.everyone)
            self.module.assign(self.tracker.weights)

    def _fit(self, options: dict[str, Any]) -> None:
        device = self.place.device
        with warnings.catch_warnings(), torch.enable_grad(), ExitStack() as restore:
            for logger in map(logging.getLogger, ("pytorch_lightning", "lightning_fabric")):
                restore.callback(logger.setLevel, logger.level)  # the caller may train models of their own
                logger.setLevel(logging.ERROR)
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            trainer = Trainer(
                accelerator=device.type,
                devices=[device.index] if device.type == "cuda" else 1,
                max_epochs=self.epochs - self.epoch,
                callbacks=[self],
                plugins=[LightningEnvironment()],  # a stack is one process, whatever Slurm says
                barebones="profiler" not in options and "detect_anomaly" not in options,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=False,
                enable_model_summary=False,
                **options,
            )
            trainer.fit(self.module, datamodule=self.data)

    def on_train_epoch_start(self, *_: Any) -> None:
        self.module.train()
        self.feed.epoch, self.module.progress = self.epoch, self.epoch / self.epochs
        if self.schedule == "cosine":
            self.module.optimizer.factor = (1 + math.cos(math.pi * self.module.progress)) / 2

    def on_train_batch_end(self, *_: Any) -> None:
        if len(self.module.losses) >= 256:
            self.module.losses = [torch.stack(self.module.losses).sum(0)]

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        self.epoch += 1
        losses, self.module.losses = self.module.losses, []
        self._observe(torch.stack(losses).sum((0, 2)) / trainer.num_training_batches)
        trainer.should_stop = self._finished()
        if self.tracker and not trainer.should_stop:
            going = [i for i, member in enumerate(self.members) if not self.tracker.histories[member].stopped]
            if len(going) <= (1 - SHED_AT) * len(self.members):
                self.module.assign({name: tensor[going] for name, tensor in self.module.state_dict().items()})
                self.module.optimizer.keep(going)
                self._select([self.members[i] for i in going])
        place = self.place
        place.on_progress((place.epochs_before + self.epoch) / place.epochs_planned)
        if self.file and time.monotonic() - place.saved_at >= place.checkpoint_seconds:
            self._save(self.file)

    def _observe(self, losses: torch.Tensor | None) -> None:
        if self.tracker:
            self.module.eval()
            self.tracker.observe(self.epoch, self.members, self.module.state_dict(), losses)

    def _finished(self) -> bool:
        all_stopped = self.tracker is not None and all(h.stopped for h in self.tracker.histories)
        return all_stopped or self.epoch >= self.epochs

    def _select(self, members: list[int]) -> None:
        self.members = members
        self.module.random.select(members)
        self.feed.select(members)

    def _save(self, file: Path) -> None:
        optimizer = self.module.optimizer
        state = {
            "epoch": self.epoch,
            "members": self.members,
            "module": self.module.state_dict(),
            "optimizer": (optimizer.rates, optimizer.moments, optimizer.steps),
            "draws": dict(self.module.random.counts),
            "tracker": self.tracker and (self.tracker.weights, [vars(h) for h in self.tracker.histories]),
        }
        buffer = io.BytesIO()  # torch would report a full disk as some other error
        torch.save(state, buffer)
        with replacing(file) as draft:
            draft.write_bytes(buffer.getbuffer())
        self.place.saved_at = time.monotonic()

    def _restore(self, file: Path) -> None:
        state = torch.load(file, map_location=self.feed.device, weights_only=True)
        self.epoch = state["epoch"]
        self._select(state["members"])
        self.module.assign(state["module"])
        optimizer = self.module.optimizer
        optimizer.rates, optimizer.moments, optimizer.steps = state["optimizer"]
        self.module.random.counts = Counter(state["draws"])
        if self.tracker:
            self.tracker.weights, histories = state["tracker"]
            self.tracker.histories = [History(**history) for history in histories]
