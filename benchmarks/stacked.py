"""The trials as an aebench worker trains them, up to their records."""

from collections.abc import Callable

import torch

from aebench.datamodules.loader import Batch
from aebench.methods.base import CPAAutoencoder
from aebench.nets.memory import free_memory
from aebench.runner.stacking import make_stacks
from aebench.runner.train import begin, build_datamodule, train_stack
from aebench.spec.trial import Trial
from aebench.training.loop import Runtime
from aebench.training.tuning import tune_process


def stacks(trials: list[Trial], device: torch.device) -> list[list[Trial]]:
    cuda = device.type == "cuda"
    return [s.trials for s in make_stacks(trials, {t.id for t in trials}, None, free_memory(cuda), cuda)]


def prepare(trials: list[Trial], device: torch.device, engine: str = "auto") -> Callable[[], list[float]]:
    """The stacks are planned before the clock starts, as they are before a worker does."""
    tune_process(threads=1, device=device)
    planned, runtime = stacks(trials, device), Runtime(device, engine=engine)
    # The other contenders give their errors on the scaled rows.
    _, scale = build_datamodule(trials[:1]).place(torch.device("cpu"), torch.float32).units
    unit = float(scale.square().mean())

    def train() -> list[float]:
        errors = {r.id: r.test_error for stack in planned for r in train_stack(stack, runtime)[0]}
        return [(errors[trial.id] or float("nan")) / unit for trial in trials]

    return train


def ready(stack: list[Trial], device: torch.device) -> tuple[CPAAutoencoder, Batch]:
    """A stack's method as it is before its first step, and a batch."""
    training = begin(stack, build_datamodule(stack), Runtime(device))
    method = training.start()
    method.use_optimizer([trial.settings["optimizer.lr"] for trial in stack])
    return method.train(), next(iter(training.loader))
