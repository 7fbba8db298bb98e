"""Tables as LaTeX floats that need only booktabs. They fit by their layout: nothing is scaled."""

import math
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from aebench.report.tables.cells import ResultTable
from aebench.report.tables.typesetting import LEADING, SIZE, box, latex_text, text_width

# Points, a little under those of LaTeX's article class, which are as small as those of any common style.
COLUMN, ONE_COLUMN_PAGE, TWO_COLUMN_PAGE, HEIGHT = 228, 343, 465, 540
PADDING, GENEROUS = 3, 5  # on each side of a cell
RULES = 22  # the height of a table's rules, and of the space around them


class Tabular(NamedTuple):
    code: str
    width: float
    height: float
    gutters: int  # between its columns


Layout = list[list[Tabular]]  # floats, each with its tables


def latex(table: ResultTable, label: str) -> str:
    """In a column if it fits. Where a wider page allows a better one, TeX chooses by `\\textwidth`."""
    if layout := _layout(table, COLUMN, cut=False):
        return _floats(table, layout, label, COLUMN)
    wider, narrower = _layout(table, TWO_COLUMN_PAGE), _layout(table, ONE_COLUMN_PAGE)
    narrow = _floats(table, narrower, label, ONE_COLUMN_PAGE)
    if wider == narrower:
        return narrow
    wide = _floats(table, wider, label, TWO_COLUMN_PAGE)
    choice = rf"\ifdim\textwidth>{TWO_COLUMN_PAGE}pt"
    return f"{choice}\n{wide}\\else % the same, for a narrower page\n{narrow}\\fi\n"


def _layout(table: ResultTable, width: float, cut: bool = True) -> Layout:
    """The first with the fewest floats and tables. Without `cut`, one table or nothing."""
    # A caption is in the document's type, of up to 12 points.
    caption = 15 * math.ceil(text_width(_caption(table), 12) / (0.85 * width))
    notes = LEADING * math.ceil(text_width(_footnote(table)) / (0.85 * width))
    room = max(HEIGHT / 3, HEIGHT - caption - notes - 30)
    found = []
    for view, stacked, letters in product(
        [table, table.turned()] if table.corner else [table], (False, True), (30, 20)
    ):
        for parts in range(1, len(view.headers) if cut else 2):
            tabulars = [
                tabular
                for block in view.blocks(parts)
                for tabular in _tabulars(block, stacked, letters, room)
            ]
            if max(tabular.width for tabular in tabulars) <= width:
                found.append(_packed(tabulars, room))
                break
    layouts = found if cut else [layout for layout in found if sum(map(len, layout)) == 1]
    return min(layouts, key=lambda own: (len(own), sum(map(len, own))), default=[])


def _tabulars(table: ResultTable, stacked: bool, letters: int, room: float) -> Iterator[Tabular]:
    """The table, in as many runs of lines as its height needs."""
    aligns = ["l" if cell.words or not i else "r" for i, cell in enumerate(table.headers)]
    lines = [
        [
            box(cell, letters if align == "l" else 30, stacked=stacked, align=f"t{align}")
            for cell, align in zip(line, aligns, strict=True)
        ]
        for line in table.lines
    ]
    # A header is wrapped to about the width of what stands under it.
    under = [max(own.width for own in column) for column in zip(*lines, strict=True)]
    head = [
        box(cell, max(6, round(width / (SIZE / 2))), stacked=True, align=f"b{align}")
        for cell, align, width in zip(table.headers, aligns, under, strict=True)
    ]
    width = sum(max(own.width, least) for own, least in zip(head, under, strict=True)) + 2 * PADDING * (
        len(head) - 1
    )
    top, *heights = (LEADING * max(own.lines for own in line) for line in (head, *lines))
    header, *rows = (" & ".join(own.code for own in line) + r" \\" for line in (head, *lines))
    if table.footer:
        rows[-1] = "\\midrule\n" + rows[-1]
    runs = math.ceil(len(rows) / max(1, (room - top - RULES) // max(heights)))
    runs = 1 if sum(heights) <= room - top - RULES else runs
    for i in range(runs):
        run = slice(math.ceil(i * len(rows) / runs), math.ceil((i + 1) * len(rows) / runs))
        start = rf"\begin{{tabular}}{{@{{}}{''.join(aligns)}@{{}}}}"
        code = "\n".join(
            [start, r"\toprule", header, r"\midrule", *rows[run], r"\bottomrule", r"\end{tabular}"]
        )
        yield Tabular(code, width, top + RULES + sum(heights[run]), len(head) - 1)


def _packed(tabulars: list[Tabular], room: float) -> Layout:
    floats: Layout = []
    for tabular in tabulars:
        if not floats or sum(other.height for other in floats[-1]) + tabular.height > room:
            floats.append([])
        floats[-1].append(tabular)
    return floats


def _caption(table: ResultTable) -> str:
    return " ".join([f"{table.title}.", *table.notes[:1]])


def _footnote(table: ResultTable) -> str:
    return " ".join([*table.notes[1:], *table.warnings])


def _floats(table: ResultTable, layout: Layout, label: str, width: float) -> str:
    environment, placing = ("table", "htbp") if width == COLUMN else ("table*", "tp")
    loose = all(
        t.width + 2 * (GENEROUS - PADDING) * t.gutters <= width for tabulars in layout for t in tabulars
    )
    padding, lines = GENEROUS if loose else PADDING, []
    for place, tabulars in enumerate(layout, 1):
        caption = latex_text(_caption(table)) if place == 1 else rf"Table~\ref{{{label}}}, continued."
        lines += [
            rf"\begin{{{environment}}}[{placing}]",
            rf"\caption{{{caption}}}\label{{{label}{f'-{place}' * (place > 1)}}}",
            rf"\smallskip\centering\fontsize{{{SIZE}}}{{{LEADING}}}\selectfont\setlength{{\tabcolsep}}{{{padding}pt}}",
            "\n\\par\\medskip\n".join(tabular.code for tabular in tabulars),
        ]
        if _footnote(table) and place == len(layout):
            lines.append(rf"\par\smallskip{{\raggedright {latex_text(_footnote(table))}\par}}")
        lines.append(rf"\end{{{environment}}}")
    return "\n".join(lines) + "\n"
