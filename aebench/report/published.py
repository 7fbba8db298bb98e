"""The papers' figures, for rows that used the same data."""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import yaml

from aebench.results.selection import Row

OTHER_SPLIT = ("folds", "data.train_size", "data.test_size", "data.digit")


class Published(NamedTuple):
    model: str
    error: float
    citation: str


@cache
def _index() -> dict[tuple[str, str, str], list[Published]]:
    index = defaultdict(list)
    for table in yaml.safe_load(files("aebench.report").joinpath("published.yaml").read_bytes()):
        citation = f"{table['source']}. {table['caveat']}"
        for data, errors in table["errors"].items():
            for (method, model), error in zip(table["columns"], errors, strict=True):
                if error is not None:
                    index[table["task"], data, method].append(Published(model, error / 100, citation))
    return dict(index)


def published(row: Row) -> list[Published]:
    """Generated sets and samples have names of their own, so they find nothing."""
    if any(row.fixed.get(key) is not None for key in OTHER_SPLIT):
        return []
    return _index().get((row.task, row.data, row.method), [])
