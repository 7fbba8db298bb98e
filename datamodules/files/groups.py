"""Rows that must not be parted by a split, because one would give the other away."""

import hashlib
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from aebench.datamodules.dataset import Dataset


def together(dataset: Dataset, subjects: Sequence[str | None] | None = None, *, repeats: bool) -> Dataset:
    """Group the rows of each subject and, with `repeats`, rows whose features are all equal."""
    rows = np.arange(len(dataset.x))
    links, notes = [], []
    if subjects is not None:
        links.append(_first_equal(i if subject is None else subject for i, subject in enumerate(subjects)))
        notes.append(f"The rows of each of {len(np.unique(links[0]))} subjects stay together in splits.")
    if repeats:
        originals = _first_equal(hashlib.sha1(row.tobytes()).digest() for row in dataset.x)
        if count := np.count_nonzero(originals != rows):
            links.append(originals)
            notes.append(
                f"Repeated rows, which stay with their first copy in splits (data.grouped): {count}."
            )
    if not links:
        return dataset
    groups = links[0]
    if len(links) == 2:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        edges = (np.tile(rows, 2), np.concatenate(links))
        graph = coo_array((np.ones(2 * len(rows)), edges), shape=(len(rows), len(rows)))
        groups = _first_equal(connected_components(graph, directed=False)[1].tolist())
    if (start := dataset.test_start) and (count := np.count_nonzero(groups[start:] < start)):
        notes.append(f"Test rows with a copy or subject in the training part, left where they are: {count}.")
    return replace(dataset, groups=groups, notes=(*dataset.notes, *notes), digest="")


def _first_equal(keys: Iterable[Hashable]) -> np.ndarray:
    """Number each group by its first row, so that the values themselves have no say in a split."""
    first: dict[Hashable, int] = {}
    return np.array([first.setdefault(key, row) for row, key in enumerate(keys)], dtype=np.int64)
