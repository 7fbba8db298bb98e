"""Delimited text, Excel, Parquet and NumPy files, each read into a `Table`."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from aebench.datamodules import fetch
from aebench.datamodules.readers import layout, text
from aebench.datamodules.readers.labels import listing
from aebench.datamodules.readers.layout import Column, Row, Table
from aebench.errors import UserError, one_of

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}  # by preference
MAX_BINARY_CELLS = 100_000_000
END = "\uffff"  # not a character, so in no file


def delimited(
    file: Path,
    *,
    separator: str | None = None,
    header: bool | None = None,
    label: object = None,
    skip_rows: int = 0,
    charset: str = "utf-8-sig",
) -> Table:
    """`separator` is a character or one of `SEPARATORS`; `space` is any run of spaces and tabs."""

    def lines() -> Iterator[str]:
        return islice(text.lines(file, charset, errors="strict"), skip_rows, None)

    try:
        mark = _separator(lines()) if separator is None else str(separator)
        if len(mark) != 1:
            mark = SEPARATORS[one_of("data.separator", mark, SEPARATORS)]
        table = layout.from_rows(file, _rows(file, lines(), mark, skip_rows), header=header, label=label)
    except UnicodeError:
        raise UserError(
            f"{file} is not {charset.removesuffix('-sig').upper()} text. Save it as UTF-8, or set "
            "data.charset: cp1252 for Excel's plain CSV in western languages, utf-16 for its Unicode text."
        ) from None
    table.point_is_usual = mark != ";"
    return table


def _rows(file: Path, lines: Iterable[str], mark: str, skipped: int) -> Iterator[Row]:
    if mark == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    # The strict mode would refuse a space after a closing quote. An open quote swallows END instead.
    reader = csv.reader(chain(lines, [END]), delimiter=mark, skipinitialspace=True)
    start = skipped + 1
    try:
        for row in reader:
            if row == [END]:
                return
            if row and row[-1].endswith(END):
                break
            yield start, row
            start = skipped + reader.line_num + 1
    except csv.Error:
        pass  # a cell of over 128 kB, which has the same cause
    raise text.at(file, start, "a quote is not closed, or data.separator is wrong.")


def _separator(lines: Iterable[str]) -> str:
    """The mark that cuts the most lines into one same number of cells."""
    sample = [re.sub(r'"[^"]*"', "_", line) for line in islice(filter(str.strip, lines), layout.SAMPLE)]

    def agreeing(mark: str) -> int:
        cuts = Counter(len(line.split()) - 1 if mark == " " else line.count(mark) for line in sample)
        return max((count for per_line, count in cuts.items() if per_line), default=0)

    best = max((mark for mark in SEPARATORS.values() if mark != " "), key=agreeing)
    return best if 2 * agreeing(best) >= len(sample) or agreeing(best) >= agreeing(" ") else " "


def excel(file: Path, *, sheet: str | None, header: bool | None, label: object, skip_rows: int) -> Table:
    """Formulas give the values that were saved with them."""
    import openpyxl

    with file.open("rb") as stream:
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, OSError, SyntaxError, *fetch.DAMAGE) as error:
            raise UserError(f"{file} is cut, locked by a password or not an .xlsx file ({error}).") from None
        sheets = {page.title: page for page in book.worksheets}
        for page in sheets.values():
            page.reset_dimensions()  # some programs write a wrong size, which would cut the sheet
        if sheet is None:
            tables = [title for title, page in sheets.items() if _has_table(page.values)] or list(sheets)[:1]
            if len(tables) > 1:
                raise UserError(f"{file} has several sheets: {listing(tables)}. Choose one with data.sheet.")
            sheet = tables[0]
        rows, cells = [], 0
        for line, values in enumerate(sheets[one_of("data.sheet", str(sheet), sheets)].values, 1):
            layout.check_size(file, cells := cells + len(values))
            if line > skip_rows and any(value is not None for value in values):
                rows.append((line, ["" if value is None else str(value) for value in values]))
    width = max((len(row) for _, row in rows), default=0)
    table = layout.from_rows(
        file, ((line, row + [""] * (width - len(row))) for line, row in rows), header=header, label=label
    )
    if len(sheets) > 1:
        table.notes.insert(0, f"Read the sheet '{sheet}' of {file.name}.")
    return table


def _has_table(rows: Iterable[tuple]) -> bool:
    """Tell a table from an empty sheet or a page of notes."""
    return sum(sum(cell is not None for cell in row) > 1 for row in islice(rows, layout.SAMPLE)) > 2


def parquet(file: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        source = pq.ParquetFile(file)
        layout.check_size(file, source.metadata.num_rows * source.metadata.num_columns, MAX_BINARY_CELLS)
        content = source.read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file} is cut or is not a Parquet file ({error}).") from None
    if not content.num_rows:
        raise UserError(f"{file} has no rows.")
    names: list[str] = []
    columns: list[Column] = []
    for name, column in zip(content.column_names, content.columns, strict=True):
        if pa.types.is_nested(column.type):
            raise UserError(f"{file}: column '{name}' holds lists or records. Give each value a column.")
        if not name.startswith("__index_level_"):
            names.append(name.strip())
            numeric = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
            columns.append(column.to_numpy() if numeric else _as_text(column.to_pylist()))
    return Table(file, names, columns, range(1, content.num_rows + 1))


def arrays(file: Path) -> dict[str, np.ndarray]:
    """The arrays of a `.npy` or `.npz` file, by name. Pickles are never loaded."""
    try:
        if not zipfile.is_zipfile(file):
            return {"x": np.load(file, mmap_mode="r", allow_pickle=False)}
        with np.load(file, allow_pickle=False) as archive:
            unpacked = sum(member.file_size for member in archive.zip.infolist())
            layout.check_size(file, unpacked // 8, MAX_BINARY_CELLS)
            return {name: np.asarray(archive[name]) for name in archive.files}
    except UserError:
        raise
    except (ValueError, OSError, *fetch.DAMAGE):
        raise UserError(
            f"{file} is cut, is not a NumPy file, or holds Python objects, which are not loaded. "
            "Save arrays of numbers, and labels as numbers or with astype(str)."
        ) from None


def from_array(file: Path, x: np.ndarray, y: np.ndarray | None) -> Table:
    """A column for each feature and, last, one for the labels."""
    if x.dtype.kind not in "biuf" or x.ndim not in (2, 3) or not x.size:
        raise UserError(
            f"{file} holds {x.dtype} of shape {x.shape}. Expected real numbers of shape (row, feature) "
            "or (row, channel, time)."
        )
    layout.check_size(file, x.size, MAX_BINARY_CELLS)
    columns: list[Column] = list(np.asarray(x).reshape(len(x), -1).T)
    if y is not None:
        if y.shape not in ((len(x),), (len(x), 1)):
            raise UserError(f"{file} has {len(x)} rows, but labels of shape {y.shape}. Give one label a row.")
        columns.append(_as_text((y.astype(str) if y.dtype.kind == "S" else y).ravel().tolist()))
    return Table(file, None, columns, range(1, len(x) + 1))


def _as_text(values: Iterable[object]) -> list[str]:
    return ["" if value is None else str(value).strip() for value in values]
