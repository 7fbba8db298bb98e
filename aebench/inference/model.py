"""The base of every loaded model. A file or a data frame reaches a result through `read` and `forward`."""

import warnings
from argparse import Namespace
from collections.abc import Iterator
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs.log import Log
from aebench.datamodules.scaling import Scaler
from aebench.datamodules.schema import Schema
from aebench.errors import UserError, one_of
from aebench.inference import reading, tables, values
from aebench.inference.reading import NewRows, Readable
from aebench.nets.autoencoder import Autoencoder
from aebench.training.weights import Weights, stored_net

RowsLike: TypeAlias = Tensor | ArrayLike | pd.DataFrame
FAR = 1e4  # deviations from zero, beyond which rows are centred in float64


def is_far(shift: Tensor | np.ndarray, scale: Tensor | np.ndarray) -> bool:
    return bool((abs(np.asarray(shift)) > FAR * np.asarray(scale)).any())


class Model(nn.Module):
    """A trained model with its preprocessing. It takes rows (row, feature) in the data's own units."""

    outputs: tuple[str, ...]  # the names of what `forward` gives
    file_schema: Schema  # `schema` or, where the study stored none, one that is made from its record
    fill: Tensor
    shift: Tensor  # NaN for a feature that had no value in training, which the model neither reads nor gives
    scale: Tensor
    machines: tuple[str, ...] = ()  # those of a log, each of which has its own scales
    machine: int | None = None  # the one whose scales are in use
    by_step = False  # whether a log's results are written for its own rows, and not for the file's
    writes_code = False  # whether results are the code itself, even if other features describe a row better
    _blind = False  # whether any `shift` is NaN

    def __init__(self, weights: Weights, dtype: torch.dtype) -> None:
        super().__init__()
        self.classes, self.columns, self.schema = weights.classes, weights.columns, weights.schema
        self.machines = self.schema.timeline.machines if self.schema and self.schema.timeline else ()
        self._scaler = weights.scaler
        if "scaler.own" in weights.tensors:
            self._scaler = Scaler(**vars(weights.scaler) | {"own": weights.tensors["scaler.own"].numpy()})
        self._scale_by(self._scaler if len(self.machines) > 1 else self._scaler.of_machine(0), dtype)

    def for_machine(self, name: str) -> Self:
        """The model with the scales of one machine of its log. It shares the weights."""
        if not self.machines:
            raise UserError("This model was not trained on several machines.")
        model = copy(self)
        model._buffers, model._modules = dict(self._buffers), dict(self._modules)
        model.machine = self.machines.index(one_of("machine", str(name), self.machines))
        model._scale_by(self._scaler.of_machine(model.machine), self.scale.dtype)
        return model.to(self.scale.device)

    def by_machine(
        self, log: Log | None, windows: np.ndarray | None = None
    ) -> Iterator[tuple[Self, np.ndarray]]:
        """The model for each machine, with those of the `windows`, or of all, that are its own."""
        assert log
        windows = np.arange(len(log.starts)) if windows is None else windows
        machine = log.machine[log.starts[windows]]
        for number in np.unique(machine):
            yield (
                self.for_machine(self.machines[number]) if self.machines else self,
                windows[machine == number],
            )

    def read(self, source: Readable) -> NewRows:
        """New rows, read as the training file was."""
        machine = None if self.machine is None else self.machines[self.machine]
        if isinstance(source, pd.DataFrame):
            rows = reading.read(source, reading.schema_for(source, self.columns, self.schema), machine)
            _warn(rows.warnings)
            return rows
        rows = reading.read(source, self.file_schema, machine)
        if not self.schema and self.file_schema.pixels and (most := np.nanmax(rows.x)) > 2 > self.fill.max():
            raise UserError(f"The model takes pixels from 0 to 1, and {source} has some of {most:g}.")
        return reading.by_step(rows) if self.by_step else rows

    def results_for(self, source: str | Path | pd.DataFrame) -> pd.DataFrame:
        """What `aebench-apply` writes for a file or a data frame."""
        rows, given = self.read(source), isinstance(source, pd.DataFrame)
        _warn(() if given else rows.warnings)
        found = pd.concat(self.table(rows, _NoFlags(keep=[])).frames, ignore_index=True)
        return found.set_axis(source.index) if given and len(found) == len(source) else found  # type: ignore[union-attr,arg-type]

    def configure(self, options: Namespace) -> None:
        """Take the values of the task's `apply_flags`."""

    def apply_to(self, file: Path, out: Path | None, options: Namespace) -> None:
        """What `aebench-apply` does. Most tasks need only say what their `results` are."""
        rows = self.read(file)
        for note in (*rows.notes, *self.notes_on(rows), *(f"Warning: {text}" for text in rows.warnings)):
            tables.say(f"  {note}")
        tables.write(self.table(rows, options), out)

    def decoded(self, file: Path) -> tables.Output:
        """What `aebench-apply --decode` writes."""
        raise UserError("--decode needs a model of task=reconstruction.")

    def notes_on(self, rows: NewRows) -> list[str]:
        """What the user should know about how these rows were treated."""
        return []

    def table(self, rows: NewRows, options: Namespace) -> tables.Output:
        """A log's row takes the results of the first window that holds it."""
        if not (log := rows.log):
            return tables.by_row(self.results, rows, options.keep)

        def part(some: slice) -> pd.DataFrame:
            places = log.row_of[some]
            numbers, own = np.unique(np.searchsorted(log.stops, places, "right"), return_inverse=True)
            found = self.results_of(rows, numbers).iloc[own].reset_index(drop=True)
            return found[places >= 0].reindex(found.index)

        return tables.in_chunks(part, rows, options.keep)

    @torch.no_grad()
    def results_of(self, rows: NewRows, windows: np.ndarray) -> pd.DataFrame:
        """The `results` of these ascending windows of a log."""
        found = [model.results(rows.x[own]) for model, own in self.by_machine(rows.log, windows)]
        return pd.concat(found, ignore_index=True)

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
        if not (self.schema and (line := self.schema.timeline)):
            return {"features": list(self.columns)}
        meters = [self.schema.columns[field.place] for field in self.schema.fields if field.meter]
        return {
            "features": list(self.schema.features),
            "window": line.window,
            "step": line.step,
            "increments": meters,
            "machine": None if self.machine is None else self.machines[self.machine],
        }

    def _features(self, x: RowsLike) -> Tensor:
        """What the model reads of the rows: (row, feature), with NaN for a missing cell."""
        rows = self._given(x)
        return rows.masked_fill(self.shift.isnan(), torch.nan) if self._blind else rows

    def _given(self, x: RowsLike) -> Tensor:
        if len(self.machines) > 1 and self.machine is None:
            raise UserError(
                f"Each of the machines {listing(self.machines)} has its own scales. Choose one with "
                "for_machine(name) or --machine, or give all their rows to results_for."
            )
        if isinstance(x, pd.DataFrame) and self._is_table(x):
            rows = self.read(x)
            log = rows.log
            x = rows.x[np.flatnonzero(log.machine[log.starts] == (self.machine or 0))] if log else rows.x
            return self._matrix(x, len(self.scale))
        matrix = self._matrix(x, len(self.scale))
        return values.as_read(matrix, self.schema) if self.schema else matrix

    def _is_table(self, frame: pd.DataFrame) -> bool:
        """Whether a frame has the training file's columns, and is not just an array of features."""
        if self.schema and self.schema.fields:
            named = self.schema.headed and any(isinstance(name, str) for name in frame.columns)
            return (
                named or frame.shape[1] != len(self.scale) or any(t.kind not in "biuf" for t in frame.dtypes)
            )
        return bool(self.columns) and not any(
            name.startswith("#") for name in self.columns
        )  # "#3" has no header

    def _standardised(self, rows: Tensor) -> Tensor:
        scaled = (torch.where(rows.isnan(), self.fill, rows) - self.shift) / self.scale
        return scaled.masked_fill(self.shift.isnan(), 0) if self._blind else scaled

    def _scale_by(self, scaler: Scaler, dtype: torch.dtype) -> None:
        for name in ("fill", "shift", "scale"):
            self.register_buffer(name, torch.tensor(getattr(scaler, name), dtype=dtype))
        self._blind = bool(np.isnan(scaler.shift).any())

    def _matrix(self, x: RowsLike, width: int) -> Tensor:
        if isinstance(x, pd.DataFrame):
            x = x.astype(object).where(x.notna(), np.nan)  # pandas has missing values of its own
        try:
            rows = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x, dtype=float, order="C"))
        except (TypeError, ValueError) as error:
            raise UserError(f"Expected rows of {width} numbers: {error}") from None
        if rows.ndim < 2 or rows.shape[1:].numel() != width:
            raise UserError(f"Expected rows of {width} numbers, not the shape {tuple(rows.shape)}.")
        return rows.to(self.scale).flatten(1)


class _NoFlags(Namespace):
    def __getattr__(self, name: str) -> None:
        return None


def _warn(texts: tuple[str, ...]) -> None:
    for text in texts:
        warnings.warn(text, stacklevel=4)


class Network(Model):
    """One autoencoder."""

    outputs: tuple[str, ...] = ("rebuilt",)

    def __init__(self, weights: Weights) -> None:
        net = stored_net(weights.blocks[0], weights.under("method.net."))
        far = is_far(weights.scaler.shift, weights.scaler.scale)
        super().__init__(weights, torch.float64 if far else next(net.parameters()).dtype)
        self.net, self.possible = net, values.PossibleValues(weights.schema, self.scale.dtype)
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
        """The rows, with values that their columns could hold in place of NaN."""
        rows = self._given(x)
        return self.possible(self.estimate(rows), rows)

    def estimate(self, x: RowsLike) -> Tensor:
        """The rows with the network's own values in place of NaN, unrounded, as a study scores them."""
        rows = self._given(x)
        return torch.where(rows.isnan(), self.reconstruct(rows), rows)

    def fit(self, x: RowsLike, y: object = None) -> Self:
        """Nothing is trained. With `transform`, this lets the model be a step of a scikit-learn pipeline."""
        return self

    @torch.no_grad()
    def transform(self, x: RowsLike) -> np.ndarray:
        """The codes, as an array."""
        return self.encode(x).cpu().numpy()

    def predict(self, x: RowsLike) -> np.ndarray:
        """The name of each row's most likely class."""
        raise UserError("Only a trial of task=classification predicts classes; use encode or reconstruct.")

    def scaled(self, x: RowsLike) -> Tensor:
        """Rows as `net` takes them: missing cells filled, scaled, and with a member axis."""
        return self._for_net(self._standardised(self._features(x)))

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        if "possible" not in self._modules:  # it was pickled by a release
            self.possible = values.PossibleValues(None, self.scale.dtype)

    def autoencoder(self) -> Autoencoder:
        """The network behind `encode` and `decode`, for `aebench.geometry`."""
        return self.net

    def notes_on(self, rows: NewRows) -> list[str]:
        incomplete = (rows.log.missing if rows.log else np.isnan(rows.x)).any(1).sum()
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
