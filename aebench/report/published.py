"""The papers' figures, for rows that used the same data and metric."""

from collections import defaultdict
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import yaml

from aebench.results.selection import Row

OTHER_SPLIT = ("folds", "data.train_size", "data.test_size", "data.digit", "data.labels")


class Published(NamedTuple):
    model: str
    error: float
    citation: str
    same_scale: bool  # otherwise only the order of a paper's figures means anything here


@cache
def _index() -> dict[tuple[str, str, str, str], list[Published]]:
    index = defaultdict(list)
    for table in yaml.safe_load(files("aebench.report").joinpath("published.yaml").read_bytes()):
        citation, same_scale = f"{table['source']}. {table['caveat']}", table.get("same_scale", True)
        for data, errors in table["errors"].items():
            for (method, model), error in zip(table["columns"], errors, strict=True):
                if error is not None:
                    figure = Published(model, error / 100, citation, same_scale)
                    index[table["task"], table["metric"], data, method].append(figure)
    return dict(index)


def published(row: Row) -> list[Published]:
    """Generated sets and samples have names of their own, so they find nothing."""
    if any(row.fixed.get(key) is not None for key in OTHER_SPLIT):
        return []
    return _index().get((row.task, row.metric.name, row.data, row.method), [])


def citations(rows: list[Row]) -> list[str]:
    """Of the figures that stand under ours."""
    return list(
        dict.fromkeys(figure.citation for row in rows for figure in published(row) if figure.same_scale)
    )
