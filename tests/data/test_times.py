"""The spellings of a log's times: each is read rightly, or its format is asked for."""

import numpy as np
import pandas as pd
import pytest

from aebench.datamodules.files import file
from aebench.errors import UserError
from aebench.inference import reading

TIMES = pd.date_range("2024-01-11 12:00", periods=120, freq="30min")
FLOW = np.random.default_rng(0).normal(size=120).round(3)


@pytest.fixture
def read(tmp_path):
    def save_and_read(when, **options):
        columns = when if isinstance(when, dict) else {"when": when}
        frame = pd.DataFrame(columns)
        frame.assign(flow=FLOW[: len(frame)]).to_csv(tmp_path / "log.csv", index=False)
        return file.read(path=str(tmp_path / "log.csv"), **{"time": list(columns), "window": 4} | options)

    return save_and_read


def in_file_order(data):
    return np.array_equal(data.log.values[:, 0], np.float32(FLOW[: len(data.log.values)]))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%d.%m.%y %H.%M.%S",
        "%d/%m/%Y %H:%M:%S",
        "%d/%m/%y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%Y-%m-%d %I:%M:%S%p",
        "%d-%b-%Y %H:%M:%S",
        "%a, %d %B %Y %H:%M",
        "%b %d, %Y %I:%M %p",
        "%A, %B %dth %Y at %I:%M %p",
        "%a %b %d %H:%M:%S %Y",
        "%a %b %d %H:%M:%S UTC %Y",
        "%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)",
        "%H:%M %d/%m/%Y",
        "%Y-%m-%d %H:%M:%S,%f",
        "%Y%m%d%H%M%S",
        "%Y%m%d%H%M",
        "%Y%m%dT%H%M%SZ",
        "%Y%m%d_%H%M",
        "%d-%b-%y %H:%M",
        "%d%b%Y:%H:%M:%S",
        "%Y-%m-%d_%H-%M-%S",
        "%d/%b/%Y:%H:%M:%S +0000",
        "%Y-%m-%d %H:%M CET",
        "%Y年%m月%d日 %H:%M",
        "%d.%m.%Y %H:%M - 23:59",
    ],
)
def test_dates_in_the_usual_spellings_and_either_case(read, form):
    written = [time.strftime(form) for time in TIMES]
    for cells in (written, [cell.lower() for cell in written]):
        data = read(cells)
        assert (data.log.times == TIMES).all() and in_file_order(data)


def test_other_ways_to_give_the_time(read):
    unix = (TIMES - pd.Timestamp(0)) // pd.Timedelta("1s")
    no_midnight = TIMES.strftime("%d/%m/%Y %H:%M").str.removesuffix(" 00:00")
    apart = {"date": TIMES.strftime("%d/%m/%Y"), "hour": TIMES.strftime("%H.%M.%S")}
    for when in (unix, unix * 1000, no_midnight, apart, {"date": TIMES.date, "hour": TIMES.time}):
        assert (read(when).log.times == TIMES).all()
    clocks = (TIMES.time, TIMES.strftime("%H.%M.%S"), TIMES.strftime("%I:%M %p").str.lower())
    for when in (*clocks, np.arange(120) / 10):
        assert read(when).digest == read(TIMES).digest
    hours = pd.date_range("2020-01-30", periods=120, freq="h")
    assert (read(hours.strftime("%Y%m%d%H")).log.times == hours).all()
    months = pd.date_range("2001-01-01", periods=120, freq="MS")
    assert (read(months.strftime("%b %Y")).log.times == months).all()


@pytest.mark.parametrize(
    ("zone", "hours"), [("+02:00", 2), (" GMT+2", 2), (" UTC-3", -3), (" UTC+05:30", 5.5), (" -0800", -8)]
)
def test_zones_become_utc(read, zone, hours):
    data = read(TIMES.strftime("%Y-%m-%d %H:%M:%S") + zone)
    assert (data.log.times == TIMES - pd.Timedelta(hours=hours)).all()


@pytest.mark.parametrize("step", ["10min", "30min"])
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M %Z", "%Y-%m-%d %H:%M%z"])
@pytest.mark.parametrize(
    ("zone", "start"), [("Europe/Berlin", "2024-10-26 20:00"), ("US/Eastern", "2024-11-02 20:00")]
)
def test_the_hour_that_autumn_repeats_keeps_its_order(read, zone, start, form, step):
    data = read(pd.date_range(start, periods=120, freq=step, tz=zone).strftime(form))
    assert in_file_order(data) and len(data.log.edges) == 3


def test_a_row_that_is_an_hour_late_is_sorted(read):
    when = pd.date_range("2024-10-27", periods=120, freq="10min")
    order = [*range(50), *range(51, 56), 50, *range(56, 120)]
    assert (read(when[order]).log.times == when).all()


@pytest.mark.parametrize(
    ("form", "option"),
    [
        ("%y-%m-%d %H:%M", "time_format"),
        ("%y/%m/%d %H:%M", "time_format"),
        ("%y.%m.%d %H:%M", "time_format"),
        ("%y%m%d%H%M", "time_format"),
        ("%y%m%d%H%M%S", "time_format"),
        ("%d%m%Y%H%M", "time_format"),
        ("%Y %j %Hh%M", "time_format"),
        ("%m.%d.%Y %H:%M", "day_first"),
        ("%d/%m/%Y %H:%M", "day_first"),
    ],
)
def test_an_ambiguous_spelling_asks_for_its_format(read, form, option):
    when = pd.date_range("2024-01-05", periods=120, freq="30min")
    if "%j" not in form:
        with pytest.raises(UserError, match=rf"line \d+: .*data\.{option}"):
            read(when.strftime(form))
    assert (read(when.strftime(form), time_format=form).log.times == when).all()


def test_a_reading_that_weaves_the_rows_together_is_refused(read):
    with pytest.raises(UserError, match=r"weaves most of them.*data\.time_format"):
        read(twice := TIMES[:60].append(TIMES[:60] + pd.Timedelta("15min")))
    assert "Warning" in read(twice, time_format="iso").describe()
    assert (read(TIMES[::-1]).log.times == TIMES).all()


@pytest.mark.parametrize(
    ("form", "start", "step"),
    [
        ("%Y-%m-%d %I:%M", "2024-01-11 12:00", "1min"),  # one o'clock would come before noon
        ("%Y/%m/%d 下午%I:%M", "2024-01-11 13:00", "1min"),  # p.m. in Chinese
        ("%d/%m/%y", "1968-01-01", "W"),
        ("%y/%m/%d %H:%M", "2024-01-05", "1min"),
        ("%b %d %H:%M:%S", "2024-01-11", "10min"),
        ("%Y%m", "2001-01-01", "MS"),
        ("%H%M", "2024-01-11 10:00", "1min"),
    ],
)
def test_a_spelling_that_would_give_other_times_or_another_order_is_refused(read, form, start, step):
    written = [time.strftime(form) for time in pd.date_range(start, periods=120, freq=step)]
    with pytest.raises(UserError, match=r"data\.time_format"):
        read(written)


def test_numbers_that_only_look_like_times_are_said_to_be_numbers(read):
    for when in (np.delete(np.arange(1900, 1960), 7), 100_000 + 100 * np.arange(50)):
        data = read(when)
        assert (data.log.times == when).all() and "plain numbers" in data.describe()


def test_a_fault_names_every_column_of_the_time(read):
    with pytest.raises(UserError, match="line 2: '2024-01-11 late' in columns 'date' and 'hour'"):
        read({"date": TIMES.date, "hour": ["late", *TIMES.time[1:]]})


@pytest.mark.parametrize(
    ("form", "options"),
    [("%d/%m/%Y %H:%M", {}), ("%y-%m-%d %H:%M", {"time_format": "%y-%m-%d %H:%M"}), ("%Y%m%d%H%M", {})],
)
def test_a_new_file_has_the_format_of_training(read, form, options):
    schema, later = (
        read(TIMES.strftime(form), **options).schema,
        pd.date_range("2024-02-01", periods=3, freq="D"),
    )
    for when in (later.strftime(form), later):
        assert (reading.read(pd.DataFrame({"when": when, "flow": 0}), schema).log.times == later).all()
    with pytest.raises(UserError, match=r"plain numbers|not a time"):
        reading.read(pd.DataFrame({"when": [1, 2], "flow": 0}), schema)
