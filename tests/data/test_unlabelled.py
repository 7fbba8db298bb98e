"""Rows with no label, and near-copies, in the splits."""

import numpy as np
import pandas as pd
import pytest

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import file
from aebench.datamodules.splits import split

RANDOM = np.random.default_rng(0)
KNOWN = RANDOM.random(120) < 0.4
FRAME = pd.DataFrame(RANDOM.normal(size=(120, 2)), columns=["a", "b"]).assign(
    y=np.where(KNOWN, np.arange(120) % 3, -1)
)


@pytest.fixture
def read(tmp_path):
    def save_and_read(frame, **options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        return file.read(path=str(tmp_path / "t.csv"), label="y", **options)

    return save_and_read


def test_minus_one_as_a_class_gets_a_warning_unless_it_is_the_opposite_of_one(read):
    for mark in (-1, -999, "Unlabeled"):
        frame = FRAME.assign(y=FRAME.y.astype(object).where(KNOWN, mark))
        assert f"data.unlabelled_mark={mark}," in read(frame).describe()
    for frame in (FRAME.assign(y=np.where(KNOWN, 1, -1)), FRAME.assign(y=np.arange(120) % 5 - 2)):
        assert "unlabelled" not in read(frame).describe()


@pytest.mark.parametrize(
    "options", [{}, {"folds": 3, "fold": 1}, {"train_size": 20}, {"refit": True}, {"twins": True}]
)
def test_kept_rows_only_train_and_move_no_other(read, options):
    dropped = read(FRAME, unlabelled_mark=-1)
    kept = read(
        FRAME.assign(y=FRAME.y.mask((FRAME.index < 50) & ~KNOWN)), unlabelled="keep", unlabelled_mark=-1
    )
    assert kept.classes == dropped.classes == ("0", "1", "2") and ((kept.y == -1) == ~KNOWN).all()
    parts, expected = (split(data, seed=3, **options) for data in (kept, dropped))
    rows = np.flatnonzero(KNOWN)
    assert (parts.val.tolist(), parts.test.tolist()) == (
        rows[expected.val].tolist(),
        rows[expected.test].tolist(),
    )
    assert parts.train.tolist() == sorted([*rows[expected.train], *np.flatnonzero(~KNOWN)])


def test_a_held_out_subject_lends_no_row_to_training(read):
    subject = np.arange(120) // 6
    parts = split(read(FRAME.assign(who=subject), group="who", unlabelled="keep", unlabelled_mark=-1), seed=0)
    assert not set(subject[parts.train]) & set(subject[np.r_[parts.val, parts.test]])
    assert (~KNOWN[parts.train]).any()


def test_series_and_logs_keep_them_too(read, tmp_path):
    (tmp_path / "t.ts").write_text("@classLabel true a b ?\n@data\n1,2:a\n3,4:?\n5,6:b\n")
    for rule, y in (("keep", [0, -1, 1]), ("drop", [0, 1])):
        assert file.read(path=str(tmp_path / "t.ts"), unlabelled=rule, unlabelled_mark="?").y.tolist() == y
    data = read(FRAME, window=3, unlabelled="keep", unlabelled_mark=-1)
    parts = split(data, seed=0)
    assert (data.y[parts.train] == -1).any() and data.y[np.r_[parts.val, parts.test]].min() == 0


@pytest.mark.parametrize("repeats", [3, 12])
@pytest.mark.parametrize("options", [{}, {"folds": 4, "fold": 2}, "halved"])
def test_twins_stay_on_one_side_of_a_test_part_that_is_drawn(options, repeats):
    sample = RANDOM.permutation(np.repeat(np.arange(45), repeats))
    x = RANDOM.normal(size=(45, 20))[sample] + 0.02 * RANDOM.normal(size=(len(sample), 20))
    options = {"test": np.arange(len(x)) % 2 == 0} if options == "halved" else options
    parts = split(Dataset("repeated", x, None, "table", (20,)), seed=0, twins=True, **options)
    assert sum(len(set(sample[rows])) for rows in (parts.train, parts.val, parts.test)) == 45
