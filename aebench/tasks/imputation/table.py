"""A file's own cells, with a model's values in those that are missing."""

from itertools import accumulate
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import torch

from aebench.datamodules.logs.log import Log
from aebench.datamodules.schema import Field, Schema
from aebench.datamodules.tables.columns import Cells
from aebench.datamodules.tables.sheet import Column, distinct
from aebench.inference.reading import NewRows
from aebench.inference.tables import as_written, chunks

if TYPE_CHECKING:
    from aebench.tasks.imputation.model import Imputer


class Filling:
    def __init__(self, model: "Imputer", rows: NewRows, schema: Schema) -> None:
        self.model, self.rows, self.schema = model, rows, schema
        self.by_row = self._of_log(rows.log) if rows.log else None

    def part(self, some: slice) -> pd.DataFrame:
        """Some rows of the file, with all its columns."""
        values, table, fields = self._values(some), self.rows.table, self.schema.fields
        resized = self.schema.series and self.schema.lengths != "pad"
        if table is None or resized or values.shape[1] != len(self.schema.features):
            return pd.DataFrame(values, columns=table and table.names and self.schema.features)
        columns = [as_written(column[some]) for column in table.columns]
        starts = accumulate((field.width for field in fields), initial=0)
        for field, place, start in zip(fields, self.rows.places, starts, strict=False):
            if place is not None:
                own = values[:, start : start + field.width]
                gaps = self._missing(table.columns[place][some]) & np.isfinite(own).all(1)
                if gaps.any():
                    columns[place] = self._with(columns[place], gaps, field, own[gaps])
        return pd.DataFrame(dict(enumerate(columns))).set_axis(table.names or table.titles, axis=1)

    def _values(self, some: slice) -> np.ndarray:
        """(row, feature) in the file's units; NaN in a log's rows that have no time."""
        if self.rows.log and self.by_row is not None:
            places = self.rows.log.row_of[some]
            return np.where(places[:, None] >= 0, self.by_row[places], np.nan)
        black, white = self.schema.pixels or (0, 1)
        return self._imputed(self.rows.x[some]) * (white - black) + black

    def _of_log(self, log: Log) -> np.ndarray:
        """Each cell's mean over the windows that hold it: (row, channel)."""
        gappy = np.flatnonzero(log.holding(np.isnan(log.values).any(1)))
        sums, counts = np.zeros(log.values.shape), np.zeros((len(log.values), 1))
        for some in chunks(len(gappy), self.rows.x.shape[1]):
            windows = gappy[some]
            steps = self._imputed(self.rows.x[windows]).reshape(len(windows), -1, log.window)
            for step in range(log.window):
                inside = log.starts[windows] + step < log.stops[windows]
                rows = log.starts[windows[inside]] + step
                sums[rows] += steps[inside, :, step]
                counts[rows] += 1
        sums /= counts.clip(1)
        return sums.astype(log.values.dtype)

    @torch.no_grad()
    def _imputed(self, x: np.ndarray) -> np.ndarray:
        return self.model.impute(x).numpy()

    def _missing(self, column: Column) -> np.ndarray:
        """A category that training never saw is missing to the model, but not in the file."""
        assert self.rows.table
        reader, (cells, codes) = Cells(self.rows.table, self.schema.dialect, []), distinct(column)
        return np.array([reader.key(cell) is None for cell in cells])[codes]

    def _with(self, column: np.ndarray, gaps: np.ndarray, field: Field, values: np.ndarray) -> np.ndarray:
        if field.levels is not None:
            column = column.astype(object)
            scores = values if field.width == len(field.levels) else np.hstack([1 - values, values])
            column[gaps] = np.array(field.levels, object)[scores.argmax(1)]
        elif column.dtype == object:
            column[gaps] = [str(value).replace(".", self.rows.decimal) for value in values[:, 0]]
        else:
            column = column.astype(np.result_type(column, np.float32))
            column[gaps] = values[:, 0]
        return column
