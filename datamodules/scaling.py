"""Imputation and scaling, fitted on training rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aebench.datamodules.dataset import Dataset, Kind
from aebench.errors import one_of

SCALINGS = ("none", "global", "standard", "minmax", "auto")
_AUTO = {"table": "standard", "series": "global", "image": "none"}
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Scaler:
    """`(where(isnan(x), fill, x) - shift) / scale`, with float64 arrays of shape (feature,)."""

    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray

    @classmethod
    def of(cls, dataset: Dataset, rows: np.ndarray, how: str) -> "Scaler":
        """Fitted on these rows. All steps of a log's channel are scaled alike, as a table's column is."""
        if not (log := dataset.log):
            return cls.fit(dataset.x[rows], how, dataset.kind)
        channels = cls.fit(log.values[log.covered(rows)], how, "table")
        return cls(*(np.repeat(values, log.window) for values in vars(channels).values()))

    @classmethod
    def fit(cls, x_train: np.ndarray, how: str, kind: Kind) -> "Scaler":
        """Measure the cells that are not missing. A feature that does not vary is never divided."""
        how = _AUTO[kind] if one_of("data.scaling", how, SCALINGS) == "auto" else how
        zeros, ones = np.zeros(x_train.shape[1]), np.ones(x_train.shape[1])
        count, total = zeros.copy(), zeros.copy()
        for rows in _blocks(x_train):
            present = ~np.isnan(x_train[rows])
            count += present.sum(0)
            total += x_train[rows].sum(0, dtype=np.float64, where=present)
        mean = total / np.maximum(count, 1)
        if how == "none":
            return cls(mean, zeros, ones)

        low, high = (np.nan_to_num(end.reduce(x_train)).astype(np.float64) for end in (np.fmin, np.fmax))
        if how == "minmax":
            return cls(mean, low, np.where(high > low, high - low, 1.0))

        squares = sum((np.nansum(np.square(x_train[rows] - mean), 0) for rows in _blocks(x_train)), zeros)
        squares[high == low] = 0  # rounding in the mean must not pass for spread
        if how == "global":
            deviation = ones * np.sqrt(squares.sum() / max(count.sum(), 1))
        else:
            deviation = np.sqrt(squares / np.maximum(count, 1))
        return cls(mean, mean, np.where(deviation > 0, deviation, 1.0))

    def transform(self, x: np.ndarray) -> np.ndarray:
        """Fill and scale rows. The arithmetic is float64; float32 rows come back as float32."""
        out = np.empty(x.shape, np.result_type(x.dtype, np.float32))
        for rows in _blocks(x):
            out[rows] = (np.where(np.isnan(x[rows]), self.fill, x[rows]) - self.shift) / self.scale
        return out

    def inverse(self, x: np.ndarray) -> np.ndarray:
        """Back to the data's own units."""
        return x * self.scale + self.shift


def keeps_unit_interval(dataset: Dataset, scaling: str) -> bool:
    """Whether scaled training rows lie in [0, 1] by construction."""
    pixels = dataset.kind == "image" and scaling in ("none", "auto")
    return scaling == "minmax" or (pixels and in_unit_interval(dataset.x))


def in_unit_interval(x: np.ndarray) -> bool:
    return bool(np.fmin.reduce(x, None) >= 0 and np.fmax.reduce(x, None) <= 1)


def _blocks(x: np.ndarray) -> Iterator[slice]:
    """Slices of rows, so that no float64 copy of a large set is ever made."""
    step = max(1, _BLOCK_CELLS // max(1, x.shape[-1]))
    return (slice(start, start + step) for start in range(0, len(x), step))
