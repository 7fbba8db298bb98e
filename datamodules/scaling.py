"""Imputation and scaling, fitted on training rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from aebench.datamodules.dataset import Dataset, Kind
from aebench.errors import one_of

SCALINGS = ("none", "global", "standard", "minmax", "auto")
_AUTO = {"table": "standard", "series": "global", "image": "none"}
_BLOCK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Scaler:
    """`(where(isnan(x), fill, x) - shift) / scale`, with float64 arrays of shape (feature,).

    Where a log has several machines, each is scaled by its `own` three arrays, and the others are those of a
    typical machine, in whose units errors are given. An own `shift` is NaN where training had no value.
    Such a feature is always scaled to zero, as it was in training, and has no inverse.
    """

    fill: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    own: np.ndarray = field(default_factory=lambda: np.empty(0))  # (machine, 3, feature), if it is needed

    @classmethod
    def of(cls, dataset: Dataset, rows: np.ndarray, how: str) -> "Scaler":
        """Fitted on these rows. All steps of a log's channel are scaled alike, as a table's column is."""
        if not (log := dataset.log):
            x = dataset.x[rows]
            whole = cls.fit(x, how, dataset.kind)
            return whole._with_own([x], how) if dataset.kind == "table" else whole
        covered = log.covered(rows)
        machines = [log.values[covered[log.machine[covered] == number]] for number in range(len(log.spans))]
        if log.machines and how != "none":
            channels = cls._of_fleet(machines, how, dataset)
        else:
            channels = cls.fit(np.concatenate(machines), how, "table")._with_own(machines, how)
        return cls(*(np.repeat(values, log.window, -1) for values in vars(channels).values()))

    @classmethod
    def _of_fleet(cls, machines: list[np.ndarray], how: str, dataset: Dataset) -> "Scaler":
        """A category, and a channel that is constant in a machine, take the scale of the other machines."""
        whole = cls.fit(np.concatenate(machines), how, "table")._with_own(machines, how, always=True)
        fields = dataset.schema.fields if dataset.schema else ()
        coded = np.repeat([f.levels is not None for f in fields], [f.width for f in fields])
        varies = np.array(
            [np.fmax.reduce(x, initial=-np.inf) > np.fmin.reduce(x, initial=np.inf) for x in machines]
        )
        own, varies = whole.own, varies & ~coded
        typical = np.where(varies, own[:, 2], 0).sum(0) / varies.sum(0).clip(1)
        typical = np.where(varies.any(0), typical, whole.scale)
        own[:, 2] = np.where(varies, own[:, 2], typical)
        own[:, 1] = np.where(coded & ~np.isnan(own[:, 1]), whole.shift, own[:, 1])
        # A missing cell has one scaled value in all machines: the mean of what their own means have.
        known = ~np.isnan(own[:, 1])
        usual = np.where(known, (own[:, 0] - own[:, 1]) / own[:, 2], 0).sum(0) / known.sum(0).clip(1)
        usual = np.where(coded, (whole.fill - whole.shift) / whole.scale, usual)
        own[:, 0] = own[:, 1] + usual * own[:, 2]
        return replace(whole, shift=whole.fill - usual * typical, scale=typical)

    def _with_own(self, machines: list[np.ndarray], how: str, always: bool = False) -> "Scaler":
        unseen = np.array([np.isnan(np.fmin.reduce(x, initial=np.nan)) for x in machines])
        if not always and not unseen.any():
            return self
        fits = [self.fit(x, how, "table") if always else self for x in machines]
        own = np.array([(fit.fill, fit.shift, fit.scale) for fit in fits])
        own[:, 1][unseen] = np.nan
        return replace(self, own=own)

    def of_machine(self, number: int) -> "Scaler":
        return Scaler(*self.own[number]) if self.own.size else self

    def rows(self, dataset: Dataset, numbers: np.ndarray, dtype: type | None = None) -> np.ndarray:
        """These rows of the data set, filled and scaled, each as its machine's are."""
        x, log = np.asarray(dataset.x[numbers], dtype), dataset.log
        if not log or not log.machines:
            return self.of_machine(0).transform(x)
        machine = log.machine[log.starts[numbers]]
        for number in np.unique(machine):
            x[machine == number] = self.of_machine(number).transform(x[machine == number])
        return x

    def in_own_units(self, x: np.ndarray, dataset: Dataset, number: int) -> np.ndarray:
        """From the units of the typical machine to those of the machine of row `number`."""
        if not (log := dataset.log) or not log.machines:
            return x
        own = self.of_machine(log.machine[log.starts[number]]).inverse((x - self.shift) / self.scale)
        return np.where(np.isnan(own), x, own)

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
        out[..., np.isnan(self.shift)] = 0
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
