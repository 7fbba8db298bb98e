"""What a task must say, from its split to the figures of its report.

Planning, `--help` and reports ask a task too, so its methods import torch only when they are called.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import Split, split
from aebench.errors import UserError
from aebench.spec.config import Block, Config, OwnNet
from aebench.spec.metric import Metric
from aebench.spec.preview import Preview

if TYPE_CHECKING:
    from torch import Tensor

    from aebench.datamodules.loader import Loader, Part
    from aebench.inference.model import Model
    from aebench.methods.references import Baseline
    from aebench.metrics.predictions import Map, Predictions, Predictor
    from aebench.report.figures.panels import Plot
    from aebench.report.findings import Findings
    from aebench.report.summary import Summary
    from aebench.spec.trial import Trial
    from aebench.training.robustness import Stress
    from aebench.training.session import Trained, Training
    from aebench.training.weights import Weights


class Stored(NamedTuple):
    """The part of `Weights` that is the model's own."""

    blocks: list[Block]
    tensors: dict[str, Tensor]


class Task:
    metrics: tuple[str, ...]  # those of ours that it can be scored by; the first is its default
    # The baseline that has learned nothing, whose score shows whether a model has collapsed.
    trivial = "aebench.methods.references.Mean"
    scored_halves: tuple[str, ...] = ("encoder", "decoder")  # of the network, which a method must train
    compresses = False  # whether a code as wide as the data would make the task trivial
    projects = False  # whether it can do `net.project`
    validation_optional = False  # whether it can do `data.val_fraction=0`
    baseline_output = "predict"  # the method of a baseline that gives what a network would
    apply_writes = ""  # what `aebench-apply` writes for each row, for its help
    # Further flags of `aebench-apply`, each with its arguments for argparse. `Model.apply` gets their values.
    apply_flags: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    # Planning

    def searches(self, config: Config) -> bool:
        """False where nothing could choose among the settings that `search` would try."""
        return True

    def check_search(self, config: Config, keys: set[str]) -> None:
        """Raise a `UserError` if the task cannot search over these keys."""

    def check(self, dataset: Dataset, config: Config) -> None:
        """Raise a `UserError` if the task cannot be done on this data."""

    def protocol_version(self, dataset: Dataset, config: Config) -> int:
        """Increase this when a split or a score is corrected. Older records are then reported as changed."""
        drawn = not dataset.log and (config.folds or dataset.test_start is None)
        return 2 if config.group_twins and drawn else 1  # version 1 parted twins when it drew test rows

    def warnings(self, dataset: Dataset, metric: Metric) -> list[str]:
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
        if share == 0 and self.validation_optional:  # all rows train, and `val` is watched for divergence
            share, options["refit"] = None, True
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

    def phases(self, config: Config, shape: tuple[int, ...]) -> list[int]:
        """The epochs of each phase of training."""
        return config.phases(len(self.blocks(config, shape, False)))

    # Training and scoring

    def loader_class(self) -> type[Loader]:
        from aebench.datamodules.loader import Loader

        return Loader

    def validates(self, config: Config) -> bool:
        """Whether trials have a score on validation rows."""
        return True

    def train(self, training: Training) -> Trained:
        """The phases of training."""
        raise NotImplementedError

    def predictions(self, model: Predictor, loader: Loader, part: Part, config: Config) -> Predictions:
        """What the metrics are computed from."""
        raise NotImplementedError

    def previews(self, found: Predictions, members: Sequence[int]) -> list[Preview]:
        """What the records of these members, which share a split, keep of the test rows for `figures`."""
        return [{} for _ in members]

    def robustness(self, model: Predictor, loader: Loader, trial: Trial) -> Stress:
        """The scores on corrupted test rows, for a task whose config has the key `robustness`."""
        from aebench.training.robustness import Stress

        stress = Stress(
            lambda rows: self.predictions(model, rows, "test", trial.config), loader, trial.metric
        )
        stress.add_corruptions()
        return stress

    def fit_baseline(self, config: Config, loader: Loader) -> tuple[Predictor, Stored | None]:
        """On the training rows of the loader's one member."""
        from aebench.training.assemble import build_baseline
        from aebench.training.baselines import fitted

        baseline = build_baseline(config)
        return fitted([baseline], loader, self.baseline_output), self.baseline_weights(baseline)

    def baseline_weights(self, baseline: Baseline) -> Stored | None:
        """Of a fitted baseline that can be loaded again."""
        return None

    def restore(self, weights: Weights, loader: Loader) -> Map:
        """The scored output of a stored trial. Only a task that makes ensembles needs this, and `combine`."""
        raise NotImplementedError

    def combine(self, members: Sequence[Map]) -> Map:
        """The output of an ensemble, from those of its members."""
        raise NotImplementedError

    # Using the result

    def load(self, weights: Weights) -> Model:
        """What `load_model` gives, `aebench-apply` runs and `aebench-export` writes."""
        from aebench.inference.model import Network

        return Network(weights)

    def summary(self, findings: Findings) -> Summary | None:
        """What opens the report and the terminal's summary, before any score."""
        return None

    def figures(self, findings: Findings) -> Iterable[Plot]:
        """What the report draws for this task alone."""
        return ()


BUILT_IN = [module.name for module in iter_modules([str(Path(__file__).parent)]) if module.ispkg]


def task_module(name: str) -> str:
    """A user's task is a module of that name."""
    return f"aebench.tasks.{name}" if name in BUILT_IN else name


def task_named(name: str) -> Task:
    module = task_module(name)
    task = getattr(import_module(module), "TASK", None) if name.isidentifier() and find_spec(module) else None
    if not isinstance(task, Task):
        raise UserError(
            f"task={name} needs a file {name}.py that sets TASK. Name its folder with --config-dir."
        )
    return task


def reported_task(name: str) -> Task:
    """A report needs none of the user's code, so their task adds its figures only if it can be imported."""
    try:
        return task_named(name)
    except UserError:
        return Task()
