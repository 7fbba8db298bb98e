"""Decoded image sets kept as memory maps, so that each is parsed once and shared between jobs."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import fields
from pathlib import Path

import numpy as np
from filelock import FileLock

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.fetch import cache_folder
from aebench.errors import UserError
from aebench.files import replacing

VERSION = 1  # raise it when a reader or a generator would give other numbers for the same input


def cached(key: tuple[object, ...], files: Iterable[Path], build: Callable[[], Dataset]) -> Dataset:
    """What `build` returns. It runs once per `key`, and again when one of `files` has changed."""
    folder = cache_folder() / "arrays" / _hash(key)
    stamp = _hash([VERSION, *((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)])
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "lock"):
            if (dataset := _load(folder, stamp)) is None:
                _store(folder, stamp, build())
                dataset = _load(folder, stamp)
    except OSError as error:
        raise UserError(
            f"Cannot prepare the images in {folder}: {error}. AEBENCH_CACHE sets another cache folder."
        ) from error
    assert dataset is not None
    return dataset


def _hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def _store(folder: Path, stamp: str, dataset: Dataset) -> None:
    values = {field.name: getattr(dataset, field.name) for field in fields(dataset)}
    arrays = [name for name, value in values.items() if isinstance(value, np.ndarray)]
    # The index goes first and comes back last, so an interrupted write leaves no mix of old and new.
    (folder / "index.json").unlink(missing_ok=True)
    for name in arrays:
        with replacing(folder / f"{name}.npy") as draft, draft.open("wb") as file:
            np.save(file, values.pop(name))
    with replacing(folder / "index.json") as draft:
        draft.write_text(json.dumps({"stamp": stamp, "arrays": arrays, "values": values}))


def _load(folder: Path, stamp: str) -> Dataset | None:
    try:
        index = json.loads((folder / "index.json").read_text())
        if index["stamp"] != stamp:
            return None
        values: dict = {name: tuple(v) if isinstance(v, list) else v for name, v in index["values"].items()}
        for name in index["arrays"]:
            values[name] = np.load(folder / f"{name}.npy", mmap_mode="r" if name == "x" else None)
    except (FileNotFoundError, EOFError, ValueError):
        return None
    return Dataset(**values)
