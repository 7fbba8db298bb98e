"""The families of data sets, and loading one from the `data` config."""

import inspect
import json
import os
import sys
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from aebench.datamodules.dataset import Dataset
from aebench.errors import one_of
from aebench.spec.config import ALWAYS, Data
from aebench.spec.flat import canonical

FAMILIES = (
    *("ucr", "uci", "splice", "mnist", "shapes", "images", "adbench", "skab", "tsbad", "ett"),
    *("orbit", "file"),
)
OWN = "own"  # the family of a data file with a `_target_`
# The readers' options in record format 1, which hashed even those at their defaults.
ALWAYS_HASHED = (
    *(
        "gaps",
        "lengths",
        "grouped",
        "encoding",
        "generated",
        "digit",
        "test_size",
        "size",
        "grey",
        "features",
    ),
    *("extent", "label", "kind", "drop", "categorical", "missing", "group", "header", "skip_rows"),
    *("separator", "decimal", "charset", "sheet", "match_case"),
)


def reader(family: str) -> ModuleType:
    """The module whose `read` loads this family."""
    package = "files" if one_of("data family", family, (*FAMILIES, OWN)) in ("file", OWN) else "benchmarks"
    return import_module(f"aebench.datamodules.{package}.{family}")


def is_unused(key: str, config: Mapping[str, Any]) -> bool:
    """Whether `key` is a reader's later option at its default. Leaving those out keeps stored trials' ids."""
    option = key.removeprefix("data.")
    family = config.get("data.family", "")
    was_hashed = option in ALWAYS_HASHED and (family, option) != ("images", "grouped")
    if option == key or was_hashed or option in Data.names():
        return False
    defaults = _defaults(family)
    if option not in defaults:
        return False
    default = canonical(defaults[option])
    return config[key] == default or (config[key], default) == ([], None)


@cache
def _defaults(family: str) -> dict[str, Any]:
    return {
        name: option.default for name, option in inspect.signature(reader(family).read).parameters.items()
    }


def load(source: Mapping[str, Any], afresh: bool = False) -> Dataset:
    """Read the set that `Data.source` describes. Recent sets are shared, so leave their arrays alone."""
    wanted = {key: value for key, value in source.items() if key not in Data.names(ALWAYS)}
    if wanted.get("name") is not None:
        wanted["name"] = str(wanted["name"])
    if afresh:  # a user's code may read anything
        _read.cache_clear()
    state = (
        os.environ.get("AEBENCH_DATA"),
        os.environ.get("AEBENCH_CACHE"),
        os.getcwd(),
        *(_versions(wanted.get(key)) for key in ("path", "test_path")),
    )
    return _read(json.dumps(wanted, sort_keys=True, default=str), state)


def _versions(location: object) -> tuple[tuple[int, int], ...]:
    """What changes when the user saves a file again, or a file in this folder."""
    if location is None:
        return ()
    path = Path(str(location)).expanduser()
    files = sorted(path.iterdir()) if os.path.isdir(path) else [path]
    return tuple((file.stat().st_mtime_ns, file.stat().st_size) for file in files if os.path.exists(file))


@lru_cache(maxsize=4)
def _read(options: str, state: tuple) -> Dataset:
    keywords = json.loads(options)
    read = reader(family := keywords.pop("family")).read
    if family == OWN:
        return read(**keywords)
    keywords = {"name": None, "root": None} | keywords
    for key in keywords:
        one_of("data option", key, inspect.signature(read).parameters)
    dataset = read(**keywords)
    if arrow := sys.modules.get("pyarrow"):  # which would keep the memory that a large file's text took
        arrow.default_memory_pool().release_unused()
    return dataset
