"""Seeded, stratified splits into training, validation and test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs.log import Log
from aebench.datamodules.twins import MOST_ROWS, MOST_TESTED, with_twins
from aebench.errors import UserError

HELD_OUT = 0.2  # the test share of a set with no test part, and the default validation share
FEW_GROUPS = 300  # more mix as well as single rows do, and would swell the records


@dataclass(frozen=True, eq=False)
class Split:
    """Ascending int64 row numbers."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray
    hidden: np.ndarray | None = None  # marks the cells of `Dataset.stored` that no model may see
    pretraining: np.ndarray | None = None  # where some rows have no label: all that may be pre-trained on

    @property
    def seen(self) -> np.ndarray:
        """The rows that scaling is fitted on, and that a network may learn from without labels."""
        return self.train if self.pretraining is None else self.pretraining


def split(
    dataset: Dataset,
    *,
    seed: int,
    folds: int | None = None,
    fold: int | None = None,
    val_fraction: float | None = None,
    train_size: int | None = None,
    refit: bool = False,
    twins: bool = False,
    test: np.ndarray | None = None,
    usable: np.ndarray | None = None,
) -> Split:
    """Take the test rows, cut the rest to `train_size`, then take the validation rows from those.

    A task may mark the `test` rows itself, and those rows that are `usable` outside the test part.
    Feature values play no part, unless `twins` keeps near-copies on one side of every split that is drawn.
    Rows with no label are added to the training rows, unless one of their group is held out.
    """
    _check(seed, folds, fold, val_fraction, train_size)
    usable = np.ones(len(dataset.x), bool) if usable is None else usable
    if dataset.log:
        return _in_time_order(dataset, dataset.log, folds, fold or 0, val_fraction, train_size, refit, usable)
    every = np.arange(len(dataset.x), dtype=np.int64)
    labels = np.zeros_like(every) if dataset.y is None else dataset.y
    groups = every if dataset.groups is None else dataset.groups
    rows, unlabelled = every[labels >= 0], every[(labels < 0) & usable]

    def joined(part: np.ndarray, most_rows: int) -> np.ndarray:
        drawn = folds is not None or dataset.test_start is None  # other splits stay those of version 0.1.0
        return with_twins(dataset, part, groups[part], most_rows, many=drawn) if twins else groups[part]

    def units(part: np.ndarray, rng: np.random.Generator, most_rows: int) -> "_Units":
        return _Units(labels[part], joined(part, most_rows), rng)

    def hold_out(found: "_Units", share: float) -> np.ndarray:
        if len(found.sizes) < 2:
            raise UserError(
                f"{dataset.name} has too few rows or groups for training, validation and test parts."
            )
        return found.take(round(share * len(found.of_row)), keep_classes=True)

    # All folds of a seed share the first stream, so that they cut one shuffle.
    rng = np.random.default_rng([seed, 0])
    if test is not None:
        in_test, free = test[rows], usable[rows]
        if twins:  # each follows the first of its twins
            _, first, own = np.unique(joined(rows[free], MOST_TESTED), return_index=True, return_inverse=True)
            in_test[free] = in_test[free][first[own]]
    elif folds is not None and fold is not None:
        in_test = units(rows, rng, MOST_TESTED).deal(folds) == fold
    elif dataset.test_start is None:
        in_test = hold_out(units(rows, rng, MOST_TESTED), HELD_OUT)
    else:
        in_test = rows >= dataset.test_start
    if not in_test.any():
        raise UserError(f"The test part of {dataset.name} has no row with a label.")
    part = rows[~in_test & usable[rows]]

    if train_size is not None and train_size != len(part):
        if train_size > len(part):
            raise UserError(
                f"data.train_size={train_size}, but the training part of {dataset.name} has {len(part)} rows."
            )
        single = _Units(labels[part], part, np.random.default_rng([seed, 1, fold or 0]))
        part = part[~single.take(len(part) - train_size, keep_classes=False)]

    whole_part = folds is None and len(part) == np.count_nonzero(rows < (dataset.test_start or 0))
    if val_fraction is None and whole_part and dataset.test_start and dataset.val_size:
        in_val = part >= dataset.test_start - dataset.val_size
    else:
        rng = np.random.default_rng([seed, 2, fold or 0])
        in_val = hold_out(units(part, rng, MOST_ROWS), val_fraction or HELD_OUT)
    held_out = rows[in_test] if refit else np.append(rows[in_test], part[in_val])
    unlabelled = unlabelled[~np.isin(groups[unlabelled], groups[held_out])]
    return Split(
        train=np.union1d(part if refit else part[~in_val], unlabelled), val=part[in_val], test=rows[in_test]
    )


def _in_time_order(
    dataset: Dataset,
    log: Log,
    folds: int | None,
    fold: int,
    share: float | None,
    size: int | None,
    refit: bool,
    usable: np.ndarray,
) -> Split:
    """Each machine's training, validation and test windows follow each other, and share no row.

    The seed plays no part. A held-out window with no label is left out, as it is too late to train on.
    """

    def before(windows: np.ndarray, later: np.ndarray) -> np.ndarray:
        return windows[log.stops[windows] <= log.starts[later[0]]] if len(later) else windows

    def of_machine(windows: np.ndarray, name: str) -> tuple[np.ndarray, ...]:
        test = windows[log.tested[log.starts[windows]]]
        if folds is not None:  # the first block only trains
            test, following = [*np.array_split(windows, folds + 1), windows[:0]][fold + 1 : fold + 3]
            test = before(test, following)
        whole = before(windows[log.stops[windows] - log.starts[windows] == log.window], test)
        part = whole[usable[whole]]
        if size is not None and size > len(part):
            raise UserError(
                f"data.train_size={size}, but the training part of {name} has {len(part)} windows."
            )
        part = part[-size:] if size else part
        scorable = part[labelled[part]]
        val = scorable[-max(1, round((share or HELD_OUT) * len(scorable))) :]
        train = before(part, val)
        if not len(train) and 2 * np.count_nonzero(usable[whole]) < len(whole):
            raise UserError(
                f"Only {len(part)} of the {len(whole)} windows in the training part of {name} are normal. "
                f"Set data.normal to the label of its healthy rows, among: {listing(dataset.classes)}. "
                f"If data.normal is right, lower data.window: few stretches have {log.window} normal rows."
            )
        if not len(train) or (folds is not None and not len(test)):
            raise UserError(
                f"{name} is too short for training, validation and test parts that share no row. "
                f"Lower data.window={log.window} or folds, or raise data.train_rows."
            )
        return part if refit else train, val, test[labelled[test]]

    labelled = np.ones(len(log.starts), bool) if dataset.y is None else dataset.y >= 0
    names = [f"{machine} of {dataset.name}" for machine in log.machines] or [dataset.name]
    parts = map(of_machine, _by_machine(log), names)
    train, val, test = (np.sort(np.concatenate(part)) for part in zip(*parts, strict=True))
    if not len(val) or not len(test):
        raise UserError(f"The validation or the test part of {dataset.name} has no window with a label.")
    return Split(train, val, test)


def _by_machine(log: Log) -> list[np.ndarray]:
    """The windows of each, in time order."""
    return [np.flatnonzero(log.machine[log.starts] == number) for number in range(len(log.spans))]


def sampling(dataset: Dataset, test: np.ndarray, folds: int | None) -> dict[str, Any]:
    """For the statistics: whether seeds draw the test rows anew, and how many of each group's were drawn."""
    redrawn = folds is not None or dataset.test_start is None
    if dataset.log is not None and folds is not None:  # every seed tests the same blocks of time
        own = [np.array_split(windows, folds + 1)[1:] for windows in _by_machine(dataset.log)]
        blocks = map(np.concatenate, zip(*own, strict=True))
        return {"redrawn": True, "test_groups": tuple(int(np.isin(test, block).sum()) for block in blocks)}
    if redrawn and dataset.groups is not None:
        names, numbers = np.unique(dataset.groups, return_inverse=True)
        if len(names) <= FEW_GROUPS:
            return {
                "redrawn": True,
                "test_groups": tuple(np.bincount(numbers[test], minlength=len(names)).tolist()),
            }
    return {"redrawn": redrawn}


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


class _Units:
    """The shuffled groups of rows that move together. A group counts towards its first row's class."""

    def __init__(self, labels: np.ndarray, groups: np.ndarray, rng: np.random.Generator) -> None:
        _, first, self.of_row, self.sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        self.labels = labels[first]
        self.shuffled = rng.permutation(len(first))
        self.by_class = self.shuffled[np.argsort(self.labels[self.shuffled], kind="stable")]

    def deal(self, folds: int) -> np.ndarray:
        """Each row's fold."""
        if folds > len(self.sizes):
            what = "rows" if self.sizes.max() == 1 else "groups of rows (see data.grouped and data.group)"
            raise UserError(f"folds={folds}, but the data has only {len(self.sizes)} {what}.")
        # Dealing single rows like cards balances each class, and the totals, to within one. That is the aim.
        cards = np.sort(self.labels[self.of_row])
        room = np.bincount(cards * folds + np.arange(len(cards)) % folds, minlength=(cards[-1] + 1) * folds)
        room = room.reshape(-1, folds)  # (class, fold)
        total = room.sum(0)
        fold_of = np.full(len(self.sizes), -1)
        for unit in self.shuffled[np.argsort(-self.sizes[self.shuffled], kind="stable")]:
            if self.sizes[unit] == 1 and room.min() >= 0:
                singles = self.by_class[fold_of[self.by_class] < 0]
                fold_of[singles] = np.repeat(np.arange(room.size) % folds, room.ravel())
                break
            # The total weighs a little more than the class, so that no fold stays empty.
            fold_of[unit] = fold = np.argmax(room[self.labels[unit]] + 1.01 * total)
            room[self.labels[unit], fold] -= self.sizes[unit]
            total[fold] -= self.sizes[unit]
        return fold_of[self.of_row]

    def take(self, count: int, *, keep_classes: bool) -> np.ndarray:
        """Mark about `count` rows, at least one. With `keep_classes`, fewer rather than a whole class."""
        order = self._stratified()
        if keep_classes:
            order = order[: max(1, len(order) - np.count_nonzero(np.bincount(self.labels)))]
        sizes = self.sizes[order]
        taken = np.cumsum(sizes) <= count
        room = count - sizes[taken].sum()
        while len(fitting := np.flatnonzero(~taken & (sizes <= room))):
            taken[fitting[0]] = True
            room -= sizes[fitting[0]]
        if len(free := np.flatnonzero(~taken)):
            smallest = free[sizes[free].argmin()]
            taken[smallest] = sizes[smallest] < 2 * room or not taken.any()
        marked = np.zeros(len(self.sizes), dtype=bool)
        marked[order[taken]] = True
        return marked[self.of_row]

    def _stratified(self) -> np.ndarray:
        """An order that keeps the classes in proportion throughout, but ends with one unit of each."""
        labels, sizes = self.labels[self.by_class], self.sizes[self.by_class]
        totals = np.bincount(labels, weights=sizes)
        so_far = np.cumsum(sizes) - (np.cumsum(totals) - totals)[labels]  # rows of the unit's class
        place = np.empty(len(labels))
        place[self.by_class] = (so_far - sizes / 2) / totals[labels] + (so_far == totals[labels])
        return self.shuffled[np.argsort(place[self.shuffled], kind="stable")]
