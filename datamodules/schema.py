"""What was decided about a file, in a form that is stored with a model so that new files are read alike."""

from itertools import accumulate, pairwise
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

FOREVER = 2**40  # rows


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)

    def changed(self, **values: Any) -> Self:
        return self.model_copy(update=values)


class Dialect(_Frozen):
    """How cells are written. `conf/data/file.yaml` explains the user's options."""

    header: bool | None = None
    skip_rows: int = 0
    separator: str | None = None
    decimal: str | None = None
    charset: str = "utf-8-sig"
    sheet: str | None = None
    missing: tuple[str, ...] = ()
    match_case: bool = False
    merge: bool = True
    known_width: int | None = None  # for a new file, whose every row counts: the training file's columns


class Limits(_Frozen):
    """The numbers that a column could hold."""

    low: float | None = None
    high: float | None = None
    whole: bool = False
    values: tuple[float, ...] = ()  # all of them, if there are few


class Meter(_Frozen):
    """A cumulative counter."""

    most: float  # the largest believable rise in a step, which tells a roll-over from a reset
    whole: bool


class Field(_Frozen):
    """A column that gives features: one if it holds numbers or two categories, else one for each category."""

    place: int
    levels: tuple[str | None, ...] | None = None  # its categories; a None among them takes all others
    limits: Limits = Limits()
    # In a log:
    meter: Meter | None = None  # if the feature is the column's increments
    hold: int = 0  # when resampling, the further rows that a reading stands for
    gaps: float | None = None  # the share of the training rows in which it was missing

    @property
    def coded(self) -> range:
        """Which of the levels have a feature."""
        count = len(self.levels or ())
        return range(count == 2, count)

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.coded)


class Timeline(_Frozen):
    """How a log's rows are ordered, resampled and cut into windows. Steps are in seconds or its unit."""

    time: tuple[int, ...] = ()  # the column of times, or those of the date and of the time of day
    time_format: str | None = None  # the user's, or what a column of numbers was found to be
    day_first: bool | None = None
    group: tuple[int, ...] = ()  # the columns that name a row's machine
    machines: tuple[str, ...] = ()
    window: int = 1
    stride: int = 1
    pause: float | None = None  # no window spans a longer step
    step: float | None = None  # the usual one between the log's rows; weights of format 2 have none
    spacing: float | None = None  # the usual one between readings, which differs only if they are resampled
    steady: float = 0  # the share of the steps that were about the usual one
    resampled: bool = False
    lead: float = 0  # a resampled row takes the readings of one step, starting this long before its time


class LongForm(_Frozen):
    """The headings of a file with one reading a row. The rest of its schema describes the pivoted table."""

    time: tuple[str, ...]
    group: tuple[str, ...]
    label: str | None
    channel: tuple[str, ...]
    value: str
    channels: tuple[str, ...]

    @property
    def titles(self) -> tuple[str, ...]:
        """Of the pivoted table."""
        return (*filter(None, (" ".join(self.time), " ".join(self.group), self.label)), *self.channels)


class Schema(_Frozen):
    """From a file's cells to a data set's features. A column is given by its place in the training file."""

    dialect: Dialect = Dialect()
    separator: str | None = None  # these two were found, and settle what a new file leaves in doubt
    decimal: str | None = None
    headed: bool = False
    columns: tuple[str, ...] = ()  # every heading, or "#3" for a column without
    fields: tuple[Field, ...] = ()
    empty: tuple[int, ...] = ()  # the columns that were left out because training had no value of them
    label: int | None = None
    float64: bool = False
    timeline: Timeline | None = None
    long: LongForm | None = None
    series: tuple[int, ...] | None = None  # (channel, time), where each row is a series
    limits: tuple[Limits, ...] = ()  # of each channel of a series
    gaps: str = "mask"
    lengths: str = "pad"
    pixels: tuple[float, float] | None = None  # black and white, where each row is an image

    @property
    def features(self) -> tuple[str, ...]:
        names = []
        for field in self.fields:
            title = self.columns[field.place]
            names += [title] if field.levels is None else [f"{title}={field.levels[i]}" for i in field.coded]
        return tuple(names)

    @property
    def slices(self) -> list[slice]:
        """Where each field is among the features."""
        return [slice(*ends) for ends in pairwise(accumulate((f.width for f in self.fields), initial=0))]
