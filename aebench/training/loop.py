"""The loop of one phase. It calls a module's hooks in the order that Lightning's Trainer does."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import torch

from aebench.datamodules.loader import Batch, Loader
from aebench.engine.replay import Replay
from aebench.methods import hooks
from aebench.methods.stacked import StackedModule
from aebench.training.checkpoint import Checkpoints, Position
from aebench.training.options import trainer_options
from aebench.training.supervisor import Supervisor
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
    schedule: str
    lightning: Mapping[str, Any]  # further arguments of Lightning's Trainer
    checkpoints: Checkpoints
    on_epoch: Callable[[int], None]


@torch.enable_grad()
def fit(supervisor: Supervisor, loader: Loader, phase: Phase, tracker: Tracker, replay: Replay) -> None:
    """Train the supervisor's module. If the `tracker` scores it, each member ends on its best weights."""
    module = supervisor.module
    trainer, everyone = module.stack_trainer, list(range(module.random.members))
    loader.phase = phase.name
    with trainer_options(phase.lightning) as profiled:
        module.leave_eval()
        with supervisor.watching(phase.name):
            supervisor.call_each(hooks.AT_START)
        restored = phase.checkpoints.restore(phase.name, module, tracker)
        first, members = restored or Position(0, everyone)
        if restored:
            loader.select(members)
        else:
            tracker.validate(0, members, module, {})
            module.leave_eval()

        for epoch in range(first, trainer.max_epochs):
            if tracker.finished or trainer.should_stop:
                break
            loader.epoch = epoch
            trainer.begin_epoch(epoch)
            if phase.schedule == "cosine":
                module.optimizer.factor = (1 + math.cos(math.pi * module.progress)) / 2

            with supervisor.watching(phase.name, epoch), profiled("training"):
                supervisor.call("on_train_epoch_start")
                replayed = replay.train_epoch(loader)
                take_steps(supervisor, loader, replayed, trainer.num_training_batches)

            with profiled("validation"):
                logged = module.epoch_log.take()
                tracker.validate(epoch + 1, members, module, logged, unchanged=replay.settled)
            if (
                not replay.settled
            ):  # a settled replay runs none of the module's code, and modes are slow to set
                module.leave_eval()
                with supervisor.watching(phase.name, epoch, "end"):
                    supervisor.call("on_train_epoch_end")
                tracker.extend_curves(epoch + 1, members, module.epoch_log.take())
            phase.on_epoch(epoch + 1)

            if trainer.should_stop:
                tracker.stop(epoch + 1, members, module)
                break
            going = [place for place, member in enumerate(members) if not tracker.histories[member].stopped]
            if 0 < len(going) <= (1 - SHED_AT) * len(members) and epoch + 1 < trainer.max_epochs:
                members = shed(module, loader, members, going)
            phase.checkpoints.save_if_due(phase.name, Position(epoch + 1, members), module, tracker)

        trainer.counters["epoch"] = max(history.epochs for history in tracker.histories)
        with supervisor.watching(phase.name, "end"):
            supervisor.call_each(hooks.AT_END)

    module.enter_eval()
    tracker.finish()
    if tracker.score:
        module.random.select(everyone)
        loader.select(everyone)
        module.assign(tracker.weights)


def take_steps(supervisor: Supervisor, batches: Iterable[Batch], first: int, stop: int) -> None:
    """Train eagerly on an epoch's batches from number `first` up to `stop`."""
    trainer = supervisor.module.stack_trainer
    for number, batch in islice(enumerate(batches), first, stop) if first < stop else ():
        trainer.counters["batch"] = number
        batch = supervisor.call("on_before_batch_transfer", batch, 0, otherwise=batch)
        batch = supervisor.call("on_after_batch_transfer", batch, 0, otherwise=batch)
        if supervisor.call("on_train_batch_start", batch, number) == -1:
            break
        output = supervisor.call("training_step", batch, number)
        supervisor.call("on_train_batch_end", output, batch, number)
        if trainer.should_stop:
            break


def shed(module: StackedModule, loader: Loader, members: list[int], going: list[int]) -> list[int]:
    """Keep only those `members` whose places in the stack are among `going`, and give them."""
    kept = [members[place] for place in going]
    module.assign({name: tensor[going] for name, tensor in module.state_dict().items()})
    module.optimizer.keep(going)
    module.random.select(kept)
    loader.select(kept)
    return kept
