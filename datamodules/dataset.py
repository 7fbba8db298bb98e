"""What every reader returns."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Kind = Literal["table", "series", "image"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """All rows of a data set, in its own units. Rows from `test_start` on are its own test part."""

    name: str  # as results show it: "ucr/CBF"
    x: np.ndarray  # (row, feature) float32; NaN marks a missing cell; may be a read-only memory map
    y: np.ndarray | None  # (row,) int64, indexing `classes`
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

    def __post_init__(self) -> None:
        if not self.digest:
            digest = hashlib.sha256(repr((self.kind, self.shape, self.test_start, self.val_size)).encode())
            for array in (self.x, self.y, self.groups):
                if array is not None:
                    digest.update(np.ascontiguousarray(array).data)
            object.__setattr__(self, "digest", digest.hexdigest()[:16])

    def describe(self) -> str:
        """What was read, for the terminal."""
        classes = f", {len(self.classes)} classes" if self.classes else ""
        head = f"{self.name}: {len(self.x)} rows, {self.x.shape[1]} features{classes}"
        return "\n  ".join([head, *self.notes])
