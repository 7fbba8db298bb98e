"""Metrics of anomaly scores. A log is scored row by row, whatever its windows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Part
from aebench.metrics.predictions import Details, Predictions, measured
from aebench.spec.config import Threshold
from aebench.spec.metric import Metric

TIMELINE_POINTS = 400


class Scores(NamedTuple):
    """One member's, on one part."""

    anomalous: np.ndarray  # the truth: 0 or 1
    scores: np.ndarray
    rows: np.ndarray  # their numbers in the table or log


def threshold_for(held_out: np.ndarray, rule: Threshold) -> float:
    """The chance that a new normal row exceeds the k-th of n ascending scores is at most 1 - k / (n + 1)."""
    rank = math.ceil((len(held_out) + 1) * (1 - rule.false_alarms) - 1e-9)
    return rule.margin * float(held_out[min(rank, len(held_out)) - 1])


@dataclass
class Scored(Predictions):
    """The model's output is a score for each row or window: (member, row)."""

    anomalous: np.ndarray  # of each row of the table or log
    rule: Threshold

    @property
    def classes(self) -> int:
        return 2

    def filled(self, batch: Batch) -> Tensor:
        """The rows that are scored."""
        return batch.x

    def loss(self) -> Tensor:
        """The mean log score of normal rows, less that of anomalies."""

        def overlap(anomalous: np.ndarray, scores: np.ndarray) -> float:
            logs = np.log(scores + np.finfo(float).tiny)
            return logs[anomalous == 0].mean() - logs[anomalous == 1].mean()

        return self.each(overlap)

    def measurable(self, metric: Metric) -> list[bool]:
        """Only false alarms can be counted where all rows are normal."""
        truths = [self.anomalous[self._rows(split_rows)] for split_rows in self._members(self.part)]
        return [bool(not truth.all() and (truth.any() or metric.name == "false_alarms")) for truth in truths]

    def each(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        return measured(function, [(own.anomalous, own.scores) for own in self.scores])

    def each_class(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        return measured(
            function, [(own.anomalous, flags) for own, flags in zip(self.scores, self.flags, strict=True)]
        )

    def details(self) -> list[Details]:
        """The counts let anyone pool F1 over several files."""
        found = []
        for own, flags, held_out in zip(self.scores, self.flags, self.held_out, strict=True):
            threshold, cells = (
                threshold_for(held_out, self.rule),
                np.bincount(2 * own.anomalous + flags, minlength=4),
            )
            counts = dict(
                zip(
                    ("true_negatives", "false_positives", "false_negatives", "true_positives"),
                    cells.tolist(),
                    strict=True,
                )
            )
            kept = {"held_out": held_out, "threshold": threshold, "margin": self.rule.margin}
            tensors = {
                f"detector.{name}": torch.tensor(value, dtype=torch.float64)[None]
                for name, value in kept.items()
            }
            found.append(Details(counts | {"threshold": threshold}, tensors, self._timeline(own)))
        return found

    @cached_property
    def scores(self) -> list[Scores]:
        return self._score(self.part)

    @cached_property
    def held_out(self) -> list[np.ndarray]:
        """The scores of the normal validation rows, ascending."""
        found = self.scores if self.part == "val" else self._score("val")
        return [np.sort(own.scores[own.anomalous == 0]) for own in found]

    @cached_property
    def flags(self) -> list[np.ndarray]:
        thresholds = [threshold_for(held_out, self.rule) for held_out in self.held_out]
        return [(own.scores > most).astype(int) for own, most in zip(self.scores, thresholds, strict=True)]

    @torch.no_grad()
    def _score(self, part: Part) -> list[Scores]:
        found, log = [], self.loader.dataset.log
        outputs = self._gather(part, lambda batch: (self.model.output(self.filled(batch)),))
        for (scores,), numbers in zip(outputs, self._members(part), strict=True):
            rows = self._rows(numbers)
            by_row = log.per_row(scores, numbers)[rows] if log else scores
            found.append(Scores(self.anomalous[rows].astype(int), by_row, rows))
        return found

    def _members(self, part: Part) -> list[np.ndarray]:
        return [getattr(split, part) for split, _ in self.loader.member_splits]

    def _rows(self, numbers: np.ndarray) -> np.ndarray:
        return log.covered(numbers) if (log := self.loader.dataset.log) else numbers

    def _timeline(self, own: Scores) -> dict[str, list[float]]:
        """Each point stands for a run of rows, with their highest score, so that no alarm is lost."""
        log = self.loader.dataset.log
        if not log or not np.isfinite(own.scores).all():
            return {}
        starts = np.arange(0, len(own.rows), math.ceil(len(own.rows) / TIMELINE_POINTS))
        axis, times = "row", own.rows[starts]
        if log.times is not None:
            axis, times = "time", log.times[times]
        if times.dtype.kind == "M":
            axis, times = "unix_time", (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return {
            axis: times.tolist(),
            "score": [float(f"{score:.3g}") for score in np.maximum.reduceat(own.scores, starts)],
            "label": np.maximum.reduceat(own.anomalous, starts).tolist(),
        }


def average_precision(found: Scored) -> Tensor:
    from sklearn.metrics import average_precision_score

    return found.each(average_precision_score)


def false_alarms(found: Scored) -> Tensor:
    """The share of the normal rows that is flagged."""
    return found.each_class(lambda anomalous, flags: flags[anomalous == 0].mean())
