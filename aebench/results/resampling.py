"""How far a row's splits repeat each other. Seeds that share test rows are not independent evidence."""

from statistics import fmean

import numpy as np

from aebench.results.records import Record
from aebench.results.selection import Row, SplitKey

# Format-1 records do not say whether their test rows were drawn. These had a test part of their own.
OWN_TEST_FAMILIES = ("ucr", "mnist", "shapes", "orbit")
OWN_TEST_SETS = ("images/cifar10", "images/cifar10-grey", "images/norb", "splice/acceptor", "splice/donor")
LARGEST_DRAW = 0.4  # a draw aims at a fifth of the rows, and only whole subjects make it miss by as much


def redrawn(record: Record) -> bool:
    """Whether another seed or fold has other test rows. In doubt yes, which can only widen an interval."""
    if (stated := record.dataset.redrawn) is not None:
        return stated
    data = record.config.data
    if record.fold is not None:
        return True
    if data.family in OWN_TEST_FAMILIES or record.data in OWN_TEST_SETS or data.test_path:
        return False
    return record.settings.get("data.group") is not None or 0 < _test_share(record) < LARGEST_DRAW


def _test_share(record: Record) -> float:
    return record.dataset.test / record.dataset.rows if record.dataset.rows else 0.0


def overlap(row: Row) -> float:
    """Test rows per other row, where splits are drawn from one pool (Nadeau and Bengio, 2003)."""
    if folds := row.fixed.get("folds"):
        return 1 / (folds - 1)
    if not redrawn(row.trials[0]):
        return 0.0
    share = fmean(map(_test_share, row.chosen.values() or row.trials))
    return max(1 / 4, share / (1 - share))  # a draw aims at a fifth of the rows


def correction(row: Row, splits: list[SplitKey]) -> tuple[float, float] | None:
    """What a t-test over these splits adds to 1/n, and its degrees of freedom. None if they are all one."""
    added, n = overlap(row), len(splits)
    drawn = [row.chosen[split].dataset.test_groups or () for split in splits]
    if not all(drawn):
        # Format 1 did not record the subjects: assume the fewest that the split could have been made of.
        older = any(row.chosen[split].dataset.redrawn is None for split in splits)
        hidden = added and older and row.fixed.get("data.group") is not None
        return added, min(n, row.fixed.get("folds") or 3) - 1 if hidden else n - 1
    # At worst each subject has an effect of its own, and a split's result is a weighted mean of those.
    # Seeds then repeat each other far more than shares of rows suggest, most of all with unequal groups.
    weights = np.array(drawn) / np.sum(drawn, axis=1, keepdims=True)  # (split, group)
    spread = np.square(np.linalg.svd(weights - weights.mean(0), compute_uv=False))
    if spread.sum() < 1e-12:
        return None
    ratio = np.square(weights.mean(0)).sum() / (spread.sum() / (n - 1))  # the mean's variance over E[s²]
    freedom = spread.sum() ** 2 / np.square(spread).sum()  # Satterthwaite (1946)
    return max(added, float(ratio) - 1 / n), float(freedom)
