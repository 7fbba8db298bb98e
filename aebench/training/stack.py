"""From a stack of trials to their records and weights."""

import math
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pkgutil import resolve_name

import torch

import aebench
from aebench.datamodules.base import StackDataModule
from aebench.datamodules.feed import Feed, Part
from aebench.metrics.predictions import Predictor
from aebench.results.records import Record, Result
from aebench.spec.trial import Trial
from aebench.training.assemble import build_datamodule, build_reference, is_reference
from aebench.training.loop import Runtime
from aebench.training.references import fitted
from aebench.training.session import Training
from aebench.training.task import task_named
from aebench.training.tracker import History
from aebench.training.weights import Weights

WeightsOf = Callable[[int], Weights]
Figures = dict[str, float | None]


def train_stack(
    trials: Sequence[Trial], runtime: Runtime, data: StackDataModule | None = None
) -> tuple[list[Record], WeightsOf | None]:
    """The records, and a way to get a member's weights if it is a network."""
    began = time.perf_counter()
    data = data or build_datamodule(trials)
    if is_reference(trials[0].config):
        results, weights_of = _fit_references(trials, data), None
    else:
        results, weights_of = _train_networks(trials, data, runtime)
    floors = _floors(trials[0], data)
    seconds = round((time.perf_counter() - began) / len(trials), 4)
    device = torch.cuda.get_device_name(runtime.device) if runtime.device.type == "cuda" else "cpu"
    records = []
    for trial, result in zip(trials, results, strict=True):
        metrics = result.metrics | {"mean_error": floors[trial.seed, trial.fold]}
        result = replace(result, metrics=metrics, seconds=seconds, device=device, versions=_versions())
        records.append(Record.of(trial, result))
    return records, weights_of


def _fit_references(trials: Sequence[Trial], data: StackDataModule) -> list[Result]:
    feed, results = data.place(torch.device("cpu"), torch.float64), []
    output = task_named(trials[0].task).reference_output
    for member, trial in enumerate(trials):
        feed.select([member])
        (scores,) = _scores(trial, fitted([build_reference(trial.config)], feed, output), feed)
        results.append(_result(trial, scores, None))
    return results


def _train_networks(
    trials: Sequence[Trial], data: StackDataModule, runtime: Runtime
) -> tuple[list[Result], WeightsOf]:
    training = Training(trials, data, runtime)
    trained = training.task.train(training)
    scores = _scores(trials[0], trained.model, training.feed)
    diagnostics = {name: found.tolist() for name, found in trained.diagnostics.items() if found is not None}
    results = []
    for member, (trial, history) in enumerate(zip(trials, trained.histories, strict=True)):
        own = {name: _short(values[member]) for name, values in diagnostics.items()}
        results.append(_result(trial, scores[member] | own, history))

    def weights_of(member: int) -> Weights:
        tensors = {name: tensor[member : member + 1].clone() for name, tensor in trained.weights.items()}
        scaler, dataset = data.splits[data.members[member]][1], data.dataset
        return Weights(
            training.blocks, list(dataset.classes), list(dataset.columns), scaler, tensors, dataset.schema
        )

    return results, weights_of


def _scores(trial: Trial, model: Predictor, feed: Feed) -> list[Figures]:
    """For each member, every metric on validation and test rows. A refit has trained on the former."""
    columns: dict[str, list[float]] = {}
    parts: tuple[Part, ...] = ("test",) if trial.parent else ("val", "test")
    for part in parts:
        found = task_named(trial.task).predictions(model, feed, part)
        columns |= {f"{part}_{metric.name}": found.measure(metric).tolist() for metric in trial.scoring}
    members = zip(*columns.values(), strict=True)
    return [dict(zip(columns, map(_finite, values), strict=True)) for values in members]


def _result(trial: Trial, figures: Figures, history: History | None) -> Result:
    """`history` is None for a reference."""
    result = Result(status="diverged")
    val, val_loss, best_epoch = figures.get(f"val_{trial.metric.name}"), None, None
    if history:
        curves = {name: [_short(value) for value in curve] for name, curve in history.curves.items()}
        result = replace(result, epochs=history.epochs, curves=curves)
        val, val_loss, best_epoch = (
            _finite(trial.metric.sign * history.best[0]),
            history.best[1],
            history.best_epoch,
        )
    if trial.choice:
        val, val_loss = trial.choice.val_error, trial.choice.val_loss
    test = figures[f"test_{trial.metric.name}"]
    if history and history.diverged:
        return result
    if val is None or test is None:
        part = "validation" if val is None else "test"
        return replace(result, error=f"{trial.metric.name} is not a finite number on the {part} rows.")
    figures = figures | {f"val_{trial.metric.name}": val}
    return replace(
        result,
        status="ok",
        val_error=val,
        val_loss=val_loss,
        test_error=test,
        best_epoch=best_epoch,
        metrics=figures,
    )


def _floors(trial: Trial, data: StackDataModule) -> dict[tuple[int, int | None], float | None]:
    """By seed and fold, the test score of a model that has learned nothing. Such a one has no code."""
    keys, task, feed = list(dict.fromkeys(data.members)), task_named(trial.task), data.feed
    if trial.metric.takes == "codes":
        return dict.fromkeys(keys)
    feed.select([data.members.index(key) for key in keys])
    trivial = fitted([resolve_name(task.trivial)() for _ in keys], feed, task.reference_output)
    scores = task.predictions(trivial, feed, "test").measure(trial.metric)
    return dict(zip(keys, map(_finite, scores.tolist()), strict=True))


def _finite(value: float | None) -> float | None:
    """JSON has no infinity."""
    return value if value is not None and math.isfinite(value) else None


def _short(value: float | None) -> float | None:
    """Six digits keep records small."""
    return _finite(value) and float(f"{value:.6g}")


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("torch", "pytorch-lightning", "numpy", "scikit-learn")}
    return {"aebench": aebench.__version__, "python": platform.python_version(), **libraries}
