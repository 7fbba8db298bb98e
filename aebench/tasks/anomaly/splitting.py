"""Which rows are anomalies, and which rows train, validate and test a detector."""

import math
from collections.abc import Callable

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.labels import listing, plain
from aebench.datamodules.logs.log import Log
from aebench.datamodules.splits import Split
from aebench.errors import UserError
from aebench.spec.config import Config
from aebench.tasks.anomaly.calibration import too_few_rows, too_short_a_log
from aebench.tasks.anomaly.views import is_auto, views_of

Cut = Callable[..., Split]  # the usual split, given options of `splits.split`


def anomalies(dataset: Dataset, config: Config) -> np.ndarray:
    """Whether each row of the table or log is one. A row with no label counts as normal."""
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
    return ~np.isin(classes, normal)[labels] & (labels >= 0)


def split_for(dataset: Dataset, config: Config, seed: int, cut: Cut) -> Split:
    """Only normal rows train. Anomalies outside the test part are for selection=labels alone."""
    anomalous, log, labelled = anomalies(dataset, config), dataset.log, config.selection == "labels"
    if log and not labelled:
        return _of_log(log, config, anomalous, cut)
    normal = ~log.holding(anomalous) if log else ~anomalous
    halved = anomalous.any() and dataset.test_start is None and config.folds is None
    test = _test_half(dataset, anomalous, seed, labelled, config.data.stratify) if halved else None
    # A log's validation part is a stretch of time, so its anomalies come with it.
    parts = cut(test=test, usable=None if log else normal)
    if not labelled:
        return parts
    val = parts.val if log else np.union1d(parts.val, np.setdiff1d(np.flatnonzero(anomalous), parts.test))
    train = parts.train[normal[parts.train]]
    if normal[val].all() or not normal[val].any() or not len(train):
        raise UserError(
            "selection=labels needs normal rows to train on, and both kinds to validate on. "
            f"{dataset.name} lacks them outside its test part. Use selection=pool, or check data.normal."
        )
    return Split(train, val, parts.test)


def _of_log(log: Log, config: Config, anomalous: np.ndarray, cut: Cut) -> Split:
    usable = None if config.data.test_all else ~log.holding(anomalous)
    parts = cut(usable=usable)
    train = parts.train
    if is_auto(config):  # a gap of one long window before the validation rows would waste too many
        train = np.setdiff1d(cut(usable=usable, refit=True).train, parts.val)
    return Split(train, parts.val, np.arange(len(log.starts)) if config.data.test_all else parts.test)


def normal_rows(dataset: Dataset, config: Config, parts: Split) -> tuple[np.ndarray, np.ndarray]:
    """The rows of a log that train, and the normal ones that validate. No row is in both."""
    assert dataset.log
    train = dataset.log.covered(parts.train)
    val = np.setdiff1d(dataset.log.covered(parts.val), train)
    return train, val if config.data.test_all else val[~anomalies(dataset, config)[val]]


def notes_on(dataset: Dataset, config: Config, parts: Split) -> list[str]:
    anomalous, log, notes = anomalies(dataset, config), dataset.log, []
    val, test = (log.covered(part) if log else part for part in (parts.val, parts.test))
    if not anomalous[test].any():
        notes.append("No test row is labelled as an anomaly, so only false alarms are measured.")
    if anomalous.mean() > 0.5:
        notes.append(
            f"Warning: {anomalous.mean():.0%} of the rows count as anomalies. data.normal must be the label "
            f"of the healthy ones, among: {listing(dataset.classes)}."
        )
    if config.folds is None and (unused := anomalous.sum() - anomalous[np.union1d(val, test)].sum()):
        notes.append(f"Anomalies in the training part, which are left out: {unused}.")
    rate = config.threshold.false_alarms
    if not log:
        return notes + too_few_rows(rate, int(np.count_nonzero(~anomalous[val])))
    views = views_of(config, log.window)
    if is_auto(config):
        notes.append(f"Lengths of window that are pooled: {listing([str(view.length) for view in views])}.")
    held_out = np.bincount(log.machine[normal_rows(dataset, config, parts)[1]])
    return notes + too_short_a_log(rate, held_out.min(), views[-1].tail)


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
