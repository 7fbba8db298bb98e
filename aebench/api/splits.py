"""The rows that a trial was trained, validated and tested on."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aebench.datamodules import catalog
from aebench.errors import UserError
from aebench.results.choosing import find_model
from aebench.sweep.own_code import importable
from aebench.tasks.base import task_named


@dataclass(frozen=True, eq=False)
class SplitPart:
    """Some rows of a data set."""

    x: np.ndarray
    """(row, feature) in the data's own units, as `load_model`'s models take them. For a log, its windows."""
    y: np.ndarray | None
    """The name of each row's class, or None where the data or the row has no label."""
    index: np.ndarray
    """Each row's number in the data set, in which a test file's rows follow the training file's."""


class LoadedSplit(NamedTuple):
    """The three parts of one seed and fold."""

    train: SplitPart
    val: SplitPart
    test: SplitPart


def load_split(
    study: str | Path,
    trial: str | None = None,
    *,
    data: str | None = None,
    method: str | None = None,
    variant: str | None = None,
    seed: int | None = None,
    fold: int | None = None,
    config_dir: str | Path | None = None,
) -> LoadedSplit:
    """Read a trial's data again, and give its training, validation and test rows.

    The arguments choose a trial as those of `load_model` do, but the trial need not have weights.

    Raises:
        UserError: if the data has changed since the trial was trained.
    """
    record, _ = find_model(
        study, trial, data=data, method=method, variant=variant, seed=seed, fold=fold, needs_weights=False
    )
    with importable(None if config_dir is None else Path(config_dir).expanduser()):
        dataset, task = catalog.load(record.config.data.source), task_named(record.task)
    if dataset.digest != record.dataset.digest:
        raise UserError(f"{record.data} has changed since trial {record.id} was trained.")
    parts = task.split(dataset, record.config, record.seed, record.fold, refit=record.parent is not None)
    names = np.array([*dataset.classes, None], object)  # the label -1 stands for none

    def part(rows: np.ndarray) -> SplitPart:
        return SplitPart(
            np.array(dataset.x[rows]), None if dataset.y is None else names[dataset.y[rows]], rows
        )

    return LoadedSplit(part(parts.train), part(parts.val), part(parts.test))
