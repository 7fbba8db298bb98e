"""The columns of a training table and its test table, read as numbers or as categories."""

from collections import Counter
from collections.abc import Sequence
from unicodedata import normalize

import numpy as np

from aebench.datamodules.readers import labels, numerals
from aebench.datamodules.readers.layout import Table
from aebench.datamodules.readers.text import at
from aebench.errors import UserError, one_of, unknown

MARKS = {"point": ".", "comma": ","}


class Columns:
    """Column `i` is the training table's, followed by the test table's column of that name or place."""

    def __init__(
        self, tables: Sequence[Table], *, decimal: str | None, missing: Sequence[object], match_case: bool
    ) -> None:
        self.train = tables[0]
        self.names = [
            name or f"#{i}" for i, name in enumerate(self.train.names or [""] * len(self.train.columns))
        ]
        self.parts = [(table, self._matching(table)) for table in tables]
        self.decimal = decimal and MARKS.get(decimal, decimal)
        if decimal is not None and self.decimal not in MARKS.values():
            one_of("data.decimal", decimal, MARKS)
        self.missing = {labels.plain(marker).casefold() for marker in missing}
        self.missing_numbers = [numerals.parse([marker], ".")[0][0] for marker in self.missing]
        self.match_case = match_case
        self.marks: list[str] = []
        self.merged: set[str] = set()  # spellings that were read as another that differs only in case or form

    def _matching(self, table: Table) -> list[int]:
        if table.names and self.train.names and table.names != self.train.names:
            ours, theirs = ([_folded(name) for name in t.names or ()] for t in (self.train, table))
            if absent := [name for name in ours if theirs.count(name) != 1]:
                raise UserError(f"{table.file} needs one column for each of: {labels.listing(absent)}.")
            return [theirs.index(name) for name in ours]
        if len(table.columns) != len(self.names):
            raise UserError(
                f"{table.file} has {len(table.columns)} columns, but {self.train.file} has {len(self.names)}."
            )
        return list(range(len(self.names)))

    def find(self, option: str, key: object) -> int:
        """A column by its name, in any letter case, or else by its number."""
        wanted = " ".join(str(key).split())
        for fold in (str, _folded):
            found = [i for i, name in enumerate(self.names) if fold(name) == fold(wanted)]
            if len(found) == 1:
                return found[0]
            if found:
                raise UserError(
                    f"Columns {labels.listing(found)} are all '{key}'. Set data.{option} to a number."
                )
        if isinstance(key, int) and -len(self.names) <= key < len(self.names):
            return key % len(self.names)
        if isinstance(key, int) or not self.train.names:
            raise UserError(
                f"data.{option}={key}, but the columns of {self.train.file} are numbered 0 to "
                f"{len(self.names) - 1}." + ("" if self.train.names else " It was read as having no header.")
            )
        raise unknown(f"data.{option} column", key, self.names)

    def settle_decimal(self, features: Sequence[int]) -> None:
        """Find each file's decimal mark. Dropped columns and labels have no say."""
        for table, order in self.parts:
            columns = (table.columns[order[i]] for i in features)
            written = (column for column in columns if not isinstance(column, np.ndarray))
            usual = table.point_is_usual
            self.marks.append(
                self.decimal or numerals.decimal_mark(str(table.file), written, point_is_usual=usual)
            )

    def numbers(self, i: int) -> np.ndarray | None:
        """The column in float64, or None if it is text. A stray word among numbers is an error."""
        parsed = []
        for (table, order), mark in zip(self.parts, self.marks, strict=True):
            column = table.columns[order[i]]
            if isinstance(column, np.ndarray):
                parsed.append((column.astype(np.float64), np.zeros(len(column), dtype=bool)))
            else:
                cells = (
                    ["" if c.casefold() in self.missing else c for c in column] if self.missing else column
                )
                parsed.append(numerals.parse(cells, mark))
        values, words = map(np.concatenate, zip(*parsed, strict=True))
        values[np.isin(values, self.missing_numbers)] = np.nan
        if words.any():
            cells = self._cells(i)
            numeric = sum(count for cell, count in Counter(cells).items() if numerals.is_number(cell))
            if 4 * numeric < len(cells) - np.count_nonzero(np.isnan(values) & ~words):
                return None
            advice = "Mend it, or set data.missing, data.decimal, data.categorical or data.drop."
            raise self._fault(i, int(words.argmax()), f"is not a number, unlike other cells. {advice}")
        if (huge := np.abs(values) > np.finfo(np.float32).max).any():
            raise self._fault(i, int(huge.argmax()), "is too large. Mend it, or list it in data.missing.")
        return values

    def categories(self, i: int) -> list[str | None]:
        """Each cell in its commonest spelling, and None where it is missing."""
        cells = self._cells(i)
        usual: dict[str, str] = {}
        spelling: dict[str, str | None] = {}
        for cell, _ in Counter(cells).most_common():
            text = labels.plain(" ".join(cell.split()))
            if text.casefold() in numerals.MISSING or text.casefold() in self.missing:
                spelling[cell] = None
                continue
            key = normalize("NFC", text) if self.match_case else _folded(text).removesuffix(".")
            spelling[cell] = usual.setdefault(key, text)
            if spelling[cell] != text:
                self.merged.add(f"{text} as {spelling[cell]}")
        return [spelling[cell] for cell in cells]

    def _cells(self, i: int) -> list[str]:
        return [str(cell) for table, order in self.parts for cell in table.columns[order[i]]]

    def _fault(self, i: int, row: int, problem: str) -> UserError:
        table, line = [(table, line) for table, _ in self.parts for line in table.lines][row]
        return at(table.file, line, f"{self._cells(i)[row][:40]!r} in column '{self.names[i]}' {problem}")


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
