"""From trials' configs to a stack's data module, networks and methods."""

import inspect
import traceback
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any, get_type_hints

import numpy as np

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.dataset import Dataset, Kind
from aebench.datamodules.families import DATAMODULES
from aebench.errors import UserError, one_of
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.results.records import Record

Config = dict[str, Any]


def method_class(config: Config) -> type:
    target = config["model"]["_target_"]
    try:
        return resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, SyntaxError) as error:
        raise UserError(
            f"Cannot import {target}, the _target_ of model={config['model']['name']}: {error}"
        ) from None


def method_settings(config: Config) -> Config:
    return {key: value for key, value in config["model"].items() if key not in ("name", "_target_")}


def per_member_names(method: type) -> set[str]:
    """The constructor's arguments, its bases' included, that are annotated as `PerMember`."""
    constructors = [vars(base).get("__init__") for base in method.__mro__ if issubclass(base, CPAAutoencoder)]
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


def build_datamodule(trials: Sequence[Record]) -> StackDataModule:
    config = trials[0].config
    options = dict(config["data"])
    members = [(trial.seed, trial.fold) for trial in trials]
    refit = trials[0].parent is not None
    return DATAMODULES[options.pop("family")](members, folds=config["folds"], refit=refit, **options)


def unlabelled(name: str, x: np.ndarray, shape: tuple[int, ...]) -> Dataset:
    """Rows in memory as a data set. Its test part, which a trial must have, is the first row again."""
    kinds: tuple[Kind, ...] = ("table", "series", "image")
    return Dataset(name, np.concatenate([x, x[:1]]), None, kinds[len(shape) - 1], shape, test_start=len(x))


def block_options(config: Config, shape: tuple[int, ...], unit_interval: bool) -> list[Config]:
    """`build_autoencoder`'s arguments for each autoencoder that a trial trains.

    Reconstruction has one. Classification has one a layer, except that a convolutional network is
    pre-trained whole: its layers have no narrow code of their own.
    """
    net = config["net"]
    if config["task"] == "classification" and not net.get("channels"):
        widths = [*net["encoder"], net["latent"]]
        shapes = [shape, *((width,) for width in widths)]
        one_layer: Config = {"encoder": [], "decoder": None, "code_activation": True}
        blocks = [net | one_layer | {"shape": shapes[i], "latent": width} for i, width in enumerate(widths)]
    else:
        blocks = [net | {"shape": shape}]
    for i, block in enumerate(blocks):
        if one_of("net.output", net["output"], ("linear", "sigmoid", "auto")) == "auto" or i > 0:
            bounded = net["activation"] == "sigmoid" if i else unit_interval
            block["output"] = "sigmoid" if bounded and not net["linear_path"] else "linear"
    return blocks


def build_method(trials: Sequence[Record], block: Config, index: int = 0) -> CPAAutoencoder:
    """The untrained method of a stack, on the network that `block` describes."""
    streams = Streams([(trial.seed, trial.fold) for trial in trials], scope=f"block {index}")
    method = method_class(trials[0].config)
    if not (isinstance(method, type) and issubclass(method, CPAAutoencoder)):
        raise UserError(
            f"{trials[0].config['model']['_target_']} is not a subclass of aebench.CPAAutoencoder."
        )
    settings = method_settings(trials[0].config)
    for name in per_member_names(method) & set(settings):
        settings[name] = [trial.config["model"][name] for trial in trials]
    return construct(method, build_autoencoder(streams, **block), **settings)
