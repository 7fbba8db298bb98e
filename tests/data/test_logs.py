"""Logs: their times, windows and parts, and the two published families with anomalies."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.benchmarks import adbench, skab
from aebench.datamodules.files import file
from aebench.datamodules.splits import split
from aebench.errors import UserError

TIMES = pd.date_range("2024-03-11 22:00", periods=200, freq="30min")
VALUES = np.random.default_rng(0).normal(size=(200, 2)).round(3) * [1, 1000]
LOG = pd.DataFrame(
    {"when": TIMES, "flow": VALUES[:, 0], "volts": VALUES[:, 1], "fault": np.arange(200) // 190}
)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "log.csv"

    def save_and_read(frame, **options):
        frame.to_csv(path, index=False)
        return file.read(path=str(path), **{"time": "when", "window": 5, "label": "fault"} | options)

    return save_and_read


def test_a_window_is_its_rows_channel_by_channel(read):
    data = read(LOG, train_rows=100)
    assert (data.kind, data.shape, len(data.x), data.test_start) == ("series", (2, 5), 192, 96)
    np.testing.assert_array_equal(data.x[7], np.float32(VALUES[7:12].T.ravel()))
    np.testing.assert_array_equal(data.x[[96]][0], np.float32(VALUES[100:105].T.ravel()))
    assert (data.y.sum(), data.log.holding(np.arange(200) == 50).sum()) == (10, 5)


def test_a_day_that_could_be_a_month_needs_the_option(read):
    frame = LOG[:50].assign(when=TIMES[:50].strftime("%d/%m/%Y %H:%M"))
    with pytest.raises(UserError, match=r"line 2: '11/03/2024 22:00'.*data\.day_first"):
        read(frame)
    assert (read(frame, day_first=True).log.times == TIMES[:50]).all()


def test_disorder_and_repeats_are_mended_noted_and_traced_back(read):
    order = [*np.random.default_rng(0).permutation(200), 3, 4]
    frame = pd.concat([LOG.iloc[order], LOG[:1].assign(when=None)])
    data = read(frame)
    assert data.digest == read(LOG).digest
    for note in ("out of order", "values of the row before: 2", "no time: 1"):
        assert note in data.describe()
    np.testing.assert_array_equal(data.log.in_file_order(np.arange(200)), [*order, np.nan])
    coarse = read(LOG.assign(when=TIMES.floor("h")))
    assert coarse.digest == data.digest and "other values, kept in the file's order: 100" in coarse.describe()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(1, 8), st.integers(1, 8), st.sets(st.integers(1, 199), max_size=3), st.sampled_from([None, 2])
)
def test_no_window_spans_two_parts_or_a_pause(read, window, stride, pauses, folds):
    stretch = np.cumsum(np.isin(np.arange(200), list(pauses)))
    data = read(
        LOG.assign(when=TIMES + pd.to_timedelta(stretch, "D")), window=window, stride=min(stride, window)
    )
    log, windows = data.log, np.arange(len(data.x))
    assert not np.ptp(stretch[log.rows(windows)], axis=1).any()
    for fold in range(folds or 1):
        parts = split(data, seed=0, folds=folds, fold=folds and fold)
        train, val, test = (log.rows(part) for part in (parts.train, parts.val, parts.test))
        assert train.max() < val.min() <= val.max() < test.min()
        assert (np.diff(train) == 1).all()
    scores = np.random.default_rng(0).random(len(windows))
    expected = [scores[(log.rows(windows) == row).any(1)].mean() for row in range(200)]
    np.testing.assert_allclose(log.per_row(scores, windows), expected)


def placed(data):
    module = StackDataModule([(0, None)], data, lambda seed, fold: split(data, seed=seed))
    return module.place(torch.device("cpu"), torch.float32), *module.splits[0, None]


def test_windows_are_served_with_each_channel_scaled_by_its_training_rows(read):
    values = VALUES.copy()
    values[170, 0] = np.nan
    when = TIMES + pd.to_timedelta(np.arange(200) // 198, "D")
    loader, parts, _ = placed(read(LOG.assign(flow=values[:, 0], when=when)))
    seen = values[: parts.train[-1] + 5]
    scaled = (values - seen.mean(0)) / seen.std(0)
    windows = [scaled[start : start + 5] for start in range(160, 194)] + [scaled[[198, 199, 199, 199, 199]]]
    expected = np.array([window.T.ravel() for window in windows])
    (batch,) = loader.part("test")
    np.testing.assert_allclose(batch.x[0], np.nan_to_num(expected), atol=1e-5)
    np.testing.assert_array_equal(batch.observed[0], ~np.isnan(expected))


def test_memory_does_not_grow_with_the_window(tmp_path):
    np.save(tmp_path / "long.npy", np.random.default_rng(0).normal(size=(50_000, 4)))
    tracemalloc.start()
    data = file.read(path=str(tmp_path / "long.npy"), window=1000)
    loader, parts, _ = placed(data)
    assert next(iter(loader)).x.shape == (1, 16, 4000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * data.x.size / 20
    assert 2**23 < 4000 * len(data.thinned(parts.train)) < 1.01 * 2**24


def test_a_dropped_time_column_gets_a_hint(read):
    for when in (TIMES, 1_700_000_000 + 60 * np.arange(200)):
        assert (
            "set data.time and data.window" in read(LOG.assign(when=when), time=None, window=None).describe()
        )


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (
            LOG.astype(str).replace(str(TIMES[9]), "soon"),
            {},
            "line 11: 'soon' in column 'when' is not a time",
        ),
        (LOG, {"window": 0}, "data.window must be"),
        (LOG, {"window": 170}, "as long as data.window"),
        (LOG, {"stride": 6}, "pass over rows"),
        (LOG, {"train_rows": 200}, "leave none to test"),
        (LOG, {"time": "wen"}, "Did you mean 'when'"),
        (LOG, {"step": "soon"}, "data.step is a number"),
    ],
)
def test_mistakes_are_named(read, frame, options, message):
    with pytest.raises(UserError, match=message):
        read(frame, **options)


def test_adbench_keeps_every_column_and_row(tmp_path):
    (tmp_path / "adbench").mkdir()
    x = np.c_[np.arange(20), np.ones(20)][[*range(20), 0]]
    np.savez(tmp_path / "adbench/43_WDBC.npz", X=x, y=np.arange(21) // 19)
    data = adbench.read(name="wdbc", root=str(tmp_path))
    assert (data.name, data.x.tolist(), data.y.sum(), data.groups) == ("adbench/WDBC", x.tolist(), 2, None)
    assert adbench.read(name="WDBC", root=str(tmp_path), grouped=True).groups[-1] == 0
    assert len(adbench.names()) == 47


@pytest.mark.real_data
def test_real_anomaly_sets(real_data):
    cardio = adbench.read(name="cardio", root=real_data)
    assert (cardio.x.shape, cardio.y.sum()) == ((1831, 21), 176)
    for name in skab.names():
        data = skab.read(name=name, root=real_data)
        assert (data.shape, data.classes) == ((8, 10), ("0", "1"))
        assert data.log.covered(split(data, seed=0).test).tolist() == list(range(400, len(data.log.row_of)))
