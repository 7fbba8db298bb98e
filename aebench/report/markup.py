"""Tables in Markdown and LaTeX, where users' text stays text."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

from tabulate import tabulate

from aebench.report.sheets import Cell, Sheet

LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after a line's end these would be read as its arguments
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", '"': "''"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "`": r"\`{}", "\n": " "}
    | {"±": r"$\pm$", "×": r"$\times$"}
)
LINES_PER_PAGE = 36
CHARACTERS_PER_LINE = 102  # about six inches of footnote-size digits


def _runs(length: int, most: int) -> Iterator[slice]:
    """The fewest runs of at most `most` items, as even as they can be."""
    parts = math.ceil(length / most)
    return (slice(math.ceil(i * length / parts), math.ceil((i + 1) * length / parts)) for i in range(parts))


def blocks(sheet: Sheet, columns: int) -> list[Sheet]:
    """Cut a wide table into narrow ones, each with the first column."""

    def cut(line: list[Cell], run: slice) -> list[Cell]:
        return [line[0], *line[1:][run]]

    return [
        replace(sheet, headers=cut(sheet.headers, run), lines=[cut(line, run) for line in sheet.lines])
        for run in _runs(len(sheet.headers) - 1, columns)
    ]


def markdown_text(text: str) -> str:
    """An underscore between letters is no markup, so `cae_h` is left readable."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _markdown_cell(cell: Cell) -> str:
    text = markdown_text(cell.text)
    asides = markdown_text(f"(published: {', '.join(cell.asides)})") if cell.asides else ""
    return f"{f'**{text}**' if cell.bold else text} {asides}".rstrip()


def markdown(sheet: Sheet, columns: int = 8) -> str:
    tables = [
        tabulate(
            [list(map(_markdown_cell, line)) for line in block.lines],
            list(map(_markdown_cell, block.headers)),
            tablefmt="pipe",
            disable_numparse=True,
        )
        for block in blocks(sheet, columns)
    ]
    return "\n\n".join([f"### {markdown_text(sheet.title)}", *tables, *map(markdown_text, sheet.notes)])


def _latex_cell(cell: Cell) -> str:
    value, _, spread = (part.translate(LATEX) for part in cell.text.partition(" ± "))
    value = rf"\textbf{{{value}}}" if cell.bold else value
    return rf"{value}\textsubscript{{$\pm${spread}}}" if spread else value


def _latex_line(cells: list[Cell]) -> str:
    return " & ".join(map(_latex_cell, cells)) + r" \\"


def _columns_that_fit(sheet: Sheet) -> int:
    first, *others = (
        max(len(cell.text) - 4 * (" ± " in cell.text) for cell in column) + 2
        for column in zip(sheet.headers, *sheet.lines, strict=True)
    )
    return max(1, (CHARACTERS_PER_LINE - first) * len(others) // sum(others))


def latex(sheet: Sheet, alignment: str = "") -> str:
    """Floats that each fit a page, and need only booktabs. A given `alignment` keeps the columns together."""
    columns = len(sheet.headers) if alignment else _columns_that_fit(sheet)
    pages = [
        (block.headers, block.lines[run])
        for block in blocks(sheet, columns)
        for run in _runs(len(block.lines), LINES_PER_PAGE)
    ]
    floats = []
    for page, (headers, lines) in enumerate(pages):
        caption = f"{sheet.title}, continued." if page else " ".join([f"{sheet.title}.", *sheet.notes])
        floats += [
            r"\begin{table}[htbp]",
            rf"\caption{{{caption.translate(LATEX)}}}",
            r"\smallskip\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\makebox[\linewidth]{{\begin{{tabular}}{{{alignment or 'l' + 'r' * (len(headers) - 1)}}}",
            *(r"\toprule", _latex_line(headers), r"\midrule", *map(_latex_line, lines), r"\bottomrule"),
            r"\end{tabular}}",
            "\\end{table}\n",
        ]
    return "\n".join(floats)
