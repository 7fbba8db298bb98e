"""Near-copies, such as repeated measurements of one sample. Parted by a split, they reward memorising."""

from functools import lru_cache

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.scaling import Scaler

GAP = 1.5  # a row's twins are its nearest rows, if the next one is this many times as far
MOST_TWINS = 8
WIDE_GAP, MOST_REPEATS = 4, 50  # more twins need a wider gap, lest a small class be taken for them
MOST_ROWS = 5000  # all pairs are compared, so a larger training part is left as it is
MOST_TESTED = 20_000  # the same for all rows, before a test part is drawn from them


def with_twins(dataset: Dataset, part: np.ndarray, groups: np.ndarray, most: int, many: bool) -> np.ndarray:
    """The `groups` of the rows `part`, joined wherever two rows are twins. No other row is looked at.

    A row has more than `MOST_TWINS` only if `many` is set.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    if not 10 <= len(part) <= most:
        return groups
    rows, twins = _pairs(dataset, part.tobytes(), many)
    _, first, own = np.unique(groups, return_index=True, return_inverse=True)
    edges = np.concatenate([rows, np.arange(len(part))]), np.concatenate([twins, first[own]])
    joined = connected_components(coo_array((np.ones(len(edges[0])), edges), (len(part),) * 2))[1]
    # Rows along a curve can all be linked through one another, which leaves nothing to hold out.
    return joined if np.bincount(joined).max() <= len(part) / 2 else groups


@lru_cache(maxsize=2)  # seeds share all rows, or their training part
def _pairs(dataset: Dataset, part: bytes, many: bool) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.neighbors import NearestNeighbors

    x = dataset.x[np.frombuffer(part, np.int64)]
    x = Scaler.fit(x, "standard" if dataset.kind == "table" else "global", dataset.kind).transform(x)
    most = max(min(MOST_TWINS, len(x) // 5), many * min(MOST_REPEATS, len(x) // 20))
    distances, nearest = NearestNeighbors(n_neighbors=most + 1).fit(x.astype(np.float64)).kneighbors()
    gaps = distances[:, 1:] > np.where(np.arange(most) < MOST_TWINS, GAP, WIDE_GAP) * distances[:, :-1]
    gaps[:, MOST_TWINS:] &= distances[:, MOST_TWINS:-1] > 1e-6  # exact copies are left to data.grouped
    rows, ranks = np.nonzero(np.cumsum(gaps[:, ::-1], 1)[:, ::-1])  # all that lie before the last gap
    return rows, nearest[rows, ranks]
