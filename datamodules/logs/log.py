"""A log's rows in time order, and its windows, which are copied out only when they are asked for."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

_BY_ROW = ("values", "y", "times", "machine", "tested")


def _no_rows() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    """Each machine's rows lie together. Window `i` holds the rows from `starts[i]` up to `stops[i]`."""

    values: np.ndarray  # (row, channel) in the file's units; a counter's channel has its increments
    y: np.ndarray | None  # (row,)
    times: np.ndarray | None  # (row,) datetime64, or float64 where the file has plain numbers
    row_of: np.ndarray  # (file row,) where each of the file's rows went; -1 if it was dropped
    machine: np.ndarray  # (row,) indexing `machines`; 0 if there are none
    tested: np.ndarray  # (row,) whether it is in the test part
    machines: tuple[str, ...] = ()
    totals: dict[int, np.ndarray] = field(default_factory=dict)  # by channel: a counter's own readings
    edges: np.ndarray = field(default_factory=_no_rows)  # the bounds of the stretches that hold windows
    starts: np.ndarray = field(default_factory=_no_rows)  # (window,) ascending in each part, training first
    stops: np.ndarray = field(
        default_factory=_no_rows
    )  # a stretch shorter than `window` repeats its last row
    window: int = 1

    @property
    def spans(self) -> list[slice]:
        """The rows of each machine."""
        bounds = np.searchsorted(self.machine, np.arange(max(1, len(self.machines)) + 1))
        return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

    @property
    def opens(self) -> np.ndarray:
        """(row,): whether it is the first of a machine or of a part."""
        return np.diff(2 * self.machine + self.tested, prepend=-1) != 0

    @property
    def steps(self) -> np.ndarray:
        """(row,): the time since the row before, in seconds or the column's unit; NaN where it `opens`."""
        if self.times is None:
            return np.where(self.opens, np.nan, 1.0)
        steps = np.diff(self.times, prepend=self.times[:1])
        return np.where(
            self.opens, np.nan, steps / np.timedelta64(1, "s") if steps.dtype.kind == "m" else steps
        )

    @property
    def missing(self) -> np.ndarray:
        """(row, channel): where there was no reading. A counter may have one without an increment."""
        missing = np.isnan(self.values)
        for channel, readings in self.totals.items():
            missing[:, channel] = np.isnan(readings)
        return missing

    def stretch_of(self, pause: float | None) -> np.ndarray:
        """(row,): the number of its stretch. One ends with its machine or part, or at a longer step."""
        return np.cumsum(self.opens | (self.steps > (pause or np.inf))) - 1

    def only(self, kept: np.ndarray) -> "Log":
        """Without the rows that are not marked as `kept`, and without windows."""
        return replace(
            self,
            **{name: own[kept] for name in _BY_ROW if (own := getattr(self, name)) is not None},
            totals={channel: readings[kept] for channel, readings in self.totals.items()},
            row_of=np.where((self.row_of >= 0) & kept[self.row_of], np.cumsum(kept)[self.row_of] - 1, -1),
        )

    def rows(self, windows: Any) -> np.ndarray:
        """(window, step): the rows of these windows."""
        starts, stops = self.starts[windows, None], self.stops[windows, None]
        return np.minimum(starts + np.arange(self.window), stops - 1)

    def covered(self, windows: np.ndarray) -> np.ndarray:
        """The rows that lie in any of these windows, ascending."""
        opened, closed = (
            np.bincount(ends[windows], minlength=len(self.values) + 1) for ends in (self.starts, self.stops)
        )
        return np.flatnonzero(np.cumsum(opened - closed))

    def holding(self, marked: np.ndarray) -> np.ndarray:
        """(window,): whether each holds any of the rows that are `marked`."""
        so_far = np.concatenate([[0], np.cumsum(marked)])
        return so_far[self.stops] > so_far[self.starts]

    def per_row(self, scores: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """(row,): the mean score of those of `windows` that hold each row, and NaN where none does."""
        counts = self._sums(windows, np.ones(len(windows)))
        return self._sums(windows, scores) / np.where(counts > 0, counts, np.nan)

    def in_file_order(self, values: np.ndarray) -> np.ndarray:
        """From (row, ...) to (file row, ...), with NaN for a row that was dropped."""
        ordered = values[self.row_of].astype(np.float64)
        ordered[self.row_of < 0] = np.nan
        return ordered

    def _sums(self, windows: np.ndarray, scores: np.ndarray) -> np.ndarray:
        # Step by step, since a running sum would lose small scores after a huge one.
        starts, stops, sums = self.starts[windows], self.stops[windows], np.zeros(len(self.values))
        for step in range(self.window):
            inside = starts + step < stops
            sums[starts[inside] + step] += scores[inside]
        return sums


class Windows:
    """Stands in for the array (window, channel * step). Indexing it gives a real array."""

    ndim = 2

    def __init__(self, log: Log) -> None:
        self.log, self.dtype = log, log.values.dtype
        self.shape = (len(log.starts), log.values.shape[1] * log.window)
        self.size = self.shape[0] * self.shape[1]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> np.ndarray:
        if isinstance(index, tuple):
            return self[index[0]][(..., *index[1:])]
        steps = self.log.values[self.log.rows(index)]
        return steps.swapaxes(-1, -2).reshape(*steps.shape[:-2], self.shape[1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
