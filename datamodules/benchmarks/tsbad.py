"""The univariate series of TSB-AD (Liu and Paparrizos, 2024). A file's name gives its training rows."""

import re
import zipfile
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import file
from aebench.datamodules.files.archives import blaming
from aebench.errors import unknown
from aebench.files import replacing

FOLDER = "tsbad/TSB-AD-U"
ARCHIVE = fetch.Source(f"{FOLDER}.zip", "https://www.thedatum.org/datasets/TSB-AD-U.zip")
NAME = re.compile(r"\d+_[\w-]+_tr_(?P<train_rows>\d+)_1st_\d+")


def read(*, name: str, root: str | None = None, window: int | str = 64, stride: int = 1) -> Dataset:
    """From the unpacked folder, or else from the archive. The values are taken exactly as they are."""
    name = _full(name)
    path = fetch.find(fetch.Source(f"{FOLDER}/{name}.csv", ARCHIVE.url), root) or _unpacked(name, root)
    dataset = file.read(
        path=str(path),
        decimal="point",
        label="Label",
        keep=["Data"],
        counters=[],
        window=window,
        stride=stride,
        train_rows=int(NAME.findall(name)[0]),
    )
    return replace(dataset, name=f"tsbad/{name}")


def names() -> list[str]:
    return sorted(name for part in parts().values() for name in part)


def sources(name: str) -> list[fetch.Source]:
    _full(name)
    return [ARCHIVE]


@cache
def parts() -> dict[str, list[str]]:
    """The files on which the recipe was worked out, and those on which it is evaluated."""
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def _full(name: str) -> str:
    """One of `names` may be given by its number alone."""
    name = name.removesuffix(".gz").removesuffix(".csv")
    name = next((known for known in names() if known.startswith(f"{name.zfill(3)}_")), name)
    if not NAME.fullmatch(name):
        raise unknown("TSB-AD file", name, names())
    return name


def _unpacked(name: str, root: str | None) -> Path:
    """One member of the archive, copied into the cache."""
    path, target = fetch.obtain(ARCHIVE, root), fetch.cache_folder() / FOLDER / f"{name}.csv"
    with blaming(path), zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(member).stem: member for member in archive.namelist()}
        if name not in members:
            raise unknown("TSB-AD file", name, members)
        with replacing(target) as draft:
            draft.write_bytes(archive.read(members[name]))
    return target
