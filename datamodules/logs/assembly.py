"""The steps from a log's cells to its rows that are the same in training and for a new file."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs import counters, steps, times
from aebench.datamodules.logs.log import Log
from aebench.datamodules.logs.pivot import Pivoted
from aebench.datamodules.schema import Schema, Timeline
from aebench.datamodules.tables.columns import Cells
from aebench.errors import UserError


def times_in(cells: Cells, line: Timeline) -> np.ndarray | None:
    """Of a file other than the one that decided `line`."""
    if not line.time:
        return None
    when, found = times.read(cells, line)
    if line.step and (found.time_format == "number") != (line.time_format == "number"):
        raise UserError(f"The times in {cells.table.file} are plain numbers, but training had dates.")
    return when


def machines_in(cells: Cells, line: Timeline) -> tuple[np.ndarray, list[str]]:
    """Each row's machine, or -1 if it is none of the timeline's, and warnings about those rows."""
    if not line.group:
        return np.zeros(len(cells.table.lines), np.int64), []
    names, machine = cells.names(line.group, line.machines)
    warnings, known = [], len(line.machines)
    if new := names[known:]:
        warnings.append(f"Machines that were not trained on, whose rows are left out: {listing(new)}.")
    if blank := np.count_nonzero(machine < 0):
        warnings.append(f"Rows that name no machine, and are left out: {blank}.")
    machine = np.where(machine < known, machine, -1)
    if machine.max() < 0:
        raise UserError(f"{cells.table.file} has no row of the machines {listing(line.machines)}.")
    return machine, warnings


def finished(log: Log, source: np.ndarray, parts: Sequence[Cells], schema: Schema) -> Log:
    """Resampled, and with increments in place of counters. `source` gives each row's place in the `parts`."""
    line = schema.timeline
    assert line
    meters = {
        own.start: field for field, own in zip(schema.fields, schema.slices, strict=True) if field.meter
    }
    totals = {  # read again, since float32 would lose the increments
        channel: np.concatenate([part.numbers(field.place) for part in parts])[source]
        for channel, field in meters.items()
    }
    log = replace(log, totals=totals)
    if line.resampled:
        return steps.resampled(log, schema, _reported(parts, schema)[source], parts[0].table.file)
    if totals:
        clock = np.cumsum(np.nan_to_num(log.steps / (line.step or 1)).round().clip(1))
        for channel, field in meters.items():
            assert field.meter
            stretch = log.stretch_of(line.pause)
            log.values[:, channel] = counters.increments(totals[channel], clock, stretch, field.meter)
    return log


def _reported(parts: Sequence[Cells], schema: Schema) -> np.ndarray:
    """(file row, field): whether there is a reading, be it an empty one. A wide row has one of each."""
    places = [field.place for field in schema.fields]
    return np.concatenate(
        [
            table.origins[:, places] >= 0
            if isinstance(table, Pivoted)
            else np.ones((len(table.lines), len(places)), bool)
            for table in (part.table for part in parts)
        ]
    )
