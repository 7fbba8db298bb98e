"""A finished trial, loaded again."""

from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn

from aebench.cpa.projection import Projection
from aebench.datamodules.readers import later
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder
from aebench.nets.build import build_autoencoder
from aebench.nets.gaps import filled
from aebench.nets.layers import TopK
from aebench.nets.streams import Streams
from aebench.results.choosing import find_model
from aebench.results.records import Record, Study
from aebench.spec.trial import Trial
from aebench.sweep.own_code import importable
from aebench.training.assemble import build_method
from aebench.training.classifier import Classifier
from aebench.training.detector import Detector
from aebench.training.weights import Weights, stored_net

Rows: TypeAlias = Tensor | ArrayLike | pd.DataFrame
FAR = 1e4  # deviations from zero, beyond which rows are centred in float64


def is_far(shift: Tensor | np.ndarray, scale: Tensor | np.ndarray) -> bool:
    return bool((abs(np.asarray(shift)) > FAR * np.asarray(scale)).any())


class Model(nn.Module):
    """One trained network with its preprocessing. It takes rows (row, feature) in the data's own units."""

    fill: Tensor
    shift: Tensor
    scale: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.classes, self.columns, self.schema = weights.classes, weights.columns, weights.schema
        self.net = stored_net(weights.blocks[0], weights.under("method.net."))
        self.passes = int(weights.tensors.get("fill.passes", 0))  # 0 unless it was trained to fill gaps
        dtype = next(self.net.parameters()).dtype
        self.projection: Projection | None = None
        if project := weights.under("project."):
            self.projection = Projection(self.net, int(project["steps"]), project["unit"])
        self.classifier: nn.Module | None = None
        if state := weights.under("classifier."):
            encoders = [build_autoencoder(Streams([0]), **block).encoder for block in weights.blocks]
            for encoder in encoders if self.net.encoder.sparsity else ():
                encoder.sparsity = TopK(torch.ones(1))
            classifier = Classifier(encoders, len(self.classes), self.net.streams).to(dtype)
            classifier.load_state_dict(state)
            self.classifier = nn.Sequential(classifier.encoder, classifier.head)
        far = is_far(weights.scaler.shift, weights.scaler.scale)
        for name, values in vars(weights.scaler).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64 if far else dtype))
        self.eval()

    def forward(self, x: Rows) -> Tensor:
        """What it was trained for: rebuilt rows, filled rows, or the logits of `classes`."""
        if self.classifier:
            return self.classifier(self.scaled(x))[0]
        return self.impute(x) if self.passes else self.reconstruct(x)

    def impute(self, x: Rows) -> Tensor:
        """The rows with the network's values in place of NaN."""
        rows = self._features(x)
        if self.projection:
            return torch.where(rows.isnan(), self.reconstruct(rows), rows)
        inner = filled(self.net, self._scaled(rows), rows.isnan().unsqueeze(0), self.passes or 1)
        return torch.where(rows.isnan(), self._unscaled(inner), rows)

    def predict(self, x: Rows) -> np.ndarray:
        """The name of each row's most likely class."""
        if not self.classifier:
            raise UserError(
                "Only a trial of task=classification predicts classes; use encode or reconstruct."
            )
        with torch.no_grad():
            return np.array(self.classes)[self(x).argmax(-1).tolist()]

    def encode(self, x: Rows) -> Tensor:
        """The code; for a classifier, the output of its last fine-tuned hidden layer."""
        return (next(self.classifier.children())(self.scaled(x)) if self.classifier else self._code(x))[0]

    def decode(self, code: Rows) -> Tensor:
        if self.classifier:
            raise UserError("Fine-tuning leaves a classifier's code without a decoder; use reconstruct.")
        return self._unscaled(self.net.decode(self._for_net(self._matrix(code, self.net.latent))))

    def reconstruct(self, x: Rows) -> Tensor:
        """For a classifier, through its first layer as pre-training left it."""
        return self._unscaled(self.net.decode(self._code(x)))

    def _code(self, x: Rows) -> Tensor:
        if self.projection is None:
            return self.net.encode(self.scaled(x))
        rows = self._features(x)
        return self.projection(self._scaled(rows), ~rows.isnan().unsqueeze(0))

    def scaled(self, x: Rows) -> Tensor:
        """Rows as `net` takes them: gaps filled, scaled, and with a member axis."""
        rows = self._features(x)
        return filled(self.net, self._scaled(rows), rows.isnan().unsqueeze(0), max(0, self.passes - 1))

    def _features(self, x: Rows) -> Tensor:
        named = self.columns and not any(name.startswith("#") for name in self.columns)  # "#3" has no header
        if isinstance(x, pd.DataFrame) and (named or (self.schema and x.shape[1] != len(self.scale))):
            unseen = np.nan if self.passes else 0.0  # a gap to fill, or else none of the known categories
            x = later.features(x, self.columns, self.schema, unseen)
        return self._matrix(x, len(self.scale))

    def _scaled(self, rows: Tensor) -> Tensor:
        return self._for_net((torch.where(rows.isnan(), self.fill, rows) - self.shift) / self.scale)

    def _for_net(self, x: Tensor) -> Tensor:
        return x.to(next(self.net.parameters()).dtype).unsqueeze(0)

    def _matrix(self, x: Rows, width: int) -> Tensor:
        try:
            rows = x if isinstance(x, Tensor) else torch.from_numpy(np.array(x, dtype=float, order="C"))
        except (TypeError, ValueError) as error:
            raise UserError(f"Expected rows of {width} numbers: {error}") from None
        if rows.ndim < 2 or rows.shape[1:].numel() != width:
            raise UserError(f"Expected rows of {width} numbers, not the shape {tuple(rows.shape)}.")
        return rows.to(self.scale).flatten(1)

    def _unscaled(self, x: Tensor) -> Tensor:
        return x[0] * self.scale + self.shift


Loaded: TypeAlias = Model | Detector


def load_weights(study: str | Path, record: Record) -> Weights:
    file = Study(study).weights_file(record.id)
    if record.status != "ok":
        raise UserError(f"Trial {record.id} ({record.method}, {record.status}) is not a trained network.")
    if not file.exists() and record.epochs is None:
        raise UserError(
            f"Trial {record.id} ({record.method}) is not a trained network, and has no weights. Of the "
            "references only pca keeps them; if it has none, fit it again in another output_dir."
        )
    if not file.exists():
        raise UserError(f"Trial {record.id} kept no weights. Run its sweep again with weights=all.")
    return Weights.load(file)


def load_trial(study: str | Path, record: Record) -> Loaded:
    weights = load_weights(study, record)
    return Detector(weights) if weights.under("detector.") else Model(weights)


def load_model(
    study: str | Path,
    trial: str | None = None,
    *,
    data: str | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    config_dir: str | Path | None = None,
) -> Loaded:
    """A trial of a study as an `nn.Module`: by id, or the one chosen for a data set and method.

    With no `method` it is the best on validation rows; of pooled detectors, which have no such score, `dae`.
    `config_dir` is the folder of your own network's code.
    """
    record, _ = find_model(study, trial, data=data, method=method, variant=variant, seed=seed, fold=fold)
    with importable(None if config_dir is None else Path(config_dir).expanduser()):
        return load_trial(study, record)


def load_method(record: Trial, weights: Weights) -> CPAAutoencoder:
    """The trial's own method with all that it learned. Unlike `Model`, this imports the method's code."""
    method = build_method([record], weights.blocks[0])
    method.place(torch.device("cpu"), next(iter(weights.under("method.net.").values())).dtype)
    method.load_state_dict(weights.under("method."))
    return method.eval()
