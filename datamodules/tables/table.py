"""Cells held compactly: by row as a file has them, and by column once the table among them is found."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aebench.datamodules.files.text import check_size

NumberedRow = tuple[int, list[str]]  # a line number and its cells
Column: TypeAlias = pa.StringArray | np.ndarray  # text as it was written, or a binary format's numbers


@dataclass
class Table:
    """One file's cells, by column."""

    file: Path
    names: list[str] | None  # None without a header
    columns: list[Column]
    lines: Sequence[int] | np.ndarray  # where each row is in the file
    notes: list[str] = field(default_factory=list)
    separator: str | None = None
    nominal: Sequence[int] = ()  # columns that the format declares as categories
    label: int | None = None  # the column that the format declares as the label
    sparse: bool = False  # whether a column that is not there holds zeros
    shape: tuple[int, ...] = ()  # of a row, in an array
    doubtful: Sequence[int] | np.ndarray = ()  # a new file's rows that look like units, remarks or totals

    @property
    def titles(self) -> list[str]:
        return [name or f"#{i}" for i, name in enumerate(self.names or [""] * len(self.columns))]

    def line_of(self, row: int, place: int) -> int:
        return self.lines[row]

    def without(self, rows: np.ndarray) -> "Table":
        kept = np.delete(np.arange(len(self.lines)), rows)
        columns = [column.take(kept) for column in self.columns]
        return replace(self, columns=columns, lines=np.asarray(self.lines)[kept], doubtful=())


class CellGrid:
    """Rows of any lengths. A Python string for each cell would take ten times the memory."""

    def __init__(self, file: Path, source: Iterable[NumberedRow]) -> None:
        lines, widths, chunks, count = array("i"), array("i"), [], 0
        cells: list[str] = []
        for line, row in source:
            if row:
                lines.append(line)
                widths.append(len(row))
                cells += row
            if len(cells) > 500_000:
                check_size(file, count := count + len(cells))
                chunks.append(as_text(cells))
                cells = []
        self.cells = pa.concat_arrays([*chunks, as_text(cells)])
        self.lines, self.widths = np.array(lines, np.int64), np.array(widths, np.int64)
        self.starts = np.cumsum(self.widths) - self.widths
        filled = pc.not_equal(self.cells, "").to_numpy(zero_copy_only=False)
        self.blank = ~np.logical_or.reduceat(filled, self.starts)

    def __getitem__(self, row: int) -> list[str]:
        return self.cells.slice(self.starts[row], self.widths[row]).to_pylist()

    def column(self, rows: np.ndarray, place: int) -> pa.StringArray:
        """Rows that are too short give their last cell."""
        return self.cells.take(self.starts[rows] + np.minimum(place, self.widths[rows] - 1))

    def matching(self, rows: np.ndarray, place: int, pattern: str) -> np.ndarray:
        found = pc.match_substring_regex(self.column(rows, place), pattern, ignore_case=True)
        return found.to_numpy(zero_copy_only=False)


def as_text(cells: Iterable[str | None]) -> pa.StringArray:
    return pc.utf8_trim_whitespace(pa.array(cells, pa.string()).fill_null(""))


def distinct(column: Column) -> tuple[list[str], np.ndarray]:
    """The different cells as text, and which of them each row holds."""
    if isinstance(column, np.ndarray):
        values, codes = np.unique(column, return_inverse=True)
        return [str(value) for value in values], codes
    encoded = column.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
