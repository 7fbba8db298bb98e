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
from aebench.metrics.catalog import OF_LOGS
from aebench.metrics.predictions import Details, Predictions, measured
from aebench.metrics.ranges import BUFFER_ROWS, EventCounts, buffer_for, count_events, volume_under_surface
from aebench.spec.config import Threshold
from aebench.spec.metric import Metric

OF_FALSE = ("false_alarms", "false_events")  # the metrics that need no anomaly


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
        suits = bool(self.loader.dataset.log) or metric.name not in OF_LOGS
        return [
            bool(suits and not truth.all() and (truth.any() or metric.name in OF_FALSE)) for truth in truths
        ]

    def each(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        """A stretch of a log that is shorter than a window has no scores, and is left out."""
        pairs = []
        for own in self.scores:
            known = ~np.isnan(own.scores)
            kept = known if self.loader.dataset.log and known.any() else slice(None)
            pairs.append((own.anomalous[kept], own.scores[kept]))
        return measured(function, pairs)

    def each_class(self, function: Callable[[np.ndarray, np.ndarray], float]) -> Tensor:
        return measured(
            function, [(own.anomalous, flags) for own, flags in zip(self.scores, self.flags, strict=True)]
        )

    def details(self) -> list[Details]:
        found = []
        for member, held_out in enumerate(self.held_out):
            threshold = threshold_for(held_out, self.rule)
            kept = {"held_out": held_out, "threshold": threshold, "margin": self.rule.margin}
            tensors = {
                f"detector.{name}": torch.tensor(value, dtype=torch.float64)[None]
                for name, value in kept.items()
            }
            found.append(Details(self.counts(member) | {"threshold": threshold}, tensors, {}))
        return found

    def counts(self, member: int) -> dict[str, float]:
        """Of rows and, in a log, of events. They let anyone pool F1 or events over several files."""
        cells = np.bincount(2 * self.scores[member].anomalous + self.flags[member], minlength=4)
        names = ("true_negatives", "false_positives", "false_negatives", "true_positives")
        events = self.events[member]._asdict() if self.loader.dataset.log else {}
        return dict(zip(names, cells.tolist(), strict=True)) | events

    @cached_property
    def events(self) -> list[EventCounts]:
        """Each member's, summed over the machines of the log."""
        log, found = self.loader.dataset.log, []
        assert log
        for own, flags in zip(self.scores, self.flags, strict=True):
            bounds = 1 + np.flatnonzero(np.diff(log.machine[own.rows]))
            counts = map(count_events, np.split(own.anomalous, bounds), np.split(flags, bounds))
            found.append(EventCounts(*map(sum, zip(*counts, strict=True))))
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


def average_precision(found: Scored) -> Tensor:
    from sklearn.metrics import average_precision_score

    return found.each(average_precision_score)


def false_alarms(found: Scored) -> Tensor:
    """The share of the normal rows that is flagged."""
    return found.each_class(lambda anomalous, flags: flags[anomalous == 0].mean())


def vus_pr(found: Scored) -> Tensor:
    """The widest buffer comes from the first channel of the scored rows, as in TSB-AD."""
    log = found.loader.dataset.log
    assert log
    buffers = (buffer_for(log.values[own.rows[:BUFFER_ROWS], 0].astype(float)) for own in found.scores)
    pairs = (
        (own.anomalous, np.nan_to_num(own.scores) if np.isfinite(own.scores).any() else own.scores, buffer)
        for own, buffer in zip(found.scores, buffers, strict=True)
    )
    return measured(volume_under_surface, pairs)


def events_caught(found: Scored) -> Tensor:
    """The share of the runs of anomalous rows that hold a flag."""
    return torch.tensor(
        [own.caught_events / (own.labelled_events or np.nan) for own in found.events], dtype=torch.float64
    )


def delay(found: Scored) -> Tensor:
    """The mean number of rows from the start of such a run to its first flag, or else to its end."""
    return torch.tensor(
        [own.delay_rows / (own.labelled_events or np.nan) for own in found.events], dtype=torch.float64
    )


def false_events(found: Scored) -> Tensor:
    """The events with no anomalous row, in 1,000 rows."""
    pairs = zip(found.events, found.scores, strict=True)
    return torch.tensor(
        [1000 * counts.needless_events / len(own.rows) for counts, own in pairs], dtype=torch.float64
    )
