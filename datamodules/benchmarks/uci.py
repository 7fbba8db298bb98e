"""Classic tables of the UCI Machine Learning Repository, each described in `uci.yaml`."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import groups, labels
from aebench.datamodules.files.text import at
from aebench.datamodules.schema import Dialect
from aebench.datamodules.tables import delimited, features
from aebench.datamodules.tables.table import as_text
from aebench.errors import one_of

UPSTREAM = "https://archive.ics.uci.edu/ml/machine-learning-databases"


def read(*, name: str, root: str | None = None, grouped: bool = True) -> Dataset:
    """With `grouped`, repeated rows and the rows of one subject stay on one side of every split."""
    file = fetch.obtain(sources(name)[0], root)
    spec = _tables()[name]
    dialect = Dialect(separator=spec["separator"], header=spec["header"], decimal="point")
    cells = delimited.read(file, dialect)
    del cells.notes[0]  # whether there is a header, which is known
    rows, width = spec["size"]
    if len(cells.columns) != width:
        raise at(file, cells.lines[0], f"{len(cells.columns)} columns where {name} has {width}.")
    if len(cells.lines) != rows:
        cells.notes.append(f"This file holds {len(cells.lines)} rows; the published table has {rows}.")

    if zeros := spec["zero_is_missing"]:
        for i in zeros:
            cells.columns[i] = as_text(
                ["" if labels.plain(cell) == "0" else cell for cell in cells.columns[i].to_pylist()]
            )
        cells.notes.append(f"A zero stands for a missing value in columns {labels.listing(zeros)}.")
    roles = features.Roles(label=spec["label"], group=spec["subject"], drop=spec["ids"])
    dataset, _, subjects, *_ = features.build(f"uci/{name}", {"train": cells}, dialect, roles, hints=False)
    if subjects and spec["subject_ends_at"]:
        subjects = [subject and subject.rsplit(spec["subject_ends_at"], 1)[0] for subject in subjects]
    return groups.together(dataset, subjects, repeats=True) if grouped else dataset


def names() -> list[str]:
    return list(_tables())


def sources(name: str) -> list[fetch.Source]:
    spec = _tables()[one_of("UCI data set", name, names())]
    file = spec["upstream"].rpartition("/")[2]
    url, *backups = spec["mirrors"] or [f"{UPSTREAM}/{quote(spec['upstream'])}"]
    return [fetch.Source(f"uci/{name}/{file}", url, spec["checksum"], backups=tuple(backups))]


@cache
def _tables() -> dict[str, dict[str, Any]]:
    described = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    return {name: described["defaults"] | spec for name, spec in described["tables"].items()}
