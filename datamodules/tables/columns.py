"""A table's columns read as numbers or as categories, and turned into features as a `Schema` says."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from aebench.datamodules.files import labels
from aebench.datamodules.files.text import at, check_size
from aebench.datamodules.schema import Dialect, Field, Schema
from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.table import Column, Table, distinct
from aebench.errors import UserError, one_of, unknown

TRUTHS = {"true": "1", "false": "0"}
MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


class NotNumbers(UserError):
    """A column holds text."""


def heading(title: str) -> str:
    """What Flow Rate, flow-rate and flow_rate have in common."""
    return re.sub(r"[ _-]+", "_", _folded(title))


def find(table: Table, option: str, key: object) -> int:
    """A column by its name, in any letter case, or else by its number."""
    wanted, titles = " ".join(str(key).split()), table.titles
    for fold in (str, _folded, heading):
        found = [i for i, name in enumerate(titles) if fold(name) == fold(wanted)]
        if len(found) == 1:
            return found[0]
        if found:
            raise UserError(
                f"Columns {labels.listing(found)} are all '{key}'. Set data.{option} to a number."
            )
    if isinstance(key, int) and -len(titles) <= key < len(titles):
        return key % len(titles)
    if isinstance(key, int) or not table.names:
        raise UserError(
            f"data.{option}={key}, but the columns of {table.file} are numbered 0 to {len(titles) - 1}."
            + ("" if table.names else " It was read as having no header.")
            + (f" Its separator was taken to be {table.separator!r}." if table.separator else "")
        )
    advice = " If the headings are in a later line, set data.skip_rows." * (not all(table.names))
    raise UserError(f"{unknown(f'data.{option} column', key, titles)}{advice}")


def place_of(table: Table, key: object) -> int | None:
    """As `find`, but None if there is no such column."""
    with suppress(UserError):
        return find(table, "", key)
    return None


def lacking(table: Table, titles: Sequence[str]) -> UserError:
    wanted, present = labels.listing(titles), labels.listing(table.titles)
    return UserError(f"{table.file} needs one column for each of: {wanted}. It has: {present}.")


def aligned(table: Table, schema: Schema, needed: Collection[int]) -> Table:
    """Another file's columns in the training file's places. Those that are not `needed` may be absent."""
    every, titles = range(len(schema.columns)), table.titles
    if table.names and schema.headed and tuple(titles) != schema.columns:
        fold = heading if len({*map(heading, schema.columns)}) == len(schema.columns) else _folded
        theirs, ours = [*map(fold, titles)], [*map(fold, schema.columns)]
        places = [ours.index(title) if title in ours and theirs.count(title) == 1 else -1 for title in theirs]
        if (absent := [schema.columns[i] for i in needed if i not in places]) and not table.sparse:
            raise lacking(table, absent)
    else:
        choices = (list(every), [i for i in every if i != schema.label or i in needed], sorted(needed))
        if not (places := next((choice for choice in choices if len(choice) == len(titles)), [])):
            raise UserError(
                f"{table.file} has {len(titles)} columns, but the training file has {len(every)}."
            )
    given, blank = (
        dict(zip(places, table.columns, strict=True)),
        np.full(len(table.lines), 0 if table.sparse else np.nan),
    )
    extra = [title for title, place in zip(titles, places, strict=True) if place < 0]
    notes = [f"Columns that only {table.file.name} has are not used: {labels.listing(extra)}."] * bool(extra)
    return replace(
        table,
        names=list(schema.columns),
        columns=[given.get(i, blank) for i in every],
        notes=table.notes + notes,
    )


def sentinels(dialect: Dialect) -> list[float]:
    """The numbers that stand for a missing cell."""
    found = [value for value in map(numerals.value, dialect.missing) if not np.isnan(value)]
    infinite = any(mark.casefold().lstrip("+-") in ("inf", "infinity") for mark in dialect.missing)
    return found + [np.inf, -np.inf] * infinite


class Cells:
    """Reads one table. Only the columns of `features` have a say in its decimal mark."""

    def __init__(
        self, table: Table, dialect: Dialect, features: Iterable[int], known: str | None = None
    ) -> None:
        self.table, self.dialect = table, dialect
        self.missing = {labels.plain(marker).casefold() for marker in dialect.missing}
        self.sentinels = sentinels(dialect)
        self._names: dict[tuple, tuple[list[str], np.ndarray]] = {}
        if dialect.decimal is None:
            written = (table.columns[i] for i in features if not isinstance(table.columns[i], np.ndarray))
            usual = table.separator != ";"
            self.mark = numerals.decimal_mark(str(table.file), written, point_is_usual=usual, known=known)
        else:
            self.mark = MARKS[one_of("data.decimal", dialect.decimal, MARKS)]

    def numbers(self, place: int, truths: bool = True) -> np.ndarray:
        """In float64, where `truths` are 1 and 0. A stray word is an error, and many raise `NotNumbers`."""
        column = self.table.columns[place]
        if not isinstance(column, np.ndarray) and self.mark == ".":
            with suppress(pa.ArrowInvalid):
                column = column.cast(pa.float64()).to_numpy()
        if isinstance(column, np.ndarray):
            values = column.astype(np.float64)
        else:
            cells, codes = distinct(column)
            respelled = dict.fromkeys(self.missing, "") | (TRUTHS if truths else {})
            values, words = numerals.parse([respelled.get(c.casefold(), c) for c in cells], self.mark)
            if words.any():
                numeric = np.array([numerals.is_number(cell) for cell in cells])[codes].sum()
                advice = "Mend it, or set data.missing, data.decimal, data.categorical or data.drop."
                fault = self.fault([place], words[codes], f"is not a number, unlike other cells. {advice}")
                raise NotNumbers(fault) if 4 * numeric < (words | ~np.isnan(values))[codes].sum() else fault
            values = values[codes]
        narrow = isinstance(column, np.ndarray) and column.dtype == np.float32  # where -999.9 is rounded
        values[np.isin(values, np.array(self.sentinels, "f4" if narrow else "f8"))] = np.nan
        if (huge := np.abs(values) > np.finfo(np.float32).max).any():
            raise self.fault([place], huge, "is too large. Mend it, or list it in data.missing.")
        return values

    def key(self, cell: str) -> str | None:
        """What the spellings of one category have in common; None for a missing cell."""
        text = labels.plain(" ".join(cell.split()))
        if text.casefold() in numerals.MISSING or text.casefold() in self.missing:
            return None
        if self.sentinels and numerals.parse([text], self.mark)[0][0] in self.sentinels:
            return None
        if not self.dialect.merge:
            return cell
        return normalize("NFC", text) if self.dialect.match_case else _folded(text).removesuffix(".")

    def spellings(self, columns: Sequence[Column]) -> dict[str, str]:
        """Each cell that is not missing, and its category's commonest spelling."""
        counts: Counter[str] = Counter()
        for cells, codes in map(distinct, columns):
            counts.update(dict(zip(cells, np.bincount(codes).tolist(), strict=True)))
        usual: dict[str, str] = {}
        return {
            cell: usual.setdefault(key, labels.plain(" ".join(cell.split())) if self.dialect.merge else cell)
            for cell, _ in counts.most_common()
            if (key := self.key(cell)) is not None
        }

    def names(self, places: Sequence[int], known: Sequence[str] = ()) -> tuple[list[str], np.ndarray]:
        """The joined names in these columns, the `known` ones first; and each row's number, or -1."""
        if (asked := (*places, None, *known)) in self._names:
            return self._names[asked]
        found, codes = [""], np.zeros(len(self.table.lines), np.int64)
        for cells, own in (distinct(self.table.columns[place]) for place in places):
            cells = ["" if cell == "nan" else labels.plain(" ".join(cell.split())) for cell in cells]
            pairs, codes = np.unique(codes * len(cells) + own, return_inverse=True)
            found = [f"{found[pair // len(cells)]} {cells[pair % len(cells)]}".strip() for pair in pairs]
        index: dict[str, tuple[int, str]] = {}
        for name in filter(None, (*known, *sorted(found, key=lambda name: (name.casefold(), name)))):
            index.setdefault(self.key(name) or name, (len(index), name))
        numbers = np.array([index[self.key(name) or name][0] if name else -1 for name in found])
        self._names[asked] = [name for _, name in index.values()], numbers[codes]
        return self._names[asked]

    def features(self, schema: Schema) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """(row, feature), and by column the rows whose category the schema lacks. Those count as missing."""
        check_size(self.table.file, len(self.table.lines) * len(schema.features))
        x = np.empty((len(self.table.lines), len(schema.features)), "f8" if schema.float64 else "f4")
        unseen = {}
        for field, own in zip(schema.fields, schema.slices, strict=True):
            if field.levels is None:
                x[:, own.start] = self.numbers(field.place)
                continue
            found = self._levels(field)
            x[:, own] = np.where(found[:, None] < 0, np.nan, found[:, None] == field.coded)
            if (found == -2).any():
                unseen[field.place] = found == -2
        return x, unseen

    def note_on(self, unseen: Mapping[int, np.ndarray]) -> list[str]:
        titles, columns = self.table.titles, self.table.columns
        new = [
            f"{titles[i]}={cell}"
            for i, rows in unseen.items()
            for cell in distinct(columns[i].take(np.flatnonzero(rows)))[0]
        ]
        return [
            f"Values that only {self.table.file.name} has count as missing: {labels.listing(new)}."
        ] * bool(new)

    def fault(self, places: Sequence[int], faulty: np.ndarray, problem: str) -> UserError:
        table, row = self.table, int(faulty.argmax())
        cell = " ".join(str(table.columns[place][row]) for place in places)[:40]
        where = "' and '".join(table.titles[place] for place in places)
        line = table.line_of(row, places[0])
        return at(table.file, line, f"{cell!r} in column{'s' * (len(places) > 1)} '{where}' {problem}")

    def _levels(self, field: Field) -> np.ndarray:
        """Each row's place among the field's categories: -1 if it is missing, and -2 if it is new."""
        cells, codes = distinct(self.table.columns[field.place])
        index = {level and self.key(level): i for i, level in enumerate(field.levels or ())}
        # A data frame does not keep how a truth value or a number was written.
        loose = {self._value(level): i for i, level in enumerate(field.levels or ()) if level}
        keys = [self.key(cell) for cell in cells]
        other = index.get(None, -2)
        return np.array(
            [-1 if key is None else index.get(key, loose.get(self._value(key), other)) for key in keys]
        )[codes]

    def _value(self, cell: str) -> float | str:
        number = numerals.value(TRUTHS.get(cell.casefold(), cell))
        return cell if np.isnan(number) or not self.dialect.merge else number


def _folded(text: str) -> str:
    return normalize("NFKC", text).casefold()
