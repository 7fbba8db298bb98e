"""Which columns of a log name a machine or a channel. Headings tell, and so do times that repeat."""

import re
from collections.abc import Collection, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from aebench.datamodules.files.labels import listing
from aebench.datamodules.logs import steps
from aebench.datamodules.tables import columns, numerals
from aebench.datamodules.tables.columns import Cells
from aebench.datamodules.tables.table import Table, distinct
from aebench.errors import UserError

_SUFFIX = r"([ _-]?(id|name|no\.?|nr|number|code))?"
MACHINE = f"(machine|unit|device|asset|equipment|engine|turbine|pump|meter|station|site|host|node){_SUFFIX}"
CHANNEL = (
    "name|key|(_?field|entity|tag|variable|metric|sensor|channel|signal|parameter|measurement|series|topic"
    f"|item|point){_SUFFIX}"
)
VALUE = r"_?value|val|state|reading|(mess)?wert|valeur|valor"
MOST_CANDIDATES = 8
FEW = 0.02  # of the steps


class Export(NamedTuple):
    """The headings of a program's long files."""

    time: tuple[str, ...]
    channel: str
    value: str
    on_change: bool  # whether a channel is written only when it changes
    bookkeeping: tuple[str, ...] | None  # where the other columns are all tags: those that are not


EXPORTS = (
    Export(("_time",), "_field", "_value", False, ("result", "table", "_start", "_stop")),  # InfluxDB
    Export(("last_changed", "last_updated"), "entity_id", "state", True, None),  # Home Assistant
)


class Keys(NamedTuple):
    group: tuple[int, ...] = ()  # the columns that name a machine
    channel: tuple[int, ...] = ()  # in a long file, those that name a reading's channel
    value: int | None = None


def export_of(table: Table) -> Export | None:
    """The program that wrote the table, if it is a known one."""
    titles = set(map(columns.heading, table.titles))
    return next((e for e in EXPORTS if {e.channel, e.value} <= titles and titles & {*e.time}), None)


def clock_of(table: Table, keys: Sequence[object]) -> tuple[int, ...]:
    """The columns that `data.time` names. In a known export, `time` or nothing names the program's own."""
    titles = [*map(columns.heading, table.titles)]
    own = [titles.index(title) for export in EXPORTS for title in export.time if title in titles]
    if own and (export_of(table) if not keys else list(keys) == ["time"] and "time" not in titles):
        return (own[0],)
    return tuple(columns.find(table, "time", key) for key in keys)


def find(cells: Cells, clock: np.ndarray | None, given: Keys, free: Collection[int]) -> Keys:
    """`given` completed, from the columns that are `free` of any other role."""
    table, (group, channel, value) = cells.table, given
    free = [place for place in sorted(free) if place not in (*group, *channel, value)]
    if clock is None:
        if channel or value is not None:
            raise UserError("A long file needs data.time, to put the readings of one moment in one row.")
        return given

    def headed(pattern: str) -> list[int]:
        return [place for place in free if re.fullmatch(pattern, columns.heading(table.titles[place]))]

    def codes(places: Sequence[int]) -> np.ndarray:
        return cells.names(places)[1] if places else np.zeros(len(clock), np.int64)

    samples = {place: distinct(table.columns[place][:: 1 + len(clock) // 1000])[0] for place in free}
    fractional = [place for place in free if any(numerals.value(cell) % 1 > 0 for cell in samples[place])]
    numeric = [
        place for place in free if 2 * sum(map(numerals.is_number, samples[place])) > len(samples[place])
    ]
    candidates = [
        place
        for place in sorted(free, key=lambda place: (place not in headed(MACHINE), place in numeric))
        if place not in fractional and 2 * len(samples[place]) <= len(clock)
    ]
    if export := export_of(table):
        channel = channel or tuple(headed(export.channel))
        value = next(iter(headed(export.value)), None) if value is None else value
    if value is None and len(generic := headed(VALUE)) == 1 and set(fractional) <= set(generic):
        channel = (
            channel or tuple(p for p in headed(CHANNEL) if _alternates(clock, codes([]), codes([p])))[:1]
        )
        value = generic[0] if channel else None
    if value is None and channel:
        if len(measured := fractional or numeric) != 1:
            raise UserError(f"Set data.value to the column of readings, among: {listing(table.titles)}.")
        value = measured[0]
    candidates = [place for place in candidates if place not in (*channel, value)]

    named = [place for place in candidates if place in headed(MACHINE)]
    if export and export.bookkeeping:
        named = [place for place in candidates if table.titles[place].casefold() not in export.bookkeeping]
    found: list[int] = []
    for place in named * (not group):
        if _alternates(clock, codes([*channel, *found]), codes([place]), always=bool(channel)):
            found.append(place)
    found += _parting(
        cells, clock, (*group, *channel, *found), [p for p in candidates if p not in found], numeric
    )

    others = [place for place in free if place not in found]
    if value is None and len(others) == 1:
        value = others[0]
    if not channel:
        channel = tuple(place for place in found if place not in named) if value is not None else ()
        if not channel and given.value is not None:
            raise UserError(
                f"Set data.channel to the column that names each reading, among: {listing(table.titles)}."
            )
    found = [place for place in found if place not in channel]
    alike = codes(channel).max() > 0 or set(found) <= set(headed(MACHINE))
    if channel and found and (group or not alike or not _share_channels(codes(found), codes(channel))):
        channel, found = (*found, *channel), []
    return Keys(group or tuple(found), channel, value if channel else None)


def steps_within(clock: np.ndarray, series: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps from each time to the next of its series, and the series of each step."""
    order = np.lexsort((clock, series))
    order = order[~np.isnan(clock[order])]
    same = np.diff(series[order]) == 0
    return np.diff(clock[order])[same], series[order][1:][same]


def _alternates(clock: np.ndarray, series: np.ndarray, names: np.ndarray, always: bool = False) -> bool:
    """Whether the names take turns within the series, as those of machines do that run at the same time."""
    order = np.lexsort((names, clock, series))
    turns = np.diff(names[order])[np.diff(series[order]) == 0] != 0
    return bool(turns.any() if always else turns.mean() > 0.1 if len(turns) else False)


def _parting(
    cells: Cells, clock: np.ndarray, known: Sequence[int], candidates: Sequence[int], numeric: Collection[int]
) -> tuple[int, ...]:
    """The fewest further columns that part the rows into series whose times are tidier than the whole's."""

    def tidiness(places: Sequence[int]) -> tuple[float, float, float]:
        """The shares of steps that are zero and that are steady, and the usual step."""
        found, series = steps_within(clock, cells.names(places)[1] if places else np.zeros(len(clock), int))
        if len(found) < len(clock) / 2 or not (found > 0).any():
            return 1, 0, np.inf
        own = pd.Series(np.where(found > 0, found, np.nan)).groupby(series).transform("median").to_numpy()
        return np.mean(found == 0), steps.steadiness(found, own), steps.usual(found) or np.inf

    def may_name(place: int) -> bool:
        """Whole numbers that go round with the rows could as well be milliseconds."""
        if place not in numeric or re.fullmatch(f"{CHANNEL}|{MACHINE}|.*id", cells.table.titles[place], re.I):
            return True
        codes = cells.names([place])[1]
        return np.count_nonzero(np.diff(codes)) <= codes.max()

    repeats, steady, step = tidiness(known)
    if repeats <= FEW and steady >= steps.STEADY:
        return ()
    names = [place for place in candidates if may_name(place)][:MOST_CANDIDATES]
    for size in (1, 2):
        for places in combinations(names, size):
            own_repeats, own_steady, own_step = tidiness([*known, *places])
            parted = repeats > FEW and own_repeats < repeats / 5 and own_step <= 1.5 * step
            if parted or (steady < steps.STEADY and own_steady > 0.8):
                return places
    return ()


def _share_channels(machine: np.ndarray, channel: np.ndarray) -> bool:
    """Otherwise the names are those of sensors, each with channels of its own."""
    pairs = len(np.unique(machine * (channel.max() + 2) + channel))
    return pairs > 0.6 * len(np.unique(machine)) * len(np.unique(channel))
