"""Training a detector's networks and fitting its baselines: for a log, once for each length of window."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Loader, Part
from aebench.datamodules.logs import windows
from aebench.datamodules.scaling import Scaler
from aebench.datamodules.splits import Split
from aebench.methods.neighbours import Neighbours
from aebench.methods.references import Baseline
from aebench.metrics.predictions import Map, Predictions, Predictor
from aebench.spec.config import Config
from aebench.tasks.anomaly.scoring import (
    OpaqueScorer,
    ResidualScore,
    ScoredDespiteGaps,
    Scorer,
    stored_scorer,
)
from aebench.tasks.anomaly.splitting import anomalies
from aebench.tasks.anomaly.views import View, prefix, views_of
from aebench.tasks.base import Stored
from aebench.training.assemble import build_baseline
from aebench.training.baselines import fitted
from aebench.training.session import Trained, Training


@dataclass
class LogModel:
    """Stands for the output of a log's `Predictor`, which is no function of one window."""

    views: Sequence[View]
    members: Sequence[Sequence[Sequence[Scorer]]]  # (member of the stack, view, trial of the ensemble)
    results: dict[object, Any] = field(default_factory=dict)  # kept, since a preview asks for them again

    def as_predictor(self) -> Predictor:
        return Predictor(cast(Map, self), lambda x: torch.full_like(x[..., :1], torch.nan))


def train(training: Training) -> Trained:
    whole = training.loader
    if not (log := whole.dataset.log):
        return _train_view(training, 0)
    views, found = views_of(training.config, log.window), []
    for number, view in enumerate(views):
        training.loader = loader_for(view, whole)
        found.append(_train_view(training, number))
    training.loader = training.data.loader = whole

    def scorer(member: int, view: int) -> Scorer:
        own = {name: tensor[member : member + 1].cpu() for name, tensor in found[view].weights.items()}
        return stored_scorer(training.blocks[view], own)

    trained = found[0]
    members = [
        [[scorer(member, view)] for view in range(len(views))] for member in range(len(training.trials))
    ]
    trained.score_anew(LogModel(views, members).as_predictor())
    trained.weights = {prefix(i) + name: t for i, own in enumerate(found) for name, t in own.weights.items()}
    for member, histories in enumerate(zip(*(own.histories for own in found), strict=True)):
        trained.histories[member] = next((own for own in histories if own.diverged), histories[0])
    return trained


def _train_view(training: Training, number: int) -> Trained:
    config = training.config

    def predict(model: Predictor, loader: Loader, part: Part) -> Predictions:
        scores = model._replace(output=ResidualScore(model.output, loader))
        return ScoredDespiteGaps(scores, loader, part, anomalies(loader.dataset, config), config.threshold)

    method = training.start(number)
    fit = training.fit_to_best if config.selection == "labels" else training.fit_to_end
    trained = fit(f"train{number or ''}", method, method.net, predict)
    score = ResidualScore(method.net, training.loader)
    trained.model = trained.model._replace(output=score)
    trained.weights = method.state_dict(prefix="method.") | score.whitening.state_dict(prefix="whitening.")
    return trained


def fit_baseline(config: Config, loader: Loader) -> tuple[Predictor, Stored | None]:
    """Only PCA and k-NN can be stored."""
    if not (log := loader.dataset.log):
        baseline = build_baseline(config)
        model, tensors = fitted([baseline], loader, "score"), _tensors_of(baseline)
        return model, Stored([], tensors) if tensors else None
    views, scorers, tensors = views_of(config, log.window), [], {}
    for number, view in enumerate(views):
        baseline = build_baseline(config)
        model = fitted([_Centred(baseline) if view.centred else baseline], loader_for(view, loader), "score")
        own = _tensors_of(baseline)
        scorers.append([stored_scorer(None, own) if own else OpaqueScorer(model.output, log.values.shape[1])])
        tensors |= {prefix(number) + name: tensor for name, tensor in own.items()}
    return LogModel(views, [scorers]).as_predictor(), Stored([], tensors) if tensors else None


def _tensors_of(baseline: Baseline) -> dict[str, Tensor]:
    if isinstance(baseline, Neighbours) and type(baseline).score is Neighbours.score:
        return {
            "neighbours.rows": torch.tensor(baseline.rows)[None],
            "neighbours.k": torch.tensor([baseline.k]),
        }
    whitening = getattr(baseline, "whitening", None)
    return whitening.state_dict(prefix="whitening.") if whitening else {}


class _Centred(Baseline):
    """Fits another baseline to centred windows. Those that it scores are centred already."""

    def __init__(self, baseline: Baseline) -> None:
        self.baseline = baseline

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        vars(self.baseline).update({key: value for key, value in vars(self).items() if key != "baseline"})
        series = x.reshape(len(x), *self.shape)
        self.baseline.fit((series - series.mean(2, keepdims=True)).reshape(x.shape), y)

    def score(self, x: np.ndarray) -> np.ndarray:
        return self.baseline.score(x)


class CentredLoader(Loader):
    def _gather(self, rows: Tensor, only: int | None = None) -> Tensor:
        series = super()._gather(rows, only).unflatten(-1, self.dataset.shape)
        return (series - series.mean(-1, keepdim=True)).flatten(-2)


def loader_for(view: View, whole: Loader) -> Loader:
    """The windows of this view that lie within the rows of each of `whole`'s parts, scaled alike."""
    long = whole.dataset.log
    assert long and whole.dataset.schema and whole.dataset.schema.timeline
    line = whole.dataset.schema.timeline
    if view == View(long.window):
        return whole
    dataset = windows.cut(whole.dataset, view.length, min(line.stride, view.length))
    log = dataset.log
    assert log

    def within(part: np.ndarray) -> np.ndarray:
        outside = np.ones(len(log.values), bool)
        outside[long.covered(part)] = False
        return np.flatnonzero(~log.holding(outside))

    splits = {}
    for key in dict.fromkeys(whole.member_keys):
        split, scaler = whole.splits[key]
        arrays = (np.repeat(own[..., :: long.window], view.length, -1) for own in vars(scaler).values())
        splits[key] = Split(*map(within, (split.train, split.val, split.test))), Scaler(*arrays)
    kind = CentredLoader if view.centred else Loader
    return kind(dataset, whole.member_keys, splits, whole.batch_size, whole.device, whole.dtype)
