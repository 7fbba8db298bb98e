"""The base of every loaded model. A file or a data frame reaches a result through `read` and `forward`."""

from argparse import Namespace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from aebench.datamodules.schema import Schema
from aebench.errors import UserError
from aebench.inference import reading, tables
from aebench.inference.reading import NewRows
from aebench.nets.autoencoder import Autoencoder
from aebench.training.weights import Weights, stored_net

RowsLike: TypeAlias = Tensor | ArrayLike | pd.DataFrame
FAR = 1e4  # deviations from zero, beyond which rows are centred in float64


def is_far(shift: Tensor | np.ndarray, scale: Tensor | np.ndarray) -> bool:
    return bool((abs(np.asarray(shift)) > FAR * np.asarray(scale)).any())


class Model(nn.Module):
    """A trained model with its preprocessing. It takes rows (row, feature) in the data's own units."""

    outputs: tuple[str, ...]  # the names of what `forward` gives
    unseen = 0.0  # the features of a category that training never saw: it is none of the known ones
    file_schema: Schema  # `schema` or, where the study stored none, one that is made from its record
    fill: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, weights: Weights, dtype: torch.dtype) -> None:
        super().__init__()
        self.classes, self.columns, self.schema = weights.classes, weights.columns, weights.schema
        for name, values in vars(weights.scaler).items():
            self.register_buffer(name, torch.tensor(values, dtype=dtype))

    def read(self, source: Path | pd.DataFrame) -> NewRows:
        """New rows, read as the training file was."""
        if isinstance(source, pd.DataFrame):
            return reading.read(source, reading.schema_for(source, self.columns, self.schema), self.unseen)
        rows = reading.read(source, self.file_schema, self.unseen)
        if not self.schema and self.file_schema.pixels and (most := np.nanmax(rows.x)) > 2 > self.fill.max():
            raise UserError(f"The model takes pixels from 0 to 1, and {source} has some of {most:g}.")
        return rows

    def configure(self, options: Namespace) -> None:
        """Take the values of the task's `apply_flags`."""

    def apply_to(self, file: Path, out: Path | None, options: Namespace) -> None:
        """What `aebench-apply` does. Most tasks need only say what their `results` are."""
        rows = self.read(file)
        for note in (*rows.notes, *self.notes_on(rows)):
            tables.say(f"  {note}")
        tables.write(self.table(rows, options), out)

    def notes_on(self, rows: NewRows) -> list[str]:
        """What the user should know about how these rows were treated."""
        return []

    def table(self, rows: NewRows, options: Namespace) -> tables.Output:
        return tables.by_row(self.results, rows, options.keep)

    def results(self, x: np.ndarray) -> pd.DataFrame:
        """The columns that `aebench-apply` writes for some rows."""
        raise NotImplementedError

    def exported(self, options: Namespace) -> nn.Module:
        """The module that `aebench-export` writes. It has `outputs` too."""
        if options.code:
            raise UserError("This model has no code of its own. Leave out --code.")
        return self

    def metadata(self) -> dict[str, Any]:
        """What an exported file says about its input and output."""
        return {
            "features": list(self.schema.features if self.schema and self.schema.timeline else self.columns)
        }

    def _features(self, x: RowsLike) -> Tensor:
        named = self.columns and not any(name.startswith("#") for name in self.columns)  # "#3" has no header
        if isinstance(x, pd.DataFrame) and (named or (self.schema and x.shape[1] != len(self.scale))):
            x = self.read(x).x[:]
        return self._matrix(x, len(self.scale))

    def _standardised(self, rows: Tensor) -> Tensor:
        return (torch.where(rows.isnan(), self.fill, rows) - self.shift) / self.scale

    def _matrix(self, x: RowsLike, width: int) -> Tensor:
        try:
            rows = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x, dtype=float, order="C"))
        except (TypeError, ValueError) as error:
            raise UserError(f"Expected rows of {width} numbers: {error}") from None
        if rows.ndim < 2 or rows.shape[1:].numel() != width:
            raise UserError(f"Expected rows of {width} numbers, not the shape {tuple(rows.shape)}.")
        return rows.to(self.scale).flatten(1)


class Network(Model):
    """One autoencoder."""

    outputs: tuple[str, ...] = ("rebuilt",)

    def __init__(self, weights: Weights) -> None:
        net = stored_net(weights.blocks[0], weights.under("method.net."))
        far = is_far(weights.scaler.shift, weights.scaler.scale)
        super().__init__(weights, torch.float64 if far else next(net.parameters()).dtype)
        self.net = net
        self.eval()

    def forward(self, x: RowsLike) -> Tensor:
        """What the model was trained for: rebuilt rows, filled rows, or the logits of `classes`."""
        return self.reconstruct(x)

    def encode(self, x: RowsLike) -> Tensor:
        """The code; for a classifier, the output of its last fine-tuned hidden layer."""
        return self._code(x)[0]

    def features(self, x: RowsLike) -> Tensor:
        """What describes a row best: its code, or for net=temporal the pooled responses of its filters."""
        return self.encode(x)

    def decode(self, code: RowsLike) -> Tensor:
        """Rows in the data's own units."""
        return self._unscaled(self.net.decode(self._for_net(self._matrix(code, self.net.latent))))

    def reconstruct(self, x: RowsLike) -> Tensor:
        """For a classifier, through its first layer as pre-training left it."""
        return self._unscaled(self.net.decode(self._code(x)))

    def impute(self, x: RowsLike) -> Tensor:
        """The rows with the network's values in place of NaN."""
        rows = self._features(x)
        return torch.where(rows.isnan(), self.reconstruct(rows), rows)

    def predict(self, x: RowsLike) -> np.ndarray:
        """The name of each row's most likely class."""
        raise UserError("Only a trial of task=classification predicts classes; use encode or reconstruct.")

    def scaled(self, x: RowsLike) -> Tensor:
        """Rows as `net` takes them: missing cells filled, scaled, and with a member axis."""
        return self._for_net(self._standardised(self._features(x)))

    def autoencoder(self) -> Autoencoder:
        """The network behind `encode` and `decode`, for `aebench.geometry`."""
        return self.net

    def notes_on(self, rows: NewRows) -> list[str]:
        incomplete = np.isnan(rows.log.values if rows.log else rows.x).any(1).sum()
        return (
            [f"Rows with missing cells, which count as the training mean: {incomplete}."]
            if incomplete
            else []
        )

    def results(self, x: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(self.features(x).numpy()).add_prefix("code_")

    def exported(self, options: Namespace) -> nn.Module:
        return _Encoder(self) if options.code else self

    def _code(self, x: RowsLike) -> Tensor:
        return self.net.encode(self.scaled(x))

    def _for_net(self, x: Tensor) -> Tensor:
        return x.to(next(self.net.parameters()).dtype).unsqueeze(0)

    def _unscaled(self, x: Tensor) -> Tensor:
        return x[0] * self.scale + self.shift


class _Encoder(nn.Module):
    outputs = ("code",)

    def __init__(self, model: Network) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor:
        return self.model.features(x)
