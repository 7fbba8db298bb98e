"""Any method as a scikit-learn transformer."""

import math
from collections.abc import Mapping
from copy import copy
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from aebench.api.models import load_model
from aebench.datamodules.base import StackDataModule
from aebench.datamodules.scaling import in_unit_interval
from aebench.datamodules.tables.numerals import narrowed
from aebench.errors import UserError, one_of
from aebench.inference.model import Network
from aebench.runner.train import train_stack
from aebench.spec.flat import under
from aebench.spec.run import Hardware
from aebench.spec.trial import Trial
from aebench.sweep.single import single_trial
from aebench.tasks.base import task_named
from aebench.training.assemble import is_baseline, unlabelled
from aebench.training.loop import Runtime
from aebench.training.machine import device_for
from aebench.training.tuning import full_precision

GROUPS = ("model", "net", "optimizer", "trainer")
SINGLE_KEYS = ("patience", "last_epoch", "data.batch_size", "data.val_fraction", "data.scaling")
READING: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": "allow-nan"}


class AutoencoderTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Trains one autoencoder as `aebench` would, and turns rows into its codes.

    A fifth of the rows is held out to choose the epoch. Rows are scaled, and NaN is filled, internally.

    Args:
        method: the name of a `model` config, ours or in `config_dir`, or a subclass of `CPAAutoencoder`.
        latent: `net.latent`. Here and in the next three, None leaves the config's value.
        lam: `model.lam`.
        noise: `model.noise`.
        max_epochs: `trainer.max_epochs`.
        overrides: any other keys, such as {"net.linear_path": True}.
        shape: of a row, if it is a series (channel, time) or an image (channel, height, width).

    Attributes:
        model_: the network, as `load_model` gives it.
        best_epoch_, val_error_: the epoch that was kept, and its error on the held-out rows.
    """

    def __init__(
        self,
        method: str | type = "ae",
        *,
        latent: int | None = None,
        lam: float | None = None,
        noise: float | None = None,
        max_epochs: int | None = None,
        overrides: Mapping[str, Any] | None = None,
        shape: tuple[int, ...] | None = None,
        config_dir: str | Path | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method = method
        self.latent = latent
        self.lam = lam
        self.noise = noise
        self.max_epochs = max_epochs
        self.overrides = overrides
        self.shape = shape
        self.config_dir = config_dir
        self.random_state = random_state

    @classmethod
    def from_study(
        cls, study: str | Path, trial: str | None = None, **choice: Any
    ) -> "AutoencoderTransformer":
        """A study's trained model as a pipeline step. Fitting or cloning the step never trains it again.

        Args:
            study: The study's folder.
            trial: A trial's id. Without it, validation rows choose.
            choice: The other arguments of `load_model`, such as `method` and `config_dir`.
        """
        model = load_model(study, trial, **choice)
        if not isinstance(model, Network):
            raise UserError(f"The model of {study} has no code of its own to transform rows into.")
        return TrainedTransformer(model.double())

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        trial = self._trial()
        x = validate_data(self, X, ensure_min_samples=2, **READING)
        shape = x.shape[1:] if self.shape is None else tuple(self.shape)
        if not 1 <= len(shape) <= 3 or min(shape) < 1 or math.prod(shape) != x.shape[1]:
            raise UserError(f"shape={self.shape} does not describe a row of {x.shape[1]} features.")
        config, task = trial.config, task_named(trial.task)
        dataset, scaling = unlabelled("X", narrowed(x), shape), config.data.scaling
        split = partial(task.split, dataset, config)
        data = StackDataModule(
            [(trial.seed, None)], dataset, split, batch_size=config.data.batch_size, scaling=scaling
        )
        if config.settings.get("net.output") == "sigmoid" and not (
            data.unit_interval or (scaling == "none" and in_unit_interval(x))
        ):
            raise UserError("A sigmoid output needs rows in [0, 1]: override data.scaling with minmax.")
        chosen = {key.removeprefix("trainer."): value for key, value in (self.overrides or {}).items()}
        hardware = Hardware.parse({key: chosen[key] for key in Hardware.names() if key in chosen})
        with full_precision(device := device_for(hardware.accelerator, hardware.devices)):
            (record,), weights_of = train_stack([trial], Runtime(device), data)
            weights = weights_of(0) if record.status == "ok" else None
        if weights is None:
            raise UserError(f"{trial.method} diverged in epoch {record.epochs}. Lower optimizer.lr or lam.")
        # In float64 a row's code does not depend on which rows come with it.
        self.model_ = cast(Network, task.load(weights)).double()
        self.best_epoch_, self.val_error_ = record.best_epoch, record.val_error
        self._n_features_out = self.model_.net.latent
        return self

    @torch.no_grad()
    def transform(self, X: ArrayLike) -> np.ndarray:
        """The codes: (row, latent)."""
        x = self._rows(X)
        return self.model_.encode(x).numpy()

    @torch.no_grad()
    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Rows in the data's own units, from codes."""
        check_is_fitted(self, "model_")
        return self.model_.decode(check_array(X)).numpy()

    @torch.no_grad()
    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the mean squared error of the rebuilt rows, over the cells that are not missing."""
        x = self._rows(X)
        return -float(np.nanmean((self.model_.reconstruct(x).numpy() - x) ** 2))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _rows(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "model_")
        return validate_data(self, X, reset=False, **READING)

    def _trial(self) -> Trial:
        given = {"data.scaling": "auto", **(self.overrides or {})}
        for key in given:
            if not under(key, GROUPS):
                one_of("key in overrides", key, [*SINGLE_KEYS, *(f"{group}.*" for group in GROUPS)])
        named = {
            "net.latent": self.latent,
            "model.lam": self.lam,
            "model.noise": self.noise,
            "trainer.max_epochs": self.max_epochs,
        }
        given |= {key: value for key, value in named.items() if value is not None}
        seed = self.random_state
        given["seed"] = seed if isinstance(seed, Integral) else check_random_state(seed).randint(2**31 - 1)
        settings = {
            key.removeprefix("model."): given.pop(key) for key in list(given) if under(key, ("model",))
        }
        trial = single_trial(self.method, settings, given, self.config_dir)
        if is_baseline(trial.config):
            raise UserError(f"{trial.method} is not an autoencoder; use scikit-learn's own estimator.")
        return trial


class TrainedTransformer(AutoencoderTransformer):
    """What `from_study` gives. It reads rows as `load_model` does, so a data frame may hold text."""

    def __init__(self, model: Network) -> None:
        self.model = model

    @property
    def model_(self) -> Network:  # type: ignore[override]
        return self.model

    @property
    def _n_features_out(self) -> int:  # type: ignore[override]
        return self.model.encode(self.model.fill[None]).shape[1]

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True

    def __sklearn_clone__(self) -> Self:
        return copy(self)

    def _rows(self, X: ArrayLike) -> np.ndarray:
        return self.model._features(X).numpy()
