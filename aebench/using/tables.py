"""What `aebench-apply` writes: one row for each of the file's, made and written a chunk at a time."""

import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd
import torch

from aebench.datamodules.readers import numerals
from aebench.datamodules.readers.later import Rows
from aebench.datamodules.readers.sheet import Table
from aebench.datamodules.schema import Schema
from aebench.errors import UserError, one_of
from aebench.files import replacing
from aebench.results.frames import inert
from aebench.trained import Loaded, Model
from aebench.training.detector import Detector
from aebench.using.filling import Filling, as_written, chunks

Part = Callable[[slice], pd.DataFrame]  # the output for some of the file's rows


class Output(NamedTuple):
    frames: Iterator[pd.DataFrame]
    header: bool = True
    separator: str = ","
    decimal: str = "."


def of(model: Loaded, rows: Rows, schema: Schema, keep: Sequence[str] = ()) -> Output:
    """`keep` names columns of the file that go first. A filled table has them all, and the file's form."""
    count = len(rows.log.row_of if rows.log else rows.x)
    if isinstance(model, Model) and model.passes:
        filling = Filling(model, rows, schema)
        frames = map(filling.part, chunks(count, len(schema.columns) + rows.x.shape[1]))
        table = rows.table
        separator = table.separator if table and table.separator else ","
        return Output(frames, bool(table and table.names), separator, rows.decimal)
    part = _scores(model, rows) if isinstance(model, Detector) else _outputs(model, rows)
    if keep:
        part = _after_columns(part, rows.table, keep)
    return Output(map(part, chunks(count, rows.x.shape[1])))


def write(output: Output, out: Path | None) -> None:
    """To a file, all of it or none; or else to standard output."""
    if out is None:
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


def _scores(detector: Detector, rows: Rows) -> Part:
    if not rows.log:
        return lambda some: detector.detect(rows.x[some])
    return detector.detect(rows.x, rows.log).iloc.__getitem__


def _outputs(model: Model, rows: Rows) -> Part:
    """Codes or classes. A log's row takes those of the first window that holds it."""

    @torch.no_grad()
    def frame(x: np.ndarray) -> pd.DataFrame:
        if not model.classifier:
            return pd.DataFrame(model.encode(x).numpy()).add_prefix("code_")
        logits = model(x)
        found = pd.DataFrame(logits.softmax(1).numpy(), columns=model.classes).add_prefix("p_")
        found.insert(0, "class", np.array(model.classes, object)[logits.argmax(1).numpy()])
        return found

    def part(some: slice) -> pd.DataFrame:
        if not rows.log:
            return frame(rows.x[some])
        places = rows.log.row_of[some]
        found = frame(rows.x[np.searchsorted(rows.log.stops, places, "right")])
        return found[places >= 0].reindex(found.index)

    return part


def _after_columns(part: Part, table: Table | None, names: Sequence[str]) -> Part:
    if table is None:
        raise UserError("--keep needs a table, and this file holds series.")
    kept = {name: table.columns[table.titles.index(one_of("column", name, table.titles))] for name in names}

    def joined(some: slice) -> pd.DataFrame:
        found = part(some).reset_index(drop=True)
        own = {f"file_{name}" if name in found else name: as_written(kept[name][some]) for name in kept}
        return pd.concat([pd.DataFrame(own), found], axis=1)

    return joined
