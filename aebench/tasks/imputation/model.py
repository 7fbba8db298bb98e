"""A trained network that fills missing cells."""

from argparse import Namespace

import numpy as np
from torch import Tensor

from aebench.inference.model import Network, RowsLike
from aebench.inference.reading import NewRows
from aebench.inference.tables import Output, chunks
from aebench.tasks.imputation.filling import Filler
from aebench.tasks.imputation.table import Filling
from aebench.training.weights import Weights


class Imputer(Network):
    outputs = ("filled",)
    unseen = np.nan  # a new category is a cell to fill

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
        return []

    def table(self, rows: NewRows, options: Namespace) -> Output:
        """The file itself, in its own form, with all its columns."""
        filling, table = Filling(self, rows, self.file_schema), rows.table
        frames = map(filling.part, chunks(len(rows), len(self.file_schema.columns) + rows.x.shape[1]))
        separator = table.separator if table and table.separator else ","
        return Output(frames, bool(table and table.names), separator, rows.decimal)
