"""The model under inspection with its rows, and what a section of the inspection returns."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor

from aebench.cpa.unroll import with_regions
from aebench.errors import UserError
from aebench.inspection.choice import has_autoencoder
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import SMOOTH, Switch
from aebench.results.records import Record
from aebench.runner.train import DataChanged, build_datamodule
from aebench.training.assemble import build_method, load_method, method_class
from aebench.training.session import start
from aebench.training.weights import load_weights

ROWS = 256  # test rows measured
JACOBIAN_VALUES = 1 << 22  # in all their Jacobians together; a large network gets fewer rows


class Finding(NamedTuple):
    summary: str
    numbers: dict[str, Any]
    draw: Callable[[float], Figure]  # at a width in inches
    caption: str


class Skipped(Exception):
    """A question that this model has no answer to. The message says why."""


@dataclass(frozen=True)
class Options:
    regions: int | None  # most regions in a window
    probes: int  # points a ball
    through: tuple[int, ...] | None  # rows of the data set


class Subject:
    """A trial's autoencoder in float64; for a classifier, its first one as pre-training left it."""

    def __init__(self, study: Path, record: Record, options: Options, source: Path | None = None) -> None:
        if record.epochs is None:
            raise UserError(f"Trial {record.id} ({record.method}, {record.status}) is not a trained network.")
        self.record, self.options, self._weights = record, options, load_weights(study, record)
        if not has_autoencoder(record):
            raise UserError(f"{record.method} without pre-training has no autoencoder to inspect.")
        config = record.config
        if source:
            config = config.changed(
                {"data.path" if config.data.family == "file" else "data.root": str(source)}
            )
        try:
            self._data = build_datamodule([replace(record, config=config)])
        except DataChanged:
            raise UserError(
                f"{record.data} has changed since trial {record.id} was trained. Name the original "
                "with --source, or run the sweep again."
            ) from None
        self.dataset = self._data.dataset
        self.split, self.scaler = self._data.splits[record.seed, record.fold]
        for row in options.through or ():
            if not 0 <= row < len(self.dataset.x):
                raise UserError(
                    f"--through: {record.data} has rows 0 to {len(self.dataset.x) - 1}, not {row}."
                )
        try:
            method_class(record.config)
        except UserError as error:
            raise UserError(f"{error}. Name the method's folder with --config-dir.") from None
        self.method = load_method(record, self._weights).double().requires_grad_(False)
        self.net = self.method.as_used()
        count = np.clip(JACOBIAN_VALUES // (self.net.features * self.net.latent), 8, ROWS)
        self.test_rows = evenly(self.split.test, int(count))
        self.test = self.rows(self.test_rows)

    def rows(self, numbers: np.ndarray) -> Tensor:
        """Rows of the data set as the network takes them: (row, feature)."""
        return torch.from_numpy(self.scaler.rows(self.dataset, numbers, np.float64))

    def unscaled(self, x: Tensor) -> np.ndarray:
        return self.scaler.inverse(x.numpy())

    @cached_property
    def untrained(self) -> Autoencoder:
        """The same network at the weights that this trial started from."""
        loader = self._data.place(torch.device("cpu"), torch.float64)
        return start(build_method([self.record], self._weights.blocks[0]), loader).as_used()

    @cached_property
    def single(self) -> Autoencoder:
        """In float32, which is several times faster where nothing needs to be exact."""
        return deepcopy(self.net).float()

    @cached_property
    def codes(self) -> Tensor:
        """Of every training row."""
        parts = np.array_split(self.split.train, 1 + len(self.split.train) // 512)
        return torch.cat([self.single.encode(self.rows(part).float()[None])[0] for part in parts]).double()

    @cached_property
    def spread(self) -> float:
        """The root mean square distance of the training codes from their mean."""
        spread = float(self.codes.var(0, correction=0).sum().sqrt())
        if spread <= 1e-6 * float(self.codes.abs().max()):
            raise Skipped("every training row has the same code")
        return spread

    def with_regions(self, *chains: Chain) -> list[Chain]:
        """These chains as layers whose regions can be followed. Without regions, the question is skipped."""
        if any(chain.sparsity for chain in chains):
            raise Skipped("a k-sparse code jumps between regions, so the encoder is not continuous")
        layers = [layer for half in (self.net.encoder, self.net.decoder) for layer in half.layers]
        for name, kind in SMOOTH.items():
            if any(isinstance(layer, kind) for layer in layers):
                raise Skipped(
                    f"{name} is smooth, so the network has no regions (relu, leaky_relu and abs do)"
                )
        try:
            opened = [with_regions(chain, "this") for chain in chains]
        except UserError as refusal:
            raise Skipped(str(refusal)) from None
        if not any(isinstance(layer, Switch) for chain in opened for layer in chain.layers):
            raise Skipped("with no hidden layer, the map is affine: it has a single region")
        return opened


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    count = min(most, len(items))
    return items[np.arange(count) * len(items) // count]


def statistics(values: Tensor) -> dict[str, float]:
    values = values.double()
    found = {"mean": values.mean(), "median": values.quantile(0.5), "min": values.min(), "max": values.max()}
    return {name: float(value) for name, value in found.items()}
