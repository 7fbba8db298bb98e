"""The families of data sets, and loading one from the `data` config."""

import inspect
import json
import os
from collections.abc import Mapping
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from aebench.datamodules.dataset import Dataset
from aebench.errors import one_of

FAMILIES = ("ucr", "uci", "splice", "mnist", "shapes", "images", "adbench", "skab", "orbit", "file")
NOT_FOR_READERS = ("batch_size", "val_fraction", "train_size", "scaling")


def reader(family: str) -> ModuleType:
    """The module whose `read` loads this family."""
    return import_module(f"aebench.datamodules.readers.{one_of('data family', family, FAMILIES)}")


def load(options: Mapping[str, Any]) -> Dataset:
    """Read the set that a `data` config describes. Recent sets are shared, so leave their arrays alone."""
    wanted = {key: value for key, value in options.items() if key not in NOT_FOR_READERS}
    if wanted.get("name") is not None:
        wanted["name"] = str(wanted["name"])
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
    keywords = {"name": None, "root": None} | json.loads(options)
    read = reader(keywords.pop("family")).read
    for key in keywords:
        one_of("data option", key, inspect.signature(read).parameters)
    return read(**keywords)
