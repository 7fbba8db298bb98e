"""Seeded, stratified splits into training, validation and test rows. Feature values play no part."""

from dataclasses import dataclass

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError

HELD_OUT = 0.2  # the test share of a set with no test part, and the default validation share


@dataclass(frozen=True, eq=False)
class Split:
    """Ascending int64 row numbers."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray


def split(
    dataset: Dataset,
    *,
    seed: int,
    folds: int | None = None,
    fold: int | None = None,
    val_fraction: float | None = None,
    train_size: int | None = None,
    refit: bool = False,
) -> Split:
    """Take the test rows, cut the rest to `train_size`, then take the validation rows from those."""
    _check(seed, folds, fold, val_fraction, train_size)
    rows = np.arange(len(dataset.x), dtype=np.int64)
    labels = np.zeros_like(rows) if dataset.y is None else dataset.y
    groups = rows if dataset.groups is None else dataset.groups

    def hold_out(part: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
        units = _Units(labels[part], groups[part], rng)
        if len(units.sizes) < 2:
            raise UserError(
                f"{dataset.name} has too few rows or groups for training, validation and test parts."
            )
        return units.hold_out(round(share * len(part)))

    # All folds of a seed share the first stream, so that they cut one shuffle.
    rng = np.random.default_rng([seed, 0])
    if folds is not None and fold is not None:
        in_test = _fold(labels, dataset.groups, folds, fold, rng)
    elif dataset.test_start is None:
        in_test = hold_out(rows, HELD_OUT, rng)
    else:
        in_test = rows >= dataset.test_start
    part = rows[~in_test]

    if train_size is not None and train_size != len(part):
        if train_size > len(part):
            raise UserError(
                f"data.train_size={train_size}, but the training part of {dataset.name} has {len(part)} rows."
            )
        units = _Units(labels[part], part, np.random.default_rng([seed, 1, fold or 0]))
        part = part[~units.take(units.order(spare_last=True), len(part) - train_size)]

    whole_part = folds is None and len(part) == dataset.test_start
    if val_fraction is None and whole_part and dataset.val_size:
        in_val = part >= len(part) - dataset.val_size
    else:
        in_val = hold_out(part, val_fraction or HELD_OUT, np.random.default_rng([seed, 2, fold or 0]))
    return Split(train=part if refit else part[~in_val], val=part[in_val], test=rows[in_test])


def _check(seed: int, folds: int | None, fold: int | None, share: float | None, size: int | None) -> None:
    for key, value, least in (
        ("seed", seed, 0),
        ("folds", folds, 2),
        ("fold", fold, 0),
        ("data.train_size", size, 2),
    ):
        whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
        if (value is not None or key == "seed") and not (whole and value is not None and value >= least):
            raise UserError(f"{key} must be a whole number, at least {least}, not {value!r}.")
    if folds is None and fold is not None:
        raise UserError(f"fold={fold} needs the number of folds: set folds.")
    if folds is not None and (fold is None or fold >= folds):
        raise UserError(f"With folds={folds}, fold must be from 0 to {folds - 1}, not {fold}.")
    if share is not None and not (isinstance(share, float) and 0 < share < 1):
        raise UserError(f"data.val_fraction must be above 0 and below 1, not {share!r}.")


def _fold(
    labels: np.ndarray, groups: np.ndarray | None, folds: int, fold: int, rng: np.random.Generator
) -> np.ndarray:
    """Which rows are in this fold."""
    units = _Units(labels, np.arange(len(labels)) if groups is None else groups, rng)
    if folds > len(units.sizes):
        what = "rows" if groups is None else "groups of rows"
        raise UserError(f"folds={folds}, but the data has only {len(units.sizes)} {what}.")
    if len(units.sizes) == len(labels):
        # Dealing rows out like cards balances each class, and the totals, to within one.
        return units.rows_of(units.by_class[fold::folds])
    left = units.order(spare_last=False)
    for to_fill in range(folds, folds - fold - 1, -1):
        target = round(units.sizes[left].sum() / to_fill)
        taken = units.choose(left, target, leave=to_fill - 1)
        chosen, left = left[taken], left[~taken]
    return units.rows_of(chosen)


class _Units:
    """The shuffled groups of rows that move together. A group counts towards its first row's class."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
        _, first, self.of_row, self.sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        self.labels = labels[first]
        self.shuffled = rng.permutation(len(first))
        self.by_class = self.shuffled[np.argsort(self.labels[self.shuffled], kind="stable")]

    def order(self, *, spare_last: bool) -> np.ndarray:
        """Units in an order of which any stretch is stratified; `spare_last` puts one of each class last."""
        labels, sizes = self.labels[self.by_class], self.sizes[self.by_class]
        totals = np.bincount(labels, weights=sizes)
        through = np.cumsum(sizes) - (np.cumsum(totals) - totals)[labels]  # rows so far in the unit's class
        place = np.empty(len(labels))
        place[self.by_class] = (through - sizes / 2) / totals[labels] + spare_last * (
            through == totals[labels]
        )
        return self.shuffled[np.argsort(place[self.shuffled], kind="stable")]

    def choose(self, order: np.ndarray, count: int, *, leave: int) -> np.ndarray:
        """Mark early units of `order`, at least one and never the last `leave`, with about `count` rows."""
        sizes = self.sizes[order]
        allowed = np.arange(len(order)) < max(1, len(order) - leave)
        taken = allowed & (np.cumsum(sizes) <= count)
        room = count - sizes[taken].sum()
        while room > 0 or not taken.any():
            free = np.flatnonzero(allowed & ~taken)
            if not len(free):
                break
            fitting = free[sizes[free] <= room]
            unit = fitting[0] if len(fitting) else free[sizes[free].argmin()]
            if sizes[unit] > 2 * room and taken.any():
                break
            taken[unit] = True
            room -= sizes[unit]
        return taken

    def take(self, order: np.ndarray, count: int, leave: int = 0) -> np.ndarray:
        return self.rows_of(order[self.choose(order, count, leave=leave)])

    def hold_out(self, count: int) -> np.ndarray:
        """Which rows to set aside: about `count`, at least one, and no whole class if that can be avoided."""
        return self.take(self.order(spare_last=True), count, leave=np.count_nonzero(np.bincount(self.labels)))

    def rows_of(self, units: np.ndarray) -> np.ndarray:
        chosen = np.zeros(len(self.sizes), dtype=bool)
        chosen[units] = True
        return chosen[self.of_row]
