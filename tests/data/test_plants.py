"""Logs as plants save them: several machines, long format, irregular steps and cumulative counters."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from aebench.datamodules.base import StackDataModule
from aebench.datamodules.files import file
from aebench.datamodules.logs import counters
from aebench.datamodules.schema import Schema
from aebench.datamodules.splits import split
from aebench.errors import UserError
from aebench.inference import reading

ROWS = 100
TIMES = pd.date_range("2024-05-01", periods=ROWS, freq="10min")
RANDOM = np.random.default_rng(0)
VALUES = (RANDOM.normal(size=(3, ROWS, 2)) * [[[1]], [[5]], [[2]]] + [[[10]], [[70]], [[-3]]]).round(2)
FLEET = pd.concat(
    pd.DataFrame({"time": TIMES, "flow": own[:, 0], "heat": own[:, 1], "which": name})
    for own, name in zip(VALUES, "abc", strict=True)
).reset_index(drop=True)
ONE = FLEET[:ROWS].drop(columns="which")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("plants") / "log.csv"

    def save_and_read(content, **options):
        path.write_text(content if isinstance(content, str) else content.to_csv(index=False))
        data = file.read(path=str(path), **{"time": "time", "window": 4} | options)
        # A later file is made into the very rows that training had.
        again = reading.read(path, Schema.model_validate_json(data.schema.model_dump_json()))
        np.testing.assert_array_equal(again.log.values, data.log.values)
        return data

    return save_and_read


def later(frame, data):
    return reading.read(frame, data.schema)


def jittered(frame, seconds=4):
    return frame.assign(time=frame.time + pd.to_timedelta(RANDOM.uniform(-seconds, seconds, len(frame)), "s"))


FLEETS = {
    "in blocks": FLEET,
    "taking turns": FLEET.sort_values("time", kind="stable"),
    "newest first": FLEET[::-1],
    "each on its own clock": jittered(FLEET).sort_values("time"),
    "numbered": FLEET.assign(which=np.repeat([1, 2, 3], ROWS)),
    "staggered": FLEET.assign(time=FLEET.time + pd.to_timedelta(np.repeat([0, 200, 400], ROWS), "s")).rename(
        columns={"which": "Device ID"}
    ),
}


@pytest.mark.parametrize("form", FLEETS)
def test_machines_are_found_and_kept_apart(read, form):
    data = read(FLEETS[form])
    log = data.log
    np.testing.assert_array_equal(log.values, np.float32(VALUES.reshape(-1, 2)))
    assert len(log.machines) == 3 and not np.ptp(log.machine[log.rows(np.arange(len(data.x)))], axis=1).any()
    assert data.digest == read(FLEET, group="which").digest


@pytest.mark.parametrize(
    "frame",
    [
        ONE.assign(state=list("abc") * 33 + ["a"]),
        ONE.assign(time=TIMES.floor("20min"), state=RANDOM.choice(list("abcd"), ROWS)),
        ONE.assign(time=TIMES.floor("20min"), ms=[0, 500] * 50),
        ONE.assign(unit=np.repeat(["old", "new"], 50)),
        ONE.assign(name=np.repeat(["warm", "run"], 50))
        .drop(columns="heat")
        .rename(columns={"flow": "value"}),
    ],
    ids=["states in turn", "coarse times", "milliseconds", "one after the other", "phases"],
)
def test_other_columns_name_no_machine_or_channel(read, frame):
    data = read(frame)
    assert not data.log.machines and not data.schema.long and len(data.log.values) == ROWS


@pytest.mark.parametrize(("folds", "fold"), [(None, None), (2, 0), (2, 1)])
@pytest.mark.parametrize("scaling", ["standard", "minmax"])
def test_each_machine_is_split_and_scaled_by_its_own_training_rows(read, folds, fold, scaling):
    data = read(FLEET)
    parts = split(data, seed=0, folds=folds, fold=fold)
    module = StackDataModule([(0, fold)], data, lambda *_: parts, scaling=scaling)
    (batch,) = module.place(torch.device("cpu"), torch.float64).part("test")
    log, expected = data.log, []
    for number, own in enumerate(VALUES):
        train, val, test = (
            log.rows(part[log.machine[log.starts[part]] == number]) - number * ROWS
            for part in (parts.train, parts.val, parts.test)
        )
        assert train.max() < val.min() <= val.max() < test.min()
        seen = own[: train.max() + 1]
        shift, scale = (
            (seen.mean(0), seen.std(0)) if scaling == "standard" else (seen.min(0), np.ptp(seen, 0))
        )
        expected += [
            (log.starts.tolist().index(rows[0] + number * ROWS), ((own - shift) / scale)[rows].T.ravel())
            for rows in test
        ]
    expected = [window for _, window in sorted(expected, key=lambda pair: pair[0])]
    np.testing.assert_allclose(batch.x[0], expected, atol=1e-4)
    np.testing.assert_allclose(module.splits[0, fold][1].rows(data, parts.test), expected, atol=1e-4)


def test_a_machine_without_training_rows_is_left_out_and_named(read):
    data = read(pd.concat([FLEET, FLEET[:5].assign(which="new")]))
    assert data.digest == read(FLEET).digest and "left out: new" in data.describe()
    rows = later(pd.concat([FLEET[:5].assign(which="new"), FLEET[-6:].assign(which="C")]), data)
    assert rows.log.row_of.tolist() == [-1] * 5 + [*range(6)] and set(rows.log.machine) == {2}
    assert "new" in rows.warnings[0]
    with pytest.raises(UserError, match="one column for each of: which"):
        later(ONE, data)


def long(frame, channel="tag", value="value"):
    keys = [name for name in frame if name not in ("flow", "heat", "door")]
    return frame.melt(keys, var_name=channel, value_name=value)


def influx(frame):
    notes = (
        "#group,false,false,false,false,true,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,double,string,string,string\n#default,_result,,,,,,\n"
    )
    tables = long(frame, "_field", "_value").groupby(["which", "_field"])
    return "\n".join(
        notes
        + pd.DataFrame(
            {"": "", "result": "", "table": i, "_time": rows.time.dt.strftime("%Y-%m-%dT%H:%M:%SZ")}
        )
        .assign(_value=rows._value, _field=rows._field, _measurement="pumps", line=rows.which)
        .to_csv(index=False)
        for i, (_, rows) in enumerate(tables)
    )


LONG = {
    "tags": (long(ONE), {}),
    "shuffled, with jitter": (jittered(long(ONE)).sample(frac=1, random_state=0), {}),
    "unknown headings": (long(ONE, "Messstelle", "Zahl"), {}),
    "with units and quality": (long(ONE).assign(unit=np.repeat(["l", "K"], ROWS), quality=192), {}),
    "named": (long(ONE, "a", "b").assign(c=RANDOM.random(200)), {"channel": "a", "value": "b"}),
    "Home Assistant": (
        jittered(long(ONE, "entity_id", "state")).rename(columns={"time": "last_changed"}),
        {},
    ),
}


@pytest.mark.parametrize("form", LONG)
def test_a_long_file_gives_the_wide_files_log(read, form):
    data = read(LONG[form][0], **LONG[form][1])
    assert data.digest == read(ONE).digest and (data.log.times == TIMES).all()
    assert data.schema.features == ("flow", "heat")
    np.testing.assert_array_equal(
        later(ONE.set_axis(data.schema.columns, axis=1), data).log.values, data.log.values
    )


@pytest.mark.parametrize(
    "content",
    [influx(FLEET), long(FLEET), long(FLEET.rename(columns={"which": "machine"}), "k", "v")],
    ids=["InfluxDB", "tags", "unknown"],
)
def test_a_long_file_may_hold_machines(read, content):
    assert read(content).digest == read(FLEET).digest


def test_a_state_stands_until_it_changes_or_is_unavailable(read):
    doors = pd.DataFrame(
        {
            "time": TIMES[[0, 30, 60, 70]],
            "entity_id": "door",
            "state": ["shut", "open", "unavailable", "shut"],
        }
    )
    frame = pd.concat([long(ONE, "entity_id", "state"), doors]).rename(columns={"time": "last_changed"})
    data = read(frame, time=None)
    assert data.schema.features == ("door=shut", "flow", "heat")
    np.testing.assert_array_equal(data.log.values[:, 0], np.repeat([1, 0, np.nan, 1], [30, 30, 10, 30]))
    labelled = read(frame.replace("unavailable", "open"), label="door")
    assert labelled.log.y.tolist() == np.repeat([1, 0, 1], [30, 40, 30]).tolist()


def test_a_slow_channel_is_held_and_a_dead_one_is_not(read):
    frame = long(ONE)
    slow = (frame.tag == "heat") & (frame.index % 5 != 0)
    dead = (frame.tag == "flow") & frame.index.isin(range(40, 50))
    values = read(frame[~slow & ~dead]).log.values
    np.testing.assert_array_equal(values[:, 1], np.float32(VALUES[0, ::5, 1].repeat(5)))
    assert np.flatnonzero(np.isnan(values[:, 0])).tolist() == list(range(40, 50))


def test_a_stray_word_in_a_long_file_has_its_line(read):
    with pytest.raises(UserError, match="line 152: 'hot' in column 'heat'"):
        read(long(ONE).astype(str).assign(value=lambda frame: frame.value.mask(frame.index == 150, "hot")))


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([None, "15min"]))
def test_irregular_rows_are_resampled_as_pandas_does(read, seed, step):
    waits = np.random.default_rng(seed).uniform(10, 1200, ROWS)
    frame = ONE.assign(
        time=TIMES[0] + pd.to_timedelta(waits.cumsum().round(), "s"), fault=np.arange(ROWS) == 90
    )
    data = read(frame, step=step, label="fault")
    line = data.schema.timeline
    assert line.resampled and line.step in (600, 900) and line.lead == 0
    bins = frame.set_index("time").resample(pd.Timedelta(seconds=line.step))
    expected = bins.mean().ffill()
    assert (data.log.times == expected.index).all() and data.log.y.tolist() == (expected.fault > 0).tolist()
    np.testing.assert_allclose(data.log.values, expected[["flow", "heat"]], rtol=1e-6)
    assert len(read(frame, step=False).log.values) == ROWS


def test_a_few_absent_rows_leave_a_log_as_it_is_but_empty_rows_keep_their_place(read):
    assert len(read(ONE.drop(range(5, ROWS, 9))).log.values) == ROWS - 11
    holed = ONE.copy()
    holed.loc[[20, 21], ["flow", "heat"]] = np.nan
    assert np.isnan(read(holed).log.values).all(1).nonzero()[0].tolist() == [20, 21]


def test_too_small_a_step_is_refused_at_once(read):
    with pytest.raises(UserError, match=r"100,000,000 cells in steps of .*data\.step"):
        read(ONE, step=1e-4)


RISES = RANDOM.integers(1, 6, ROWS)


@pytest.mark.parametrize(
    ("readings", "unit", "unknown"),
    [
        (1000 + RISES.cumsum() / 100, 0.01, [0]),
        (5e7 + RISES.cumsum() / 100, 0.01, [0]),
        (RISES.cumsum(), 1, [0]),
        ((65400 + RISES.cumsum()) % 2**16, 1, [0]),
        ((99990 + RISES.cumsum() / 10).round(1) % 100000, 0.1, [0]),
        (np.r_[7000 + RISES[:50].cumsum(), RISES[50:].cumsum()], 1, [0, 50]),
    ],
    ids=["kWh", "large", "pulses", "16 bits", "five dials", "reset"],
)
def test_a_counter_gives_its_increments(read, readings, unit, unknown):
    data = read(ONE.assign(used=readings))
    expected = np.where(np.isin(np.arange(ROWS), unknown), np.nan, RISES * unit)
    np.testing.assert_allclose(data.log.values[:, 2], expected, rtol=1e-3)
    assert not data.log.missing.any() and "increments" in data.describe()
    np.testing.assert_array_equal(
        read(long(ONE.assign(heat=readings))).log.values[:, 1], data.log.values[:, 2]
    )


def test_increments_are_for_one_step_of_one_machine(read):
    frame = FLEET.assign(used=np.tile(np.arange(ROWS) * 1.5, 3) + np.repeat([0, 900, 50], ROWS))
    found = read(frame.drop([10, 11, 150])).log.values[:, 2]
    assert set(found[~np.isnan(found)]) == {1.5} and np.isnan(found).sum() == 3


def test_what_is_a_counter_can_be_said(read):
    saw = ONE.assign(level=np.arange(ROWS) % 20 * 1.5, row=np.arange(ROWS))
    assert not read(saw).log.totals and read(saw).schema.features == ("flow", "heat", "level")
    assert list(read(saw, counters=["level"]).log.totals) == [2]
    assert not read(ONE.assign(used=RISES.cumsum() / 10), counters=[]).log.totals


@given(st.lists(st.booleans(), min_size=ROWS, max_size=ROWS))
def test_a_filled_counter_never_runs_backwards(gaps):
    readings = np.where(np.array(gaps) & (np.arange(ROWS) != 50), np.nan, 1000.0 + RISES.cumsum())
    np.testing.assert_allclose(counters.completed(readings, RISES), 1000 + RISES.cumsum(), rtol=1e-5)
    assert (np.diff(counters.completed(readings, np.sin(np.arange(ROWS)))) >= 0).all()


def test_a_later_file_is_checked_against_the_step_and_gaps_of_training(read):
    data = read(ONE)
    assert not later(ONE, data).warnings and not later(ONE[:1], data).warnings
    for frame, words in [
        (ONE[::6], "step is 1 h here, but was 10 min"),
        (ONE[ONE.index % 4 != 0][::-1], "of the steps differ from 10 min, against 0%"),
        (ONE.assign(heat=ONE.heat.mask(ONE.index >= 60)), "heat 40% against 0%"),
    ]:
        assert words in " ".join(later(frame, data).warnings)
    data = read(long(ONE))
    assert "1 h here, but was 10 min" in later(long(ONE[::6]), data).warnings[0]
    assert "heat 100%" in later(long(ONE)[:ROWS], data).warnings[0]


def test_healthy_rows_that_count_as_anomalies_name_their_key(read):
    data = read(ONE.assign(ok=(np.arange(ROWS) < 90).astype(int)), label="ok")
    with pytest.raises(UserError, match=r"data\.normal.*0, 1"):
        split(data, seed=0, usable=~data.log.holding(data.log.y != 0))
