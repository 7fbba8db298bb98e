"""Reading a later file, or a data frame, exactly as the training file was read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from aebench.datamodules.log import Log, Windows
from aebench.datamodules.readers import logs, series, series_formats, table_formats, text
from aebench.datamodules.readers.columns import Cells, aligned
from aebench.datamodules.readers.sheet import Table, distinct
from aebench.datamodules.schema import Field, Schema
from aebench.errors import UserError


@dataclass(frozen=True, eq=False)
class Rows:
    """No row is dropped: row `i` of `x` is the file's row `i`, unless there is a `log`, which maps them."""

    x: np.ndarray  # (row, feature) in the data's own units, as the model takes them; for a log, `Windows`
    notes: tuple[str, ...] = ()
    table: Table | None = None  # as the file has it; a .ts or .tsf file has none
    places: tuple[int | None, ...] = ()  # where in `table` each of the schema's fields is
    labels: np.ndarray | None = None  # (file row,) text, or None for an empty cell
    log: Log | None = None
    decimal: str = "."

    def frame(self) -> pd.DataFrame:
        """Every column of the file, with its cells as they were written."""
        if self.table is None:
            return pd.DataFrame(self.x)
        columns = {i: np.asarray(column) for i, column in enumerate(self.table.columns)}
        frame = pd.DataFrame(columns)
        return frame.set_axis(self.table.names, axis=1) if self.table.names else frame


def read(source: str | Path | pd.DataFrame, schema: Schema) -> Rows:
    """Columns are matched by heading, or else by place. Only those that give features or times are needed."""
    if isinstance(source, pd.DataFrame):
        return _from_table(table_formats.from_frame(source), schema)
    file = table_formats.usable(source)
    if text.suffix(file) in (".ts", ".tsf"):
        return Rows(_series(file, [found.channels for found in series_formats.parse(file)], schema))
    # A file of one row could not show whether it has a header.
    header = schema.headed if schema.headed or schema.separator else schema.dialect.header
    dialect = schema.dialect.model_copy(update={"header": header, "empty_rows": True})
    table, *others = table_formats.read(file, dialect, usual=schema.separator).values()
    if others:
        raise UserError(f"{file} holds several parts. Save the rows to read as its only array, x.")
    return _from_table(table, schema)


def features(
    frame: pd.DataFrame, names: Sequence[str], schema: Schema | None = None, unseen: float = np.nan
) -> np.ndarray:
    """A frame's cells as a model's features. Without a schema, the features' `names` stand in for it."""
    titles = table_formats.from_frame(frame.iloc[:0]).titles
    if schema is None or (not schema.timeline and names and set(names) <= set(titles)):
        levels: dict[str, list[str | None]] = {}
        for name in names:
            title = next((t for t in titles if name not in titles and name.startswith(f"{t}=")), name)
            levels.setdefault(title, []).extend([name.removeprefix(f"{title}=")] * (title != name))
        fields = [
            Field(place=i, levels=(None, *found) if len(found) == 1 else tuple(found) or None)
            for i, found in enumerate(levels.values())
        ]
        known = schema or Schema(float64=True, headed=not all(name.startswith("#") for name in names))
        schema = known.model_copy(update={"columns": tuple(levels), "fields": tuple(fields), "label": None})
    return _from_table(table_formats.from_frame(frame), schema, unseen).x[:]


def _from_table(table: Table, schema: Schema, unseen: float = np.nan) -> Rows:
    if not len(table.lines):
        raise UserError(f"{table.file} has no rows.")
    if not schema.fields:
        raise UserError(f"{table.file} is a table, but the model was trained on a .ts or .tsf file.")
    used, line = [field.place for field in schema.fields], schema.timeline
    ours = aligned(table, schema, {*used, *(line.time if line else ())})
    cells = Cells(ours, schema.dialect, used, schema.decimal)
    x, remarks = cells.features(schema, unseen)
    notes, log = ours.notes + remarks, None
    if line:
        log, line, ordering = logs.arrange(x, None, [cells], np.arange(len(x)), line)
        log, cutting = logs.windowed(log, line)
        x, notes = cast(np.ndarray, Windows(log)), notes + ordering + cutting
    elif schema.series:
        x = _series(table.file, x.reshape(len(x), schema.series[0], -1), schema)
    elif schema.pixels:
        x = (x - schema.pixels[0]) / (schema.pixels[1] - schema.pixels[0])
    place_of = {id(column): place for place, column in enumerate(table.columns)}
    labels = None
    if schema.label is not None and id(column := ours.columns[schema.label]) in place_of:
        spelling, (texts, codes) = cells.spellings([column]), distinct(column)
        labels = np.array([spelling.get(cell) for cell in texts], object)[codes]
    places = tuple(place_of.get(id(ours.columns[place])) for place in used)
    return Rows(x, tuple(notes), table, places, labels, log, cells.mark)


def _series(file: Path, rows: series.Rows, schema: Schema) -> np.ndarray:
    if not schema.series or len(rows[0]) != schema.series[0]:
        raise UserError(f"{file} holds series of {len(rows[0])} channels, unlike the training file.")
    return series.assemble(
        str(file), rows, None, None, gaps=schema.gaps, lengths=schema.lengths, steps=schema.series[1]
    ).x
