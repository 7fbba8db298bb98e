"""A log's predictions. They are made by the very code that `aebench-apply` runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from aebench.datamodules.logs.times import seconds
from aebench.metrics.anomalies import Scored, Scores
from aebench.metrics.predictions import Details
from aebench.spec.config import Config
from aebench.spec.preview import Preview
from aebench.tasks.anomaly.fleet import Fleet
from aebench.tasks.anomaly.preview import preview_of
from aebench.tasks.anomaly.stream import Readings, Watched
from aebench.tasks.anomaly.training import LogModel

TIMELINE_POINTS = 400


@dataclass
class Monitored(Scored):
    """Each part is watched on its own, as a new file would be."""

    config: Config

    @cached_property
    def scores(self) -> list[Scores]:
        return [
            Scores(self.anomalous[rows].astype(int), self._joined(member, "score"), rows)
            for member, rows in enumerate(map(self._rows, self._members(self.part)))
        ]

    @cached_property
    def flags(self) -> list[np.ndarray]:
        return [self._joined(member, "flags").astype(int) for member in range(len(self.scores))]

    def details(self) -> list[Details]:
        found = []
        for member, own in enumerate(self.scores):
            fleet, timeline = self._fleet(member), self._timeline(own, self._joined(member, "ratio"))
            figures = self.counts(member) | {"threshold": fleet.monitors[0].threshold.item()}
            found.append(Details(figures, fleet.tensors(), timeline))
        return found

    def preview(self, member: int) -> Preview:
        fleet, rows = self._fleet(member), self._by_machine(member)
        explained = {
            machine: fleet.stream(machine).explained(watched)
            for machine, watched in self._watched(member).items()
        }
        return {"events": preview_of(fleet, explained, {m: self.anomalous[own] for m, own in rows.items()})}

    def _timeline(self, own: Scores, ratios: np.ndarray) -> dict[str, list[Any]]:
        """Each point stands for a run of rows, with their highest score, so that no alarm is lost."""
        log = self.loader.dataset.log
        assert log
        starts = np.arange(0, len(own.rows), math.ceil(len(own.rows) / TIMELINE_POINTS))
        axis, times = "row", own.rows[starts]
        if log.times is not None and len(log.machines) < 2:
            axis, times = "unix_time" if log.times.dtype.kind == "M" else "time", seconds(log.times[times])

        def highest(values: np.ndarray) -> list[float | None]:
            return [
                float(f"{top:.3g}") if np.isfinite(top) else None for top in np.fmax.reduceat(values, starts)
            ]

        labels = np.maximum.reduceat(own.anomalous, starts).tolist()
        return {axis: times.tolist(), "score": highest(own.scores), "alarm": highest(ratios), "label": labels}

    def _joined(self, member: int, name: str) -> np.ndarray:
        return np.concatenate([getattr(own, name) for own in self._watched(member).values()])

    def _by_machine(self, member: int) -> dict[int, np.ndarray]:
        log = self.loader.dataset.log
        assert log
        rows = self._rows(self._members(self.part)[member])
        return {int(machine): rows[log.machine[rows] == machine] for machine in np.unique(log.machine[rows])}

    def _fleet(self, member: int) -> Fleet:
        loader, model = self.loader, self._model
        facts = loader.dataset, self.config, loader.member_splits[member], loader.device
        return self._kept(member, partial(Fleet.fit, model.views, model.members[member], *facts))

    def _watched(self, member: int) -> dict[int, Watched]:
        def watch(machine: int, rows: np.ndarray) -> Watched:
            log = self.loader.dataset.log
            assert log
            readings = Readings.of(log, rows)
            readings.breaks[1:] = (np.diff(rows) > 1) | (
                log.opens[rows[1:]] & (not self.config.data.test_all)
            )
            return self._fleet(member).stream(machine, explained=False).push(readings)

        return self._kept(
            (member, self.part), lambda: {m: watch(m, rows) for m, rows in self._by_machine(member).items()}
        )

    @property
    def _model(self) -> LogModel:
        assert isinstance(self.model.output, LogModel)
        return self.model.output

    def _kept(self, key: object, make: Callable[[], Any]) -> Any:
        if key not in self._model.results:
            self._model.results[key] = make()
        return self._model.results[key]
