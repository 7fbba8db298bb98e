"""From trials to a stack's methods and baselines."""

import inspect
import re
import traceback
from collections.abc import Callable, Sequence
from copy import deepcopy
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, get_type_hints

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.dataset import Dataset, Kind
from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.construction import construct_stack
from aebench.methods.references import Baseline
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.build import build_autoencoder
from aebench.nets.own_checks import check_calls
from aebench.nets.streams import Streams
from aebench.spec.config import Block, Config
from aebench.spec.trial import Trial

if TYPE_CHECKING:
    from aebench.training.weights import Weights

IN_ENCODER = "net.encoder.method."  # where `CPAAutoencoder.as_used` puts the method


def method_class(config: Config) -> type:
    return _imported(config.model.target, f"the _target_ of model={config.model.name}")


def _imported(target: str | type, role: str, advice: str = "") -> type:
    try:
        return resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise UserError(f"Cannot import {target}, {role}: {error}{advice}") from None


def is_baseline(config: Config) -> bool:
    method = method_class(config)
    return isinstance(method, type) and issubclass(method, Baseline)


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


def unlabelled(name: str, x: np.ndarray, shape: tuple[int, ...]) -> Dataset:
    """Rows in memory as a data set. Its test part, which a trial must have, is the first row again."""
    kinds: tuple[Kind, ...] = ("table", "series", "image")
    return Dataset(name, np.concatenate([x, x[:1]]), None, kinds[len(shape) - 1], shape, test_start=len(x))


def build_method(trials: Sequence[Trial], block: Block, index: int = 0) -> CPAAutoencoder:
    """The untrained method of a stack, on the network that `block` describes."""
    method = _method_of(trials, block, index)
    check_calls(method.net)
    if method.has_bottleneck() and trials[0].config.net.project:
        raise UserError(f"net.project would move codes off the bottleneck of model={trials[0].method}.")
    return method


def _method_of(trials: Sequence[Trial], block: Block, index: int = 0) -> CPAAutoencoder:
    config, keys = trials[0].config, [(trial.seed, trial.fold) for trial in trials]
    method = method_class(config)
    settings = [trial.config.model.extras for trial in trials]
    return stacked_method(
        method, settings, lambda: build_autoencoder(Streams(keys, f"block {index}"), **block)
    )


def stacked_method(
    method: type, settings: Sequence[dict[str, Any]], build_net: Callable[[], Autoencoder]
) -> CPAAutoencoder:
    """`settings` has each member's arguments of the constructor."""
    if not (isinstance(method, type) and issubclass(method, CPAAutoencoder)):
        raise UserError(f"{getattr(method, '__name__', method)} is not a subclass of aebench.CPAAutoencoder.")
    varying = per_member_names(method) & set(settings[0])

    def for_members(net: Autoencoder, members: Sequence[int]) -> CPAAutoencoder:
        own = {name: [settings[member][name] for member in members] for name in varying}
        return construct(method, net, **deepcopy(settings[0]) | own)

    return construct_stack(for_members, build_net, method.__module__.startswith("aebench."))


def with_bottleneck(
    blocks: list[Block], tensors: dict[str, Tensor], config: Config
) -> tuple[list[Block], dict[str, Tensor]]:
    """A bottleneck is part of the model. So its method is named in each block, and stored in the encoder."""
    if not method_class(config).has_bottleneck():  # type: ignore[attr-defined]
        return blocks, tensors
    method = {"_target_": config.model.target, **config.model.extras}
    moved = {re.sub(r"^method\.(?!net\.)", f"method.{IN_ENCODER}", name): t for name, t in tensors.items()}
    return [block | {"_method_": method} for block in blocks], moved


def net_with_bottleneck(block: Block) -> Autoencoder:
    """An untrained stack of one, from a stored block that names its method."""
    settings = dict(block["_method_"])
    advice = ". Name the folder of its code with --config-dir, or in Python with config_dir."
    method = _imported(settings.pop("_target_"), "whose bottleneck is part of this model", advice)
    built = stacked_method(method, [settings], lambda: build_autoencoder(Streams([0]), **block))
    if not built.has_bottleneck():
        raise UserError(f"{method.__name__} had a bottleneck when this model was trained, and now has none.")
    return built.as_used()


def build_baseline(config: Config) -> Baseline:
    baseline, settings = method_class(config), config.model.extras
    if "latent" in inspect.signature(baseline).parameters:
        settings["latent"] = config.net.latent
    return construct(baseline, **settings)


def load_method(record: Trial, weights: "Weights") -> CPAAutoencoder:
    """The trial's own method with all that it learned. Unlike `Model`, this imports the method's code."""
    method = _method_of([record], weights.blocks[0])
    method.place(torch.device("cpu"), next(iter(weights.under("method.net.").values())).dtype)
    stored = {name.removeprefix(IN_ENCODER): tensor for name, tensor in weights.under("method.").items()}
    shared = dict(method.named_buffers()).keys() - method.state_dict().keys()  # version 0.1.0 stored a part
    method.load_state_dict({name: tensor for name, tensor in stored.items() if name not in shared})
    return method.eval()
