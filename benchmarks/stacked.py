"""The trials as an aebench worker trains them, up to their records."""

import torch

from aebench.datamodules.feed import Batch
from aebench.methods.base import CPAAutoencoder
from aebench.nets.memory import free_memory
from aebench.runner.stacking import make_stacks
from aebench.spec.trial import Trial
from aebench.training.assemble import build_datamodule, build_method
from aebench.training.loop import Runtime
from aebench.training.session import Training, start
from aebench.training.stack import train_stack
from aebench.training.tuning import tune_process


def stacks(trials: list[Trial], device: torch.device) -> list[list[Trial]]:
    cuda = device.type == "cuda"
    return [s.trials for s in make_stacks(trials, {t.id for t in trials}, None, free_memory(cuda), cuda)]


def train(trials: list[Trial], device: torch.device) -> list[float]:
    tune_process(threads=1, device=device)
    records = [r for stack in stacks(trials, device) for r in train_stack(stack, Runtime(device))[0]]
    errors = {record.id: record.test_error for record in records}
    return [errors[trial.id] or float("nan") for trial in trials]


def ready(stack: list[Trial], device: torch.device) -> tuple[CPAAutoencoder, Batch]:
    """A stack's method as it is before its first step, and a batch."""
    training = Training(stack, build_datamodule(stack), Runtime(device))
    method = start(build_method(stack, training.blocks[0]), training.feed)
    method.use_optimizer([trial.settings["optimizer.lr"] for trial in stack])
    return method.train(), next(iter(training.feed))
