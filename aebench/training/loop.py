"""The loop of one phase. Lightning takes the steps, and all that happens between epochs is in `_epochs`."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.plugins.environments import LightningEnvironment

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.loader import Loader
from aebench.engine.replay import Replay
from aebench.methods.stacked import StackedModule
from aebench.training.checkpoint import Checkpoints, Position
from aebench.training.quiet import quiet_lightning
from aebench.training.tracker import Tracker

SHED_AT = 0.2  # the share of stopped members that makes it worth copying the rest


@dataclass(frozen=True)
class Runtime:
    """Where and how a stack trains, and how it reports. None of this affects a result."""

    device: torch.device = torch.device("cpu")  # noqa: RUF009
    checkpoints: Path | None = None  # a folder of the stack's own
    checkpoint_seconds: float = 30.0
    on_progress: Callable[[float], None] = lambda share: None
    engine: str = "auto"


class Phase(NamedTuple):
    name: str
    epochs: int
    schedule: str
    lightning: Mapping[str, Any]  # further arguments of the Trainer
    checkpoints: Checkpoints
    on_epoch: Callable[[int], None]


def fit(
    module: StackedModule, data: StackDataModule, phase: Phase, tracker: Tracker | None, replay: Replay | None
) -> None:
    """Without a `tracker` every member trains all epochs; with one, each ends on its best weights.

    Lightning drives the epochs. It takes their steps too, unless there is a `replay`.
    """
    loader, everyone = data.loader, list(range(module.random.members))
    loader.phase = phase.name
    position = phase.checkpoints.restore(phase.name, module, tracker)
    if position is None:
        position = Position(0, everyone)
        if tracker:
            tracker.observe(0, everyone, module.eval().state_dict(), None)
    else:
        loader.select(position.members)

    if position.epoch < phase.epochs and not (tracker and tracker.finished):
        with quiet_lightning(), torch.enable_grad():
            driver = _Driver(_epochs(module, loader, phase, tracker, position, replay))
            trainer = _trainer(driver, phase.epochs - position.epoch, phase, loader.device)
            trainer.fit(module, _NoBatches(loader) if replay else data)

    module.place(loader.device, loader.dtype)  # Lightning leaves it on the CPU
    module.eval()
    if tracker:
        module.random.select(everyone)
        loader.select(everyone)
        module.assign(tracker.weights)


def _epochs(
    module: StackedModule,
    loader: Loader,
    phase: Phase,
    tracker: Tracker | None,
    start: Position,
    replay: Replay | None,
) -> Iterator[bool]:
    """Each `yield` hands over to Lightning, and says whether training goes on."""
    members, state = start.members, None
    for epoch in range(start.epoch, phase.epochs):
        if not (replay and replay.settled):  # or else none of the module's code runs, and this time is saved
            module.train()
            state = None
        loader.epoch, module.progress = epoch, epoch / phase.epochs
        if phase.schedule == "cosine":
            module.optimizer.factor = (1 + math.cos(math.pi * module.progress)) / 2

        yield True  # the module's own hooks run, and then its eager steps

        if replay:
            replay.train_epoch(loader)
        losses, module.losses = module.losses[0].sum(1) / module.trainer.num_training_batches, []
        if tracker:
            state = state or module.eval().state_dict()
            tracker.observe(epoch + 1, members, state, losses)
            going = [place for place, member in enumerate(members) if not tracker.histories[member].stopped]
            if 0 < len(going) <= (1 - SHED_AT) * len(members) and epoch + 1 < phase.epochs:
                members = [members[place] for place in going]
                module.assign({name: tensor[going] for name, tensor in state.items()})
                state = None
                module.optimizer.keep(going)
                module.random.select(members)
                loader.select(members)
        phase.on_epoch(epoch + 1)
        phase.checkpoints.save_if_due(phase.name, Position(epoch + 1, members), module, tracker)

        yield not (tracker and tracker.finished)  # the module's own hooks run


class _Driver(Callback):
    """Resumes the loop before and after each epoch."""

    def __init__(self, epochs: Iterator[bool]) -> None:
        self.epochs = epochs

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        next(self.epochs)

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        trainer.should_stop = not next(self.epochs)


@dataclass
class _NoBatches:
    """Gives Lightning nothing to do between an epoch's hooks."""

    loader: Loader

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[None]:
        return iter(())


def _trainer(driver: Callback, epochs: int, phase: Phase, device: torch.device) -> Trainer:
    return Trainer(
        accelerator=device.type,
        devices=[device.index] if device.type == "cuda" else 1,
        max_epochs=epochs,
        callbacks=[driver],
        plugins=[LightningEnvironment()],  # a stack is one process, whatever Slurm says
        barebones="profiler" not in phase.lightning and "detect_anomaly" not in phase.lightning,
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        **phase.lightning,
    )
