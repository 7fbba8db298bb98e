"""What a task must say. Planning asks it too, so it imports torch only for type checking."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, NamedTuple

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import Split, split
from aebench.errors import one_of
from aebench.spec.config import Config, OwnNet
from aebench.spec.metric import Metric

if TYPE_CHECKING:
    from torch import Tensor

    from aebench.datamodules.feed import Feed, Part
    from aebench.methods.references import Reference
    from aebench.metrics.predictions import Map, Predictions, Predictor
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights

Block = dict[str, Any]  # the arguments of `build_autoencoder`, which are stored with its weights


class Stored(NamedTuple):
    """The part of `Weights` that is the model's own."""

    blocks: list[Block]
    tensors: dict[str, Tensor]


class Task:
    metrics: tuple[str, ...]  # those of ours that it can be scored by; the first is its default
    trivial: str  # the reference that has learned nothing, whose score shows whether a model has collapsed
    scored_halves: tuple[str, ...] = ("encoder", "decoder")  # of the network, which a method must train
    compresses = False  # whether a code as wide as the data would make the task trivial
    projects = False  # whether it can do `net.project`
    reference_output = "predict"  # the method of a reference that gives what a network would

    def check(self, dataset: Dataset, config: Config) -> None:
        """Raise a `UserError` if the task cannot be done on this data."""

    def cautions(self, dataset: Dataset, metric: Metric) -> list[str]:
        """What the reader of a result on this data should know."""
        return []

    def notes(self, dataset: Dataset, config: Config, parts: Split) -> list[str]:
        """The same, of one split."""
        return []

    def split(
        self, dataset: Dataset, config: Config, seed: int, fold: int | None, refit: bool = False
    ) -> Split:
        return self.cut(dataset, config, seed, fold, refit=refit)

    def cut(self, dataset: Dataset, config: Config, seed: int, fold: int | None, **options: Any) -> Split:
        """The usual split, with any further options of `splits.split`."""
        share, size = config.data.val_fraction, config.data.train_size
        return split(
            dataset,
            seed=seed,
            folds=config.folds,
            fold=fold,
            val_fraction=share,
            train_size=size,
            twins=config.group_twins,
            **options,
        )

    def blocks(self, config: Config, shape: tuple[int, ...], unit_interval: bool) -> list[Block]:
        """One for each autoencoder that a trial trains."""
        block = {key: value for key, value in config.net.flat().items() if key != "project"} | {
            "shape": shape
        }
        if not isinstance(config.net, OwnNet) and config.net.output == "auto":
            block["output"] = "sigmoid" if unit_interval and not config.net.linear_path else "linear"
        return [block]

    def trains_autoencoder(self, config: Config) -> bool:
        return True

    def train(self, training: Training) -> Trained:
        """The phases of training."""
        raise NotImplementedError

    def output(self, net: Map, feed: Feed) -> Map:
        """What is scored of a network with its present weights."""
        return net

    def predictions(self, model: Predictor, feed: Feed, part: Part, config: Config) -> Predictions:
        """What the metrics are computed from."""
        raise NotImplementedError

    def reference_weights(self, reference: Reference) -> Stored | None:
        """Of a fitted reference that can be loaded again."""
        return None

    def restore(self, weights: Weights, feed: Feed) -> Map:
        """The `output` of a stored trial. Only a task that pools needs this, and `pool`."""
        raise NotImplementedError

    def pool(self, members: Sequence[Map]) -> Map:
        """Several trials' outputs as one."""
        raise NotImplementedError


def task_named(name: str) -> Task:
    names = [module.name for module in iter_modules(import_module("aebench.tasks").__path__)]
    return import_module(f"aebench.tasks.{one_of('task', name, names)}").TASK
