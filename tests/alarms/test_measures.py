"""VUS-PR, counts of events, periods and the TSB-AD protocol, against independent oracles."""

import zipfile
from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from alarms.plant import noise, plant
from hypothesis import given
from hypothesis import strategies as st
from training.trials import loaded, plan, train

from aebench.datamodules.benchmarks import tsbad
from aebench.datamodules.files import file
from aebench.datamodules.logs.periods import auto_window, correlation_time, period
from aebench.errors import UserError
from aebench.metrics.ranges import QUIET_ROWS, buffer_for, count_events, volume_under_surface
from aebench.tasks.anomaly.forecast import Forecast

NAME = "999_Made_id_1_Sensor_tr_600_1st_100"
SEEDS = st.integers(0, 10**6)


def runs(marked):
    groups = groupby(range(len(marked)), lambda row: bool(marked[row]))
    return [list(rows) for is_marked, rows in groups if is_marked]


def labels_from(rng, rows):
    labels = np.repeat(rng.random(rows) < 0.25, rng.integers(1, 6, rows))[:rows]
    labels[rng.integers(rows)] = True
    return labels.astype(int)


def slow_vus(labels, scores, buffer):
    """The definition, row by row."""
    found, ranked, rows = [], sorted(scores, reverse=True), range(len(labels))
    for width in range(buffer + 1):
        apart = [[min(abs(row - own) for own in run) for run in runs(labels)] for row in rows]
        credit = np.array(
            [min(1, sum((1 - d / width) ** 0.5 for d in ds if 0 < d <= width // 2)) for ds in apart]
        )
        widened = []
        for run in runs(labels):
            own = set(range(run[0] - width // 2, run[-1] + width // 2 + 1))
            widened = [*widened[:-1], widened[-1] | own] if widened and widened[-1] & own else [*widened, own]
        area = before = 0
        for rank in np.linspace(0, len(scores) - 1, 250).astype(int):
            flags = scores >= ranked[rank]
            hits, near, flagged = (
                (flags * labels).sum(),
                credit[flags & (labels == 0)].sum(),
                {*flags.nonzero()[0]},
            )
            recall = min(1, (hits + near) / (labels.sum() + near / 2)) * np.mean(
                [bool(own & flagged) for own in widened]
            )
            area, before = area + (recall - before) * (hits + near) / flags.sum(), recall
        found.append(area)
    return np.mean(found)


@given(SEEDS, st.integers(5, 40), st.integers(0, 7))
def test_vus_pr_follows_its_definition(seed, rows, buffer):
    rng = np.random.default_rng(seed)
    labels, scores = labels_from(rng, rows), rng.integers(12, size=rows).astype(float)
    assert volume_under_surface(labels, scores, buffer) == pytest.approx(slow_vus(labels, scores, buffer))


@pytest.mark.slow
@pytest.mark.real_data
def test_vus_pr_gives_the_published_test_values(real_data):
    for row in pd.read_csv(real_data / "tsbad/published.csv").itertuples():
        log = tsbad.read(name=row.file, root=str(real_data)).log
        # In the reader's float32, nearly equal values would tie.
        values = pd.read_csv(real_data / tsbad.FOLDER / f"{row.file}.gz").Data.to_numpy()
        assert buffer_for(values) == row.buffer, row.file
        assert volume_under_surface(log.y, abs(values), row.buffer) == pytest.approx(
            row.absolute_value, abs=1e-4
        )


@given(SEEDS, st.integers(1, 150))
def test_events_are_counted_without_adjustment(seed, rows):
    rng = np.random.default_rng(seed)
    labels, flags = labels_from(rng, rows), rng.random(rows) < rng.random() / 4
    events = []
    for run in runs(flags):
        joined = events and run[0] - events[-1][-1] <= QUIET_ROWS
        events = [*events[:-1], events[-1] + run] if joined else [*events, run]
    assert count_events(labels, flags) == (
        len(runs(labels)),
        sum(flags[run].any() for run in runs(labels)),
        sum([*flags[run], True].index(True) for run in runs(labels)),
        len(events),
        sum(not labels[event[0] : event[-1] + 1].any() for event in events),
    )


@pytest.mark.parametrize(
    ("cycle", "rows", "window"),
    [(24, 5000, 144), (100, 5000, 200), (288, 5000, 288), (24, 400, 96), (None, 5000, 256), (None, 400, 100)],
)
def test_the_window_is_whole_periods_where_the_rows_allow(cycle, rows, window):
    values = 0.1 * noise(rows, 0).to_numpy()
    values[:, 1] += np.sin(2 * np.pi * np.arange(rows) / cycle) if cycle else 0
    values[::17] = np.nan
    assert period(values) == (cycle and pytest.approx(cycle, rel=0.01))
    assert auto_window(values, np.array([rows])) == pytest.approx(window, abs=2)
    assert auto_window(values, np.full(rows // 40, 40)) == 10


@pytest.mark.parametrize("memory", [0, 0.5, 0.9])
def test_the_correlation_time_of_an_autoregression(memory):
    found = correlation_time(noise(100_000, 0, memory).c0.to_numpy())
    assert found == pytest.approx((1 + memory) / (1 - memory), rel=0.1)


def test_a_lasting_fault_does_not_come_to_be_expected():
    truth = np.sin(np.arange(1200) / 5)[:, None] * [1, -2] + 0.01 * noise(1200, 0).to_numpy()
    forecast, suspect = Forecast.fit(truth[:1000], np.arange(1000), 8), np.zeros((200, 2), bool)
    suspect[50:, 0] = True
    expected, _ = forecast.expected(forecast.start(truth[1000]), truth[1000:] + 3 * suspect, suspect)
    np.testing.assert_allclose(expected[20:], truth[1020:], atol=0.1)


def made_up_file(folder, *anomalies):
    values, labels = np.sin(np.arange(1500) * np.pi / 10) + 0.05 * noise(1500, 0).c0, np.zeros(1500, int)
    values[1000:1030], labels[np.r_[1000:1030, anomalies].astype(int)] = 0.0, 1
    (folder / "tsbad/TSB-AD-U").mkdir(parents=True)
    frame = pd.DataFrame({"Data": values, "Label": labels})
    frame.to_csv(folder / f"tsbad/TSB-AD-U/{NAME}.csv", index=False)
    return frame, f"task=anomaly data=tsbad data.name={NAME} data.root='{folder}'"


def test_tsbad_tests_every_row_and_trains_without_labels(tmp_path):
    (frame, data), (_, other) = made_up_file(tmp_path / "a"), made_up_file(tmp_path / "b", 100, 580)
    ((record, weights),), ((_, others),) = (train(plan(own, "model=pca")) for own in (data, other))
    assert all(
        np.array_equal(own, others.tensors[name], equal_nan=True) for name, own in weights.tensors.items()
    )
    found = loaded(weights).detect(frame)
    assert record.metric.name == "vus_pr" and record.test_error > 0.5
    assert record.test_error == pytest.approx(
        volume_under_surface(frame.Label.to_numpy(), found.score.to_numpy(), 20)
    )
    counts = count_events(frame.Label.to_numpy(), found.anomaly.to_numpy())
    assert (
        record.metrics["test_events_caught"] == 1 and record.metrics["test_delay"] == counts.delay_rows < 10
    )
    assert record.metrics["test_false_events"] == pytest.approx(counts.needless_events / 1.5)


def test_tsbad_is_read_from_its_archive_too(tmp_path):
    frame, _ = made_up_file(tmp_path / "plain")
    (tmp_path / "tsbad").mkdir()
    with zipfile.ZipFile(tmp_path / "tsbad/TSB-AD-U.zip", "w") as archive:
        archive.writestr(f"TSB-AD-U/{NAME.replace('999', '998')}.csv", frame.to_csv(index=False))
    log = tsbad.read(name=NAME.replace("999", "998"), root=str(tmp_path)).log
    assert log.y.tolist() == frame.Label.tolist() and (~log.tested).sum() == 600
    for name in (NAME, "../x_tr_5_1st_1"):
        with pytest.raises(UserError, match="TSB-AD file"):
            tsbad.read(name=name, root=str(tmp_path))


def test_another_task_takes_one_length(tmp_path):
    made_up_file(tmp_path)
    data = f"data=file data.path='{tmp_path}/tsbad/TSB-AD-U/{NAME}.csv' data.drop=[Label]"
    assert plan(data, "task=imputation data.window=auto")[0].dataset.shape == (1, 140)
    with pytest.raises(UserError, match="or auto"):
        plan(data, "data.window=automatic")


def test_a_machine_that_is_too_short_for_the_window_that_was_found_is_left_out(tmp_path):
    units = [plant(rows).assign(unit=name) for name, rows in (("old", 2000), ("new", 200))]
    pd.concat(units).to_csv(path := tmp_path / "log.csv", index=False)
    dataset = file.read(path=str(path), time="time", group="unit", window="auto")
    assert dataset.log.machines == ("old",) and dataset.log.window > 160 / 3
