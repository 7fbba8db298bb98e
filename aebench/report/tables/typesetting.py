"""Text and cells in LaTeX, with the room that they take. Users' text stays text."""

import re
import textwrap
import unicodedata
from typing import NamedTuple

from aebench.report.numbers import LOWER, RAISED
from aebench.report.tables.cells import Cell
from aebench.report.wording import wrapped

SIZE, SMALL, LEADING = 8, 6, 9.5  # points. Fixed, so that a table's size does not depend on the document's

GREEK = {
    letter: rf"$\{name.capitalize() if letter.isupper() else name}$"
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}
ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a line's end these would be read as its arguments
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", '"': "''"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "`": r"\`{}", "\n": " ", "\0": r"\allowbreak{}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$"}
    | {"↑": r"$\uparrow$", "↓": r"$\downarrow$"}
    | GREEK
)
# In ems, and no less than in Computer Modern at 8 pt. Times is narrower.
WIDTHS = {
    char: width
    for chars, width in {
        "il.,:;'![]|": 0.3,
        " fj-": 0.36,
        "rst()I" + RAISED: 0.42,
        "0123456789acegoz/$*": 0.532,
        "bdhknpquvxyJS_": 0.6,
        "wBCEFLPTZ": 0.77,
        "ADGHKNOQRUVXY+=<>&±×−": 0.83,
        "m%#": 0.89,
    }.items()
    for char in chars
}
WIDEST, BOLD = 1.1, 1.16


class Box(NamedTuple):
    code: str
    width: float  # points
    lines: int


def _signed(text: str) -> str:
    return re.sub(r"(?<![\w.-])-(?=\d)", "−", text)


def latex_text(text: str) -> str:
    """A long word, such as a list of widths, may be broken."""
    text = re.sub(r"\S{24,}", lambda word: "\0".join(textwrap.wrap(word[0], 8)), _signed(text))
    return re.sub(f"[{RAISED}]+", lambda up: f"$^{{{up[0].translate(LOWER)}}}$", text.translate(ESCAPES))


def text_width(text: str, size: float = SIZE) -> float:
    return size * sum(WIDTHS.get(char, WIDEST) for char in _signed(text))


def box(cell: Cell, letters: int, *, stacked: bool, align: str) -> Box:
    """In lines of about `letters` characters. `stacked` puts the cell's small part on a line of its own."""
    lines = wrapped(cell.text, letters)
    font = {"best": r"\textbf{%s}", "tied": r"\textit{%s}", "": "%s"}[cell.mark]
    codes = [font % latex_text(line) if line != "-" else "--" for line in lines]
    widths = [text_width(line) * (BOLD if cell.mark else 1) for line in lines]
    if small := f"±{cell.spread}" if cell.spread else f"({cell.unit})" if cell.unit else "":
        if stacked:
            codes, widths = [*codes, ""], [*widths, 0.0]
        else:
            codes[-1] += " " if cell.unit else r"\,"
        codes[-1] += rf"{{\fontsize{{{SMALL}}}{{{SMALL}}}\selectfont {latex_text(small)}}}"
        widths[-1] += text_width(small, SMALL * 1.17) + 3 * (not stacked)  # small type is cut wider
    rows = r"\\".join(codes)
    code = (
        rows
        if len(codes) == 1
        else rf"\begin{{tabular}}[{align[0]}]{{@{{}}{align[1]}@{{}}}}{rows}\end{{tabular}}"
    )
    return Box(code, max(widths), len(codes))
