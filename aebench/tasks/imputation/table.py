"""A file's own cells, with a model's values in those that are missing."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from aebench.datamodules.logs import counters, windows
from aebench.datamodules.logs.log import Log, Windows
from aebench.datamodules.schema import Field
from aebench.inference.reading import NewRows
from aebench.inference.tables import as_written, chunks
from aebench.inference.values import as_cells

if TYPE_CHECKING:
    from aebench.tasks.imputation.model import Imputer


class Filling:
    def __init__(self, model: "Imputer", rows: NewRows) -> None:
        self.model, self.rows, self.schema = model, rows, rows.schema
        self.log = rows.log and self._filled(rows.log)

    def part(self, some: slice) -> pd.DataFrame:
        """Some rows of the file, with all its columns."""
        table, schema = self.rows.table, self.schema
        values = self.log.values if self.log else self._imputed(self.rows.x[some])
        if table is None or (
            schema.series and (schema.lengths != "pad" or values.shape[1] != len(schema.fields))
        ):
            return pd.DataFrame(values)  # its series have another length than they had in the file
        columns = [as_written(column[some]) for column in table.columns]
        for field, own, place, gaps in zip(
            schema.fields, schema.slices, self.rows.places, self.rows.gaps, strict=True
        ):
            gaps = gaps[slice(*np.searchsorted(gaps, [some.start, some.stop]))]
            if place is None or not len(gaps):
                continue
            if self.log:
                gaps = gaps[self.log.row_of[gaps] >= 0]
                found = (self.log.totals[own.start][:, None] if field.meter else values[:, own])[
                    self.log.row_of[gaps]
                ]
            else:
                found = values[gaps - some.start, own]
            known = np.isfinite(found).all(1)
            columns[place] = self._with(columns[place], gaps[known] - some.start, field, found[known])
        return pd.DataFrame(dict(enumerate(columns))).set_axis(table.names or table.titles, axis=1)

    @torch.no_grad()
    def _imputed(self, x: np.ndarray) -> np.ndarray:
        """In the file's units."""
        black, white = self.schema.pixels or (0, 1)
        found = self.model.impute(x).numpy() * (white - black) + black
        return found.round() if white == 255 else found

    @torch.no_grad()
    def _filled(self, log: Log) -> Log:
        """Each gap takes the mean over all the windows that hold it, whatever the stride was in training."""
        assert self.schema.timeline
        log = windows.windowed(log, self.schema.timeline.changed(stride=1))
        x, possible = Windows(log), self.model.possible
        sums, counts = np.zeros(log.values.shape), np.zeros((len(log.values), 1))
        for model, gappy in self.model.by_machine(
            log, np.flatnonzero(log.holding(np.isnan(log.values).any(1)))
        ):
            for numbers in (gappy[some] for some in chunks(len(gappy), x.shape[1])):
                given = torch.tensor(x[numbers]).to(model.scale)
                steps = (
                    possible.bounded(model.estimate(given), given)
                    .numpy()
                    .reshape(len(numbers), -1, log.window)
                )
                for step in range(log.window):
                    inside = log.starts[numbers] + step < log.stops[numbers]
                    sums[log.starts[numbers[inside]] + step] += steps[inside, :, step]
                    counts[log.starts[numbers[inside]] + step] += 1
        means, given = (torch.tensor(own).to(possible.low) for own in (sums / counts.clip(1), log.values))
        values, totals = possible.nearest(means, given).numpy(), {}
        for field, own in zip(self.schema.fields, self.schema.slices, strict=True):
            if field.meter:
                readings, rises = log.totals[own.start], values[:, own.start]
                found = np.concatenate(
                    [counters.completed(readings[span], rises[span]) for span in log.spans]
                )
                totals[own.start] = found.round() if field.meter.whole else found
        return replace(log, values=values, totals=totals)

    def _with(self, column: np.ndarray, gaps: np.ndarray, field: Field, features: np.ndarray) -> np.ndarray:
        cells = as_cells(field, features)
        whole = field.levels is None and not (cells % 1).any() and (np.abs(cells) < 2**53).all()
        if field.levels is not None:
            column = column.astype(object)
        elif column.dtype == object:
            cells = np.array([str(cell).removesuffix(".0").replace(".", self.rows.decimal) for cell in cells])
        elif not whole:
            column = column.astype(np.result_type(column, np.float32))
        column[gaps] = cells
        return column
