"""From a stack of trials to their records and weights."""

import math
import platform
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from pkgutil import resolve_name
from typing import NamedTuple

import torch

import aebench
from aebench.datamodules import catalog
from aebench.datamodules.base import StackDataModule
from aebench.datamodules.families import DATAMODULES
from aebench.datamodules.loader import Loader, Part
from aebench.engine.graph import notify
from aebench.errors import UserError
from aebench.methods.trainer import Unstackable
from aebench.metrics.predictions import Details, Predictor
from aebench.results.records import Record, Result, Study
from aebench.results.selection import select
from aebench.spec.trial import Trial
from aebench.tasks.base import Stored, task_named
from aebench.training.assemble import build_method, is_baseline, with_bottleneck
from aebench.training.baselines import fitted
from aebench.training.loop import Runtime
from aebench.training.robustness import Robustness, mean_score
from aebench.training.session import Training
from aebench.training.tracker import History
from aebench.training.weights import Weights

WeightsOf = Callable[[int], Weights | None]
Figures = dict[str, float | None]


class Outcome(NamedTuple):
    result: Result
    weights: Callable[[], Weights | None]


def train_stack(
    trials: Sequence[Trial], runtime: Runtime, data: StackDataModule | None = None, study: Study | None = None
) -> tuple[list[Record], WeightsOf]:
    """As `train_together`, but trials that would affect each other are trained one at a time."""
    data = data or build_datamodule(trials)
    with suppress(Unstackable):
        return train_together(trials, runtime, data, study)
    found = []
    for member, trial in enumerate(trials):
        own = copy(data)
        own.members = [data.members[member]]
        folder = runtime.checkpoints and runtime.checkpoints / trial.id
        found.append(train_together([trial], replace(runtime, checkpoints=folder), own, study))
    return [record for (record,), _ in found], lambda member: found[member][1](0)


def train_together(
    trials: Sequence[Trial], runtime: Runtime, data: StackDataModule | None = None, study: Study | None = None
) -> tuple[list[Record], WeightsOf]:
    """The records, and a way to get a member's weights. An ensemble finds its members' in `study`."""
    began = time.perf_counter()
    data = data or build_datamodule(trials)
    if is_baseline(trials[0].config) or trials[0].members:
        outcomes = list(_one_by_one(trials, data, runtime, study))
    else:
        try:
            outcomes = _train_networks(trials, data, runtime, study)
        except Unstackable as reason:
            notify(
                f"The trials of {trials[0].method} train one at a time, which is slower, because {reason}."
            )
            raise
    floors = _floors(trials[0], data)
    seconds = round((time.perf_counter() - began) / len(trials), 4)
    device = torch.cuda.get_device_name(runtime.device) if runtime.device.type == "cuda" else "cpu"
    records = []
    for trial, (result, _) in zip(trials, outcomes, strict=True):
        metrics = result.metrics | {"mean_error": floors[trial.seed, trial.fold]}
        result = replace(result, metrics=metrics, seconds=seconds, device=device, versions=_versions())
        records.append(Record.of(trial, result))
    return records, lambda member: outcomes[member].weights()


def build_datamodule(trials: Sequence[Trial]) -> StackDataModule:
    """On the very data that the trials were planned for."""
    trial, config = trials[0], trials[0].config
    dataset = catalog.load(config.data.source)
    if dataset.digest != trial.dataset.digest:
        raise DataChanged(f"{trial.data} has changed since its trials were planned.")
    task = task_named(trial.task)
    split = partial(task.split, dataset, config, refit=trial.parent is not None)
    members = [(trial.seed, trial.fold) for trial in trials]
    module = DATAMODULES[config.data.family]
    return module(
        members,
        dataset,
        split,
        batch_size=config.data.batch_size,
        scaling=config.data.scaling,
        loader_class=task.loader_class(),
    )


class DataChanged(UserError):
    pass


def begin(trials: Sequence[Trial], data: StackDataModule, runtime: Runtime) -> Training:
    config = trials[0].config
    return Training(
        trials, data, task_named(config.task).blocks(config, data.dataset.shape, data.unit_interval), runtime
    )


def _train_networks(
    trials: Sequence[Trial], data: StackDataModule, runtime: Runtime, study: Study | None
) -> list[Outcome]:
    training = begin(trials, data, runtime)
    training.shared = study.path / "work" / "shared" if study else None
    task = task_named(trials[0].task)
    trained = task.train(training)
    scores, details = _scores(trials[0], trained.model, training.loader)
    stressed = _robustness(trials, trained.model, training.loader)
    diagnostics = {name: found.tolist() for name, found in trained.diagnostics.items() if found is not None}

    def weights_of(member: int) -> Weights | None:
        own = (
            slice(member, member + 1) if trials[1:] else ...
        )  # a lone trial's parameter needs no member axis
        tensors = {name: tensor[own].clone() for name, tensor in trained.weights.items()}
        stored = Stored(*with_bottleneck(training.blocks, tensors, trials[member].config))
        weights = _weights(trials[member], data, stored, details[member])
        if weights and training.witness:
            training.witness.check(member, weights, trials[member].method)
        return weights

    outcomes = []
    for member, (trial, history) in enumerate(zip(trials, trained.histories, strict=True)):
        own = {name: _short(values[member]) for name, values in diagnostics.items()}
        result = _result(trial, scores[member] | own, details[member], history)
        if robustness := stressed[member]:
            method = build_method([trial], training.blocks[0])
            trained_on = method.trained_on() if task.trains_autoencoder(trial.config) else []
            result = _with_robustness(result, robustness | {"trained_on": trained_on})
        outcomes.append(Outcome(result, partial(weights_of, member)))
    results = _with_previews(trials, [outcome.result for outcome in outcomes], trained.model, training.loader)
    return [outcome._replace(result=result) for outcome, result in zip(outcomes, results, strict=True)]


def _with_previews(
    trials: Sequence[Trial], results: list[Result], model: Predictor, loader: Loader
) -> list[Result]:
    """A report shows the first split, so only the trials that may be chosen in it get a preview."""
    records = [Record.of(trial, result) for trial, result in zip(trials, results, strict=True)]
    earliest = min(map(_place, trials))
    first = [record for record in records if _place(record) == earliest]
    winners = {record.id for row in select(first) for record in row.chosen.values()}
    winners |= {r.id for r in first if r.status == "ok" and (r.parent or r.members)}
    members = [i for i, trial in enumerate(trials) if trial.id in winners and trial.config.preview]
    if not members:
        return results
    task = task_named(trials[0].task)
    found = task.previews(task.predictions(model, loader, "test", trials[0].config), members)
    previews = dict(zip(members, found, strict=True))
    return [replace(result, preview=previews.get(member, {})) for member, result in enumerate(results)]


def _place(trial: Trial) -> tuple[int, int]:
    return trial.seed, trial.fold or 0


def _one_by_one(
    trials: Sequence[Trial], data: StackDataModule, runtime: Runtime, study: Study | None
) -> Iterator[Outcome]:
    """Baselines, and ensembles of anything."""
    networks = not is_baseline(trials[0].config)
    loader = data.place(runtime.device if networks else torch.device("cpu"), torch.float64)
    for member, trial in enumerate(trials):
        loader.select([member])
        model, stored = (
            _ensemble(trial, loader, runtime, study) if trial.members else _baseline(trial, loader)
        )
        (scores,), (details,) = _scores(trial, model, loader)
        result = _result(trial, scores, details, None)
        if _place(trial) == min(map(_place, trials)):
            (result,) = _with_previews([trial], [result], model, loader)
        if robustness := _robustness([trial], model, loader)[0]:
            result = _with_robustness(result, robustness | {"trained_on": []})
        if networks:
            result = replace(result, epochs=trial.config.trainer.length)
        yield Outcome(result, partial(_weights, trial, data, stored, details))


def _baseline(trial: Trial, loader: Loader) -> tuple[Predictor, Stored | None]:
    return task_named(trial.task).fit_baseline(trial.config, loader)


def _ensemble(
    ensemble: Trial, loader: Loader, runtime: Runtime, study: Study | None
) -> tuple[Predictor, Stored | None]:
    task, members = task_named(ensemble.task), ensemble.member_trials()
    if is_baseline(ensemble.config):
        models, parts = zip(*(_baseline(member, loader) for member in members), strict=True)
        outputs = [model.output for model in models]
    else:
        parts = tuple(_kept_or_trained(member, runtime, study) for member in members)
        outputs = [task.restore(weights, loader) for weights in parts]
    model = Predictor(
        task.combine(outputs), lambda x: torch.full_like(x[..., :1], torch.nan)
    )  # it has no code
    if not all(parts):
        return model, None
    tensors = {
        f"member {i}.{name}": tensor for i, part in enumerate(parts) for name, tensor in part.tensors.items()
    }
    return model, Stored([block for part in parts for block in part.blocks], tensors)


def _kept_or_trained(trial: Trial, runtime: Runtime, study: Study | None) -> Weights:
    """A trial that came from a pack, or kept no weights, is trained again."""
    if study and study.weights_file(trial.id).exists():
        return Weights.load(study.weights_file(trial.id))
    weights = train_stack([trial], replace(runtime, checkpoints=None))[1](0)
    assert weights is not None
    return weights


def _weights(trial: Trial, data: StackDataModule, stored: Stored | None, details: Details) -> Weights | None:
    if stored is None:
        return None
    scaler, dataset = data.splits[trial.seed, trial.fold][1], data.dataset
    classes, columns, tensors = list(dataset.classes), list(dataset.columns), stored.tensors | details.tensors
    return Weights(trial.task, stored.blocks, classes, columns, scaler, tensors, dataset.schema)


def _scores(trial: Trial, model: Predictor, loader: Loader) -> tuple[list[Figures], list[Details]]:
    """For each member, every metric that its rows allow. Refits and pools have no validation score."""
    figures: list[Figures] = [{} for _ in loader.member_splits]
    task = task_named(trial.task)
    parts: tuple[Part, ...] = (
        ("val", "test") if task.validates(trial.config) and not trial.parent else ("test",)
    )
    for part in parts:
        found = task.predictions(model, loader, part, trial.config)
        for metric in trial.scoring:
            values = found.measure(metric).tolist()
            for own, value, measurable in zip(figures, values, found.measurable(metric), strict=True):
                own |= {f"{part}_{metric.name}": _finite(value)} if measurable else {}
    return figures, found.details()


def _robustness(trials: Sequence[Trial], model: Predictor, loader: Loader) -> list[Robustness]:
    trial = trials[0]
    return (
        task_named(trial.task).robustness(model, loader, trial).found
        if trial.is_stressed
        else [{}] * len(trials)
    )


def _with_robustness(result: Result, robustness: Robustness) -> Result:
    if result.status != "ok":
        return result
    return replace(
        result, robustness=robustness, metrics=result.metrics | {"test_corrupted": mean_score(robustness)}
    )


def _result(trial: Trial, figures: Figures, details: Details, history: History | None) -> Result:
    """`history` is None for a baseline or an ensemble."""
    result = Result(status="diverged")
    val, val_loss, best_epoch = figures.get(f"val_{trial.metric.name}"), None, None
    if history:
        curves = {name: [_short(value) for value in curve] for name, curve in history.curves.items()}
        result = replace(result, epochs=history.epochs, curves=curves)
        val_loss, best_epoch = history.best[1], history.best_epoch
        if history.final:
            val = _finite(trial.metric.sign * history.best[0])
    if trial.choice:
        val, val_loss = trial.choice.val_error, trial.choice.val_loss
    test = figures.get(f"test_{trial.metric.name}")
    if history and history.diverged:
        return result
    validated = task_named(trial.task).validates(trial.config)
    needed = {"validation": val} if validated else {}
    needed |= {"test": test} if f"test_{trial.metric.name}" in figures else {}
    for part in (part for part, value in needed.items() if value is None):
        return replace(result, error=f"{trial.metric.name} is not a finite number on the {part} rows.")
    if not validated:
        val = val_loss = None
    else:
        figures = figures | {f"val_{trial.metric.name}": val}
    return replace(
        result,
        status="ok",
        val_error=val,
        val_loss=val_loss,
        test_error=test,
        best_epoch=best_epoch,
        metrics=figures | {name: _finite(value) for name, value in details.figures.items()},
        timeline=details.timeline,
    )


def _floors(trial: Trial, data: StackDataModule) -> dict[tuple[int, int | None], float | None]:
    """By seed and fold, the test score of a model that has learned nothing. Such a one has no code."""
    keys, task, loader = list(dict.fromkeys(data.members)), task_named(trial.task), data.loader
    if trial.metric.takes == "codes":
        return dict.fromkeys(keys)
    loader.select([data.members.index(key) for key in keys])
    trivial = fitted([resolve_name(task.trivial)() for _ in keys], loader, task.baseline_output)
    scores = task.predictions(trivial, loader, "test", trial.config).measure(trial.metric)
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
