"""What was decided about a file, in a form that is stored with a model so that later files are read alike."""

from pydantic import BaseModel, ConfigDict


class _Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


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
    empty_rows: bool = False  # whether a line of separators alone is a row of missing cells


class Field(_Frozen):
    """A column that gives features: one if it holds numbers or two categories, else one for each category."""

    place: int
    levels: tuple[str | None, ...] | None = None  # its categories; a None among them takes all others

    @property
    def coded(self) -> range:
        """Which of the levels have a feature."""
        count = len(self.levels or ())
        return range(count == 2, count)

    @property
    def width(self) -> int:
        return 1 if self.levels is None else len(self.coded)


class Timeline(_Frozen):
    """How the rows of a log are ordered and cut into windows."""

    time: tuple[int, ...] = ()  # the column of times, or those of the date and of the time of day
    day_first: bool | None = None
    window: int = 1
    stride: int = 1
    pause: float | None = None  # no window spans a longer step, in seconds or the column's own unit


class Schema(_Frozen):
    """From a file's cells to a data set's features. A column is given by its place in the training file."""

    dialect: Dialect = Dialect()
    separator: str | None = None  # these two were found, and settle what a later file leaves in doubt
    decimal: str | None = None
    headed: bool = False
    columns: tuple[str, ...] = ()  # every heading, or "#3" for a column without
    fields: tuple[Field, ...] = ()
    label: int | None = None
    float64: bool = False
    timeline: Timeline | None = None
    series: tuple[int, ...] | None = None  # (channel, time), where each row is a series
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
