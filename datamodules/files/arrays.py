"""NumPy files: which arrays are the features and the labels of which part. Pickles are never loaded."""

import math
import re
import zipfile
from pathlib import Path

import numpy as np

from aebench.datamodules import fetch
from aebench.datamodules.files import text
from aebench.datamodules.files.labels import listing
from aebench.datamodules.tables.table import Column, Table, as_text
from aebench.errors import UserError, one_of

FEATURES = ("x", "data", "features", "images")
LABELS = ("y", "label", "labels", "target")
PART = re.compile(r"(?:^[xy]?|_)(train(?:ing)?|val(?:id|idation)?|dev|test(?:ing)?)(?=[xy]?$|_)")
PARTS = {"tra": "train", "val": "val", "dev": "val", "tes": "test"}


def read(file: Path, label: object) -> dict[str, Table]:
    """A table for each part. `y_val` and `val_y` are both the array `y` of the part "val"."""
    arrays = {key.lower(): array for key, array in load(file).items()}
    parts: dict[str, dict[str, str]] = {"train": {}, "val": {}, "test": {}}
    for key in arrays:
        part, role = _role(key)
        parts[part][role if role not in parts[part] else key] = key
    if not parts["train"]:  # a test file's own arrays
        parts = {"train": parts["test"] or parts["val"]}
    train = parts["train"]
    if isinstance(label, str) and len(arrays) > 1:
        target = _role(label.lower())[1]
    else:
        target = next((role for role in LABELS if role in train and label is None), "")
    others = [role for role in train if role != target]
    wide = [role for role in others if arrays[train[role]].ndim > 1]
    features = [role for role in FEATURES if role in others][: 1 + ("x" in others)] or wide or others
    if len(features) != 1:
        raise UserError(f"{file} holds the arrays {listing(list(arrays))}. Name the features x.")
    if target:
        one_of("data.label array", target, train)
    tables = {}
    for part, keys in parts.items():
        if features[0] in keys:
            if target and target not in keys:
                raise UserError(f"{file} has {keys[features[0]]}, but no labels for it.")
            y = arrays.pop(keys[target]) if target else None
            tables[part] = _table(file, arrays.pop(keys[features[0]]), y)
    if arrays:
        tables["train"].notes.append(f"Arrays of {file.name} that are not used: {listing(list(arrays))}.")
    return tables


def _role(key: str) -> tuple[str, str]:
    if not (found := PART.search(key)):
        return "train", key
    return PARTS[found[1][:3]], (key[: found.start(1)] + key[found.end(1) :]).strip("_") or "x"


def load(file: Path) -> dict[str, np.ndarray]:
    try:
        if not zipfile.is_zipfile(file):
            return {"x": np.load(file, mmap_mode="r", allow_pickle=False)}
        with np.load(file, allow_pickle=False) as archive:
            for member in map(archive.zip.open, archive.zip.namelist()):
                old = np.lib.format.read_magic(member) == (1, 0)
                header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                text.check_size(file, math.prod(header(member)[0]))
            return {name: archive[name] for name in archive.files}
    except UserError:
        raise
    except (ValueError, OSError, MemoryError, *fetch.DAMAGE):
        raise UserError(
            f"{file} is cut, is not a NumPy file, or holds Python objects, which are not loaded. "
            "Save arrays of numbers, and labels as numbers or with astype(str)."
        ) from None


def _table(file: Path, x: np.ndarray, y: np.ndarray | None) -> Table:
    """A column for each feature and, last, one for the labels."""
    if x.dtype.kind not in "biuf" or x.ndim not in (2, 3, 4) or not x.size:
        raise UserError(
            f"{file} holds {x.dtype} of shape {x.shape}. Expected real numbers of shape (row, feature), "
            "(row, channel, time) or (row, channel, height, width)."
        )
    text.check_size(file, x.size)
    notes = []
    if x.ndim == 4 and x.shape[3] < x.shape[1]:
        x = x.transpose(0, 3, 1, 2)
        notes.append(f"The last axis of {file.name} is taken as the channels.")
    columns: list[Column] = list(np.asarray(x).reshape(len(x), -1).T)
    if y is not None:
        if y.ndim == 2 and y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
            y = y.argmax(1)
            notes.append("One-hot labels are read as the numbers of their columns.")
        if y.shape not in ((len(x),), (len(x), 1)):
            raise UserError(f"{file} has {len(x)} rows, but labels of shape {y.shape}. Give one label a row.")
        columns.append(
            as_text([str(cell) for cell in (y.astype(str) if y.dtype.kind == "S" else y).ravel().tolist()])
        )
    label = None if y is None else len(columns) - 1
    return Table(file, None, columns, range(1, len(x) + 1), notes, label=label, shape=x.shape[1:])
