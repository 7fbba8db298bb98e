"""Reading a new file, or a data frame, exactly as the training file was read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import pandas as pd

from aebench.datamodules.files import series, series_formats, text
from aebench.datamodules.logs import ordering
from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Dialect, Field, Schema
from aebench.datamodules.tables import table_formats
from aebench.datamodules.tables.columns import Cells, aligned
from aebench.datamodules.tables.sheet import Table, distinct
from aebench.errors import UserError
from aebench.spec.trial import Trial

LABEL_FIRST = ("ucr",)  # the families whose own files begin each row with its class


@dataclass(frozen=True, eq=False)
class NewRows:
    """No row is dropped: row `i` of `x` is the file's row `i`, unless there is a `log`, which maps them."""

    x: np.ndarray  # (row, feature) in the data's own units, as the model takes them; for a log, `Windows`
    notes: tuple[str, ...] = ()
    table: Table | None = None  # as the file has it; a .ts or .tsf file has none
    places: tuple[int | None, ...] = ()  # where in `table` each of the schema's fields is
    labels: np.ndarray | None = None  # (file row,) text, or None for an empty cell
    log: Log | None = None
    decimal: str = "."

    def __len__(self) -> int:
        """The rows of the file."""
        return len(self.log.row_of if self.log else self.x)

    def frame(self) -> pd.DataFrame:
        """Every column of the file, with its cells as they were written."""
        if self.table is None:
            return pd.DataFrame(self.x)
        columns = {i: np.asarray(column) for i, column in enumerate(self.table.columns)}
        frame = pd.DataFrame(columns)
        return frame.set_axis(self.table.names, axis=1) if self.table.names else frame


def read(source: str | Path | pd.DataFrame, schema: Schema, unseen: float = np.nan) -> NewRows:
    """Columns are matched by heading, or else by place. Only those that give features or times are needed."""
    if isinstance(source, pd.DataFrame):
        return _from_table(table_formats.from_frame(source), schema, unseen)
    file = table_formats.usable(source)
    if text.suffix(file) in (".ts", ".tsf"):
        return NewRows(_series(file, [found.channels for found in series_formats.parse(file)], schema))
    # A file of one row could not show whether it has a header.
    header = schema.headed if schema.headed or schema.separator else schema.dialect.header
    dialect = schema.dialect.model_copy(update={"header": header, "empty_rows": True})
    table, *others = table_formats.read(file, dialect, usual=schema.separator).values()
    if others:
        raise UserError(f"{file} holds several parts. Save the rows to read as its only array, x.")
    return _from_table(table, schema, unseen)


def schema_for(frame: pd.DataFrame, features: Sequence[str], schema: Schema | None) -> Schema:
    """A data frame may hold the columns of the training file, or the `features` that were made of them."""
    titles = table_formats.from_frame(frame.iloc[:0]).titles
    if schema and (schema.timeline or not features or not set(features) <= set(titles)):
        return schema
    known = schema or Schema(float64=True, headed=not all(name.startswith("#") for name in features))
    return known.model_copy(update=_columns_behind(features, titles) | {"label": None})


def stand_in_schema(features: Sequence[str], trial: Trial) -> Schema:
    """For a study that stored none: from the features' names, or else their number."""
    data, facts = trial.config.data, trial.dataset
    first = int(data.family in LABEL_FIRST)
    features = features or [f"#{first + i}" for i in range(facts.features)]
    options = {key: value for key, value in data.extras.items() if value is not None}
    if "missing" in options:
        options["missing"] = tuple(map(str, np.atleast_1d(options["missing"])))
    return Schema(
        dialect=Dialect.model_validate(options if data.family != "own" else {}),
        headed=not all(name.startswith("#") for name in features),
        label=0 if first else None,
        series=facts.shape if facts.kind == "series" else None,
        pixels=(0, 1) if facts.kind == "image" else None,
        **_columns_behind(features, [name.partition("=")[0] for name in features], first),
        **{key: options[key] for key in ("gaps", "lengths") if key in options and data.family != "own"},
    )


def _columns_behind(features: Sequence[str], titles: Sequence[str], first: int = 0) -> dict[str, Any]:
    """A schema's columns and fields, from names such as "age" and "city=Oslo". A label may be `first`."""
    levels: dict[str, list[str | None]] = {}
    known = set(titles)
    for name in features:
        title = name if name in known else next((t for t in titles if name.startswith(f"{t}=")), name)
        levels.setdefault(title, []).extend([name.removeprefix(f"{title}=")] * (title != name))
    fields = [
        Field(place=first + i, levels=(None, *found) if len(found) == 1 else tuple(found) or None)
        for i, found in enumerate(levels.values())
    ]
    return {"columns": ("#0",) * first + tuple(levels), "fields": tuple(fields)}


def _from_table(table: Table, schema: Schema, unseen: float) -> NewRows:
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
        log, line, sorting = ordering.arrange(x, None, [cells], np.arange(len(x)), line)
        log, cutting = ordering.windowed(log, line)
        x, notes = cast(np.ndarray, Windows(log)), notes + sorting + cutting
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
    return NewRows(x, tuple(notes), table, places, labels, log, cells.mark)


def _series(file: Path, rows: series.Rows, schema: Schema) -> np.ndarray:
    if not schema.series or len(rows[0]) != schema.series[0]:
        raise UserError(f"{file} holds series of {len(rows[0])} channels, unlike the training file.")
    return series.assemble(
        str(file), rows, None, None, gaps=schema.gaps, lengths=schema.lengths, steps=schema.series[1]
    ).x
