"""Finds out whether a user's method gives each member of a stack what it gives that trial alone."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.engine.outside import contact_reported_to
from aebench.errors import UserError
from aebench.methods import hooks
from aebench.methods.base import CPAAutoencoder
from aebench.methods.trainer import Unstackable
from aebench.spec.trial import Trial
from aebench.training.loop import shed, take_steps
from aebench.training.supervisor import Supervisor

RATE, STEPS = 1e-3, 8  # a few small steps of SGD, since Adam hides a gradient's scale
TOLERANCES = {torch.float64: 1e-7, torch.float32: 1e-2}  # as a share of how far training moves a tensor
Start = Callable[[list[Trial], Loader], CPAAutoencoder]
Outcome = dict[str, tuple[Tensor, Tensor]]  # by name, a member's value, and the size of its change


class _Outward(BaseException):
    """Stops code that is about to write a file. It must get past that code's own `except Exception`."""


class _Trying(Supervisor):
    """A hook is cut short where it would change anything outside, since this is not the real training."""

    def __init__(self, module: CPAAutoencoder, strict: bool) -> None:
        super().__init__(module, strict=strict)
        self.cut_short: set[str] = set()

    def call(self, hook: str, *arguments: Any, otherwise: Any = None) -> Any:
        try:
            return super().call(hook, *arguments, otherwise=otherwise)
        except _Outward:
            if hook == "training_step":
                raise Unstackable("its step writes to a file, and so cannot be tried in a stack") from None
            self.cut_short.add(hook)
            return otherwise


def require_independent(
    trials: Sequence[Trial], start: Start, loader: Loader, epochs: int, batches: int, strict: bool = True
) -> set[str]:
    """Train a few of the trials briefly, together and then alone. Raises `Unstackable` if that differs.

    `start` gives the untrained method. The result names the hooks that this has tried in full.
    """
    chosen = _most_unlike(trials)
    keys = [loader.all_keys[member] for member in chosen]
    for dtype, tolerance in TOLERANCES.items():
        rows = type(loader)(loader.dataset, keys, loader.splits, loader.batch_size, loader.device, dtype)

        def train(members: list[int], rows: Loader = rows) -> tuple[list[Outcome], set[str]]:
            rows.all_keys = [keys[member] for member in members]
            rows.select(range(len(members)))
            method = start([trials[chosen[member]] for member in members], rows)
            return _train_briefly(method, rows, epochs, batches, strict)

        try:
            alone = [train([member])[0][0] for member in range(len(chosen))]
        except UserError:
            raise
        except Exception as error:  # the method may have float32 constants
            failure = f"it could not be tried in a stack ({_brief(error)})"
            continue
        try:
            together, tried = train(list(range(len(chosen))))
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            raise Unstackable(
                f"it fails in a stack, or once a stopped member has left ({_brief(error)})"
            ) from error
        for found, wanted in zip(together, alone, strict=True):
            for name, (value, _) in found.items():
                if name not in wanted or _differ(value, *wanted[name], tolerance):
                    raise Unstackable(
                        f"a member of a stack ends with another {name} than the same trial alone"
                    )
        return tried
    raise Unstackable(failure)


def _most_unlike(trials: Sequence[Trial]) -> list[int]:
    """The first, middle and last trial, and others until each setting's extremes are among them."""
    chosen = {0, len(trials) // 2, len(trials) - 1}
    settings = [[trial.seed, trial.fold, *trial.config.model.extras.values()] for trial in trials]
    for values in zip(*settings, strict=True):
        order = sorted(
            values, key=lambda value: (0, value) if isinstance(value, int | float) else (1, str(value))
        )
        for extreme in (order[0], order[-1]):
            if all(values[member] != extreme for member in chosen):
                chosen.add(values.index(extreme))
    return sorted(chosen)


@torch.enable_grad()
def _train_briefly(
    method: CPAAutoencoder, loader: Loader, epochs: int, batches: int, strict: bool
) -> tuple[list[Outcome], set[str]]:
    """One step in each of a few epochs, evenly spread. The first member leaves before the last of them."""
    members = list(range(method.random.members))
    method.use_optimizer([RATE] * len(members), "sgd")
    trainer, supervisor = method.attach_trainer(epochs, batches), _Trying(method, strict)
    stages = sorted({(epochs - 1) * step // (STEPS - 1) for step in range(STEPS)})
    outcomes: list[Outcome] = [{} for _ in members]
    initial = {name: tensor.clone() for name, tensor in method.state_dict().items()}
    method.leave_eval()
    with _contained():
        with supervisor.watching():
            supervisor.call_each(hooks.AT_START)
        for loader.epoch in stages:
            if loader.epoch == stages[-1] > 0 and len(members) > 1:
                members = shed(method, loader, members, list(range(1, len(members))))
            trainer.begin_epoch(loader.epoch)
            trainer.counters["steps"] = loader.epoch * batches
            with supervisor.watching(loader.epoch):
                supervisor.call("on_train_epoch_start")
                take_steps(supervisor, loader, 0, 1)
                supervisor.call("on_train_epoch_end")
            logged, state = (
                method.epoch_log.take(),
                method.state_dict() if loader.epoch in stages[-2:] else {},
            )
            for place, member in enumerate(members):
                for name, tensor in state.items():
                    value = tensor[place].double().clone()
                    change = (value - initial[name][member]).norm() + 1e-4 * value.norm()
                    outcomes[member][f"{name} after epoch {loader.epoch + 1}"] = value, change
                for name, column in logged.items():
                    value = torch.tensor(column[place], dtype=torch.float64)
                    size = value.abs() + 1e-3 * abs(logged.get("train_loss", column)[place])
                    outcomes[member][f"'{name}' in epoch {loader.epoch + 1}"] = value, size
    return outcomes, supervisor.computing - supervisor.cut_short


@contextmanager
def _contained() -> Iterator[None]:
    def stop(changes: bool) -> None:
        if changes:
            raise _Outward

    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), contact_reported_to(stop):
        yield


def _differ(found: Tensor, wanted: Tensor, size: Tensor, tolerance: float) -> bool:
    if found.shape != wanted.shape:
        return True
    return bool(wanted.isfinite().all() and not (found - wanted).norm() <= tolerance * size)


def _brief(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
