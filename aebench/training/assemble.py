"""From trials to a stack's data module, methods and references."""

import inspect
import traceback
from collections.abc import Sequence
from functools import partial
from pkgutil import resolve_name
from typing import Any, get_type_hints

import numpy as np

from aebench.datamodules import catalog
from aebench.datamodules.base import StackDataModule
from aebench.datamodules.dataset import Dataset, Kind
from aebench.datamodules.families import DATAMODULES
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.references import Reference
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.spec.config import Config
from aebench.spec.trial import Trial
from aebench.training.task import Block, task_named


def method_class(config: Config) -> type:
    target = config.model.target
    try:
        return resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, SyntaxError) as error:
        raise UserError(
            f"Cannot import {target}, the _target_ of model={config.model.name}: {error}"
        ) from None


def is_reference(config: Config) -> bool:
    method = method_class(config)
    return isinstance(method, type) and issubclass(method, Reference)


def per_member_names(method: type) -> set[str]:
    """The constructor's arguments, its bases' included, that are annotated as `PerMember`."""
    bases = getattr(method, "__mro__", ())
    constructors = [vars(base).get("__init__") for base in bases if issubclass(base, CPAAutoencoder)]
    hints = [get_type_hints(init, include_extras=True) for init in constructors if inspect.isfunction(init)]
    return {name for found in hints for name, hint in found.items() if hint == PerMember}


def construct(method: type, *arguments: Any, **settings: Any) -> Any:
    try:
        return method(*arguments, **settings)
    except TypeError as error:
        if traceback.extract_tb(error.__traceback__)[-1].name == "per_member":
            raise UserError(
                f"{method.__name__} gives per_member a single value. Annotate that argument of its "
                "constructor as aebench.PerMember."
            ) from None
        if "__init__()" not in str(error) and "takes no arguments" not in str(error):
            raise
        raise UserError(f"The settings of {method.__name__} do not match its constructor: {error}") from None


def build_datamodule(trials: Sequence[Trial]) -> StackDataModule:
    """On the very data that the trials were planned for."""
    trial, config = trials[0], trials[0].config
    dataset = catalog.load(config.data.source)
    if dataset.digest != trial.dataset.digest:
        raise DataChanged(f"{trial.data} has changed since its trials were planned.")
    split = partial(task_named(trial.task).split, dataset, config, refit=trial.parent is not None)
    members = [(trial.seed, trial.fold) for trial in trials]
    module = DATAMODULES[config.data.family]
    return module(members, dataset, split, batch_size=config.data.batch_size, scaling=config.data.scaling)


class DataChanged(UserError):
    pass


def unlabelled(name: str, x: np.ndarray, shape: tuple[int, ...]) -> Dataset:
    """Rows in memory as a data set. Its test part, which a trial must have, is the first row again."""
    kinds: tuple[Kind, ...] = ("table", "series", "image")
    return Dataset(name, np.concatenate([x, x[:1]]), None, kinds[len(shape) - 1], shape, test_start=len(x))


def build_method(trials: Sequence[Trial], block: Block, index: int = 0) -> CPAAutoencoder:
    """The untrained method of a stack, on the network that `block` describes."""
    config = trials[0].config
    streams = Streams([(trial.seed, trial.fold) for trial in trials], scope=f"block {index}")
    method = method_class(config)
    if not (isinstance(method, type) and issubclass(method, CPAAutoencoder)):
        raise UserError(f"{config.model.target} is not a subclass of aebench.CPAAutoencoder.")
    settings = config.model.extras
    for name in per_member_names(method) & set(settings):
        settings[name] = [trial.config.model.extras[name] for trial in trials]
    return construct(method, build_autoencoder(streams, **block), **settings)


def build_reference(config: Config) -> Reference:
    reference, settings = method_class(config), config.model.extras
    if "latent" in inspect.signature(reference).parameters:
        settings["latent"] = config.net.latent
    return construct(reference, **settings)
