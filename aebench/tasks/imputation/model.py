"""A trained network that fills missing cells."""

from argparse import Namespace
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from torch import Tensor

from aebench.datamodules.files.labels import listing
from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.columns import TRUTHS, place_of
from aebench.datamodules.tables.table_formats import from_frame
from aebench.inference.model import Network, RowsLike
from aebench.inference.reading import NewRows
from aebench.inference.tables import Output, as_written, chunks
from aebench.tasks.imputation.filling import Filler
from aebench.tasks.imputation.table import Filling
from aebench.training.weights import Weights


class Imputer(Network):
    outputs = ("filled",)

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self.passes = int(weights.tensors["fill.passes"])

    def forward(self, x: RowsLike) -> Tensor:
        return self.impute(x)

    def scaled(self, x: RowsLike) -> Tensor:
        """All passes but the last, which `reconstruct` and `impute` take."""
        rows = self._features(x)
        return Filler(self.net, self.passes).guess(super().scaled(rows), rows.isnan().unsqueeze(0))

    def _code(self, x: RowsLike) -> Tensor:
        rows = self._features(x)
        return Filler(self.net, self.passes).encode(self.scaled(rows), rows.isnan().unsqueeze(0))

    def notes_on(self, rows: NewRows) -> list[str]:
        schema, table, log = rows.schema, rows.table, rows.log
        left = [
            schema.columns[i]
            for i in schema.empty
            if table and place_of(table, schema.columns[i]) is not None
        ]
        models = [model for model, _ in self.by_machine(log)] if log else [self]
        for model in (model for model in models if model._blind and not schema.series):
            blind = model.shift.isnan().view(len(schema.features), -1)[:, 0]
            of = f" of {self.machines[model.machine]}" if model.machine is not None else ""
            fields = zip(schema.fields, schema.slices, strict=True)
            left += [schema.columns[field.place] + of for field, own in fields if blind[own.start]]
        return [f"Not filled, since training had no value of: {listing(left)}."] if left else []

    def results_for(self, source: str | Path | pd.DataFrame) -> pd.DataFrame:
        """A data frame comes back as a copy, with its other cells and, where they fit, its dtypes."""
        found = super().results_for(source)
        if not isinstance(source, pd.DataFrame) or self.file_schema.lengths != "pad":
            return found
        before, filled = from_frame(source, decimal=self.file_schema.decimal or ".").columns, source.copy()
        for place, cells in enumerate(before):
            old, new = pd.Series(as_written(cells)), found.iloc[:, place].reset_index(drop=True)
            if (changed := ((old != new) & new.notna()).to_numpy()).any():
                filled.isetitem(place, _with_cells(source.iloc[:, place], changed, new[changed].tolist()))
        return filled

    def table(self, rows: NewRows, options: Namespace) -> Output:
        """The file itself, in its own form, with all its columns."""
        filling, table = Filling(self, rows), rows.table
        frames = map(filling.part, chunks(len(rows), len(rows.schema.columns) + rows.x.shape[1]))
        separator = table.separator if table and table.separator else ","
        return Output(frames, bool(table and table.names), separator, rows.decimal)


def _with_cells(column: pd.Series, marked: np.ndarray, cells: list) -> pd.Series:
    """Text becomes the value that the column spells so, or else a number if the column has numbers."""

    def key(cell: object) -> object:
        text = str(cell).casefold()
        return text if np.isnan(number := numerals.value(TRUTHS.get(text, text))) else number

    def value(cell: object) -> object:
        if key(cell) in own:
            return own[key(cell)]
        if isinstance(key(cell), str) or any(isinstance(other, str) for other in own.values()):
            return cell
        return bool(key(cell)) if str(cell).casefold() in TRUTHS else key(cell)

    own = {key(other): other for other in column.dropna().unique()}
    found = column.astype(object)
    found[marked] = [*map(value, cells)]
    if isinstance(column.dtype, pd.CategoricalDtype):
        new = set(found[marked]) - set(column.cat.categories)
        return found.astype(column.cat.add_categories(sorted(new, key=str)).dtype)
    with suppress(TypeError, ValueError):
        if (cast := found.astype(column.dtype)).dtype.kind == "f" or (cast[marked] == found[marked]).all():
            return cast
    return found.infer_objects()
