"""Train on normal rows, and score how unusual each test row is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.metrics.catalog import OF_LOGS
from aebench.spec.config import Block, Config
from aebench.spec.preview import Preview
from aebench.tasks.anomaly.flags import FLAGS
from aebench.tasks.anomaly.splitting import anomalies, notes_on, split_for
from aebench.tasks.anomaly.views import is_auto, views_of
from aebench.tasks.base import Stored, Task

if TYPE_CHECKING:
    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.metrics.predictions import Map, Predictions, Predictor
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.report.summary import Summary
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights


class Anomaly(Task):
    metrics = ("auroc", "average_precision", "f1", "false_alarms", "mcc", "balanced_error", *OF_LOGS)
    trivial = "aebench.methods.outliers.Constant"
    baseline_output = "score"
    apply_writes = (
        "score, anomaly (0 or 1), each column's share of the score, and for a log the alarm's reason"
    )
    apply_flags: ClassVar = FLAGS

    def validates(self, config: Config) -> bool:
        """With no anomalies to validate on, the last epoch counts, and all settings make one ensemble."""
        return config.selection == "labels"

    def check_search(self, config: Config, keys: set[str]) -> None:
        if not self.validates(config) and "data.scaling" in keys:
            raise UserError("data.scaling cannot be pooled over: the members of a pool see the same rows.")

    def check(self, dataset: Dataset, config: Config) -> None:
        if config.refit:
            raise UserError(
                "refit=true would train on the validation rows, which set a detector's threshold."
            )
        if config.selection is None:
            raise UserError("For anomalies, selection is pool or labels.")
        if config.metric in OF_LOGS and not dataset.log:
            raise UserError(f"metric={config.metric} is for a log. Set data.time or data.window.")
        if config.data.test_all and (not dataset.log or config.folds or self.validates(config)):
            raise UserError("data.test_all=true is for a log, with selection=pool and no folds.")

    def protocol_version(self, dataset: Dataset, config: Config) -> int:
        """Version 1 set a log's threshold as if its scores were independent."""
        return 2 if dataset.log else super().protocol_version(dataset, config)

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        return split_for(dataset, config, seed, partial(self.cut, dataset, config, seed, fold))

    def notes(self, dataset: Dataset, config: Config, parts: Split) -> list[str]:
        return notes_on(dataset, config, parts)

    def blocks(self, config: Config, shape: tuple[int, ...], unit_interval: bool) -> list[Block]:
        """One for each length of window. A centred window does not lie between 0 and 1."""
        if not is_auto(config):
            return super().blocks(config, shape, unit_interval)
        return [
            Task.blocks(self, config, (shape[0], view.length), unit_interval and not view.centred)[0]
            for view in views_of(config, shape[1])
        ]

    def phases(self, config: Config, shape: tuple[int, ...]) -> list[int]:
        return [config.trainer.length] * len(self.blocks(config, shape, False))

    def train(self, training: Training) -> Trained:
        from aebench.tasks.anomaly.training import train

        return train(training)

    def fit_baseline(self, config: Config, loader: Loader) -> tuple[Predictor, Stored | None]:
        from aebench.tasks.anomaly.training import fit_baseline

        return fit_baseline(config, loader)

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        from aebench.tasks.anomaly.evaluation import Monitored
        from aebench.tasks.anomaly.scoring import ScoredDespiteGaps
        from aebench.tasks.anomaly.training import LogModel

        facts = model, loader, part, anomalies(loader.dataset, config), config.threshold
        return Monitored(*facts, config) if isinstance(model.output, LogModel) else ScoredDespiteGaps(*facts)

    def previews(self, found: Predictions, members: Sequence[int]) -> list[Preview]:
        from aebench.tasks.anomaly.evaluation import Monitored

        return [found.preview(member) if isinstance(found, Monitored) else {} for member in members]

    def restore(self, weights: Weights, loader: Loader) -> Map:
        from aebench.tasks.anomaly.ensembles import restored

        return restored(weights, loader)

    def combine(self, members: Sequence[Map]) -> Map:
        from aebench.tasks.anomaly.ensembles import together

        return together(members)

    def load(self, weights: Weights) -> Model:
        from aebench.tasks.anomaly.log_model import LogDetector
        from aebench.tasks.anomaly.model import TableDetector

        return LogDetector(weights) if weights.schema and weights.schema.timeline else TableDetector(weights)

    def summary(self, findings: Findings) -> Summary | None:
        from aebench.tasks.anomaly.summary import summary

        return summary(findings)

    def figures(self, findings: Findings) -> Iterable[Plot]:
        from aebench.tasks.anomaly.figures import timelines

        return timelines(findings)


TASK = Anomaly()
