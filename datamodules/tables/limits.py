"""What a column's values say about the others that it could hold."""

import re
from collections.abc import Collection

import numpy as np

from aebench.datamodules.schema import Limits

FEW_VALUES, REPEATS = 12, 5
PILE = 0.05  # of the cells; so many at an extreme show that it is the end of a scale
MARK = re.compile(r"-?9{3,}(\.9+)?|-99(\.9+)?|-200|-1000|-3276[78]|32767|65535")


def likely_mark(values: np.ndarray) -> str | None:
    """An extreme such as -999 that lies further from all other values than they do from each other."""
    values = values[~np.isnan(values)]
    for extreme in (values.min(), values.max()) if len(values) else ():
        others = values[values != extreme] if MARK.fullmatch(text := f"{extreme:.7g}") else values[:0]
        if len(others) and np.abs(others - extreme).min() > np.ptp(others) > 0:
            return text
    return None


def limits_of(values: np.ndarray, marks: Collection[float] = ()) -> Limits:
    """A measurement may well pass its extremes so far, but not change its sign or leave its scale.

    The `marks` of a missing cell are no values, so where one is the end of the scale, the extreme stands in.
    """
    values = values[~np.isnan(values)]
    if not len(values):
        return Limits()
    low, high, whole = float(values.min()), float(values.max()), not (values % 1).any()
    if len(np.unique(values[:1000])) <= FEW_VALUES:
        found = np.unique(values)
        if len(found) <= min(FEW_VALUES, max(2, len(values) / REPEATS)):
            return Limits(low=low, high=high, whole=whole, values=tuple(found.tolist()))

    def piled(extreme: float) -> float | None:
        return extreme if np.count_nonzero(values == extreme) >= max(3, PILE * len(values)) else None

    lows = [piled(low), 0 if low >= 0 else None]
    highs = [
        piled(high),
        0 if high <= 0 else None,
        *(top for top in (1, 100) if low >= 0 and 0.9 * top <= high <= top),
    ]
    first_low, first_high = (next((end for end in ends if end is not None), None) for ends in (lows, highs))
    return Limits(
        low=low if first_low in marks else first_low,
        high=high if first_high in marks else first_high,
        whole=whole,
    )
