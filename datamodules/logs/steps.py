"""A log's usual step, and resampling to equal steps. No row is made of readings that came after its step."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from aebench.datamodules.files.text import check_size
from aebench.datamodules.logs import counters, times
from aebench.datamodules.logs.log import Log
from aebench.datamodules.schema import FOREVER, Schema, Timeline
from aebench.errors import UserError

LONG_PAUSE = 10  # in usual steps
SLACK = 0.25  # a step is steady if it is within this share of the usual one
STEADY = 2 / 3  # a series is steady if this share of its steps are
UNITS = {"d": 86400, "h": 3600, "min": 60, "s": 1}
ROUND_STEPS = (
    1,
    2,
    5,
    10,
    15,
    20,
    30,
    60,
    120,
    300,
    600,
    900,
    1200,
    1800,
    3600,
    7200,
    10800,
    21600,
    43200,
    86400,
)


def usual(steps: np.ndarray) -> float | None:
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else None


def steadiness(steps: np.ndarray, step: float | np.ndarray | None = None) -> float:
    """The share of the steps that are about `step`, or else their usual one."""
    step = (usual(steps) or 0) if step is None else step
    steady, known = np.abs(steps - step) <= SLACK * step, ~np.isnan(steps)
    return int(steady.sum()) / max(1, int(known.sum()))


def is_steady(steps: np.ndarray) -> bool:
    """Rows that share a coarse time do not count against it."""
    return not (steps > 0).any() or steadiness(steps[steps > 0]) >= STEADY


def between_readings(log: Log) -> np.ndarray:
    """The steps between each channel's own readings, which are longer if sensors write their own rows."""
    assert log.times is not None
    clock, series, found = times.seconds(log.times, log.times.min()), np.cumsum(log.opens), []
    for present in ~np.isnan(log.values[:, :: 1 + log.values.shape[1] // 64].T):
        found.append(np.diff(clock[present])[np.diff(series[present]) == 0])
    return np.concatenate(found)


def duration(key: str, given: object) -> float:
    """Seconds, from a number or from text such as 10min."""
    seconds = given
    if isinstance(given, str):
        try:
            seconds = pd.Timedelta(given.replace("d", "D") if given.endswith("d") else given).total_seconds()
        except ValueError:
            seconds = None
    if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not 0 < seconds < np.inf:
        raise UserError(f"{key} is a number of seconds above 0, or a time such as 10min, not {given!r}.")
    return seconds


def describe(step: float, line: Timeline) -> str:
    """Such as "10 min"."""
    if line.time_format == "number":
        return f"{step:g}"
    unit = next((unit for unit, size in UNITS.items() if step >= size), "s")
    return f"{step / UNITS[unit]:.3g} {unit}"


def on_grid(line: Timeline, when: np.ndarray, steps: np.ndarray, step: float | None) -> Timeline:
    """For resampling readings that are `steps` apart, to `step` or else a round number near theirs."""
    spacing = usual(steps) or step or 1
    if step is None:
        decade = 10 ** np.floor(np.log10(spacing))
        clocked = when.dtype.kind == "M" and 1 <= spacing <= ROUND_STEPS[-1]
        near = min(
            ROUND_STEPS if clocked else decade * np.array([1, 2, 5, 10]),
            key=lambda s: abs(np.log(s / spacing)),
        )
        step = float(f"{spacing:.6g}") if is_steady(steps) and abs(near / spacing - 1) > 0.02 else float(near)
    # Readings that scatter about fixed moments must not fall now on one side of a bound, now on the other.
    phase = np.nanmean(np.exp(2j * np.pi * (times.seconds(when) % step) / step))
    lead = step * (0.5 - np.angle(phase) / (2 * np.pi)) if abs(phase) > 0.5 else 0
    pause = line.pause or LONG_PAUSE * max(step, spacing)
    return line.changed(resampled=True, step=step, spacing=spacing, lead=float(lead), pause=max(pause, step))


def hold_for(steps: np.ndarray, step: float) -> int:
    """How many further rows a reading stands for: until the next one is overdue."""
    if not (steps > 0).any():
        return 0
    if is_steady(steps):
        return max(0, int(np.ceil(np.median(steps[steps > 0]) / step - 0.1)) - 1)
    return int(np.ceil(2 * np.quantile(steps[steps > 0], 0.99) / step))


def slots(when: np.ndarray, line: Timeline) -> np.ndarray:
    """The number of the step that each time lies in."""
    assert line.step
    return np.floor((times.seconds(when) + line.lead) / line.step + 1e-3).astype(np.int64)


def times_of(slot: np.ndarray, line: Timeline, like: np.ndarray) -> np.ndarray:
    assert line.step
    return (
        (slot * (line.step * 1e6)).round().astype(like.dtype) if like.dtype.kind == "M" else slot * line.step
    )


def resampled(log: Log, schema: Schema, reported: np.ndarray, file: Path) -> Log:
    """One row a step, with the mean of a quantity's readings, and the last of a category's or a counter's.

    `reported` (row, field) marks the readings, empty ones included. Each is held until the next is overdue.
    """
    line = schema.timeline
    assert line and line.step and line.pause and log.times is not None
    slot = slots(log.times, line)
    order = np.lexsort((slot, log.tested, log.machine))
    advance = np.diff(slot[order], prepend=0)
    place = np.empty(len(slot), np.int64)  # of each old row among the new ones
    place[order] = np.cumsum(np.where(log.opens | (advance * line.step > line.pause), 1, advance)) - 1
    what = f"cells in steps of {describe(line.step, line)} (see data.step)"
    check_size(file, int(place.max() + 1) * log.values.shape[1], what=what)
    rows = np.arange(place.max() + 1)
    before = order[np.searchsorted(place[order], rows, "right") - 1]
    new_slot = slot[before] + rows - place[before]
    new = replace(
        log,
        values=np.empty((len(rows), log.values.shape[1]), log.values.dtype),
        y=None if log.y is None else rarest(log.y, place, len(rows))[place[before]],
        times=times_of(new_slot, line, log.times),
        row_of=np.where(log.row_of < 0, -1, place[log.row_of]),
        machine=log.machine[before],
        tested=log.tested[before],
        totals={},
    )
    opening = np.maximum.accumulate(np.where(new.opens, rows, 0))

    def last(values: np.ndarray, present: np.ndarray) -> np.ndarray:
        found = np.full(len(rows), np.nan)
        steps, last_ones = np.unique(place[present][::-1], return_index=True)
        found[steps] = values[present][::-1][last_ones]
        return found

    def held(values: np.ndarray, field: int, most: int) -> np.ndarray:
        latest = np.full(len(rows), -1)
        fresh = place[reported[:, field]]
        latest[fresh] = fresh
        latest = np.maximum.accumulate(latest)
        return np.where((latest >= opening) & (new_slot - new_slot[latest] <= most), values[latest], np.nan)

    for number, (field, channels) in enumerate(zip(schema.fields, schema.slices, strict=True)):
        most = field.hold
        for channel in range(channels.start, channels.stop):
            values = log.totals.get(channel, log.values[:, channel])
            present = ~np.isnan(values)
            if field.meter:
                readings, clock = last(values, present), last(times.seconds(log.times), present)
                new.totals[channel] = held(readings, number, most)
                if most == FOREVER:  # it is reported whenever it moves, so it has stood still
                    readings, clock = new.totals[channel], new_slot * line.step
                found = counters.increments(
                    readings, clock / line.step, new.stretch_of(line.pause), field.meter
                )
                found = found if most == FOREVER else held(found, number, most)
            elif field.levels is not None or field.limits.values:
                found = held(last(values, present), number, most)
            else:
                sums, counts = (np.bincount(place[present], w, len(rows)) for w in (values[present], None))
                found = held(sums / np.where(counts > 0, counts, np.nan), number, most)
            new.values[:, channel] = found
    return new


def rarest(y: np.ndarray, place: np.ndarray, count: int) -> np.ndarray:
    """Each of `count` places takes the rarest label of its rows, so that no fault is lost; or else -1."""
    commonest_first = np.argsort(-np.bincount(y[y >= 0]), kind="stable")
    rank = np.full(count, -1)
    np.maximum.at(rank, place[y >= 0], np.argsort(commonest_first)[y[y >= 0]])
    return np.append(commonest_first, -1)[rank]
