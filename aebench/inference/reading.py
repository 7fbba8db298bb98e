"""Reading a new file, or a data frame, exactly as the training file was read."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from aebench.datamodules.files import series, series_formats, text
from aebench.datamodules.logs import inference, pivot, steps
from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Dialect, Field, Schema
from aebench.datamodules.tables import delimited, layout, numerals, table_formats
from aebench.datamodules.tables.columns import MARKS, TRUTHS, Cells, aligned, find, place_of
from aebench.datamodules.tables.table import Column, Table, as_text, distinct
from aebench.errors import UserError
from aebench.inference.values import as_cells
from aebench.spec.trial import Trial

Readable: TypeAlias = str | Path | io.StringIO | pd.DataFrame
TIME_START = re.compile(r"([a-z]+,? ){0,2}-?\d", re.I)
LABEL_FIRST = ("ucr",)  # the families whose own files begin each row with its class


@dataclass(frozen=True, eq=False)
class NewRows:
    """No row is dropped: row `i` of `x` is the file's row `i`, unless there is a `log`, which maps them."""

    x: np.ndarray  # (row, feature) in the data's own units, as the model takes them; for a log, `Windows`
    schema: Schema  # that they were read by
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # of how the rows differ from those of training
    table: Table | None = None  # as the file has it; a .ts or .tsf file has none
    places: tuple[int | None, ...] = ()  # where in `table` each of the schema's fields is
    gaps: tuple[np.ndarray, ...] = ()  # for each field, the file rows in which its cell is missing
    # By column, (file row,): a category that training never saw, or None. In `x` it is NaN, as a gap is.
    unseen: Mapping[str, np.ndarray] = field(default_factory=dict)
    labels: np.ndarray | None = None  # (file row,) text, or None for an empty cell
    log: Log | None = None
    decimal: str = "."
    leading: tuple[str, ...] = ()  # columns of `table` that every result needs beside it

    def __len__(self) -> int:
        """The rows of the file."""
        return len(self.log.row_of if self.log else self.x)


def read(source: Readable, schema: Schema, machine: str | None = None) -> NewRows:
    """Columns are matched by heading, or else by place. Only those that give features or times are needed.

    `machine` is the one of all rows, if they have no column for it.
    """
    if isinstance(source, pd.DataFrame):
        if any(source.index.names) or isinstance(source.index, pd.DatetimeIndex):
            source = _with_index(source, schema)
        mark = MARKS.get(schema.dialect.decimal or schema.decimal or ".", ".")
        return from_table(table_formats.from_frame(source, decimal=mark), schema, machine)
    # A file of one row could not show whether it has a header.
    header = schema.headed if schema.headed or schema.separator else schema.dialect.header
    dialect = schema.dialect.changed(header=header, known_width=len(schema.columns))
    if isinstance(source, io.StringIO):
        table = delimited.from_text(source.getvalue(), dialect, schema.separator, Path("The stream"))
        return from_table(table, schema, machine)
    file = table_formats.usable(source)
    if text.suffix(file) in (".ts", ".tsf"):
        return NewRows(
            _series(file, [found.channels for found in series_formats.parse(file)], schema), schema
        )
    table, *others = table_formats.read(file, dialect, usual=schema.separator).values()
    if others:
        raise UserError(f"{file} holds several parts. Save the rows to read as its only array, x.")
    return from_table(table, schema, machine)


def from_table(table: Table, schema: Schema, machine: str | None = None) -> NewRows:
    if not schema.fields:
        raise UserError(f"{table.file} is a table, but the model was trained on a .ts or .tsf file.")
    form, line = schema.long, schema.timeline
    if form and any(place_of(table, name) is not None for name in form.channels):
        form = None  # it is wide already
    used = [field.place for field in schema.fields]
    needed = {*used, *(line.time + line.group if line else ())}

    def named(table: Table) -> Table:
        titles = form.group if form else [schema.columns[place] for place in line.group] if line else ()
        return _with_machine(table, titles, machine) if machine and titles else table

    if len(table.doubtful) and form:
        pivot.check_columns(named(table), form)
        table = _without_remarks(table, [], [table.columns[find(table, "time", form.time[0])]], schema)
    elif len(table.doubtful):
        columns = aligned(named(table), schema, needed).columns
        numbers = [columns[field.place] for field in schema.fields if field.levels is None]
        table = _without_remarks(
            table, numbers, [columns[place] for place in (line.time if line else ())], schema
        )
    if not len(table.lines):
        raise UserError(f"{table.file} has no rows.")
    if form and line:
        ours: Table = pivot.pivoted(Cells(named(table), schema.dialect, [], schema.decimal), form, line)
    else:
        ours = aligned(named(table), schema, needed)
    cells = Cells(ours, schema.dialect, used, schema.decimal)
    x, new = cells.features(schema)

    def in_file(place: int, marked: np.ndarray) -> np.ndarray:
        """The file rows of a column's marked cells."""
        if not isinstance(ours, pivot.Pivoted):
            return np.flatnonzero(marked)
        return np.sort(ours.origins[marked & (ours.origins[:, place] >= 0), place])

    own_places = {id(column): place for place, column in enumerate(table.columns)}
    places = [find(table, "value", form.value) if form else own_places.get(id(ours.columns[i])) for i in used]
    gaps, unseen = [], {}
    for place, own, in_table in zip(used, schema.slices, places, strict=True):
        gaps.append(in_file(place, np.isnan(x[:, own.start]) & ~new.get(place, np.False_)))
        if place in new and in_table is not None:
            texts, codes = distinct(table.columns[in_table])
            unseen[schema.columns[place]] = found = np.full(len(table.lines), None, object)
            found[in_file(place, new[place])] = np.array(texts, object)[codes[in_file(place, new[place])]]
    labels = None
    if schema.label is not None and id(column := ours.columns[schema.label]) in own_places:
        spelling, (texts, codes) = cells.spellings([column]), distinct(column)
        labels = np.array([spelling.get(cell) for cell in texts], object)[codes]

    notes, log = ours.notes + cells.note_on(new), None
    warnings: list[str] = []
    if line:
        log, sorting, warnings = inference.read(x, cells, schema)
        if isinstance(ours, pivot.Pivoted):
            log = replace(log, row_of=np.where(ours.row_of < 0, -1, log.row_of[ours.row_of]))
        x, notes = cast(np.ndarray, Windows(log)), notes + sorting
    elif schema.series:
        x = _series(table.file, x.reshape(len(x), schema.series[0], -1), schema)
    elif schema.pixels:
        x = (x - schema.pixels[0]) / (schema.pixels[1] - schema.pixels[0])
    return NewRows(
        x,
        schema,
        tuple(notes),
        tuple(warnings),
        table,
        tuple(places),
        tuple(gaps),
        unseen,
        labels,
        log,
        cells.mark,
    )


def by_step(rows: NewRows) -> NewRows:
    """As if the file had held the log's own rows: in order, pivoted and resampled."""
    log, schema, line = rows.log, rows.schema, rows.schema.timeline
    if not (log and line and rows.table):
        raise UserError("--by-step is for a model of a log.")
    columns: dict[str, Column] = {}
    if log.times is not None:
        when = as_text(pd.Series(log.times).astype(str)) if log.times.dtype.kind == "M" else log.times
        columns[" ".join(schema.columns[place] for place in line.time)] = when
    if log.machines:
        columns[" ".join(schema.columns[place] for place in line.group)] = as_text(log.machines).take(
            log.machine
        )
    leading, missing, unseen = tuple(columns), log.missing, {}
    for own, channels in zip(schema.fields, schema.slices, strict=True):
        cells = log.totals[channels.start] if own.meter else as_cells(own, log.values[:, channels])
        if (title := schema.columns[own.place]) in rows.unseen:
            marked = rows.unseen[title].astype(bool) & (log.row_of >= 0)
            unseen[title] = np.full(len(cells), None, object)
            unseen[title][log.row_of[marked]] = cells[log.row_of[marked]] = rows.unseen[title][marked]
            missing[log.row_of[marked], channels] = False
        columns[title] = cells if own.levels is None else as_text(cells)
    count = len(log.values)
    return replace(
        rows,
        table=Table(
            rows.table.file, list(columns), list(columns.values()), range(count), [], rows.table.separator
        ),
        places=tuple(range(len(leading), len(columns))),
        gaps=tuple(np.flatnonzero(missing[:, channels.start]) for channels in schema.slices),
        unseen=unseen,
        labels=None,
        log=replace(log, row_of=np.arange(count)),
        leading=leading,
    )


def schema_for(frame: pd.DataFrame, features: Sequence[str], schema: Schema | None) -> Schema:
    """A data frame may hold the columns of the training file, or the `features` that were made of them."""
    titles = table_formats.from_frame(frame.iloc[:0]).titles
    plain = schema and tuple(features) == tuple(schema.columns[own.place] for own in schema.fields)
    if schema and (plain or schema.timeline or not features or not set(features) <= set(titles)):
        return schema
    known = schema or Schema(float64=True, headed=not all(name.startswith("#") for name in features))
    return known.changed(**_columns_behind(features, titles), label=None)


def file_schema(stored: Schema | None, features: Sequence[str], trial: Trial) -> Schema:
    """The stored schema, with what the record can add where an earlier format lacks it."""
    if stored is None:
        return _stand_in(features, trial)
    line = stored.timeline
    if line and line.pause and not line.spacing and trial.config.data.extras.get("pause") is None:
        return stored.changed(timeline=line.changed(spacing=line.pause / steps.LONG_PAUSE))
    return stored


def _stand_in(features: Sequence[str], trial: Trial) -> Schema:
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


def _with_index(frame: pd.DataFrame, schema: Schema) -> pd.DataFrame:
    """The levels of the index that training had as columns, after the frame's own."""
    line, known = schema.timeline, set(schema.columns)
    frame = frame.copy(deep=False)
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        if name not in known and isinstance(values, pd.DatetimeIndex) and line and len(line.time) == 1:
            name = schema.columns[line.time[0]]
        if name in known and name not in frame:
            frame[name] = values
    return frame


def _with_machine(table: Table, titles: Sequence[str], machine: str) -> Table:
    if not table.names or place_of(table, titles[0]) is not None:
        return table
    added = [
        as_text([name]).take(np.zeros(len(table.lines), int)) for name in [machine, *[""] * (len(titles) - 1)]
    ]
    return replace(table, names=[*table.names, *titles], columns=[*table.columns, *added])


def _without_remarks(
    table: Table, numbers: Sequence[Column], times: Sequence[Column], schema: Schema
) -> Table:
    """What looks like units, a remark or a total is data, unless it has a word for a number or a time."""
    marks = numerals.NO_NUMBER | {*TRUTHS, *(mark.casefold() for mark in schema.dialect.missing)}

    def has_word(row: int) -> bool:
        words = [str(column[row]) for column in numbers if not numerals.is_number(str(column[row]))]
        words += [str(column[row]) for column in times if not TIME_START.match(str(column[row]))]
        return any(word.casefold() not in marks for word in words)

    remarks = np.array([row for row in table.doubtful if has_word(row)], int)
    notes = table.notes + layout.skipping(table.file, np.asarray(table.lines)[remarks])
    return replace(table.without(remarks), notes=notes)


def _series(file: Path, rows: series.RaggedSeries, schema: Schema) -> np.ndarray:
    if not schema.series or len(rows[0]) != schema.series[0]:
        raise UserError(f"{file} holds series of {len(rows[0])} channels, unlike the training file.")
    return series.assemble(
        str(file), rows, None, None, gaps=schema.gaps, lengths=schema.lengths, steps=schema.series[1]
    ).x
