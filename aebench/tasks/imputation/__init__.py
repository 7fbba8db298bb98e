"""Hide cells in every row, train on what is left, and score how the hidden cells of test rows are filled."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.logs.log import Log
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.spec.config import Config
from aebench.spec.metric import Metric
from aebench.spec.preview import Preview
from aebench.tasks.base import Task
from aebench.tasks.imputation.masks import Gaps, hidden_cells, sources_of

if TYPE_CHECKING:
    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.metrics.predictions import Predictions, Predictor
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights


class Imputation(Task):
    metrics = ("nmse", "mse", "mae", "nmae")
    apply_writes = "the table with its missing cells filled"

    def check(self, dataset: Dataset, config: Config) -> None:
        if config.data.hidden is None or config.fill.flat().get("passes", 1) is None:
            raise UserError("Neither data.hidden nor fill.passes may be null.")
        length = sources_of(dataset).max() + 1 if dataset.kind == "table" else dataset.shape[-1]
        if length == 1 and dataset.kind == "table":
            raise UserError(f"{dataset.name} has one column, and so nothing to fill its gaps from.")
        if config.data.run >= (most := len(dataset.stored) if dataset.log else length):
            raise UserError(f"data.run must be below {most} for {dataset.name}, not {config.data.run}.")

    def warnings(self, dataset: Dataset, metric: Metric) -> list[str]:
        note = "Warning: nmse is ruled by the pixels that hardly vary. metric=mse counts every pixel alike."
        return [note] if dataset.kind == "image" and metric.name == "nmse" else []

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        assert config.data.hidden
        parts = super().split(dataset, config, seed, fold, refit)
        if dataset.log and not config.data.overlap:
            parts = replace(parts, val=_apart(dataset.log, parts.val), test=_apart(dataset.log, parts.test))
        hidden = hidden_cells(dataset, Gaps(config.data.hidden, config.data.run), seed)
        for name, part in (("validation", parts.val), ("test", parts.test)):
            rows = dataset.log.covered(part) if dataset.log else part
            if not any(np.isfinite(dataset.stored[row][hidden[row]]).any() for row in rows):
                raise UserError(
                    f"seed={seed} hides no cell in the {name} rows of {dataset.name}. Raise data.hidden."
                )
        return replace(parts, hidden=hidden)

    def loader_class(self) -> type[Loader]:
        from aebench.tasks.imputation.loader import GappedLoader

        return GappedLoader

    def train(self, training: Training) -> Trained:
        import torch

        from aebench.tasks.imputation.filling import Filled, Filler, Withholding, told_of_gaps
        from aebench.tasks.imputation.loader import GappedLoader

        config, loader = training.config, training.loader
        assert isinstance(loader, GappedLoader) and config.fill.passes
        loader.further, loader.borrows = Gaps(config.fill.hide, config.data.run), config.fill.borrow
        method = training.start()
        method.around_step = Withholding(method.net, config.fill.passes)  # type: ignore[method-assign]
        filler = Filler(method.net, config.fill.passes)
        trained = training.fit_to_best(
            "train", method, filler, lambda model, *rows: Filled(told_of_gaps(model), *rows)
        )
        trained.model = told_of_gaps(trained.model)
        passes = torch.full((len(training.trials),), config.fill.passes)
        trained.weights = method.state_dict(prefix="method.") | {"fill.passes": passes}
        return trained

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        from aebench.tasks.imputation.filling import Filled

        return Filled(model, loader, part)

    def previews(self, found: Predictions, members: Sequence[int]) -> list[Preview]:
        from aebench.metrics.previews import rebuilt_rows

        return rebuilt_rows(found, members, filled=True)

    def figures(self, findings: Findings) -> Iterable[Plot]:
        from aebench.report.figures.examples import example_plots

        return example_plots(findings, "filling")

    def load(self, weights: Weights) -> Model:
        from aebench.tasks.imputation.model import Imputer

        return Imputer(weights)


def _apart(log: Log, windows: np.ndarray) -> np.ndarray:
    """The first window, and then each that shares no row with the last one kept."""
    kept: list[int] = []
    for window in windows.tolist():
        if not kept or log.starts[window] >= log.stops[kept[-1]]:
            kept.append(window)
    return np.array(kept, windows.dtype)


TASK = Imputation()
