"""Putting a log's rows in time order, and cutting them into windows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Timeline
from aebench.datamodules.tables.columns import Cells
from aebench.datamodules.tables.table import Built
from aebench.errors import UserError, at_least

LONG_PAUSE = 10  # in usual steps
TRAIN_SHARE = 0.8


def timeline(
    time: Sequence[int], day_first: bool | None, window: int | None, stride: int, pause: float | None
) -> Timeline:
    """The user's options, checked."""
    window = at_least("data.window", 1 if window is None else window, 1)
    if at_least("data.stride", stride, 1) > window:
        raise UserError(f"data.stride={stride} would pass over rows. It is at most data.window, {window}.")
    if pause is not None and not (isinstance(pause, int | float) and pause > 0):
        raise UserError(f"data.pause is a number of seconds above 0, not {pause!r}.")
    if not isinstance(day_first, bool | None):
        raise UserError(f"data.day_first is true, false or null, not {day_first!r}.")
    return Timeline(time=tuple(time), day_first=day_first, window=window, stride=stride, pause=pause)


def build(built: Built, line: Timeline, train_rows: int | None) -> Dataset:
    """The test part is the test file, or the rows after `train_rows`, or the last fifth."""
    rows = built.dataset
    if train_rows is not None and rows.test_start is not None:
        raise UserError("data.train_rows and a test part both say where training ends. Leave one out.")
    log, line, notes = arrange(rows.x, rows.y, built.parts, built.kept, line)
    count = len(log.values)
    cut = round(TRAIN_SHARE * count) if train_rows is None else at_least("data.train_rows", train_rows, 1)
    if rows.test_start is not None:
        cut = int(log.row_of[: len(built.parts[0].table.lines)].max()) + 1
    if cut >= count:
        raise UserError(
            f"{rows.name} has {count} rows, so {cut} for training (data.train_rows) leave none to test."
        )
    log, cutting = windowed(log, line, cut)
    test_start = int(np.searchsorted(log.starts, cut))
    if not (log.stops - log.starts == line.window)[:test_start].any():
        raise UserError(
            f"No stretch of the first {cut} rows of {rows.name} is as long as data.window={line.window}. "
            "Lower it, or raise data.train_rows or data.pause."
        )
    channels = rows.x.shape[1]
    notes += [
        *cutting,
        f"A log of {count} rows and {channels} channels; the first {cut} rows are the training part.",
    ]
    return replace(
        rows,
        x=cast(np.ndarray, Windows(log)),
        y=None if log.y is None else log.y[log.stops - 1],
        kind="series" if line.window > 1 else "table",
        shape=(channels, line.window) if line.window > 1 else (channels,),
        test_start=test_start,
        columns=() if line.window > 1 else rows.columns,
        notes=(*rows.notes, *notes),
        schema=built.schema.model_copy(update={"timeline": line}),
        log=log,
        digest="",
    )


def arrange(
    x: np.ndarray, y: np.ndarray | None, parts: Sequence[Cells], kept: np.ndarray, line: Timeline
) -> tuple[Log, Timeline, list[str]]:
    """Each file's rows in time order, with no windows yet; and the timeline with all that was found."""
    sizes = [len(part.table.lines) for part in parts]
    row_of, none = np.full(sum(sizes), -1), np.empty(0, np.int64)
    if not line.time:
        row_of[kept] = np.arange(len(kept))
        note = "The rows are taken in the file's order (see data.time)."
        return Log(x, y, None, row_of, none, none, line.window), line, [note]
    from aebench.datamodules.logs import times

    found, day_first = [], line.day_first
    for part in parts:
        column, day_first = times.read(part, line.time, day_first)
        found.append(column)
    if len({column.dtype for column in found}) > 1:
        raise UserError("The column of data.time holds dates in one file, and plain numbers in the other.")
    when, file = np.concatenate(found)[kept], np.repeat(range(len(sizes)), sizes)[kept]
    clock = times.seconds(when)
    timed = np.flatnonzero(~np.isnan(clock))
    order = timed[np.lexsort((clock[timed], file[timed]))]
    steps = np.where(np.diff(file[order]) == 0, np.diff(clock[order]), np.nan)
    same = np.flatnonzero(steps == 0)
    this, last = order[same + 1], order[same]
    equal = ((x[this] == x[last]) | (np.isnan(x[this]) & np.isnan(x[last]))).all(1)
    new = np.ones(len(order), bool)
    new[same + 1] = ~equal if y is None else ~equal | (y[this] != y[last])
    row_of[kept[order]] = np.cumsum(new) - 1
    counts = {
        "Rows dropped for having no time": len(clock) - len(timed),
        "Rows out of order, which were sorted by time": (
            (np.diff(clock[timed]) < 0) & (np.diff(file[timed]) == 0)
        ).sum(),
        "Rows dropped for repeating both the time and the values of the row before": (~new).sum(),
        "Rows with a repeated time but other values, kept in the file's order": new[same + 1].sum(),
    }
    notes = [f"{rule}: {count}." for rule, count in counts.items() if count]
    if day_first is not None:
        notes.append(f"Dates start with the {'day' if day_first else 'month'}.")
    order, steps = order[new], steps[steps > 0]
    pause = line.pause or (LONG_PAUSE * float(np.median(steps)) if len(steps) else None)
    log = Log(x[order], None if y is None else y[order], when[order], row_of, none, none, line.window)
    return log, line.model_copy(update={"day_first": day_first, "pause": pause}), notes


def windowed(log: Log, line: Timeline, cut: int = 0) -> tuple[Log, list[str]]:
    """No window spans `cut` or a long pause. Each stretch ends with a window, so that every row is in one."""
    pauses, notes = np.empty(0, np.int64), []
    if log.times is not None and line.pause and line.window > 1:
        steps = np.diff(log.times)
        pauses = 1 + np.flatnonzero(
            (steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps) > line.pause
        )
    edges = np.unique([0, cut, *pauses, len(log.values)])
    rows = np.arange(len(log.values))
    begin, end = np.repeat(edges[:-1], np.diff(edges)), np.repeat(edges[1:], np.diff(edges))
    last = np.maximum(end - line.window, begin)
    starts = np.flatnonzero((rows == last) | ((rows < last) & ((rows - begin) % line.stride == 0)))
    if len(pauses):
        notes.append(f"Pauses of more than data.pause={line.pause:g}, which no window spans: {len(pauses)}.")
    if short := np.count_nonzero(np.diff(edges) < line.window):
        notes.append(
            f"Stretches shorter than a window, padded with their last row and never trained on: {short}."
        )
    return replace(log, starts=starts, stops=np.minimum(starts + line.window, end[starts])), notes
