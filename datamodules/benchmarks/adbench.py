"""The 47 classical tables of ADBench (Han et al., 2022), in which label 1 marks an anomaly."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import arrays, groups, text
from aebench.errors import UserError, one_of

UPSTREAM = "https://github.com/Minqi824/ADBench/raw/3dac8221081e190f157d78e93bfa8867f90d0965"


def read(*, name: str, root: str | None = None, grouped: bool = False) -> Dataset:
    """Every column is kept, and the published protocol splits row by row, so `grouped` is off."""
    name = _known(name)
    file = fetch.obtain(sources(name)[0], root)
    text.check_bytes(file)
    found = arrays.load(file)
    x, y = found.get("X", np.empty(0)), found.get("y", np.empty(0)).ravel()
    if x.ndim != 2 or len(x) != len(y) or not np.isin(y, (0, 1)).all():
        raise UserError(f"{file} should hold a table X, and y with a 0 or 1 for each row. Fetch it again.")
    x, y = np.ascontiguousarray(x, np.float32), y.astype(np.int64)
    dataset = Dataset(
        f"adbench/{name}", x, y, "table", x.shape[1:], ("0", "1"), notes=(f"Anomalies: {y.sum()}.",)
    )
    if not grouped and (repeats := len(x) - len({row.tobytes() for row in x})):
        note = f"Repeated rows, which may fall on both sides of a split (data.grouped): {repeats}."
        return replace(dataset, notes=(*dataset.notes, note))
    return groups.together(dataset, repeats=grouped)


def names() -> list[str]:
    return list(_sources())


def sources(name: str) -> list[fetch.Source]:
    return [_sources()[_known(name)]]


def _known(name: str) -> str:
    """Names ignore letter case."""
    spelled = {known.lower(): known for known in names()}
    return one_of("ADBench table", spelled.get(name.lower(), name), names())


@cache
def _sources() -> dict[str, fetch.Source]:
    checksums = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    return {
        stem.partition("_")[2]: fetch.Source(
            f"adbench/{stem}.npz",
            f"{UPSTREAM}/adbench/datasets/Classical/{stem}.npz",
            sha and f"sha256:{sha}",
        )
        for stem, sha in checksums.items()
    }
