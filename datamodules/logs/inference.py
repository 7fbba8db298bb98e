"""A new file's log, made as the training file's was, and checked against it."""

import numpy as np

from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs import assembly, ordering, steps, windows
from aebench.datamodules.logs.log import Log
from aebench.datamodules.logs.pivot import Pivoted
from aebench.datamodules.schema import Schema, Timeline
from aebench.datamodules.tables.columns import Cells

MORE_GAPS = 0.1  # of the rows, beyond twice the share in training
MORE_UNSTEADY = 0.2
FEWEST = 3  # missing cells or odd steps that are worth a warning


def read(x: np.ndarray, cells: Cells, schema: Schema) -> tuple[Log, list[str], list[str]]:
    """The log of the features `x`, with its windows; notes; and warnings."""
    line = schema.timeline
    assert line
    when, (machine, warnings) = assembly.times_in(cells, line), assembly.machines_in(cells, line)
    log, source, notes = ordering.in_order(
        x, None, when, machine, np.zeros(len(x), bool), line.machines, trusted=line.time_format is not None
    )
    if isinstance(cells.table, Pivoted):
        warnings += _other_steps(cells.table.steps, line)
    elif when is not None:
        warnings += _other_steps(steps.between_readings(log) if line.resampled else log.steps, line)
    log = windows.windowed(assembly.finished(log, source, [cells], schema), line)
    return log, notes + windows.notes_on(log, line.pause), warnings + _more_gaps(log, schema)


def _other_steps(apart: np.ndarray, line: Timeline) -> list[str]:
    found = steps.usual(apart)
    if not found or not line.spacing or (line.window == 1 and not line.resampled):
        return []
    count = np.count_nonzero(~np.isnan(apart))
    # The median of irregular steps varies from file to file, and resampling makes up for a small change.
    slack = (2 if count >= 10 else np.inf) if line.resampled else 1 + steps.SLACK
    if not 1 / slack <= found / line.spacing <= slack:
        now, then = (steps.describe(step, line) for step in (found, line.spacing))
        advice = "" if line.resampled else " Train on rows of this step, or with data.step."
        return [
            f"The usual step is {now} here, but was {then} in training, so results are not reliable.{advice}"
        ]
    odd = 1 - steps.steadiness(apart, line.spacing)
    if not line.resampled and odd * count >= FEWEST and odd > 1 - line.steady + MORE_UNSTEADY:
        return [
            f"{odd:.0%} of the steps differ from {steps.describe(line.spacing, line)}, against "
            f"{1 - line.steady:.0%} in training. Rows are absent, irregular or of several machines."
        ]
    return []


def _more_gaps(log: Log, schema: Schema) -> list[str]:
    counts, found = log.missing.sum(0), []
    for field, own in zip(schema.fields, schema.slices, strict=True):
        share = counts[own.start] / len(log.values)
        if (
            field.gaps is not None
            and counts[own.start] >= FEWEST
            and share > min(0.99, 2 * field.gaps + MORE_GAPS)
        ):
            found.append(f"{schema.columns[field.place][:20]} {share:.0%} against {field.gaps:.0%}")
    return [f"More is missing than in training: {listing(found)}."] if found else []
