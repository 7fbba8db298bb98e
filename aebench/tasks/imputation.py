"""Hide cells in every row, train on what is left, and score how the hidden cells of test rows are filled."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.gaps import Gaps, hidden_cells, sources_of
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.spec.config import Config
from aebench.spec.metric import Metric
from aebench.training.task import Task

if TYPE_CHECKING:
    from aebench.datamodules.feed import Feed, Part
    from aebench.metrics.predictions import Predictions, Predictor
    from aebench.training.session import Trained, Training


class Imputation(Task):
    metrics = ("nmse", "mse", "mae")
    trivial = "aebench.methods.references.Mean"

    def check(self, dataset: Dataset, config: Config) -> None:
        if config.data.hidden is None or config.fill.flat().get("passes", 1) is None:
            raise UserError("Neither data.hidden nor fill.passes may be null.")
        length = sources_of(dataset).max() + 1 if dataset.kind == "table" else dataset.shape[-1]
        if length == 1 and dataset.kind == "table":
            raise UserError(f"{dataset.name} has one column, and so nothing to fill its gaps from.")
        if config.data.run >= (most := len(dataset.stored) if dataset.log else length):
            raise UserError(f"data.run must be below {most} for {dataset.name}, not {config.data.run}.")

    def cautions(self, dataset: Dataset, metric: Metric) -> list[str]:
        note = "Warning: nmse is ruled by the pixels that hardly vary. metric=mse counts every pixel alike."
        return [note] if dataset.kind == "image" and metric.name == "nmse" else []

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        assert config.data.hidden
        parts = super().split(dataset, config, seed, fold, refit)
        hidden = hidden_cells(dataset, Gaps(config.data.hidden, config.data.run), seed)
        for name, part in (("validation", parts.val), ("test", parts.test)):
            rows = dataset.log.covered(part) if dataset.log else part
            if not any(np.isfinite(dataset.stored[row][hidden[row]]).any() for row in rows):
                raise UserError(
                    f"seed={seed} hides no cell in the {name} rows of {dataset.name}. Raise data.hidden."
                )
        return replace(parts, hidden=hidden)

    def train(self, training: Training) -> Trained:
        import torch

        from aebench.datamodules.gapped_feed import GappedFeed

        config, feed = training.config, training.feed
        assert isinstance(feed, GappedFeed) and config.fill.passes
        feed.further = Gaps(config.fill.hide, config.data.run)
        method = training.start()
        method.fill_passes = config.fill.passes
        trained = training.fit_to_best("train", method, method.net)
        passes = torch.full((len(training.trials),), config.fill.passes)
        trained.weights = method.state_dict(prefix="method.") | {"fill.passes": passes}
        return trained

    def predictions(self, model: Predictor, feed: Feed, part: Part, config: Config) -> Predictions:
        from aebench.training.filled import Filled

        return Filled(model, feed, part, config.fill.passes)


TASK = Imputation()
