"""Classic tables of the UCI Machine Learning Repository, each described in `uci.yaml`."""

from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.readers import groups, labels, table, table_formats
from aebench.datamodules.readers.columns import Columns
from aebench.datamodules.readers.text import at
from aebench.errors import one_of

UPSTREAM = "https://archive.ics.uci.edu/ml/machine-learning-databases"


def read(*, name: str, root: str | None = None, grouped: bool = True) -> Dataset:
    """With `grouped`, repeated rows and the rows of one subject stay on one side of every split."""
    file = fetch.obtain(sources(name)[0], root)
    spec = _tables()[name]
    cells = table_formats.delimited(file, separator=spec["separator"], header=spec["header"])
    rows, width = spec["size"]
    if len(cells.columns) != width:
        raise at(file, cells.lines[0], f"{len(cells.columns)} columns where {name} has {width}.")
    if len(cells.lines) != rows:
        cells.notes.append(f"This file holds {len(cells.lines)} rows; the published table has {rows}.")

    if zeros := spec["zero_is_missing"]:
        for i in zeros:
            cells.columns[i] = ["" if labels.plain(cell) == "0" else cell for cell in cells.columns[i]]
        cells.notes.append(f"A zero stands for a missing value in columns {labels.listing(zeros)}.")
    columns = Columns([cells], decimal="point", missing=(), match_case=False)
    dataset, subjects = table.build(
        f"uci/{name}", columns, label=spec["label"], group=spec["subject"], drop=spec["ids"]
    )
    if subjects and spec["subject_ends_at"]:
        subjects = [subject and subject.rsplit(spec["subject_ends_at"], 1)[0] for subject in subjects]
    return groups.together(dataset, subjects, repeats=True) if grouped else dataset


def names() -> list[str]:
    return list(_tables())


def sources(name: str) -> list[fetch.Source]:
    upstream = _tables()[one_of("UCI data set", name, names())]["upstream"]
    return [fetch.Source(f"uci/{name}/{upstream.rpartition('/')[2]}", f"{UPSTREAM}/{quote(upstream)}")]


@cache
def _tables() -> dict[str, dict[str, Any]]:
    described = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
    return {name: described["defaults"] | spec for name, spec in described["tables"].items()}
