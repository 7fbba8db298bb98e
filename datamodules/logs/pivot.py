"""From a long table, with one reading a row, to a wide one, with a column for each channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from aebench.datamodules.files.labels import listing
from aebench.datamodules.files.text import check_size
from aebench.datamodules.logs import keys, steps, times
from aebench.datamodules.schema import FOREVER, LongForm, Timeline
from aebench.datamodules.tables.columns import Cells, find, lacking, place_of
from aebench.datamodules.tables.table import Column, Table, as_text, distinct
from aebench.errors import UserError

NO_STATE = ("unavailable", "unknown")  # what such files hold where a sensor has no value


@dataclass(kw_only=True)
class Pivoted(Table):
    """Its columns are the time, the machine and the label, where the long table has them, and the channels.

    The readings of one step share a row. A channel that has several in a step gives as many rows.
    """

    long: Table
    origins: np.ndarray  # (row, column): the long table's row behind each reading, or -1
    row_of: np.ndarray  # (long row,), or -1
    steps: np.ndarray  # between the readings of each channel

    def line_of(self, row: int, place: int) -> int:
        origin = self.origins[row, place]
        return self.lines[row] if origin < 0 else self.long.lines[origin]


def plan(
    cells: Cells, when: np.ndarray, line: Timeline, found: keys.Keys, label: int | None, step: float | None
) -> tuple[LongForm, Timeline, dict[int, int]]:
    """How a training file is pivoted; the wide table's timeline; and the `hold` of each of its channels."""
    titles = cells.table.titles
    assert found.value is not None
    (channels, channel), machine = cells.names(found.channel), _machines(cells, found.group)[1]
    form = LongForm(
        time=tuple(titles[place] for place in line.time),
        group=tuple(titles[place] for place in found.group),
        label=None if label is None else titles[label],
        channel=tuple(titles[place] for place in found.channel),
        value=titles[found.value],
        channels=tuple(channels),
    )
    clock = np.where((channel < 0) | (machine < 0), np.nan, times.seconds(when))
    apart, series = keys.steps_within(clock, channel * (machine.max() + 1) + machine)
    line = steps.on_grid(line, when, apart, step)
    assert line.step
    export = keys.export_of(cells.table)
    each = np.split(apart, np.searchsorted(series // (machine.max() + 1), np.arange(1, len(channels))))
    holds = [FOREVER if export and export.on_change else steps.hold_for(own, line.step) for own in each]
    first = len(form.titles) - len(channels)
    return form, line.changed(time=(0,), group=(1,) * bool(found.group)), dict(enumerate(holds, first))


def pivoted(cells: Cells, form: LongForm, line: Timeline, when: np.ndarray | None = None) -> Pivoted:
    """`when` are the rows' times, if they have been read."""
    long = cells.table
    check_columns(long, form)

    def places(titles: Sequence[str]) -> tuple[int, ...]:
        return tuple(find(long, "", title) for title in titles)

    if when is None:
        when = times.read(cells, line.changed(time=places(form.time)))[0]
    machines, machine = _machines(cells, places(form.group))
    names, channel = cells.names(places(form.channel), form.channels)
    clock = times.seconds(when)
    rows = np.flatnonzero((channel >= 0) & (channel < len(form.channels)) & (machine >= 0) & ~np.isnan(clock))
    if not len(rows):
        raise UserError(f"{long.file} has no reading with a time of any of: {listing(form.channels)}.")
    rows = rows[np.lexsort((clock[rows], channel[rows], machine[rows]))]
    slot, series = steps.slots(when[rows], line), machine[rows] * len(names) + channel[rows]
    fresh = (np.diff(series, prepend=-1) != 0) | (np.diff(slot, prepend=0) != 0)
    turn = np.arange(len(rows)) - np.flatnonzero(fresh)[np.cumsum(fresh) - 1]
    order = np.lexsort((turn, slot, machine[rows]))
    opens = np.diff(np.stack([machine[rows], slot, turn])[:, order], prepend=-1).any(0)
    firsts, row_of = rows[order[opens]], np.full(len(clock), -1)
    row_of[rows[order]] = np.cumsum(opens) - 1

    check_size(long.file, len(firsts) * len(form.titles), what="cells when it is pivoted (see data.step)")
    origins = np.full((len(firsts), len(form.titles)), -1, np.int32)
    first = len(form.titles) - len(form.channels)
    origins[row_of[rows], first + channel[rows]] = rows
    columns: list[Column] = [steps.times_of(slot[order[opens]], line, when)]
    if form.group:
        columns.append(as_text(machines).take(machine[firsts]))
    if form.label:
        columns.append(_labels(cells, form.label, rows, row_of, len(firsts)))
    readings = long.columns[find(long, "value", form.value)]
    columns += [_taken(readings, origin) for origin in origins.T[first:]]

    notes = list(long.notes)
    if extra := names[len(form.channels) :]:
        notes.append(f"Channels that only {long.file.name} has are not used: {listing(extra)}.")
    if unplaced := np.count_nonzero((row_of < 0) & (channel < len(form.channels))):
        notes.append(f"Readings dropped for having no time, channel or machine: {unplaced}.")
    return Pivoted(
        long.file,
        list(form.titles),
        columns,
        np.asarray(long.lines)[firsts],
        notes,
        long.separator,
        long=long,
        origins=origins,
        row_of=row_of,
        steps=np.diff(clock[rows])[np.diff(series) == 0],
    )


def check_columns(long: Table, form: LongForm) -> None:
    if absent := [
        t for t in (*form.time, *form.group, *form.channel, form.value) if place_of(long, t) is None
    ]:
        raise lacking(long, absent)


def carry_on(wide: Table, place: int, line: Timeline) -> None:
    """Repeat each cell of a column in the empty ones below it, as far as its machine's rows go."""
    column, rows = wide.columns[place], np.arange(len(wide.lines))
    cells, codes = distinct(column)
    fresh = np.array([cell not in ("", "nan") for cell in cells])[codes]
    for key in line.group:
        fresh |= np.diff(distinct(wide.columns[key])[1], prepend=-1) != 0
    wide.columns[place] = column.take(np.maximum.accumulate(np.where(fresh, rows, 0)))


def _machines(cells: Cells, group: Sequence[int]) -> tuple[list[str], np.ndarray]:
    return cells.names(group) if group else ([], np.zeros(len(cells.table.lines), np.int64))


def _taken(column: Column, rows: np.ndarray) -> Column:
    """Empty where a row is -1."""
    if isinstance(column, np.ndarray):
        return np.where(rows < 0, np.nan, column[rows])
    return column.take(pa.array(rows, mask=rows < 0)).fill_null("")


def _labels(cells: Cells, title: str, rows: np.ndarray, row_of: np.ndarray, count: int) -> Column:
    """Each wide row takes the rarest label among its readings. A new file may have none."""
    if title not in cells.table.titles:
        return as_text([""] * count)
    names, codes = cells.names([cells.table.titles.index(title)])
    return _taken(as_text([*names, ""]), steps.rarest(codes[rows], row_of[rows], count))
