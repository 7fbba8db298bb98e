"""One trial from Python values, with the defaults and checks of the command line."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery

from aebench.errors import UserError, one_of
from aebench.spec.config import OwnNet
from aebench.spec.flat import Flat, canonical, under
from aebench.spec.trial import Trial
from aebench.sweep.overrides import Expander, resolve
from aebench.sweep.own_code import importable
from aebench.sweep.resolution import Place, metrics_of, typed_config


def single_trial(
    method: str | type, settings: Mapping[str, Any], overrides: Flat, config_dir: str | Path | None
) -> Trial:
    """A trial of the default task with no data. Its `_target_` is the class itself, importable or not."""
    folder = None if config_dir is None else Path(config_dir).expanduser().absolute()
    expander = configs_in(folder)
    overrides = dict(overrides)
    net = overrides.pop("net", "conv" if "net.channels" in overrides else "mlp")
    groups = {"net": one_of("net", net, expander.loader.get_group_options("net"))}
    given = {f"model.{name}": value for name, value in settings.items()}
    if isinstance(method, str):
        names = expander.loader.get_group_options("model")
        defaults = expander.compose(groups | {"model": one_of("model", method, names)})
    else:
        own = {"model.name": getattr(method, "__name__", str(method)), "model._target_": ""}
        defaults = {k: v for k, v in expander.compose(groups).items() if not under(k, ("model",))} | own
        defaults |= dict.fromkeys(given)
    flat = {key: value for key, value in defaults.items() if not under(key, ("model.grid", "model.tasks"))}
    for key, value in (given | overrides).items():
        group = key.partition(".")[0]
        one_of("setting", key, [name for name in flat if under(name, (group,))])
        flat[key] = _plain(value)
    config = typed_config(flat := resolve(flat), defaults)
    with importable(folder):
        try:
            target = resolve_name(str(config.model.target)) if isinstance(method, str) else method
        except (ImportError, AttributeError, SyntaxError) as error:
            raise UserError(
                f"Cannot import {config.model.target}, the _target_ of model={method}: {error}"
            ) from None
        if isinstance(config.net, OwnNet):
            with suppress(Exception):  # whoever builds it gives the message
                resolve_name(config.net.target)  # imported while its folder is on the path
    config = config.changed({"model._target_": target})
    scoring = metrics_of(expander, config.task, (None,))
    return Trial(config=config, scoring=scoring, seed=Place.parse({"seed": flat["seed"]}).seed)


@cache
def shipped_configs() -> Expander:
    return _expander()


def configs_in(*folders: Path | None) -> Expander:
    """Ours, and those in a user's folders, read afresh."""
    given = [folder for folder in folders if folder]
    for folder in given:
        if not folder.is_dir():
            raise UserError(f"config_dir must be a folder, and {folder} is none.")
    return _expander(*given) if given else shipped_configs()


def _expander(*folders: Path) -> Expander:
    """It leaves Hydra's global state alone, so it also works inside the user's own Hydra app."""
    search = create_config_search_path("pkg://aebench.conf")
    for folder in folders:
        search.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return Expander(ConfigLoaderImpl(search), "config")


def _plain(value: Any) -> Any:
    """Parameter searches hand out tuples and NumPy's numbers."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else canonical(value)
