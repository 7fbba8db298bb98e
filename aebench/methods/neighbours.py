"""The baseline that looks at a row's nearest training rows."""

from functools import cached_property
from typing import Any

import numpy as np

from aebench.errors import at_least
from aebench.methods.references import Baseline


class Neighbours(Baseline):
    def __init__(self, k: int) -> None:
        self.k = at_least("model.k", k, 1)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.rows = x

    def score(self, x: np.ndarray) -> np.ndarray:
        """The distance to the k-th nearest (Ramaswamy et al., 2000)."""
        return self._search.kneighbors(x)[0][:, -1]

    @cached_property
    def _search(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        # Copies of a row beyond the k-th change no answer, and make a tree as slow as a full search.
        distinct, copies = np.unique(self.rows, axis=0, return_counts=True)
        rows = np.repeat(distinct, copies.clip(max=self.k), axis=0)
        return NearestNeighbors(n_neighbors=min(self.k, len(rows))).fit(rows)
