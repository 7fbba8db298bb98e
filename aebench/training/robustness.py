"""Scoring a stack's trained models on corrupted test rows. Nothing is chosen on these scores."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.metrics.corruptions import STRENGTHS, CorruptedLoader, kinds_for
from aebench.metrics.predictions import Predictions
from aebench.spec.metric import Metric

Robustness = dict[str, Any]  # as a record holds it


class Stress:
    """Collects each member's curves of the score against the strength of a corruption."""

    def __init__(self, predict: Callable[[Loader], Predictions], clean: Loader, metric: Metric) -> None:
        self.predict, self.metric, self.loader = predict, metric, CorruptedLoader(clean)
        self.found: list[Robustness] = [{"curves": {}} for _ in clean.member_keys]

    def add_corruptions(self) -> None:
        for kind in kinds_for(self.loader.dataset):
            self.add_curve(kind, STRENGTHS[kind], partial(self.loader.corrupt_by, kind))

    def add_curve(self, kind: str, strengths: Sequence[float], corrupt_by: Callable[[float], None]) -> None:
        scores: list[Tensor] = []
        for strength in strengths:
            corrupt_by(strength)
            scores.append(self.predict(self.loader).measure(self.metric))
        for own, curve in zip(self.found, torch.stack(scores, 1), strict=True):
            own["curves"][kind] = {"strengths": list(strengths), "scores": rounded(curve)}


def mean_score(robustness: Robustness) -> float | None:
    """Over the corruptions that every method is given, so without an attack on its own weights."""
    curves = robustness["curves"]
    scores = [score for kind in STRENGTHS if kind in curves for score in curves[kind]["scores"]]
    return None if None in scores else sum(scores) / len(scores)


def rounded(values: Tensor) -> list[float | None]:
    """JSON has no infinity, and six digits keep records small."""
    return [float(f"{value:.6g}") if value.isfinite() else None for value in values.cpu()]
