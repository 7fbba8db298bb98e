"""A column of times: dates whose cells prove their order, times of day, Unix times or plain numbers."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from aebench.datamodules.schema import Timeline
from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.columns import Cells
from aebench.datamodules.tables.table import Column
from aebench.errors import UserError

NAMED_FORMATS = ("iso", "unix", "number")
ASK = "data.time_format (--time-format in aebench-apply), such as '%y-%m-%d %H:%M'"
ISO = r"^\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?)?$"
CLOCK = r"\d\d?(?::\d\d?(?::\d\d?(?:[.,:]\d+)?)?|\.\d\d\.\d\d(?:[.,]\d+)?)(?:\W?[ap]\.?m\.?)?"
ZONE = (
    rf"^(?P<time>.*?[^\d.:]{CLOCK}|.*t\d{{6}}) ?(?P<name>z|utc|me(?:s)?z|[a-z]{{2,3}}t)? ?"
    r"(?:(?P<sign>[-+−])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?(?: ?[(\[].*)?(?P<year> \d{4})?$"
)
RESPELLINGS = {  # into numbers and a month's name, with spaces between them, the date first
    r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*": "",
    rf"^\W*([a-z]+ +\d\d?) ({CLOCK}) (\d{{4}})$": r"\1 \3 \2",
    r"^(\d\d?:[\d:.,]+(?: ?[ap]m)?),? (.{6,})$": r"\2 \1",
    r"^\W*(\d\d?|[a-z]+)[^\w:]+(\d\d?|[a-z]+)[^\w:]+\d\d?:.*": "yearless",  # or the hour would be its year
    r"(\d:\d\d) [-–] .*": r"\1",  # of an interval, the start
    r"^(\d{4})(\d\d)(\d\d)(\D|$)": r"\1 \2 \3 ",
    r"([ap])\.?m\.?$": r" \1m",
    r"(\d)(?:st|nd|rd|th|t|h)([^a-z]|$)|\b(?:at|of)\b": r"\1 \2",
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*": r" \1 ",
    r"([^\pL\d]|[年月日時时分秒년월일시분초г])+": " ",  # any other word might mean p.m., so it must stay
    r"^(\d{4}) ?q1": r"\1 1",
    r"^(\d{4}) ?q2": r"\1 4",
    r"^(\d{4}) ?q3": r"\1 7",
    r"^(\d{4}) ?q4": r"\1 10",
}
PACKED = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}  # by the number of digits
ALSO_PACKED = (  # these are only ever asked about
    *("%y%m%d", "%y%m%d%H", "%y%m%d%H%M%S", "%Y%m", "%Y%j", "%H%M", "%H%M%S"),
    *(date + clock for date in ("%d%m%Y", "%m%d%Y") for clock in ("", "%H%M", "%H%M%S")),
)
HOUR, DAY = np.timedelta64(1, "h"), np.timedelta64(1, "D")


def read(cells: Cells, line: Timeline) -> tuple[np.ndarray, Timeline]:
    """Each row's time, as datetime64 or float64, and the timeline with what the cells proved."""
    column = cells.table.columns[line.time[0]]
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return column, line
    written = _written(cells, line)
    sample = written.drop_null()[:200].to_pylist()
    if not sample:
        raise UserError(f"The column of data.time is empty in {cells.table.file}.")
    numeric = all(map(numerals.is_number, sample))
    form = line.time_format or (_format_of_digits(cells, line, written) if numeric else None)
    if form == "number" or (numeric and form in (None, "unix")):
        values = Cells(cells.table, cells.dialect, line.time, cells.mark).numbers(line.time[0])
        per_second = _unix_unit(values) or float(form == "unix")
        if form == "number" or not per_second:
            return values, line.changed(time_format="number")
        return (values * (1e6 / per_second)).round().astype("datetime64[us]"), line.changed(
            time_format="unix"
        )

    times = _parsed(pc.if_else(pc.match_substring_regex(written, ISO), written, None), "ISO8601")
    dateless = False
    if form and "%" in form:  # ISO 8601 is taken besides, since spreadsheets and data frames give it
        own = _parsed(written, form)
        dateless = not re.search("%[djmbB]", form)
        times, line = np.where(np.isnat(own), times, own), line.changed(time_format=form)
    elif (left := np.isnat(times) & np.asarray(written.is_valid())).any():
        dateless = _are_times_of_day(sample)
        rest = pc.if_else(left, pc.utf8_lower(written), None)
        rest = pc.binary_join_element_wise("1970-01-01", rest, " ") if dateless else rest
        found, line = _dates(cells, line, rest)
        times = np.where(left, found, times)
    if (unread := np.isnat(times) & np.asarray(written.is_valid())).any():
        like = f"a time of the form '{form}'" if form else "a time, or has its day and month in another order"
        raise cells.fault(
            line.time, unread, f"is not {like}. Write it like 2024-01-31 08:00:00, or set {ASK}."
        )
    if dateless:  # a fall of over half a day is midnight
        known = times[~np.isnat(times)]
        times[~np.isnat(times)] += np.cumsum(np.diff(known, prepend=known[0]) < -12 * HOUR) * DAY
    return times, line


def seconds(times: np.ndarray, since: np.generic | None = None) -> np.ndarray:
    """Since 1970, or `since`; for plain numbers, in their own unit. NaN where there is no time."""
    elapsed = times - (np.zeros((), times.dtype) if since is None else since)
    return elapsed / np.timedelta64(1, "s") if times.dtype.kind == "M" else elapsed


def _written(cells: Cells, line: Timeline) -> pa.StringArray:
    """The cells of the time's columns, joined; null where there is no time."""

    def as_text(column: Column) -> pa.StringArray:
        if not isinstance(column, np.ndarray):
            return column
        numbers = pa.array(column, from_pandas=True)
        whole = np.array_equal(column, column.round(), equal_nan=True) and np.nanmax(np.abs(column)) < 2**63
        return (numbers.cast(pa.int64(), safe=False) if whole else numbers).cast(pa.string()).fill_null("")

    columns = [as_text(cells.table.columns[place]) for place in line.time]
    joined = pc.utf8_trim_whitespace(pc.binary_join_element_wise(*columns, " "))
    marks = pa.array([*numerals.MISSING, *cells.missing, "nat"])
    return pc.if_else(pc.is_in(pc.utf8_lower(joined), marks), None, joined)


def _parsed(written: pa.StringArray, form: str) -> np.ndarray:
    """In UTC, and NaT where a cell has another form."""
    for zone in (None, "UTC") if form == "ISO8601" else ():
        with suppress(pa.ArrowInvalid):  # Arrow is much faster, but takes only cells of one kind
            return np.array(written.cast(pa.timestamp("us", zone)).to_numpy(zero_copy_only=False))
    try:
        found = pd.to_datetime(written.to_numpy(zero_copy_only=False), format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise UserError(f"data.time_format='{form}' is not a format of strftime: {error}") from None
    return np.array(found.tz_localize(None), "datetime64[us]")


def _fits(written: pa.StringArray, times: np.ndarray) -> bool:
    return np.count_nonzero(np.isnat(times)) == written.null_count


def _unix_unit(values: np.ndarray) -> float | None:
    """The counts in a second, if the values fit Unix times from 2001 to 2096."""
    least, most = np.nanmin(values), np.nanmax(values)
    return next((unit for unit in (1, 1e3, 1e6, 1e9) if 1e9 <= least / unit <= most / unit < 4e9), None)


def _format_of_digits(cells: Cells, line: Timeline, written: pa.StringArray) -> str | None:
    """Numbers such as 20240131 are dates if every one of them is."""

    def all_fit(pattern: str, form: str) -> bool:
        shaped = pc.all(pc.match_substring_regex(written, f"^{pattern}$")).as_py()
        return (
            shaped
            and _fits(written[:200], _parsed(written[:200], form))
            and _fits(written, _parsed(written, form))
        )

    for digits, form in PACKED.items():
        if all_fit(rf"(19|20)\d{{{digits - 2}}}", form):
            return form
    valid = np.asarray(written.is_valid())
    if all_fit(r"[23]\d{9}", "%y%m%d%H%M"):
        raise cells.fault(line.time, valid, f"could be a date or a Unix time. Set {ASK}, or unix.")
    for form in ALSO_PACKED:
        if all_fit(rf"\d{{{len(datetime(2000, 1, 1).strftime(form))}}}", form):
            numbers = np.asarray(written.drop_null().cast(pa.int64()))
            if _unevenness(numbers) > 2 * _unevenness(seconds(_parsed(written.drop_null(), form))):
                problem = f"could be a plain number or a time of the form '{form}'. Set {ASK}, or number."
                raise cells.fault(line.time, valid, problem)
    return None


def _unevenness(clock: np.ndarray) -> float:
    """The longest step, in usual ones. From 1259 to 1300 is a long step unless they are times."""
    steps = np.diff(np.unique(clock[~np.isnan(clock)]))
    return steps.max() / np.median(steps) if len(steps) else 1


def _are_times_of_day(sample: list[str]) -> bool:
    """13.01.24 is a date, but a column that also holds 13.00.00 is none."""
    if not all(re.fullmatch(CLOCK, cell, re.I) for cell in sample):
        return False
    dates = (re.fullmatch(r"(?!00|0\.)\d\d?\.(0[1-9]|1[0-2])\.\d\d", cell) for cell in sample)
    return not all(dates)


def _dates(cells: Cells, line: Timeline, written: pa.StringArray) -> tuple[np.ndarray, Timeline]:
    """By the one order of day, month and year that fits all cells.

    With full stops the day is first, unless only the other order gives days that follow each other.
    """
    local, offsets = _without_zones(cells, line, written)
    words = local
    for pattern, usual in RESPELLINGS.items():
        words = pc.replace_substring_regex(words, pattern, usual)
    words = pc.utf8_trim_whitespace(words)
    in_doubt = np.asarray(pc.match_substring_regex(words, r"^\d\d? \d\d? ").fill_null(False))
    orders = {None: ("mdy", "dmy"), True: ("dmy",), False: ("mdy",)}[line.day_first]
    found = {order: _in_order(words, order) for order in (orders if in_doubt.any() else orders[:1])}
    fitting = [order for order, times in found.items() if _fits(words, times)]
    if not fitting:
        return min(found.values(), key=lambda times: np.isnat(times).sum()), line
    times, first = found[fitting[0]], local.drop_null()[0].as_py()

    if line.day_first is None and re.match(r"\d\d \w+ \d\d\b", words.drop_null()[0].as_py()):
        other, shortest = _in_order(words, "ymd"), min(_span(found[order]) for order in fitting)
        # A single date has one span in any order. 24/01/05 is more likely of 2024 than of 2005.
        suspect = re.match(r"\d\d-\d\d-", first) or ("/" in first and (other > times).any())
        if _fits(words, other) and (_span(other) < shortest or (suspect and _span(other) == shortest)):
            raise cells.fault(line.time, ~np.isnat(other), f"could start or end with the year. Set {ASK}.")
    if len(fitting) == 2 and re.match(r"\W*[a-z]*\W*\d\d?\.", first):
        in_days = _unevenness(seconds(found["dmy"])) > 10 * _unevenness(seconds(found["mdy"]))
        fitting = fitting if in_days and _span(found["dmy"]) > 5 * _span(found["mdy"]) else ["dmy"]
    if len(fitting) == 1 and in_doubt.any():
        return found[fitting[0]] - offsets, line.changed(day_first=fitting == ["dmy"])
    several = len(np.unique(times[in_doubt].astype("datetime64[D]"))) > 1  # one date needs no answer
    if several and (differing := in_doubt & (found["dmy"] != times)).any():
        advice = f"Set data.day_first=true or false, or {ASK}."
        raise cells.fault(line.time, differing, f"could start with the day or the month. {advice}")
    return times - offsets, line


def _span(times: np.ndarray) -> np.timedelta64:
    return np.nanmax(times) - np.nanmin(times)


def _in_order(words: pa.StringArray, order: str) -> np.ndarray:
    """Cells may differ in their form, as when midnight has no time. Reading ends at the first that fails."""
    times = np.full(len(words), "NaT", "datetime64[us]")
    while (left := np.isnat(times) & np.asarray(words.is_valid())).any():
        first = int(left.argmax())
        if form := _format(words[first].as_py().split(), order):
            times[left] = _parsed(words.filter(left), form)
        if np.isnat(times[first]):
            break
    return times


def _format(words: list[str], order: str) -> str | None:
    """The format of a cell's words. A year of four digits, or the name of a month, settles the order."""
    if len(words) < 2 or (len(words) == 2 and 4 not in map(len, words)):
        return None
    if len(words[0]) == 4:
        order = "ymd"
    elif len(words) == 2 or words[0].isalpha():
        order = "mdy" if len(words) > 2 else "my"
    elif words[1].isalpha() and order == "mdy":
        order = "dmy"
    date = [
        {"y": "%Y" if len(word) == 4 else "%y", "m": "%b" if word.isalpha() else "%m", "d": "%d"}[part]
        for part, word in zip(order, words, strict=False)
    ]
    half = ["%p"] * (words[-1] in ("am", "pm"))
    numbers, clock = words[3 : len(words) - len(half)], ["%I" if half else "%H", "%M", "%S", "%f"]
    if numbers and len(numbers[0]) in (4, 6):
        joined = len(numbers[0]) // 2
        clock = ["".join(clock[:joined]), *clock[joined:]]
    return " ".join([*date, *clock[: len(numbers)], *half])


def _without_zones(
    cells: Cells, line: Timeline, written: pa.StringArray
) -> tuple[pa.StringArray, np.ndarray]:
    """The local times, and how far each is ahead. GMT+2 is two hours ahead, as people write it.

    An abbreviation does not tell its offset. But of two, such as CEST and CET, summer time is an hour ahead.
    """
    parts = pc.extract_regex(written, ZONE)
    time, name, sign, hours, minutes, year = (part.fill_null("") for part in parts.flatten())
    hours, minutes = (np.asarray(pc.utf8_lpad(part, 1, "0").cast(pa.int64())) for part in (hours, minutes))
    ahead = np.where(np.asarray(pc.equal(sign, "+")), 1, -1) * (60 * hours + minutes)
    name = pc.replace_substring_regex(pc.if_else(pc.equal(sign, ""), name, ""), "^(z|utc)$", "gmt")
    if len(names := [found for found in name.unique().to_pylist() if found]) > 1:
        summer = [n for n in names if n.endswith("dt")] or [n for n in names if n.endswith(("st", "sz"))]
        if len(names) > 2 or len(summer) != 1 or ("gmt" in names and summer != ["bst"]):
            problem = "is in another zone than other cells. Write the offsets, as in 08:00+02:00."
            raise cells.fault(line.time, np.asarray(pc.equal(name, names[-1])), problem)
        ahead += 60 * np.asarray(pc.equal(name, summer[0]))
    local = pc.if_else(parts.is_valid(), pc.binary_join_element_wise(time, year, ""), written)
    return local, ahead.astype("timedelta64[m]")
