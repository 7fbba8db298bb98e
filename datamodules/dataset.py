"""What every reader returns."""

import hashlib
import math
from dataclasses import dataclass, field, replace
from typing import Literal, cast

import numpy as np

from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Schema

Kind = Literal["table", "series", "image"]
MOST_FITTED = 1 << 24  # values in a log's windows that are held at once


@dataclass(frozen=True, eq=False)
class Dataset:
    """All rows of a data set, in its own units. Rows from `test_start` on are its own test part."""

    name: str  # as results show it: "ucr/CBF"
    x: np.ndarray  # (row, feature) float32, or float64; NaN is missing; may be a memory map or `Windows`
    y: np.ndarray | None  # (row,) int64, indexing `classes`; -1 for a row with no label
    kind: Kind
    shape: tuple[int, ...]  # of one row: (feature,), (channel, time) or (channel, height, width)
    classes: tuple[str, ...] = ()
    test_start: int | None = None
    val_size: int | None = None  # the published validation part: the last rows of the training part
    groups: np.ndarray | None = None  # (row,) rows with equal values stay on one side of every split
    columns: tuple[str, ...] = ()  # a table's feature names
    notes: tuple[str, ...] = ()  # each rule that changed the data, as a sentence; recorded with results
    generators: np.ndarray | None = None  # (k, feature, feature), where the data is a known orbit
    digest: str = field(default="")  # of the content; a reader with a cache may supply it
    schema: Schema | None = None  # reads a new file in the same way
    log: Log | None = None  # where each row of `x` is a window of a log
    alphabet: str = ""  # where each step of a series is a letter: one-hot, or as levels from 0 to 1

    def __post_init__(self) -> None:
        if not self.digest:
            digest = hashlib.sha256(repr((self.kind, self.shape, self.test_start, self.val_size)).encode())
            log = self.log
            for array in (log.values, log.y, log.starts, log.stops) if log else (self.x, self.y, self.groups):
                if array is not None:
                    digest.update(np.ascontiguousarray(array).data)
            if log and log.machines:
                digest.update(log.machine.data)
            object.__setattr__(self, "digest", digest.hexdigest()[:16])

    @property
    def stored(self) -> np.ndarray:
        """The values that are really in memory."""
        return self.log.values if self.log else self.x

    def thinned(self, rows: np.ndarray) -> np.ndarray:
        """The rows for a fit that holds all at once. Overlapping windows of a long log are thinned evenly."""
        needed = math.ceil(len(rows) * self.x.shape[1] / MOST_FITTED)
        return rows[:: max(1, min(needed, self.log.window))] if self.log else rows

    def without(self, cells: np.ndarray | None) -> "Dataset":
        """A copy in which these cells of `stored` are missing."""
        if cells is None:
            return self
        values = np.where(cells, np.nan, self.stored)
        if not self.log:
            return replace(self, x=values)
        log = replace(self.log, values=values)
        return replace(self, x=cast(np.ndarray, Windows(log)), log=log)

    def describe(self) -> str:
        """What was read, for the terminal."""
        classes = f", {len(self.classes)} classes" if self.classes else ""
        rows = "windows" if self.log and self.log.window > 1 else "rows"
        head = f"{self.name}: {len(self.x)} {rows}, {self.x.shape[1]} features{classes}"
        return "\n  ".join([head, *self.notes])
