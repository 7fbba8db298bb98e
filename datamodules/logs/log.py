"""A log's rows in time order, and its windows, which are copied out only when they are asked for."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Log:
    """Window `i` holds the rows from `starts[i]` up to `stops[i]`."""

    values: np.ndarray  # (row, channel)
    y: np.ndarray | None  # (row,)
    times: np.ndarray | None  # (row,) datetime64, or float64 where the file has plain numbers
    row_of: np.ndarray  # (file row,) where each of the file's rows went; -1 if it was dropped
    starts: np.ndarray  # (window,) ascending
    stops: np.ndarray  # a stretch that is shorter than `window` repeats its last row
    window: int

    def rows(self, windows: Any) -> np.ndarray:
        """(window, step): the rows of these windows."""
        starts, stops = self.starts[windows, None], self.stops[windows, None]
        return np.minimum(starts + np.arange(self.window), stops - 1)

    def covered(self, windows: np.ndarray) -> np.ndarray:
        """The rows that lie in any of these windows, ascending."""
        return np.flatnonzero(self._sums(windows, np.ones(len(windows))))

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
