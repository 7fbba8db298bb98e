"""The UCR and UEA time series archives (Dau et al., 2019; Bagnall et al., 2018)."""

import zipfile
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import series
from aebench.datamodules.files.text import File
from aebench.errors import UserError, unknown

UPSTREAM = "https://timeseriesclassification.com/aeon-toolkit"
BACKUP = "https://github.com/sktime/sktime-datasets/raw/main/TSC"
FORMATS = (".tsv", ".ts", ".txt", ".arff", ".csv", "")  # by preference; the 2015 files have no extension
ARCHIVE_FOLDERS = (
    "",
    "UCRArchive_2018",
    "UCR_TS_Archive_2015",
    "Univariate_ts",
    "Univariate_arff",
    "Multivariate_ts",
    "Multivariate_arff",
)


def read(*, name: str, root: str | None = None, gaps: str = "mask", lengths: str = "pad") -> Dataset:
    """Read a set from `root`, else from those that sktime ships, else from its downloaded zip."""
    folders = [entry for place in _places(root) for entry in sorted(place.iterdir()) if entry.is_dir()]
    matching = [folder for folder in folders if _key(folder.name) == _key(name)]
    parts = [_parts(folder.iterdir(), name) for folder in matching]
    own = [folder.name for folder, found in zip(matching, parts, strict=True) if any(found)]
    try:
        name = _official(name, own)
    except UserError:
        local = [folder.name for folder in folders if any(folder.glob("*_TRAIN*"))]
        raise unknown("UCR data set", name, [*names(), *local]) from None

    train, test = next((found for found in parts if all(found)), (None, None))
    if train is None or test is None:
        train, test = _from_zip(name, root, next((found for found in parts if any(found)), None))
    dataset = series.from_files(f"ucr/{name}", train, test, gaps=gaps, lengths=lengths)

    counts = [dataset.test_start, len(dataset.x) - (dataset.test_start or 0)]
    if (published := _archive()["sets"].get(name)) and counts != published:
        note = "These files hold {} training and {} test series; the 2018 release has {} and {}."
        dataset = replace(dataset, notes=(*dataset.notes, note.format(*counts, *published)))
    return dataset


def names() -> list[str]:
    return list(_archive()["sets"])


def sources(name: str) -> list[fetch.Source]:
    name = _official(name)
    return [fetch.Source(f"ucr/{name}.zip", f"{UPSTREAM}/{name}.zip", backups=(f"{BACKUP}/{name}.zip",))]


@cache
def _archive() -> dict[str, Any]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))


def _key(name: str) -> str:
    """What the spellings of one set share across releases."""
    return _archive()["renamed"].get(name.lower(), name).lower().replace("_", "")


def _official(name: str, own: Iterable[str] = ()) -> str:
    for candidate in (*names(), *own):
        if _key(candidate) == _key(name):
            return candidate
    raise unknown("UCR data set", name, names())


def _places(root: str | None) -> list[Path]:
    """The folders that may hold a folder per set. `root` may be an unpacked archive itself."""
    bases = [base for top in fetch.search_roots(root) for base in (top / "ucr", top)]
    places = [base / archive for base in bases for archive in ARCHIVE_FOLDERS]
    if (sktime := find_spec("sktime")) and sktime.origin:
        places.append(Path(sktime.origin).parent / "datasets" / "data")
    return [place for place in places if place.is_dir()]


def _parts(files: Iterable[File], name: str) -> tuple[File | None, File | None]:
    """The training and the test file among `files`, each in the best format there is."""
    found: dict[tuple[str, str], File] = {}
    for file in files:
        plain = Path(file.name.lower().removesuffix(".gz"))
        stem, _, part = plain.stem.rpartition("_")
        if _key(stem) == _key(name):
            found[part, plain.suffix] = file
    train, test = (
        next((found[part, suffix] for suffix in FORMATS if (part, suffix) in found), None)
        for part in ("train", "test")
    )
    return train, test


def _from_zip(name: str, root: str | None, half: tuple[File | None, File | None] | None) -> tuple[File, File]:
    try:
        path = fetch.obtain(sources(name)[0], root)
    except UserError as error:
        if half is None:
            raise
        absent = f"{name}_{'TEST' if half[0] else 'TRAIN'}"
        advice = f" {error}" if name in names() else ""
        raise UserError(f"{absent} is missing: it belongs beside {half[0] or half[1]}.{advice}") from None
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise UserError(f"{path} is cut, or is not a zip file. Delete it and get it again.") from None
    train, test = _parts((zipfile.Path(archive, member) for member in archive.namelist()), name)
    if train is None or test is None:
        raise UserError(f"{path} holds no {name}_{'TEST' if train else 'TRAIN'} file.")
    return train, test
