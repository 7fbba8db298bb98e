"""Putting a log's rows in order: by machine, then by file, then by time."""

from collections.abc import Sequence

import numpy as np

from aebench.datamodules.logs import steps, times
from aebench.datamodules.logs.log import Log
from aebench.errors import UserError

HOUR = 3600
WOVEN = (
    "The rows are in order but for a few steps back, and sorting them by time weaves most of them together. "
    "If they are of several machines, set data.group."
)


def in_order(
    x: np.ndarray,
    y: np.ndarray | None,
    when: np.ndarray | None,
    machine: np.ndarray,
    tested: np.ndarray,
    machines: Sequence[str] = (),
    *,
    trusted: bool = False,
) -> tuple[Log, np.ndarray, list[str]]:
    """The log, the file row that each of its rows came from, and notes. Rows of machine -1 are left out.

    Unless the times are `trusted`, it is an error if they weave together rows that were in order.
    """
    clock = np.arange(len(x), dtype=float) if when is None else times.seconds(when, np.nanmin(when))
    rows = np.flatnonzero((machine >= 0) & ~np.isnan(clock))
    counts = {"Rows dropped for having no time": int(np.count_nonzero((machine >= 0) & np.isnan(clock)))}
    if not len(rows):
        raise UserError("The log has no row with both a time and values.")
    series = 2 * machine + tested
    source = rows = rows[np.argsort(series[rows], kind="stable")]
    copy_of, warnings = np.arange(len(x)), []
    if (_moves(clock, series, rows) <= 0).any():
        dated = when is not None and when.dtype.kind == "M"
        if when is not None and dated and not trusted:
            _check_for_wrapping(when[rows], series[rows])
        copy_of, source, woven = _sorted(x, y, clock, series, rows, dated, counts)
        if woven and not trusted:
            raise UserError(
                f"{WOVEN} If the times are misread, or are right, say how with {times.ASK}, or iso."
            )
        warnings = [f"Warning: {WOVEN}"] * woven
    notes = [f"{rule}: {count}." for rule, count in counts.items() if count] + warnings

    row_of = np.full(len(x), -1)
    row_of[source] = np.arange(len(source))
    log = Log(
        values=x[source],
        y=None if y is None else y[source],
        times=None if when is None else when[source],
        row_of=row_of[copy_of],
        machine=machine[source],
        tested=tested[source],
        machines=tuple(machines),
    )
    return log, source, notes


def _check_for_wrapping(when: np.ndarray, series: np.ndarray) -> None:
    """Sorting would put a block of rows before those that it follows."""
    hour, moves = times.seconds(when) // HOUR % 24, np.diff(times.seconds(when))
    noon = (hour[:-1] == 12) & (hour[1:] == 1) & (moves < 0) & (moves > -12 * HOUR)
    causes = {
        "the clock has 12 hours and no am or pm": noon & np.isin(hour, range(1, 13)).all(),
        "years of two digits pass from 68 to 69": moves < -98 * 365 * 24 * HOUR,
    }
    for cause, falls in causes.items():
        for row in np.flatnonzero(falls & (np.diff(series) == 0))[:1]:
            before, after = np.datetime_as_string(when[row : row + 2], "m")
            raise UserError(
                f"The times go back from {before} to {after}, as they do if {cause}. Write them in full, "
                "or leave out data.time to keep the file's order. If they are right, say how they are "
                f"written with {times.ASK}, or iso."
            )


def _sorted(
    x: np.ndarray,
    y: np.ndarray | None,
    clock: np.ndarray,
    series: np.ndarray,
    rows: np.ndarray,
    dated: bool,
    counts: dict[str, int],
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each row's original, the originals in order, and whether they were woven. This adds to `counts`."""
    moves = _moves(clock, series, rows)
    if newest_first := np.count_nonzero(moves < 0) > 9 * np.count_nonzero(moves > 0):
        rows = rows[np.lexsort((-rows, series[rows]))]
    copy_of = _copies(x, y, clock, series, rows)
    written = rows[copy_of[rows] == rows]
    changes = _clock_changes(_moves(clock, series, written)) & dated
    clock[written] += HOUR * _hours_repeated(clock[written], series[written], changes)
    places = np.lexsort((clock[written], series[written]))
    source, falls = written[places], int((_moves(clock, series, written) < 0).sum())
    repeats = int((_moves(clock, series, source) == 0).sum())
    counts |= {
        "Rows dropped for repeating both the time and the values of the row before": len(rows) - len(written),
        "Times at which the clock was put back an hour, where the file's order is kept": changes.sum(),
        "Rows out of order, which were sorted by time": len(source) if newest_first else falls,
        "Rows with a repeated time but other values, kept in the file's order": repeats,
    }
    return copy_of, source, bool(10 * falls < len(source) < 2 * np.count_nonzero(np.diff(places) != 1))


def _moves(clock: np.ndarray, series: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For each of `rows`, the time since the one before it; NaN for the first of a series."""
    return np.where(np.diff(series[rows], prepend=-1) == 0, np.diff(clock[rows], prepend=0), np.nan)


def _copies(
    x: np.ndarray, y: np.ndarray | None, clock: np.ndarray, series: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """(file row,): the row itself, or the earlier one whose time, values and label it repeats."""
    order = rows[np.lexsort((clock[rows], series[rows]))]
    same = np.flatnonzero(_moves(clock, series, order) == 0)
    this, last = order[same], order[same - 1]
    equal = ((x[this] == x[last]) | (np.isnan(x[this]) & np.isnan(x[last]))).all(1)
    new = np.ones(len(order), bool)
    new[same] = ~equal if y is None else ~equal | (y[this] != y[last])
    copy_of = np.arange(len(x))
    copy_of[order] = order[new][np.cumsum(new) - 1]
    return copy_of


def _clock_changes(moves: np.ndarray) -> np.ndarray:
    """The steps that are usual ones less an hour. A row that is merely misplaced has a jump beside it."""
    usual = steps.usual(moves) or 0
    most = max(1.5 * usual, min(10 * usual, HOUR / 2))
    jumps = np.pad((moves < 0) | (moves > most), 1)
    in_order = np.mean(moves < 0) < 0.1
    return (moves < 0) & (moves + HOUR >= 0) & (moves + HOUR <= most) & ~jumps[:-2] & ~jumps[2:] & in_order


def _hours_repeated(clock: np.ndarray, series: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """For each row, how many of the `changes` came before it."""
    hours = np.zeros(len(clock))
    for change in np.flatnonzero(changes):
        later, repeated = clock > clock[change - 1], (clock >= clock[change]) & (clock <= clock[change - 1])
        later[change:] |= np.logical_and.accumulate(repeated[change:])
        hours += later & (series == series[change])
    return hours
