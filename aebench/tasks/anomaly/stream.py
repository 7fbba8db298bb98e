"""One machine's rows as they come. A whole file is a stream that comes at once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch

from aebench.datamodules.logs.log import Log
from aebench.datamodules.logs.times import seconds
from aebench.datamodules.schema import Schema
from aebench.inference.reading import NewRows
from aebench.tasks.anomaly.forecast import MOST_INPUTS, Forecast
from aebench.tasks.anomaly.monitor import Monitor
from aebench.tasks.anomaly.reasons import Reason

CLOCK_CHANGE = 3600  # a step back of up to so many seconds does not end a stretch


@dataclass(frozen=True)
class Readings:
    """Rows of one machine, in order."""

    values: np.ndarray  # (row, channel)
    missing: np.ndarray  # (row, channel)
    times: np.ndarray  # (row,) datetime64, or numbers; in a log with no times, the rows' own
    breaks: np.ndarray  # (row,): where a stretch begins although the time shows no pause
    unseen: Mapping[int, np.ndarray]  # by channel, (row,): a new category or None

    @classmethod
    def of(cls, log: Log, rows: np.ndarray, unseen: Mapping[int, np.ndarray] | None = None) -> Self:
        """`unseen` is for all rows of the log."""
        return cls(
            log.values[rows].astype(float),
            log.missing[rows],
            rows if log.times is None else log.times[rows],
            np.zeros(len(rows), bool),
            {channel: texts[rows] for channel, texts in (unseen or {}).items()},
        )

    def only(self, rows: np.ndarray) -> "Readings":
        unseen = {channel: texts[rows] for channel, texts in self.unseen.items()}
        return Readings(self.values[rows], self.missing[rows], self.times[rows], self.breaks[rows], unseen)


def readings_in(rows: NewRows, schema: Schema) -> dict[int, Readings]:
    """Of each machine that a file has rows of."""
    log = rows.log
    assert log
    spans, unseen = enumerate(log.spans), unseen_in(rows, schema)
    return {m: Readings.of(log, np.arange(s.start, s.stop), unseen) for m, s in spans if s.stop > s.start}


def unseen_in(rows: NewRows, schema: Schema) -> dict[int, np.ndarray]:
    """By a column's first channel, for each row of the log: a category that training never saw, or None."""
    log = rows.log
    assert log
    found = {}
    for column, channels in zip(schema.fields, schema.slices, strict=True):
        if (texts := rows.unseen.get(schema.columns[column.place])) is not None:
            marked = texts.astype(bool) & (log.row_of >= 0)
            found[channels.start] = np.full(len(log.values), None, object)
            found[channels.start][log.row_of[marked]] = texts[marked]
    return found


@dataclass(frozen=True)
class Watched:
    """What a monitor made of some `readings`. `Alarms` explains the first five."""

    score: np.ndarray
    shares: np.ndarray
    ratio: np.ndarray
    reasons: np.ndarray
    blame: np.ndarray
    pauses: np.ndarray  # (row,): the time without rows before it, where that is an alarm, and otherwise 0
    readings: Readings
    expected: np.ndarray | None = None  # (row, channel)

    @property
    def flags(self) -> np.ndarray:
        return self.reasons.max(1) > 0


class Stream:
    """It keeps only the few rows that later results depend on."""

    def __init__(self, monitor: Monitor, pause: float | None, forecast: Forecast | None = None) -> None:
        """A step longer than `pause` ends a stretch. With a `forecast`, results say what was expected."""
        self.monitor, self.pause, self.forecast = monitor, pause or np.inf, forecast
        channels = len(monitor.scale)
        self.values, self.missing = np.empty((0, channels)), np.empty((0, channels), bool)
        self.age = np.empty(0, np.int64)
        self.time: np.generic | None = None  # of the last row
        self._past: np.ndarray | None = None
        self._earlier: Readings | None = None

    def continue_from(self, earlier: Readings, timed: bool) -> None:
        """Those of the `earlier` rows that come before the first new one will be its past."""
        self._earlier = earlier if timed else replace(earlier, times=np.arange(-len(earlier.times), 0))

    @torch.no_grad()
    def push(self, new: Readings, hindsight: bool = True) -> Watched:
        """With `hindsight`, a row's score also draws on the later ones among these rows."""
        earlier, self._earlier = self._earlier, None
        if earlier and len(past := np.flatnonzero(earlier.times < new.times[0])):
            self.push(earlier.only(past[-self.monitor.memory - MOST_INPUTS :]), hindsight=False)
        first, monitor = len(self.age), self.monitor
        steps = np.diff(seconds(new.times, new.times[0] if self.time is None else self.time), prepend=0)
        breaks = new.breaks | (steps > self.pause) | (steps < -max(self.pause, CLOCK_CHANGE))
        age = ages(breaks, self.age[-1] + 1 if first else 0)
        held = [
            np.concatenate(pair)
            for pair in ((self.values, new.values), (self.missing, new.missing), (self.age, age))
        ]
        alarms = monitor(*(torch.from_numpy(own).to(monitor.scale.device) for own in held), first, hindsight)
        kept: list[Any] = [own[-monitor.memory :].copy() for own in held]
        self.values, self.missing, self.age = kept
        self.time = new.times[-1]

        pauses = np.where((steps > float(monitor.checks.pause)) & ~new.breaks, steps, 0)
        watched = Watched(*(own.cpu().numpy() for own in alarms), pauses, new)  # type: ignore[call-arg]
        watched.reasons[pauses > 0] = Reason.no_data
        for channel, texts in new.unseen.items():
            watched.reasons[texts.astype(bool), channel] = Reason.unseen
        return self.explained(watched) if self.forecast else watched

    def explained(self, watched: Watched) -> Watched:
        """With what was expected of these rows, which follow those that were explained last."""
        assert self.forecast
        scale, shift = (
            self.monitor.scale.cpu().numpy(),
            (self.monitor.shift + self.monitor.offset).cpu().numpy(),
        )
        rows = (watched.readings.values - shift) / scale
        past = self.forecast.start(rows[0]) if self._past is None else self._past
        suspect = (watched.reasons > 0) & (watched.pauses == 0)[:, None]
        expected, self._past = self.forecast.expected(past, rows, suspect)
        return replace(watched, expected=expected * scale + shift)


def ages(breaks: np.ndarray, first: int = 0) -> np.ndarray:
    """(row,): how many rows of its stretch come before each. `first` is that number for the first row."""
    rows = np.arange(len(breaks))
    return rows - np.maximum.accumulate(np.where(breaks, rows, -first))
