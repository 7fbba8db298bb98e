"""From a training file's table to a log, with all the decisions that its schema keeps for new files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs import assembly, counters, keys, ordering, periods, pivot, steps, times, windows
from aebench.datamodules.logs.log import Log
from aebench.datamodules.schema import Dialect, Limits, Schema, Timeline
from aebench.datamodules.tables import features
from aebench.datamodules.tables.columns import Cells, find, place_of
from aebench.datamodules.tables.table import Table
from aebench.errors import UserError, at_least

TRAIN_SHARE = 0.8
FEWEST_WINDOWS = 3  # end to end, in a machine's training part


@dataclass(frozen=True)
class LogOptions:
    """`conf/data/file.yaml` explains them."""

    time: Sequence[object]
    time_format: str | None
    day_first: bool | None
    group: Sequence[object]
    channel: Sequence[object]
    value: object
    step: float | str | bool | None
    counters: Sequence[object] | None
    window: Any
    stride: int
    pause: float | str | None
    train_rows: int | None

    def __post_init__(self) -> None:
        if not isinstance(self.day_first, bool | None):
            raise UserError(f"data.day_first is true, false or null, not {self.day_first!r}.")
        if self.time_format not in (None, *times.NAMED_FORMATS) and "%" not in str(self.time_format):
            raise UserError(
                f"Set {times.ASK}, or one of {listing(times.NAMED_FORMATS)}; not {self.time_format}."
            )
        if isinstance(self.window, str) and self.window != "auto":
            raise UserError(f"data.window is a whole number of rows, or auto; not {self.window!r}.")
        if self.train_rows is not None:
            at_least("data.train_rows", self.train_rows, 1)

    @property
    def seconds(self) -> float | None:
        """The step to resample to."""
        return None if self.step is None or self.step is False else steps.duration("data.step", self.step)


def read(
    name: str, tables: Mapping[str, Table], dialect: Dialect, roles: features.Roles, options: LogOptions
) -> Dataset:
    """The test part is the test file, or each machine's rows after `train_rows`, or its last fifth."""
    if options.train_rows is not None and len(tables) > 1:
        raise UserError("data.train_rows and a test part both say where training ends. Leave one out.")
    built, when = _features(name, tables, dialect, roles, options)
    log, source, notes = _rows(built, when, options)
    schema = _with_steps(built.schema, log, options)
    schema = _with_counters(schema, log, built.parts[0].table, options)
    log = assembly.finished(log, source, built.parts, schema)
    log = replace(log, tested=_test_part(log, options.train_rows))
    if not log.tested.any():
        cut = options.train_rows or len(log.values)
        raise UserError(
            f"{name} has {len(log.values)} rows, so {cut} for training (data.train_rows) leave none to test."
        )
    window = options.window
    if window == "auto":
        stretches = np.bincount(log.stretch_of(_line(schema).pause)[~log.tested])
        window = periods.auto_window(log.values[~log.tested], stretches)
        notes.append(f"data.window=auto found a length of {window} rows.")
    log, schema, short = _without_short_machines(log, schema, window)
    log, schema, late = _without_late_channels(log, schema)
    dataset = windows.cut(replace(built.dataset, log=log, schema=schema), window, options.stride)
    assert dataset.log and dataset.schema
    return replace(
        dataset, notes=(*dataset.notes, *notes, *short, *late, *_summary(dataset.log, dataset.schema))
    )


def _features(
    name: str, tables: Mapping[str, Table], dialect: Dialect, roles: features.Roles, options: LogOptions
) -> tuple[features.Built, np.ndarray | None]:
    """The wide table's features, with the timeline so far in their schema, and the first file's times."""
    train = tables["train"]
    pause = None if options.pause is None else steps.duration("data.pause", options.pause)
    line = Timeline(
        time=keys.clock_of(train, options.time),
        time_format=options.time_format,
        day_first=options.day_first,
        pause=pause,
    )
    if not line.time and (options.seconds or options.time_format):
        raise UserError("data.step and data.time_format need data.time.")
    roles = replace(roles, keep=[*roles.keep, *(options.counters or ())])
    label = train.label if roles.label is None else place_of(train, roles.label)
    taken = {
        label,
        *line.time,
        *(place_of(train, key) for key in (*roles.drop, *roles.keep, *roles.categorical)),
    }
    cells, when = Cells(train, dialect, [], "," if train.separator == ";" else None), None
    if line.time:
        when, line = times.read(cells, line)
    if line.time_format == "number" and (isinstance(options.step, str) or isinstance(options.pause, str)):
        raise UserError("The times are plain numbers, so give data.step and data.pause in their unit.")
    given = keys.Keys(
        tuple(find(train, "group", key) for key in options.group),
        tuple(find(train, "channel", key) for key in options.channel),
        None if options.value is None else find(train, "value", options.value),
    )
    free = [place for place in range(len(train.columns)) if place not in taken]
    found = keys.find(cells, None if when is None else times.seconds(when), given, free)
    form, line = None, line.changed(group=found.group)
    holds: dict[int, int] = {}
    if found.channel:
        assert when is not None
        dialect = dialect.changed(missing=(*dialect.missing, *pivot.NO_STATE))
        form, line, holds = pivot.plan(cells, when, line, found, label, options.seconds)
        tables = {
            part: pivot.pivoted(
                Cells(own, dialect, [], cells.mark), form, line, when if own is train else None
            )
            for part, own in tables.items()
        }
        channels: dict[str, Any] = {  # the other names are those of the long table's columns
            role: [key for key in getattr(roles, role) if place_of(train, key) is None]
            for role in ("drop", "keep", "categorical")
        }
        roles = replace(roles, **channels, label=form.label or roles.label)
        if roles.label is not None:
            for wide in tables.values():
                pivot.carry_on(wide, find(wide, "label", roles.label), line)
    built = features.build(name, tables, dialect, replace(roles, keys=(*line.time, *line.group)), "log")
    if when is not None and (form or when.dtype.kind != "M" or line.time_format == "unix"):
        when = times.read(built.parts[0], line)[0]  # numbers are read with the features' decimal mark
    line = line.changed(machines=tuple(built.parts[0].names(line.group)[0]) if line.group else ())
    fields = tuple(field.changed(hold=holds.get(field.place, 0)) for field in built.schema.fields)
    schema = built.schema.changed(timeline=line, long=form, fields=fields, headed=train.names is not None)
    return built._replace(schema=schema), when


def _rows(
    built: features.Built, when: np.ndarray | None, options: LogOptions
) -> tuple[Log, np.ndarray, list[str]]:
    """The rows in order, and each one's place in the files."""
    schema, parts, kept = built.schema, built.parts, built.kept
    line, x, y = _line(schema), built.dataset.x, built.dataset.y
    if when is not None:
        found = [when, *(assembly.times_in(part, line) for part in parts[1:])]
        if len({own.dtype for own in found if own is not None}) > 1:
            raise UserError(
                "The column of data.time holds dates in one file, and plain numbers in the other."
            )
        when = np.concatenate(found)[kept]  # type: ignore[arg-type]
    machines, warnings = zip(*(assembly.machines_in(part, line) for part in parts), strict=True)
    tested = np.repeat(np.arange(len(parts)) > 0, [len(part.table.lines) for part in parts])
    log, source, notes = ordering.in_order(
        x,
        y,
        when,
        np.concatenate(machines)[kept],
        tested[kept],
        line.machines,
        trusted=bool(options.time_format),
    )
    row_of = np.full(len(tested), -1)
    row_of[kept] = log.row_of
    log, source = replace(log, row_of=row_of), kept[source]

    # An empty row within a log keeps its place, so that windows keep their length in time.
    useful = ~np.isnan(log.values).all(1) | (y is not None)
    if options.window != 1:
        for rows in np.split(useful, np.flatnonzero(log.opens)[1:]):
            rows[:] = np.logical_or.accumulate(rows) & np.logical_or.accumulate(rows[::-1])[::-1]
    if not useful.any():
        raise UserError(f"{parts[0].table.file} has no row with both a time and values.")
    if not useful.all():
        notes.append(f"Rows dropped for having no values: {np.count_nonzero(~useful)}.")
        log, source = log.only(useful), source[useful]
    return log, source, [*(f"Warning: {text}" for own in warnings for text in own), *notes]


def _with_steps(schema: Schema, log: Log, options: LogOptions) -> Schema:
    line, apart = _line(schema), log.steps
    if log.times is None or line.resampled:
        return schema
    if options.seconds or (options.step is None and options.window != 1 and not steps.is_steady(apart)):
        apart = steps.between_readings(log)
        line = steps.on_grid(line, log.times, apart, options.seconds)
        assert line.step
        fields = tuple(field.changed(hold=steps.hold_for(apart, line.step)) for field in schema.fields)
        return schema.changed(timeline=line, fields=fields)
    step = steps.usual(apart)
    pause = line.pause or (step and steps.LONG_PAUSE * step)
    return schema.changed(
        timeline=line.changed(step=step, spacing=step, pause=pause, steady=steps.steadiness(apart))
    )


def _with_counters(schema: Schema, log: Log, wide: Table, options: LogOptions) -> Schema:
    """Those that are named, or else those that the training rows show."""
    training = ~_test_part(log, options.train_rows)
    moves = {
        field.place: counters.moves(log.values[training, own.start], log.machine[training])
        for field, own in zip(schema.fields, schema.slices, strict=True)
        if field.levels is None
    }
    if options.counters is None:
        found = {place for place in moves if counters.is_cumulative(*moves[place])}
        if len(found) == len(schema.fields):  # even rises would leave nothing to learn
            found = {
                place for place in found if not np.allclose(np.diff(np.subtract(*moves[place])), 0, atol=1e-4)
            }
    else:
        found = {find(wide, "counters", key) for key in options.counters}
        for place in found - moves.keys():
            raise UserError(f"data.counters names {wide.titles[place]}, which is not a channel of numbers.")
    fields = [
        field.changed(meter=counters.meter(*moves[field.place]), limits=Limits(low=0))
        if field.place in found
        else field
        for field in schema.fields
    ]
    return schema.changed(fields=tuple(fields))


def _test_part(log: Log, train_rows: int | None) -> np.ndarray:
    if log.tested.any():
        return log.tested
    sizes = [span.stop - span.start for span in log.spans]
    return np.concatenate([np.arange(size) >= (train_rows or round(TRAIN_SHARE * size)) for size in sizes])


def _without_short_machines(log: Log, schema: Schema, window: int) -> tuple[Log, Schema, list[str]]:
    """One that has only just been installed must not keep the others from being trained on."""
    fewest = FEWEST_WINDOWS * window
    enough = np.bincount(log.machine[~log.tested], minlength=len(log.machines)) >= fewest
    if enough.all() or not enough.any():
        return log, schema, []
    names = np.array(log.machines, object)
    log = log.only(enough[log.machine])
    log = replace(log, machine=(np.cumsum(enough) - 1)[log.machine], machines=tuple(names[enough]))
    note = (
        f"Warning: machines with under {fewest} training rows are left out: {listing(list(names[~enough]))}."
    )
    return log, schema.changed(timeline=_line(schema).changed(machines=log.machines)), [note]


def _without_late_channels(log: Log, schema: Schema) -> tuple[Log, Schema, list[str]]:
    """Each of the other fields is given its share of gaps."""
    shares = log.missing[~log.tested].mean(0)
    fields = [
        f.changed(gaps=float(shares[own.start])) for f, own in zip(schema.fields, schema.slices, strict=True)
    ]
    late = [field.place for field in fields if field.gaps == 1]
    schema = schema.changed(fields=tuple(f for f in fields if f.gaps != 1), empty=(*schema.empty, *late))
    if not late:
        return log, schema, []
    names = listing([schema.columns[place] for place in late])
    if not schema.fields:
        raise UserError(f"The training rows have no value of: {names}. Raise data.train_rows.")
    totals = {
        int((shares[:channel] < 1).sum()): own for channel, own in log.totals.items() if shares[channel] < 1
    }
    log = replace(log, values=log.values[:, shares < 1], totals=totals)
    return log, schema, [f"Dropped for having no value in the training part: {names}."]


def _summary(log: Log, schema: Schema) -> list[str]:
    line, notes = _line(schema), []
    if not line.time:
        notes.append("The rows are taken in the file's order (see data.time).")
    if line.time_format == "number":
        notes.append("The times are taken as plain numbers, and not as dates (see data.time_format).")
    if line.day_first is not None:
        notes.append(f"Dates start with the {'day' if line.day_first else 'month'}.")
    if schema.long:
        notes.append(
            f"A long file, pivoted into a channel for each {' and '.join(schema.long.channel)} "
            f"(see data.channel): {listing(schema.long.channels)}."
        )
    if line.group:
        notes.append(
            f"Machines, from {' and '.join(schema.columns[place] for place in line.group)} (see data.group), "
            f"each with its own windows, parts and scales: {listing(line.machines)}."
        )
    if line.step and line.resampled:
        notes.append(f"Resampled to steps of {steps.describe(line.step, line)} (see data.step).")
    elif line.step and line.window > 1 and line.steady < 0.9:
        usual = steps.describe(line.step, line)
        notes.append(
            f"{1 - line.steady:.0%} of the steps differ from the usual {usual}. data.step resamples."
        )
    if meters := [schema.columns[field.place] for field in schema.fields if field.meter]:
        notes.append(
            f"Cumulative counters, whose increments are used (see data.counters): {listing(meters)}."
        )
    if (gaps := log.missing.sum(0)[[own.start for own in schema.slices]]).any():
        where = listing([schema.columns[schema.fields[i].place] for i in np.flatnonzero(gaps)])
        notes.append(
            f"Missing cells, imputed with the training mean and not scored: {gaps.sum()}, in {where}."
        )
    (count, channels), cut = log.values.shape, np.count_nonzero(~log.tested)
    first = f"{cut} rows, the first of each machine," if line.group else f"the first {cut} rows"
    notes += windows.notes_on(log, line.pause)
    size = f"{count} rows and {channels} {'channel' if channels == 1 else 'channels'}"
    return [*notes, f"A log of {size}; {first} are the training part."]


def _line(schema: Schema) -> Timeline:
    assert schema.timeline
    return schema.timeline
