"""Numbers as people and spreadsheets write them: either decimal mark, grouped digits, a currency sign."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aebench.errors import UserError

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>"})
# These may be real categories, so they count as missing only among numbers.
NO_NUMBER = MISSING | {"none", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#num!", "#ref!", "#null!"}

_OTHER = {".": ",", ",": "."}
_SPACES = " '’\u00a0\u202f"
_SIGNS = "$€£¥%"


def _pattern(mark: str) -> str:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{_OTHER[mark]}{_SPACES}]\d{{3}})+|\d+)"
    sign = rf"(?:[ \u00a0\u202f]?[{_SIGNS}][ \u00a0\u202f]?)?"
    return rf"(?:[-+−]?{sign}|{sign}[-−])(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+−]?\d+)?{sign}"


_NUMBER = {mark: re.compile(_pattern(mark)) for mark in _OTHER}
_ONLY = {mark: re.compile(rf"^(?!{_pattern(_OTHER[mark])}$){_pattern(mark)}$", re.M) for mark in _OTHER}
_EITHER = {mark: re.compile(rf"^(?=.*[{mark}]){_pattern(mark)}$", re.M) for mark in _OTHER}
_PLAIN = {mark: str.maketrans(f"{mark}−", ".-", _OTHER[mark] + _SPACES + _SIGNS) for mark in _OTHER}


def is_number(cell: str) -> bool:
    """With either decimal mark."""
    return any(number.fullmatch(cell) for number in _NUMBER.values())


def value(cell: str) -> float:
    """With a decimal point if that is possible, or else a comma. NaN if it is no number."""
    marks = (mark for mark, number in _NUMBER.items() if number.fullmatch(cell))
    return next((float(cell.translate(_PLAIN[mark])) for mark in marks), np.nan)


def decimal_mark(
    source: str, columns: Iterable[pa.StringArray], *, point_is_usual: bool, known: str | None = None
) -> str:
    """The mark that the cells prove. `1,234` proves nothing, and is refused unless the mark is `known`."""
    proof: dict[str, str] = {}
    doubt = None
    for column in map(pa.array, columns):
        for mark in (mark for mark in _OTHER if mark not in proof):
            text = "\n".join(column.filter(pc.match_substring(column, mark)).unique().to_pylist())
            if found := _ONLY[mark].search(text):
                proof[mark] = found[0]
            elif mark == "," or not point_is_usual:
                doubt = doubt or _EITHER[mark].search(text)
    advice = "Set data.decimal=point or data.decimal=comma."
    if len(proof) == 2:
        raise UserError(f"{source} has two decimal marks, in {proof['.']} and {proof[',']}. {advice}")
    if doubt and not proof and not known:
        raise UserError(f"{source}: {doubt[0]} could have a decimal mark or a thousands mark. {advice}")
    return next(iter(proof), known or ".")


def parse(column: Sequence[str], mark: str) -> tuple[np.ndarray, np.ndarray]:
    """The float64 values, NaN where there is none, and which cells hold something other than a number."""
    text = "".join(column)
    if _OTHER[mark] not in text and "_" not in text:  # Python would read the code 1_2 as twelve
        try:
            pointed = [cell.replace(",", ".") for cell in column] if "," in text else column
            return np.array(pointed, dtype=np.float64), np.zeros(len(column), dtype=bool)
        except ValueError:
            pass
    values, words = dict.fromkeys(column, np.nan), set()
    for cell in values:
        if _NUMBER[mark].fullmatch(cell):
            values[cell] = float(cell.translate(_PLAIN[mark]))
        elif cell.casefold() not in NO_NUMBER:
            words.add(cell)
    return np.array([values[cell] for cell in column]), np.array([cell in words for cell in column])


def need_float64(values: np.ndarray) -> bool:
    """Whether float32 would blur the differences between the values, as it does those of 1e9 + noise."""
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        return False
    return bool(np.abs(values - values.astype(np.float32)).max() > 0.01 * values.std(dtype=np.float64))


def narrowed(x: np.ndarray) -> np.ndarray:
    """Rows (row, feature) in float32, unless a column needs float64."""
    if x.dtype == np.float32 or x.dtype.itemsize < 4:
        return x.astype(np.float32, copy=False)
    wide = x.astype(np.float64, copy=False)
    return wide if any(map(need_float64, wide.T)) else wide.astype(np.float32)
