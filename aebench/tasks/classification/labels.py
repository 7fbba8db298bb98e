"""Which training rows keep their label, and which of those validate."""

import math

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import HELD_OUT, Split
from aebench.errors import UserError
from aebench.seeds import seed_for
from aebench.spec.config import Config


def leaves_validation(config: Config) -> bool:
    """Whether the budget is large enough to set at least one label a class aside."""
    budget = config.data.labels
    if config.data.val_fraction == 0:
        return False
    return budget is None or bool(_validates(np.arange(budget), config).any())


def within_budget(dataset: Dataset, parts: Split, config: Config, key: object, refit: bool) -> Split:
    """Keep `data.labels` labels a class. All rows outside the test part are pre-trained on.

    Each class's rows are put in one order for each `key`, and a budget takes the first of them. So a
    smaller budget's training and validation rows lie within those of a larger one.
    """
    assert dataset.y is not None and config.data.labels
    available = np.union1d(parts.train, parts.val)
    shuffled = np.random.default_rng(seed_for("labels", key)).permutation(available)
    labels = dataset.y[shuffled]
    drawn = [shuffled[labels == label][: config.data.labels] for label in range(len(dataset.classes))]
    labelled = np.sort(np.concatenate(drawn))
    if not leaves_validation(config):  # `val` is then only watched for divergence
        return Split(labelled, labelled, parts.test, pretraining=available)

    val = np.sort(np.concatenate([rows[_validates(np.arange(len(rows)), config)] for rows in drawn]))
    if dataset.groups is not None:  # a row whose group also trains would reward memorising
        val = val[~np.isin(dataset.groups[val], dataset.groups[np.setdiff1d(labelled, val)])]
    if not len(val):
        raise UserError(
            f"With data.labels={config.data.labels}, {dataset.name} has no row left to validate on. "
            "Its classes are too small, or its groups too large. "
            f"With data.labels below {_smallest(config)}, no such row is needed."
        )
    return Split(labelled if refit else np.setdiff1d(labelled, val), val, parts.test, pretraining=available)


def budget_notes(dataset: Dataset, config: Config, parts: Split) -> list[str]:
    assert dataset.y is not None and config.data.labels
    budget, notes = config.data.labels, []
    counts = np.bincount(dataset.y[np.union1d(parts.train, parts.val)], minlength=len(dataset.classes))
    if short := np.count_nonzero(counts < budget):
        notes.append(
            f"With data.labels={budget}, {short} of the {len(counts)} classes have fewer rows, and use all."
        )
    if not leaves_validation(config) and config.data.val_fraction != 0:
        notes.append(
            f"With data.labels below {_smallest(config)}, no label is left to choose on. "
            "Every method keeps its last epoch, and has its default setting in place of a search. "
            "If you type several values of a key, name the key in ablate to get a row for each."
        )
    return notes


def _validates(ranks: np.ndarray, config: Config) -> np.ndarray:
    """By default, every fifth of a class's labelled rows."""
    share = config.data.val_fraction or HELD_OUT
    return np.floor((ranks + 1) * share + 1e-9) > np.floor(ranks * share + 1e-9)


def _smallest(config: Config) -> int:
    return math.ceil(1 / (config.data.val_fraction or HELD_OUT) - 1e-9)
