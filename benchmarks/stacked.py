"""The trials as an aebench worker trains them, up to their records."""

import torch

from aebench.datamodules.feed import Batch
from aebench.methods.base import CPAAutoencoder
from aebench.nets.memory import free_memory
from aebench.results.records import Record
from aebench.sweep.stacking import make_stacks
from aebench.training.assemble import build_datamodule, build_method
from aebench.training.machine import tune_process
from aebench.training.phase import Workplace
from aebench.training.stack import train_stack
from aebench.training.tasks import Training, start


def stacks(trials: list[Record], device: torch.device) -> list[list[Record]]:
    cuda = device.type == "cuda"
    return [s.trials for s in make_stacks(trials, {t.trial for t in trials}, None, free_memory(cuda), cuda)]


def train(trials: list[Record], device: torch.device) -> list[float]:
    tune_process(threads=1)
    records = [r for stack in stacks(trials, device) for r in train_stack(stack, Workplace(device))[0]]
    errors = {record.trial: record.test_error for record in records}
    return [errors[trial.trial] or float("nan") for trial in trials]


def ready(stack: list[Record], device: torch.device) -> tuple[CPAAutoencoder, Batch]:
    """A stack's method as it is before its first step, and a batch."""
    training = Training(stack, build_datamodule(stack), Workplace(device))
    method = start(build_method(stack, training.blocks[0]), training.feed)
    method.use_optimizer([trial.settings["optimizer.lr"] for trial in stack])
    return method.train(), next(iter(training.feed))
