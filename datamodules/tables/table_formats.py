"""Telling a file's format, and reading Excel, Parquet, ARFF, LIBSVM and data frames into a `Table`."""

import io
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from aebench.datamodules import fetch
from aebench.datamodules.files import arrays, text
from aebench.datamodules.files.labels import listing
from aebench.datamodules.schema import Dialect
from aebench.datamodules.tables import delimited, layout
from aebench.datamodules.tables.table import Column, NumberedRow, Table, as_text
from aebench.errors import UserError, one_of

if TYPE_CHECKING:
    import pandas as pd

ADVICE = "Save it as CSV, TSV, xlsx, Parquet, ARFF, LIBSVM, npy, npz, ts or tsf."
UNREAD = (
    r"\.(xls|xlsb|ods|json|jsonl|zip|tar|7z|bz2|xz|zst|pkl|pickle|pt|mat|h5|hdf5|nc|feather|sav|dta|rds|db)"
)
OTHER_TEXT = {  # by how the text starts
    "JSON": r'\s*(\{\s*"|\[\s*[\[{])',
    "XML or HTML": r"\s*<[?!a-z][^,;\t\n]*>\s*[<\n]",
    "Matrix Market": "%%MatrixMarket",
    "FASTA, which data=splice reads": r">.*\n[a-z]+\n",
    "ARFF, .ts or .tsf under another extension": r"([#%].*\n)*@(relation|problemname|attribute)\s",
}
LIBSVM = re.compile(r"[-+\d.,e]+(\s+(\d+|qid):[-+\d.e]*)*\s*(#.*\s*)?|#.*\s*", re.I)
PAIR = re.compile(r"[^#]*\s(?!\d\d?:[0-5]\d(\s|$))\d+:")  # that is no time of day


def usable(place: object) -> Path:
    """The user's file, if it is within the limit."""
    file = text.locate(place)
    if file.is_dir():
        raise UserError(
            f"{file} is a folder. data=file reads one file; data=images and data=splice read folders."
        )
    if re.fullmatch(UNREAD, text.suffix(file)):
        raise UserError(f"{file}: {text.suffix(file)} is not read. {ADVICE}")
    if re.search(r"\.(np[yz]|parquet|xlsx)\.gz$", file.name.lower()):
        raise UserError(f"{file}: only text is read gzipped. Unpack it.")
    text.check_bytes(file)
    return file


def read(file: Path, dialect: Dialect, *, label: object = None, usual: str | None = None) -> dict[str, Table]:
    """The file's parts, of "train", "val" and "test". Only a .npz file has more than the first."""
    suffix = text.suffix(file)
    if suffix in (".npy", ".npz"):
        return arrays.read(file, label)
    if suffix in (".parquet", ".pq"):
        return {"train": _parquet(file)}
    if suffix in (".xlsx", ".xlsm"):
        return {"train": _excel(file, dialect, label)}
    try:
        lines = delimited.sample(file, dialect)
        if suffix == ".arff":
            return {"train": _arff(file, dialect)}
        pairs = all(map(LIBSVM.fullmatch, lines)) and any(map(PAIR.match, lines))
        if pairs or suffix in (".libsvm", ".svm", ".svmlight"):
            return {"train": _libsvm(file, dialect)}
        for name, start in OTHER_TEXT.items():
            if re.match(start, "".join(lines), re.I):
                raise UserError(f"{file} is not a table, but {name}. {ADVICE}")
        if not any("\0" in line for line in lines[:2]):
            return {"train": delimited.read(file, dialect, label=label, usual=usual)}
    except UnicodeError:
        pass
    raise UserError(
        f"{file} is not {dialect.charset.removesuffix('-sig').upper()} text. Save it as UTF-8, or set "
        "data.charset: cp1252 for Excel's plain CSV in western languages, utf-16 for its Unicode text."
    )


def from_frame(frame: "pd.DataFrame", file: Path = Path("The data frame"), decimal: str = ".") -> Table:
    """Numbers stay numbers, and all else is text. Columns 0, 1, 2, ... have no names.

    A number among text is written with the `decimal` mark, in which the text will be read.
    """
    columns: list[Column] = []
    for _, cells in frame.items():
        if cells.dtype.kind in "iuf":
            plain = isinstance(cells.dtype, np.dtype)
            width = "f4" if getattr(cells.dtype, "itemsize", 8) == 4 and cells.dtype.kind == "f" else "f8"
            columns.append(cells.to_numpy() if plain else cells.to_numpy(width, na_value=np.nan))
            continue
        codes, values = cells.factorize()
        texts = [str(v).replace(".", decimal) if isinstance(v, Real | Decimal) else str(v) for v in values]
        columns.append(as_text([*texts, ""]).take(np.where(codes < 0, len(values), codes)))
    unnamed = list(frame.columns) == list(range(len(columns)))
    names = None if unnamed else [" ".join(str(name).split()) for name in frame.columns]
    return Table(file, names, columns, range(1, len(frame) + 1))


def _excel(file: Path, dialect: Dialect, label: object) -> Table:
    """Formulas give the values that were saved with them."""
    import openpyxl

    def rows(cells: Iterable[tuple], width: int) -> Iterator[NumberedRow]:
        for line, values in islice(enumerate(cells, 1), dialect.skip_rows, None):
            yield (
                line,
                ["" if value is None else str(value) for value in values] + [""] * (width - len(values)),
            )

    with file.open("rb") as stream:
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (KeyError, OSError, SyntaxError, *fetch.DAMAGE) as error:
            raise UserError(f"{file} is cut, locked by a password or not an .xlsx file ({error}).") from None
        sheets = {page.title: page for page in book.worksheets}
        for page in sheets.values():
            page.reset_dimensions()  # some programs write a wrong size, which would cut the sheet
        if (sheet := dialect.sheet) is None:
            tables = [title for title, page in sheets.items() if _has_table(page.values)] or list(sheets)[:1]
            if len(tables) > 1:
                raise UserError(f"{file} has several sheets: {listing(tables)}. Choose one with data.sheet.")
            sheet = tables[0]
        cells, width = [], 0
        for values in sheets[one_of("data.sheet", sheet, sheets)].values:
            cells.append(values)
            width = max(width, len(values))
            text.check_size(file, len(cells) * width, text.MAX_CELLS // 5)
    while cells and all(value is None for value in cells[-1]):
        cells.pop()
    table = layout.from_rows(file, rows(cells, width), dialect, label)
    if len(sheets) > 1:
        table.notes.insert(0, f"Read the sheet '{sheet}' of {file.name}.")
    return table


def _has_table(rows: Iterable[tuple]) -> bool:
    """Tell a table from an empty sheet or a page of notes."""
    return sum(sum(cell is not None for cell in row) > 1 for row in islice(rows, layout.SAMPLE)) > 2


def _parquet(file: Path) -> Table:
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    try:
        facts, schema = pq.read_metadata(file), pq.read_schema(file)
        if nested := [column.name for column in schema if pa.types.is_nested(column.type)]:
            raise UserError(f"{file}: column '{nested[0]}' holds lists or records. Give each value a column.")
        text.check_size(file, facts.num_rows * facts.num_columns)
        size = sum(facts.row_group(i).total_byte_size for i in range(facts.num_row_groups))
        text.check_size(file, size, text.MAX_BYTES, "bytes when unpacked")
        content = pq.ParquetFile(file, read_dictionary=schema.names).read()
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{file} is cut or is not a Parquet file ({error}).") from None
    if not content.num_rows:
        raise UserError(f"{file} has no rows.")
    # A text is stored once, however many rows repeat it.
    texts = [
        part for column in content.columns if pa.types.is_dictionary(column.type) for part in column.chunks
    ]
    size = sum(pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0 for part in texts)
    text.check_size(file, size, text.MAX_BYTES, "bytes when unpacked")
    frame = content.to_pandas(ignore_metadata=True)
    return from_frame(frame.loc[:, ~frame.columns.str.startswith("__index_level_")], file)


def _arff(file: Path, dialect: Dialect) -> Table:
    """By liac-arff, since SciPy's fails on quoted categories, strings and sparse rows."""
    import arff

    content = "".join(text.lines(file, dialect.charset, errors="strict"))
    attributes = re.findall(r"^\s*@attribute\s.*", content, re.I | re.M)
    text.check_size(file, len(attributes) * (content.count("\n") - len(attributes)), text.MAX_CELLS // 5)
    if any(line.lower().split()[-1] == "relational" for line in attributes):
        raise UserError(f"{file}: ARFF with relational attributes is read only by data=ucr. {ADVICE}")
    try:
        found = arff.loads(re.sub(r"(?im)^(@attribute\s+\S+\s+)date\b.*", r"\1string", content))
    except (arff.ArffException, ValueError) as error:
        raise UserError(f"{file} is cut or is not valid ARFF: {error}") from None
    if not found["data"]:
        raise UserError(f"{file} has no rows.")
    names, kinds = zip(*found["attributes"], strict=True)
    columns = [
        np.array(cells, float) if kind in ("NUMERIC", "REAL", "INTEGER") else as_text(cells)
        for kind, cells in zip(kinds, zip(*found["data"], strict=True), strict=True)
    ]
    nominal = [i for i, kind in enumerate(kinds) if isinstance(kind, list)]
    return Table(file, list(names), columns, range(1, len(found["data"]) + 1), nominal=nominal)


def _libsvm(file: Path, dialect: Dialect) -> Table:
    from sklearn.datasets import load_svmlight_file

    content = "".join(text.lines(file, dialect.charset, errors="strict")).encode()
    text.check_size(file, content.count(b":"))
    try:
        x, y = load_svmlight_file(io.BytesIO(content), zero_based=True)
    except (ValueError, OverflowError) as error:
        raise UserError(f"{file} is not valid LIBSVM, with one label a row ({error}).") from None
    text.check_size(file, x.shape[0] * x.shape[1])
    first = int(0 not in x.indices)  # features are numbered from 0 or from 1
    names = ["label", *(f"f{i}" for i in range(first, x.shape[1]))]
    columns = [y, *x.toarray().T[first:]]
    return Table(file, names, columns, range(1, len(y) + 1), ["Read as LIBSVM."], label=0, sparse=True)
