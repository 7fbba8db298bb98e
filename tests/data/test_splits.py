import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import split
from aebench.errors import UserError

class_sizes = st.lists(st.integers(1, 40), min_size=1, max_size=6).filter(lambda sizes: sum(sizes) >= 12)
seeds = st.integers(0, 1000)


def make(sizes, *, labelled=True, values=0, **fields):
    y = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = np.random.default_rng(values).normal(size=(len(y), 2)).astype("f4")
    return Dataset("toy", x, y if labelled else None, "table", (2,), **fields)


def every_fold(data, folds, seed=0, **options):
    return [split(data, seed=seed, folds=folds, fold=fold, **options) for fold in range(folds)]


def lists(parts):
    return [parts.train.tolist(), parts.val.tolist(), parts.test.tolist()]


@given(class_sizes, seeds, st.integers(2, 10), st.booleans())
def test_folds_partition_the_rows_evenly(sizes, seed, folds, labelled):
    data = make(sizes, labelled=labelled)
    rows = list(range(sum(sizes)))
    splits = every_fold(data, folds, seed)
    assert sorted(np.concatenate([s.test for s in splits])) == rows
    for s in splits:
        assert sorted([*s.train, *s.val, *s.test]) == rows
        assert len(s.val) and s.train.dtype == s.val.dtype == s.test.dtype == np.int64
    assert np.ptp([len(s.test) for s in splits]) <= 1
    if labelled:
        counts = [np.bincount(data.y[s.test], minlength=len(sizes)) for s in splits]
        assert np.ptp(counts, axis=0).max() <= 1


@given(st.lists(st.integers(5, 60), min_size=2, max_size=5), st.integers(3, 10))
def test_sizes_agree_across_seeds_and_folds(sizes, folds):
    splits = [s for seed in range(3) for s in every_fold(make(sizes), folds, seed)]
    assert np.ptp([[len(part) for part in lists(s)] for s in splits], axis=0).max() <= 1


@given(st.lists(st.integers(1, 12), min_size=12, max_size=40), seeds, st.integers(2, 10))
def test_groups_stay_on_one_side(group_sizes, seed, folds):
    groups = np.repeat(np.arange(len(group_sizes)), group_sizes)
    data = make([len(groups) // 2, len(groups) - len(groups) // 2], groups=groups)
    splits = every_fold(data, folds, seed)
    assert sorted(np.concatenate([s.test for s in splits])) == list(range(len(groups)))
    for s in [*splits, split(data, seed=seed)]:
        sides = [set(groups[part]) for part in lists(s)]
        assert all(sides) and sum(map(len, sides)) == len(group_sizes)


def test_a_few_groups_do_not_unbalance_the_folds():
    y = make([120, 80]).y
    groups = np.arange(200)
    for members in (np.flatnonzero(y == 0)[:9], np.flatnonzero(y == 1)[:5], np.flatnonzero(y == 1)[5:7]):
        groups[members] = members[0]
    for s in every_fold(make([120, 80], groups=groups), 10):
        assert np.bincount(y[s.test]).tolist() == [12, 8]
        assert len(s.val) == 36


def test_without_a_test_part_a_stratified_fifth_is_held_out():
    data = make([50, 25, 25])
    counts = [np.bincount(data.y[part]).tolist() for part in lists(split(data, seed=1))]
    assert counts == [[32, 16, 16], [8, 4, 4], [10, 5, 5]]


def test_the_own_test_part_is_kept_unless_there_are_folds():
    data = make([30, 30], test_start=40)
    assert split(data, seed=5).test.tolist() == list(range(40, 60))
    assert split(data, seed=5, folds=2, fold=0).test.min() < 40


def test_published_validation_rows_serve_only_the_published_protocol():
    data = make([30, 30], test_start=40, val_size=5)
    assert split(data, seed=3).val.tolist() == [35, 36, 37, 38, 39]
    assert len(split(data, seed=3, val_fraction=0.25).val) == 10
    assert len(split(data, seed=3, train_size=30).val) == 6
    assert len(split(data, seed=3, folds=3, fold=0).val) == 8


@given(class_sizes, seeds, st.floats(0.01, 0.99))
def test_every_class_keeps_a_training_row(sizes, seed, share):
    data = make(sizes)
    assert set(data.y[split(data, seed=seed, val_fraction=share).train]) == set(range(len(sizes)))


def test_one_row_a_class_still_gives_a_validation_row():
    assert len(split(make([1] * 8, test_start=6), seed=0).val) == 1


def test_train_size_is_stratified_nested_and_leaves_the_test_rows_alone():
    data = make([150, 50])
    whole, large, small = (split(data, seed=2, train_size=size) for size in (None, 80, 20))
    used = [{*s.train, *s.val} for s in (whole, large, small)]
    assert used[0] > used[1] > used[2]
    assert np.bincount(data.y[sorted(used[2])]).tolist() == [15, 5]
    assert len(small.val) == 4 and small.test.tolist() == whole.test.tolist()


def test_refit_adds_the_validation_rows():
    plain, refit = (split(make([20, 20]), seed=0, refit=flag) for flag in (False, True))
    assert lists(refit) == [sorted([*plain.train, *plain.val]), *lists(plain)[1:]]


def test_the_seed_matters_and_feature_values_do_not():
    def rows(seed, values):
        return lists(split(make([20, 20], values=values), seed=seed, folds=4, fold=1))

    assert rows(0, values=0) == rows(0, values=1)
    assert rows(0, values=0)[2] != rows(1, values=0)[2]


def test_splits_do_not_drift():
    """Finished trials are reused by id, so another shuffle would mix two protocols in one table."""
    assert lists(split(make([7, 5]), seed=0, folds=3, fold=1)) == [[0, 1, 4, 7, 8, 10], [9, 11], [2, 3, 5, 6]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed must be"),
        ({"folds": 1, "fold": 0}, "folds must be"),
        ({"folds": 2.5, "fold": 0}, "folds must be"),
        ({"folds": 21, "fold": 0}, "only 20 rows"),
        ({"folds": 3, "fold": 3}, "from 0 to 2"),
        ({"fold": 0}, "set folds"),
        ({"val_fraction": 0.0}, "val_fraction"),
        ({"val_fraction": 20}, "val_fraction"),
        ({"train_size": 0.5}, "whole number"),
        ({"train_size": 17}, "has 16 rows"),
    ],
)
def test_impossible_values_are_refused(options, message):
    with pytest.raises(UserError, match=message):
        split(make([10, 10]), **{"seed": 0} | options)


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match="too few rows"):
        split(make([2]), seed=0)
