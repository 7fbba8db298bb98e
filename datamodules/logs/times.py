"""A column of times, as dates in the usual spellings, as times of day, or as plain numbers."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.columns import Cells
from aebench.datamodules.tables.sheet import distinct
from aebench.errors import UserError

DAY_AND_MONTH = re.compile(r"(?<![\d:./-])(\d\d?)([-/.])(\d\d?)\2\d\d")
TIME_OF_DAY = re.compile(r"\d\d?:\d\d(:\d\d([.,]\d+)?)?( ?[ap]m)?", re.I)
PACKED = re.compile(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?")  # 20240131, perhaps with its time
RESPELLINGS = {  # what pandas does not read
    r"(:\d\d),(\d)": r"\1.\2",
    r"(\d)[_ T](\d\d)-(\d\d)-(\d\d)$": r"\1 \2:\3:\4",
    r"(\d{4}):(\d\d:\d\d:\d\d)": r"\1 \2",
    r"(\d{4})年(\d\d?)月(\d\d?)日": r"\1-\2-\3 ",
    r" [A-Z]{2,3}T$": "",  # a zone's abbreviation, which does not tell its offset
}
DAY = np.timedelta64(1, "D")


def read(cells: Cells, places: Sequence[int], day_first: bool | None) -> tuple[np.ndarray, bool | None]:
    """Each row's time, as datetime64 or float64, and whether the day comes first. Zones become UTC."""
    columns = (
        np.array(texts, object)[codes] for texts, codes in (distinct(cells.table.columns[i]) for i in places)
    )
    written = pd.Series([" ".join(parts).strip() for parts in zip(*columns, strict=True)], dtype=object)
    written = written.mask(written.str.casefold().isin([*numerals.MISSING, *cells.missing, "nat"]))
    sample = written.dropna().head(200).tolist()
    if not sample:
        raise UserError(f"The column of data.time is empty in {cells.table.file}.")
    if all(map(numerals.is_number, sample)) and not all(map(PACKED.fullmatch, sample)):
        return _from_numbers(
            Cells(cells.table, cells.dialect, places, cells.mark).numbers(places[0])
        ), day_first
    only_times = all(map(TIME_OF_DAY.fullmatch, sample))
    if only_times:
        written = "1970-01-01 " + written
    for pattern, usual in RESPELLINGS.items():
        if any(re.search(pattern, cell) for cell in sample):
            written = written.str.replace(pattern, usual, regex=True)
    if DAY_AND_MONTH.search(sample[0]):
        day_first = _day_first(cells, places[0], written, day_first)
    times = _from_dates(written, bool(day_first and DAY_AND_MONTH.search(sample[0])))
    if (unread := np.isnat(times) & written.notna().to_numpy()).any():
        raise cells.fault(places[0], unread, "is not a time. Write it like 2024-01-31 08:00:00.")
    if only_times:  # a fall of over half a day is midnight
        known = ~np.isnat(times)
        times[known] += (
            np.cumsum(np.diff(times[known], prepend=times[known][0]) < -np.timedelta64(12, "h")) * DAY
        )
    return times, day_first


def seconds(times: np.ndarray) -> np.ndarray:
    """Since the earliest; for plain numbers, in their own unit. NaN where there is no time."""
    since = times - np.nanmin(times)
    return since / np.timedelta64(1, "s") if times.dtype.kind == "M" else since


def _from_numbers(values: np.ndarray) -> np.ndarray:
    """Those that fit Unix times from 2001 to 2096 are dates."""
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e9 <= np.nanmin(values) / per_second <= np.nanmax(values) / per_second < 4e9:
            return (values * (1e6 / per_second)).round().astype("datetime64[us]")
    return values


def _from_dates(written: pd.Series, day_first: bool) -> np.ndarray:
    """By the first cell's form, which is quick, and then one by one for the cells that have another."""
    times = np.full(len(written), "NaT", "datetime64[us]")
    with warnings.catch_warnings(action="ignore"):
        first = guess_datetime_format(written.dropna().iloc[0], dayfirst=day_first)
        for form in filter(None, (first, "ISO8601", "mixed")):
            left = np.isnat(times) & written.notna().to_numpy()
            if form == "mixed":  # which would take a stray word or number for a day of this year
                left &= written.str.contains(r"\d\D+\d+\D+\d|\d{4}|\d\W[A-Za-z]{3,}\W\d", na=False).to_numpy(
                    bool
                )
            found = pd.to_datetime(written[left], format=form, dayfirst=day_first, errors="coerce", utc=True)
            times[left] = found.dt.tz_localize(None).to_numpy("datetime64[us]")
    return times


def _day_first(cells: Cells, place: int, written: pd.Series, given: bool | None) -> bool | None:
    """What a day above 12 proves. Dates with full stops start with the day. One date needs no answer."""
    parts = written.str.extract(DAY_AND_MONTH)
    first, second = (parts[i].astype(float).to_numpy() for i in (0, 2))
    if given is None and (first > 12).any() != (second > 12).any():
        return bool((first > 12).any())
    if given is None and (parts[1] == ".").any():
        given = True
    if (wrong := (first if given is False else second) > 12).any():
        raise cells.fault(
            place, wrong, "has its day and month in another order than data.day_first or other cells."
        )
    if given is None and len(parts.dropna().drop_duplicates()) > 1:
        doubt = first != second
        raise cells.fault(
            place, doubt, "could start with the day or the month. Set data.day_first=true or false."
        )
    return given
