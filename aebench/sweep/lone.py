"""One trial from Python values, with the defaults and checks of the command line."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery

from aebench.errors import UserError, one_of
from aebench.results.records import Record
from aebench.sweep import rules
from aebench.sweep.config import PLANNING_KEYS, Flat, canonical, nest, under
from aebench.sweep.overrides import Expander, resolve
from aebench.sweep.own_code import importable
from aebench.training.assemble import method_class


def lone_trial(
    method: str | type, settings: Mapping[str, Any], overrides: Flat, config_dir: str | Path | None
) -> Record:
    """A reconstruction trial with no data. Its `_target_` is the class itself, importable or not."""
    folder = None if config_dir is None else Path(config_dir).expanduser().absolute()
    expander = _expander(folder) if folder else shipped_configs()
    groups = {"net": "conv" if "net.channels" in overrides else "mlp"}
    given = {f"model.{name}": value for name, value in settings.items()}
    if isinstance(method, str):
        names = expander.loader.get_group_options("model")
        defaults = expander.compose(groups | {"model": one_of("model", method, names)})
    else:
        defaults = expander.compose(groups) | dict.fromkeys(given)
    known = [key for key in defaults if not under(key, PLANNING_KEYS)]
    config = {key: defaults[key] for key in known}
    for key, value in (given | overrides).items():
        group = key.partition(".")[0]
        one_of("setting", key, [name for name in known if under(name, (group,))])
        config[key] = _plain(value)
    config = resolve(config)
    rules.check(config, defaults)
    tree = nest(config)
    if not isinstance(method, str):
        tree["model"] |= {"name": getattr(method, "__name__", method), "_target_": method}
    elif "_target_" not in tree["model"]:
        raise UserError(f"The config of model={method} needs a _target_, such as my_file.MyMethod.")
    else:
        with importable(folder):
            tree["model"]["_target_"] = method_class(tree)
    return Record(
        "", "reconstruction", "", tree["model"]["name"], tree["seed"], None, "planned", {}, config=tree
    )


@cache
def shipped_configs() -> Expander:
    return _expander(None)


def _expander(folder: Path | None) -> Expander:
    """It leaves Hydra's global state alone, so it also works inside the user's own Hydra app."""
    search = create_config_search_path("pkg://aebench.conf")
    if folder:
        if not (folder / "model").is_dir():
            raise UserError(f"config_dir must hold a folder named model, and {folder} has none.")
        search.prepend("command-line", f"file://{folder}", SearchPathQuery(provider="schema"))
    return Expander(ConfigLoaderImpl(search), "config")


def _plain(value: Any) -> Any:
    """Parameter searches hand out tuples and NumPy's numbers."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else canonical(value)
