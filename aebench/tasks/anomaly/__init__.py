"""Train on normal rows, and score how unusual each test row is."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.labels import listing, plain
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.spec.config import Config
from aebench.tasks.base import Stored, Task

if TYPE_CHECKING:
    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.methods.references import Baseline
    from aebench.metrics.predictions import Map, Predictions, Predictor
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights


class Anomaly(Task):
    metrics = ("auroc", "average_precision", "f1", "false_alarms", "mcc", "balanced_error")
    trivial = "aebench.methods.outliers.Constant"
    baseline_output = "score"
    apply_writes = "score, anomaly (0 or 1), and each column's share of the score"
    apply_flags: ClassVar = {
        "--false-alarms": {"type": float, "metavar": "RATE", "help": "a detector's, in place of the study's"}
    }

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

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        """Only normal rows train. Anomalies outside the test part are for selection=labels alone."""
        anomalous, log, labelled = anomalies(dataset, config), dataset.log, self.validates(config)
        normal = ~log.holding(anomalous) if log else ~anomalous
        halved = anomalous.any() and dataset.test_start is None and config.folds is None
        test = _test_half(dataset, anomalous, seed, labelled, config.data.stratify) if halved else None
        # A log's validation part is a stretch of time, so its anomalies come with it.
        parts = self.cut(dataset, config, seed, fold, test=test, usable=None if log and labelled else normal)
        if not labelled:
            return parts
        val = parts.val if log else np.union1d(parts.val, np.setdiff1d(np.flatnonzero(anomalous), parts.test))
        train = parts.train[normal[parts.train]]
        if normal[val].all() or not normal[val].any() or not len(train):
            raise UserError(
                "selection=labels needs normal rows to train on, and both kinds to validate on. "
                f"{dataset.name} lacks them outside its test part. Use selection=pool."
            )
        return Split(train, val, parts.test)

    def notes(self, dataset: Dataset, config: Config, parts: Split) -> list[str]:
        anomalous, log, notes = anomalies(dataset, config), dataset.log, []
        val, test = (log.covered(part) if log else part for part in (parts.val, parts.test))
        if not anomalous[test].any():
            notes.append("No test row is labelled as an anomaly, so only false alarms are measured.")
        if config.folds is None and (
            unused := anomalous.sum() - anomalous[val].sum() - anomalous[test].sum()
        ):
            notes.append(f"Anomalies in the training part, which are left out: {unused}.")
        held_out, rate = np.count_nonzero(~anomalous[val]), config.threshold.false_alarms
        if held_out < (needed := math.ceil(1 / rate) - 1):
            notes.append(
                f"threshold.false_alarms={rate:g} needs {needed} normal validation rows. With {held_out}, "
                f"the threshold rests on their highest score, which about {1 / (held_out + 1):.1%} exceed."
            )
        return notes

    def train(self, training: Training) -> Trained:
        from aebench.tasks.anomaly.scoring import ResidualScore

        def predict(model: Predictor, loader: Loader, part: Part) -> Predictions:
            scores = model._replace(output=ResidualScore(model.output, loader))
            return self.predictions(scores, loader, part, training.config)

        method = training.start()
        fit = training.fit_to_best if self.validates(training.config) else training.fit_to_end
        trained = fit("train", method, method.net, predict)
        score = ResidualScore(method.net, training.loader)
        trained.model = trained.model._replace(output=score)
        trained.weights = method.state_dict(prefix="method.") | score.whitening.state_dict(
            prefix="whitening."
        )
        return trained

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        from aebench.tasks.anomaly.scoring import ScoredDespiteGaps

        return ScoredDespiteGaps(model, loader, part, anomalies(loader.dataset, config), config.threshold)

    def baseline_weights(self, baseline: Baseline) -> Stored | None:
        whitening = getattr(baseline, "whitening", None)
        return Stored([], whitening.state_dict(prefix="whitening.")) if whitening else None

    def restore(self, weights: Weights, loader: Loader) -> Map:
        from aebench.tasks.anomaly.model import MemberDetector
        from aebench.tasks.anomaly.scoring import in_pieces

        return partial(in_pieces, MemberDetector(weights).to(loader.device))

    def combine(self, members: Sequence[Map]) -> Map:
        from aebench.tasks.anomaly.scoring import combined

        return lambda x: combined([member(x) for member in members])

    def load(self, weights: Weights) -> Model:
        from aebench.tasks.anomaly.model import Detector

        return Detector(weights)

    def figures(self, findings: Findings) -> Iterable[Plot]:
        from aebench.tasks.anomaly.figures import timelines

        return timelines(findings)


def anomalies(dataset: Dataset, config: Config) -> np.ndarray:
    """Whether each row of the table or log is one. With no labels, all count as normal."""
    log, given = dataset.log, config.data.normal
    labels = log.y if log else dataset.y
    if labels is None:
        return np.zeros(len(log.values if log else dataset.x), bool)
    classes = [plain(name).casefold() for name in dataset.classes]
    normal = [plain(name).casefold() for name in (given if isinstance(given, tuple) else [given])]
    if normal == ["0"] and "0" not in classes and "false" in classes:
        normal = ["false"]
    if not normal or set(normal) - set(classes):
        raise UserError(
            f"data.normal={listing(normal)} must name the normal rows of {dataset.name}, "
            f"whose labels are {listing(dataset.classes)}."
        )
    return ~np.isin(classes, normal)[labels]


def _test_half(
    dataset: Dataset, anomalous: np.ndarray, seed: int, labelled: bool, stratify: bool
) -> np.ndarray:
    """Half of the normal rows, and the anomalies: all, or half if some are to validate.

    Without groups, that is scikit-learn's `train_test_split(normal, test_size=0.5, random_state=seed)`.
    Given `stratify`, as in the published protocol, it tests on the other end of the same permutation.
    """
    groups = np.arange(len(anomalous))
    if dataset.groups is not None:
        groups = np.unique(dataset.groups, return_inverse=True)[1]
    normal = np.bincount(groups, weights=~anomalous) > 0  # an anomaly among normal rows stays with its group
    tested = np.ones(len(normal), bool)
    for halved in (normal, ~normal) if labelled else (normal,):
        shuffled = np.random.RandomState(seed % 2**32).permutation(np.flatnonzero(halved))
        tested[(shuffled[::-1] if stratify else shuffled)[math.ceil(len(shuffled) / 2) :]] = False
    return tested[groups]


TASK = Anomaly()
