"""What a task must say. Planning asks it too, so it imports torch only for type checking."""

from __future__ import annotations

from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import Split, split
from aebench.errors import one_of
from aebench.spec.config import Config, OwnNet
from aebench.spec.metric import Metric

if TYPE_CHECKING:
    from aebench.datamodules.feed import Feed, Part
    from aebench.metrics.predictions import Predictions, Predictor
    from aebench.training.session import Trained, Training

Block = dict[str, Any]  # the arguments of `build_autoencoder`, which are stored with its weights


class Task:
    metrics: tuple[str, ...]  # those of ours that it can be scored by; the first is its default
    trivial: str  # the reference that has learned nothing, whose score shows whether a model has collapsed
    scored_halves: tuple[str, ...] = ("encoder", "decoder")  # of the network, which a method must train
    compresses = False  # whether a code as wide as the data would make the task trivial
    reference_output = "predict"  # the method of a reference that gives what a network would

    def check(self, dataset: Dataset, config: Config) -> None:
        """Raise a `UserError` if the task cannot be done on this data."""

    def cautions(self, dataset: Dataset, metric: Metric) -> list[str]:
        """What the reader of a result on this data should know."""
        return []

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        share, size = config.data.val_fraction, config.data.train_size
        return split(
            dataset,
            seed=seed,
            folds=config.folds,
            fold=fold,
            val_fraction=share,
            train_size=size,
            refit=refit,
        )

    def blocks(self, config: Config, shape: tuple[int, ...], unit_interval: bool) -> list[Block]:
        """One for each autoencoder that a trial trains."""
        block = config.net.flat() | {"shape": shape}
        if not isinstance(config.net, OwnNet) and config.net.output == "auto":
            block["output"] = "sigmoid" if unit_interval and not config.net.linear_path else "linear"
        return [block]

    def trains_autoencoder(self, config: Config) -> bool:
        return True

    def train(self, training: Training) -> Trained:
        """The phases of training."""
        raise NotImplementedError

    def predictions(self, model: Predictor, feed: Feed, part: Part) -> Predictions:
        """What the metrics are computed from."""
        raise NotImplementedError


def task_named(name: str) -> Task:
    names = [module.name for module in iter_modules(import_module("aebench.tasks").__path__)]
    return import_module(f"aebench.tasks.{one_of('task', name, names)}").TASK
