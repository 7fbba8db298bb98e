"""What `aebench-apply` writes: one row for each of the file's, made and written a chunk at a time."""

import io
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd
import torch

from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.table import Column, Table
from aebench.errors import UserError, one_of
from aebench.files import replacing
from aebench.inference.reading import NewRows
from aebench.results.frames import inert

Results = Callable[[slice], pd.DataFrame]  # the output for some of the file's rows
CHUNK_VALUES, MOST_ROWS = 1 << 19, 1 << 13


def chunks(count: int, width: int) -> Iterator[slice]:
    """The limit on rows is for a network's layers, which may be much wider than its input."""
    step = min(MOST_ROWS, max(1, CHUNK_VALUES // width))
    return (slice(start, start + step) for start in range(0, count, step))


def as_written(column: Column) -> np.ndarray:
    return column.copy() if isinstance(column, np.ndarray) else column.to_numpy(zero_copy_only=False)


class Output(NamedTuple):
    frames: Iterator[pd.DataFrame]
    header: bool = True
    separator: str = ","
    decimal: str = "."


def say(message: str) -> None:
    print(message, file=sys.stderr)


def by_row(results: Callable[[np.ndarray], pd.DataFrame], rows: NewRows, keep: Sequence[str] = ()) -> Output:
    """The `results` of each row of a table."""
    return in_chunks(torch.no_grad()(lambda some: results(rows.x[some])), rows, keep)


def in_chunks(part: Results, rows: NewRows, keep: Sequence[str] = ()) -> Output:
    """`keep` names columns of the file that go first."""
    columns = kept(rows.table, [*rows.leading, *keep])

    def joined(some: slice) -> pd.DataFrame:
        found = part(some).reset_index(drop=True)
        names = [name for name in columns if name in keep or name not in found]
        own = {f"file_{name}" if name in found else name: as_written(columns[name][some]) for name in names}
        return pd.concat([pd.DataFrame(own), found], axis=1)

    return Output(map(joined if columns else part, chunks(len(rows), rows.x.shape[1])))


def kept(table: Table | None, names: Sequence[str]) -> dict[str, Column]:
    if table is None and names:
        raise UserError("--keep needs a table, and this file holds series.")
    return (
        {n: table.columns[table.titles.index(one_of("column", n, table.titles))] for n in names}
        if table
        else {}
    )


def write(output: Output, out: Path | None) -> None:
    """To a file, all of it or none; or else to standard output."""
    if out is None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows it is neither UTF-8 nor raw
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        return _write(output, sys.stdout)
    own = output.separator if output.separator in ";|" else ","
    separator = {".csv": own, ".tsv": "\t"}.get(out.suffix.lower(), output.separator)
    with replacing(out) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
        _write(output._replace(separator=separator), stream)


def _write(output: Output, stream: TextIO) -> None:
    for index, frame in enumerate(output.frames):
        safe = pd.DataFrame({i: _inert(column) for i, (_, column) in enumerate(frame.items())})
        header = output.header and not index and list(_inert(pd.Series(frame.columns.astype(str))))
        safe.to_csv(
            stream,
            sep=output.separator,
            decimal=output.decimal,
            header=header,
            index=False,
            lineterminator="\n",
        )


def _inert(column: pd.Series) -> pd.Series:
    """A number with a sign is no formula, and stays as it is."""
    if pd.api.types.is_numeric_dtype(column):
        return column
    doubtful = column.astype("string").str.fullmatch(r"(?s)[\w.].*|-[\d.,]*\d([eE][-+]?\d+)?|").eq(False)
    cells = column[doubtful.fillna(False).to_numpy(bool)]
    changed = {cell: inert(cell) for cell in cells.unique() if not numerals.is_number(cell)}
    return column.map(lambda cell: changed.get(cell, cell), na_action="ignore") if changed else column
