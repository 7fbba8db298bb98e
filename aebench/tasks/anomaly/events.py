"""Flags merged into events, each with its reason, its peak and the sensors at fault."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from aebench.datamodules.logs.steps import describe
from aebench.datamodules.schema import Schema
from aebench.metrics.ranges import QUIET_ROWS, merged
from aebench.tasks.anomaly.reasons import OF_SENSORS, Reason
from aebench.tasks.anomaly.stream import Watched

COLUMNS = ("start", "end", "reason", "peak", "columns", "peak_time", "rows", "value", "expected", "detail")
# A dead sensor must not hide what the others see, so each of these kinds has events of its own.
KINDS = ((Reason.score, Reason.unseen), *((reason, reason) for reason in OF_SENSORS))
LEAST_BLAME = 0.3  # of the likeliest channel's, for another to be named
MOST_DETAILS = 3


@dataclass
class Event:
    """Its arrays have one value a channel."""

    first: int  # rows since the stream began
    last: int
    start: Any  # the times of those two rows
    end: Any
    reasons: np.ndarray  # the highest `Reason` of each channel
    blame: np.ndarray
    worst: np.ndarray  # (3, channel): the largest distance from the expected value, and both values
    rows: int = 0  # that are flagged
    peak: float = np.nan  # the highest alarm score, over the threshold
    peak_time: Any = None
    pause: float = 0
    unseen: dict[int, str] = field(default_factory=dict)

    @property
    def reason(self) -> Reason:
        return Reason(self.reasons.max())

    @property
    def channels(self) -> list[int]:
        """Those at fault, the likeliest first."""
        named = (self.reasons > Reason.score) | (self.blame >= LEAST_BLAME * self.blame.max())
        order = np.lexsort((-self.blame, -self.reasons))
        return [int(channel) for channel in order if named[channel] and self.reasons[channel]]


class EventTracker:
    """For one machine. An event is over once `QUIET_ROWS` rows have had no flag of its kind."""

    def __init__(self) -> None:
        self.open: dict[tuple[Reason, Reason], Event] = {}
        self.count = 0  # of the rows so far

    def push(self, watched: Watched) -> list[Event]:
        """The events that are over."""
        over = []
        for kind in KINDS if self.open or watched.reasons.any() else ():
            reasons = np.where(
                (watched.reasons >= kind[0]) & (watched.reasons <= kind[1]), watched.reasons, 0
            )
            for start, stop in zip(*merged(reasons.max(1) > 0), strict=True):
                if kind in self.open and self.count + start - self.open[kind].last > QUIET_ROWS:
                    over.append(self.open.pop(kind))
                if kind not in self.open:
                    self.open[kind] = _begun(
                        self.count + start, watched.readings.times[start], reasons.shape[1]
                    )
                _extend(self.open[kind], watched, reasons[start:stop], slice(start, stop), self.count)
            if kind in self.open and self.count + len(reasons) - self.open[kind].last > QUIET_ROWS:
                over.append(self.open.pop(kind))
        self.count += len(watched.reasons)
        return sorted(over, key=lambda event: event.first)

    def close(self) -> list[Event]:
        """The events that were still going on at the last row."""
        over, self.open = sorted(self.open.values(), key=lambda event: event.first), {}
        return over


def events_in(watched: Watched) -> list[Event]:
    tracker = EventTracker()
    return sorted(tracker.push(watched) + tracker.close(), key=lambda event: event.first)


def _begun(row: int, time: Any, channels: int) -> Event:
    worst = np.repeat([[-1.0], [np.nan], [np.nan]], channels, 1)
    return Event(row, row, time, time, np.zeros(channels, int), np.zeros(channels), worst, peak_time=time)


def _extend(event: Event, watched: Watched, reasons: np.ndarray, rows: slice, before: int) -> None:
    assert watched.expected is not None
    readings, marked = watched.readings, reasons > 0
    event.last, event.end = before + rows.stop - 1, readings.times[rows.stop - 1]
    event.rows += int(marked.any(1).sum())
    # A channel's worst value is sought only among the rows that have its gravest reason.
    event.worst[0, reasons.max(0) > event.reasons] = -1
    event.reasons = np.maximum(event.reasons, reasons.max(0))
    event.pause = max(event.pause, watched.pauses[rows].max() * (event.reason == Reason.no_data))
    ratio = np.where(marked.any(1), np.nan_to_num(watched.ratio[rows], nan=-1), -1)
    event.blame += (marked * np.nan_to_num(watched.blame[rows]) * ratio.clip(0)[:, None]).sum(0)
    if ratio.max() > np.nan_to_num(event.peak, nan=-1):
        event.peak, event.peak_time = ratio.max(), readings.times[rows][ratio.argmax()]
    values, expected = readings.values[rows], watched.expected[rows]
    distance = np.where(marked & (reasons == event.reasons), np.nan_to_num(np.abs(values - expected)), -1)
    worst = np.take_along_axis(np.stack([distance, values, expected]), distance.argmax(0)[None, None], 1)[
        :, 0
    ]
    event.worst = np.where(worst[0] > event.worst[0], worst, event.worst)
    for channel, texts in readings.unseen.items():
        for text in texts[rows][reasons[:, channel] == Reason.unseen][:1]:
            event.unseen.setdefault(channel, str(text))


def described(event: Event, schema: Schema, threshold: float, machine: str | None = None) -> dict[str, Any]:
    """A row of the file of events, in plain values."""
    assert schema.timeline
    fields = [field for field in schema.fields for _ in range(field.width)]
    details: dict[str, str] = {}
    for channel in event.channels:
        title, (_, value, expected) = schema.columns[fields[channel].place], event.worst[:, channel]
        if channel in event.unseen:
            detail = f"is {event.unseen[channel]!r}, which training never saw"
        elif event.reasons[channel] == Reason.no_data:
            detail = "has no values"
        elif fields[channel].levels:
            detail = "is in an unusual state"
        elif event.reasons[channel] == Reason.frozen:
            detail = f"stays at {value:.6g}"
        else:
            verb = "rises by" if fields[channel].meter else "reads"
            detail = "{} {} where {} was expected".format(verb, *_alike(value, expected))
        details.setdefault(title, f"{title} {detail}")
    sentences = list(details.values())[:MOST_DETAILS]
    if event.pause:
        sentences = [f"no rows for {describe(event.pause, schema.timeline)} before this one"]
    elif event.reason == Reason.no_data and len(details) > 1:
        sentences = [f"{len(details)} sensors have no values"]
    numbers = event.worst[1:, event.channels[0]]
    value, expected = (np.nan, np.nan) if fields[event.channels[0]].levels or event.pause else numbers
    row = (
        *(spelled(event.start), spelled(event.end), event.reason.name, _number(event.peak * threshold)),
        *(", ".join(details), spelled(event.peak_time), event.rows, _number(value), _number(expected)),
        "; ".join(sentences),
    )
    return dict(zip(COLUMNS, row, strict=True)) | ({} if machine is None else {"machine": machine})


def event_table(rows: Sequence[dict[str, Any]], fleet: bool) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=[*COLUMNS, *["machine"] * fleet])


def spelled(time: np.generic) -> str | int | float:
    if isinstance(time, np.datetime64):
        return str(pd.Timestamp(time))
    number = time.item()
    return int(number) if float(number).is_integer() else number


def _number(value: float) -> float | None:
    return float(f"{value:.7g}") if np.isfinite(value) else None


def _alike(value: float, expected: float) -> tuple[str, str]:
    """With enough digits to show how they differ."""
    size, gap = max(abs(value), abs(expected)), abs(value - expected)
    digits = int(np.clip(np.log10(size / gap) + 3, 3, 9)) if 0 < gap < np.inf else 3
    first, second = (f"{float(f'{number:.{digits}g}'):.9g}" for number in (value, expected))
    return first, second
