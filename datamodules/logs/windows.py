"""Cutting a log into windows."""

from dataclasses import replace
from typing import cast

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Timeline
from aebench.errors import UserError, at_least


def cut(dataset: Dataset, window: int, stride: int = 1) -> Dataset:
    """The data set of a log, whose rows are these windows."""
    assert dataset.log and dataset.schema and dataset.schema.timeline
    if at_least("data.stride", stride, 1) > at_least("data.window", window, 1):
        raise UserError(f"data.stride={stride} would pass over rows. It is at most data.window, {window}.")
    line = dataset.schema.timeline.changed(window=window, stride=stride)
    log = windowed(dataset.log, line)
    test_start = int(np.count_nonzero(~log.tested[log.starts]))
    if not (log.stops - log.starts == window)[:test_start].any():
        raise UserError(
            f"No stretch of the {np.count_nonzero(~log.tested)} training rows of {dataset.name} is as long "
            f"as data.window={window}. Lower it, or raise data.train_rows or data.pause."
        )
    channels = log.values.shape[1]
    return replace(
        dataset,
        x=cast(np.ndarray, Windows(log)),
        y=None if log.y is None else log.y[log.stops - 1],
        kind="series" if window > 1 else "table",
        shape=(channels, window) if window > 1 else (channels,),
        test_start=test_start,
        columns=() if window > 1 else dataset.schema.features,
        schema=dataset.schema.changed(timeline=line),
        log=log,
        digest="",
    )


def windowed(log: Log, line: Timeline) -> Log:
    """No window spans two stretches. Each stretch ends with a window, so that every row is in one."""
    stretch = log.stretch_of(line.pause)
    edges = np.searchsorted(stretch, np.arange(stretch[-1] + 2))
    rows, begin, end = np.arange(len(stretch)), edges[stretch], edges[stretch + 1]
    last = np.maximum(end - line.window, begin)
    starts = np.flatnonzero((rows == last) | ((rows < last) & ((rows - begin) % line.stride == 0)))
    starts = starts[np.argsort(log.tested[starts], kind="stable")]
    stops = np.minimum(starts + line.window, end[starts])
    return replace(log, edges=edges, starts=starts, stops=stops, window=line.window)


def notes_on(log: Log, pause: float | None) -> list[str]:
    """Of the stretches of a log that has its windows."""
    notes = []
    if log.window > 1 and pause and (pauses := np.count_nonzero(log.steps > pause)):
        notes.append(f"Pauses of more than data.pause={pause:g}, which no window spans: {pauses}.")
    if short := np.count_nonzero(np.diff(log.edges) < log.window):
        notes.append(
            f"Stretches shorter than a window, padded with their last row and never trained on: {short}."
        )
    return notes
