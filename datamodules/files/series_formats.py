"""The time series archives' formats: `.ts`, `.tsf`, `.arff`, and rows of numbers with the label first.

sktime reads `.tsf`. Its other readers lower-case labels, pad cut rows silently and are slow to import.
"""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from aebench.datamodules.files import text
from aebench.datamodules.files.labels import plain
from aebench.datamodules.files.text import File, at
from aebench.datamodules.tables import numerals
from aebench.errors import UserError

NumberedLines = Iterator[tuple[int, str]]


class Series(NamedTuple):
    line: int
    channels: list[np.ndarray]  # NaN for a gap
    label: str | None


def parse(file: File) -> list[Series]:
    """Read every series of a file, by its extension."""
    numbered = ((number, line.strip(" \n")) for number, line in enumerate(text.lines(file), 1))
    content = ((n, line) for n, line in numbered if line.strip(",;\t ") and line[0] not in "#%")
    found = list(
        {".ts": _ts, ".tsf": _tsf, ".arff": _arff}.get(text.suffix(file), _label_first)(file, content)
    )
    if not found:
        raise UserError(f"{file} holds no series.")
    _agree(file, found, [len(series.channels) for series in found], "channels")
    return found


def _label_first(file: File, lines: NumberedLines) -> list[Series]:
    found = []
    for number, line in lines:
        label, *cells = line.replace('"', "").split(next((mark for mark in "\t;," if mark in line), None))
        if not label.strip():
            raise at(file, number, "the label, which comes first, is empty.")
        found.append(Series(number, [_numbers(file, number, cells)], label))
    _agree(file, found, [len(series.channels[0]) for series in found], "values")
    return found


def _ts(file: File, lines: NumberedLines) -> list[Series]:
    header = {key: value.split() for key, value in _header(file, lines)}

    def says(key: str, word: str = "true") -> bool:
        return [value.lower() for value in header.get(key, [])[:1]] == [word]

    def size(key: str) -> int | None:
        return next((int(value) for value in header.get(key, []) if value.isdecimal()), None)

    if says("@timestamps"):
        raise UserError(f"{file} has time stamps. Resample the series to equal steps and save them without.")
    classes = {plain(name) for name in header["@classlabel"][1:]} if says("@classlabel") else None
    found = []
    for number, line in lines:
        channels, label = line.split(":"), None
        if classes is not None or says("@targetlabel"):
            if len(channels) < 2 or not channels[-1].strip():
                raise at(file, number, "the label after the last colon is missing. Is the file cut?")
            last = channels.pop()
            label = None if classes is None else _declared(file, number, last, classes)
        found.append(Series(number, [_numbers(file, number, part.split(",")) for part in channels], label))
    expected = 1 if says("@univariate") else size("@dimensions")
    _agree(file, found, [len(series.channels) for series in found], "channels", expected)
    if says("@equallength"):
        for pick in (min, max):
            lengths = [pick(map(len, series.channels)) for series in found]
            _agree(file, found, lengths, "values", size("@serieslength"))
    return found


def _tsf(file: File, lines: NumberedLines) -> list[Series]:
    """The Monash archive's series for forecasting, which have no classes."""
    from sktime.datasets import load_tsf_to_dataframe

    # sktime takes only the path of a plain file, in cp1252.
    with TemporaryDirectory() as folder:
        plain_file = Path(folder, "series.tsf")
        plain_file.write_text("\n".join(line for _, line in lines), encoding="cp1252", errors="replace")
        try:
            frame, _ = load_tsf_to_dataframe(
                str(plain_file), replace_missing_vals_with="NaN", return_type="default_tsf"
            )
        except Exception as error:  # which is all that sktime raises
            raise UserError(f"{file} is cut or is not a valid .tsf file ({error}).") from None
    return [
        Series(i, [_numbers(file, i, [*map(str, row)])], None)
        for i, row in enumerate(frame["series_value"], 1)
    ]


def _arff(file: File, lines: NumberedLines) -> list[Series]:
    attributes = [value for key, value in _header(file, lines) if key == "@attribute"]
    nominal = re.search(r"\{(.*)\}", attributes[-1]) if attributes else None
    if not nominal:
        raise UserError(f"{file}: the last @attribute must list the classes, as in {{1,2}}.")
    classes = {plain(name.strip(" '\"")) for name in nominal[1].split(",")}
    # Several channels are one relational attribute: quoted, with a written \n between channels.
    length = len(attributes) - 1 - attributes[0].lower().endswith("relational")
    found = []
    for number, line in lines:
        values, _, label = line.rpartition(",")
        channels = [_numbers(file, number, part.split(",")) for part in values.strip("'\"").split("\\n")]
        for channel in channels:
            if len(channel) != length:
                raise at(file, number, f"{len(channel)} values where {length} are declared. Is the file cut?")
        found.append(Series(number, channels, _declared(file, number, label.strip(" '\""), classes)))
    return found


def _header(file: File, lines: NumberedLines) -> list[tuple[str, str]]:
    """Consume the lines up to `@data`; return their lower-case keywords and values."""
    header: list[tuple[str, str]] = []
    for number, line in lines:
        key, *value = line.split(maxsplit=1)
        if key.lower() == "@data":
            return header
        if not key.startswith("@"):
            raise at(file, number, f"expected a header line or @data, in UTF-8 text, not {line[:30]!r}.")
        header.append((key.lower(), "".join(value).strip()))
    raise UserError(f"{file} has no @data line. Is the file cut?")


def _declared(file: File, number: int, label: str, classes: set[str]) -> str:
    if classes and plain(label) not in classes:
        raise at(file, number, f"the header does not list the label {label[:30]!r}.")
    return label


def _numbers(file: File, number: int, cells: list[str]) -> np.ndarray:
    written = ["nan" if cell.strip().lower() in numerals.MISSING else cell for cell in cells]
    try:
        values = np.array(written, dtype=np.float64)
    except ValueError as error:
        advice = "Expected numbers with a decimal point, and NaN or ? for a missing one."
        raise at(file, number, f"{str(error)[:80]}. {advice}") from None
    if (huge := np.abs(values) > np.finfo(np.float32).max).any():
        raise at(file, number, f"{cells[huge.argmax()]} is infinite or too large for float32.")
    return values


def _agree(file: File, found: list[Series], sizes: list[int], what: str, expected: int | None = None) -> None:
    """Refuse the first series whose size is not the declared one, or else the commonest."""
    for size, series in zip(sizes, found, strict=True):
        expected = Counter(sizes).most_common(1)[0][0] if expected is None else expected
        if size != expected:
            raise at(file, series.line, f"{size} {what} where {expected} are expected. Is the file cut?")
