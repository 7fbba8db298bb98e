"""A log's events, with the signals around the gravest, as plain values that a record can hold."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from aebench.datamodules.logs.times import seconds
from aebench.spec.preview import stored_array
from aebench.tasks.anomaly.events import Event, described, events_in
from aebench.tasks.anomaly.fleet import Fleet
from aebench.tasks.anomaly.stream import Watched

MOST_LISTED, MOST_DRAWN, MOST_MACHINES = 50, 6, 4
MOST_CHANNELS, POINTS = 4, 400  # of a chart
CONTEXT = 40  # the fewest rows that are shown on each side of an event


def preview_of(
    fleet: Fleet,
    watched: Mapping[int, Watched],
    labels: Mapping[int, np.ndarray] | None = None,
    *,
    listed: int = MOST_LISTED,
    drawn: int = MOST_DRAWN,
) -> dict[str, Any]:
    """Of each machine's rows. Its `events` come in order of gravity, and the first few have a `chart`."""
    found = [(machine, event) for machine, own in watched.items() for event in events_in(own)]
    found.sort(key=lambda pair: -_gravity(pair[1]))

    def chart(machine: int, rows: slice, channels: list[int]) -> dict[str, Any]:
        return _chart(fleet, machine, watched[machine], labels[machine] if labels else None, rows, channels)

    events = []
    for place, (machine, event) in enumerate(found[:listed]):
        own = described(event, fleet.schema, fleet.monitors[machine].threshold.item(), fleet.name(machine))
        own |= {"gravity": _gravity(event)}
        if labels and any(marked.any() for marked in labels.values()):
            own["labelled"] = bool(labels[machine][event.first : event.last + 1].any())
        if place < drawn:
            around = max(CONTEXT, event.last - event.first)
            rows = slice(max(0, event.first - 2 * around), event.last + around + 1)
            own["chart"] = chart(machine, rows, event.channels)
        events.append(own)
    overviews = []
    for machine in list(dict.fromkeys([*(machine for machine, _ in found), *watched]))[:MOST_MACHINES]:
        blamed = [channel for own, event in found if own == machine for channel in event.channels[:1]]
        channels = list(dict.fromkeys([*blamed, *range(len(fleet.schema.features))]))
        overviews.append(chart(machine, slice(None), sorted(channels[:MOST_CHANNELS])))
    return {
        "rows": sum(len(own.flags) for own in watched.values()),
        "flagged": sum(int(own.flags.sum()) for own in watched.values()),
        "count": len(found),
        "events": events,
        "overviews": overviews,
    }


def _gravity(event: Event) -> float:
    """Long events come first, and of those that are about as long, the ones with the highest peak."""
    return round(event.rows * (1 + math.log(np.fmax(1, event.peak))), 2)


def _chart(
    fleet: Fleet, machine: int, watched: Watched, labels: np.ndarray | None, rows: slice, channels: list[int]
) -> dict[str, Any]:
    """In a long run of rows a point stands for several, with their lowest and highest values."""
    assert watched.expected is not None
    monitor, times = fleet.monitors[machine], watched.readings.times[rows]
    starts = np.arange(0, len(times), math.ceil(len(times) / POINTS))
    limits = [(own + monitor.offset).tolist() for own in (monitor.checks.low, monitor.checks.high)]
    meters = [field.meter for field in fleet.schema.fields for _ in range(field.width)]

    def extremes(values: np.ndarray) -> Any:
        return stored_array(np.stack([end.reduceat(values[rows], starts) for end in (np.fmin, np.fmax)]))

    def marks(marked: np.ndarray) -> list[int]:
        return np.flatnonzero(np.maximum.reduceat(marked[rows], starts)).tolist()

    signals = [
        {
            "name": fleet.schema.features[channel] + " (a step)" * bool(meters[channel]),
            "values": extremes(watched.readings.values[:, channel]),
            "expected": extremes(watched.expected[:, channel]),
            "limits": [own[channel] for own in limits if math.isfinite(own[channel])],
        }
        for channel in channels[:MOST_CHANNELS]
    ]
    threshold = monitor.threshold.item()
    return {
        "machine": fleet.name(machine),
        "axis": "date" if times.dtype.kind == "M" else "time" if fleet.line.time else "row",
        "times": seconds(times[starts]).tolist(),
        "signals": signals,
        "log_alarm_score": extremes(np.log10(watched.ratio.clip(1e-3) * threshold)),
        "threshold": threshold,
        "flagged": marks(watched.flags),
        "labelled": [] if labels is None else marks(labels),
    }
