"""From a stack of planned trials to their finished records and weights."""

import math
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version

import torch

import aebench
from aebench.datamodules.base import StackDataModule
from aebench.methods.references import Majority, Mean, Reference
from aebench.results.records import Record
from aebench.training.assemble import build_datamodule, method_class
from aebench.training.baselines import build_reference, reference_errors
from aebench.training.phase import Workplace
from aebench.training.tasks import Outcome, Training
from aebench.training.weights import Weights

WeightsOf = Callable[[int], Weights]


def train_stack(
    trials: Sequence[Record], place: Workplace, data: StackDataModule | None = None
) -> tuple[list[Record], WeightsOf | None]:
    """The records, and a way to get a member's weights if it is a network."""
    began = time.perf_counter()
    data = data or build_datamodule(trials)
    task = trials[0].task
    weights_of = None
    if issubclass(method_class(trials[0].config), Reference):
        records = [_reference_record(trial, data) for trial in trials]
    else:
        outcome = Training(trials, data, place).run()
        records = _network_records(trials, outcome)

        def weights_of(member: int) -> Weights:
            tensors = {name: tensor[member : member + 1].clone() for name, tensor in outcome.weights.items()}
            scaler, dataset = data.splits[data.members[member]][1], data.dataset
            return Weights(outcome.blocks, list(dataset.classes), list(dataset.columns), scaler, tensors)

    trivial = Majority if task == "classification" else Mean
    floors = {key: reference_errors(trivial(), task, data, key, ("test",))[0] for key in data.splits}
    seconds = (time.perf_counter() - began) / len(trials)
    device = torch.cuda.get_device_name(place.device) if place.device.type == "cuda" else "cpu"
    for trial, record in zip(trials, records, strict=True):
        record.metrics = record.metrics | {"mean_error": floors[record.seed, record.fold]}
        record.seconds, record.device, record.versions = round(seconds, 4), device, _versions()
        if trial.parent and record.status == "ok":  # it has trained on its validation rows
            record.val_error, record.val_loss = trial.val_error, trial.val_loss
    return records, weights_of


def _reference_record(trial: Record, data: StackDataModule) -> Record:
    key = trial.seed, trial.fold
    val, test = reference_errors(build_reference(trial.config), trial.task, data, key, ("val", "test"))
    return replace(trial, status="ok", val_error=val, test_error=test)


def _network_records(trials: Sequence[Record], outcome: Outcome) -> list[Record]:
    metrics = {name: values.tolist() for name, values in outcome.metrics.items() if values is not None}
    records = []
    for i, (history, test) in enumerate(zip(outcome.histories, outcome.test_error.tolist(), strict=True)):
        curves = {name: [_short(value) for value in curve] for name, curve in history.curves.items()}
        record = replace(trials[i], status="diverged", epochs=history.epochs, curves=curves)
        record.val_error = record.val_loss = record.best_epoch = None
        if not history.diverged and math.isfinite(test):
            record.status, record.test_error, record.best_epoch = "ok", test, history.best_epoch
            record.val_error, record.val_loss = history.best
            record.metrics = {name: _short(values[i]) for name, values in metrics.items()}
        records.append(record)
    return records


def _short(value: float | None) -> float | None:
    """Six digits keep records small; JSON has no infinity."""
    return float(f"{value:.6g}") if value is not None and math.isfinite(value) else None


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "pytorch-lightning", "numpy", "scikit-learn")}
    return {"aebench": aebench.__version__, "python": platform.python_version(), **libraries}
