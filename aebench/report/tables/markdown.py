"""Tables in Markdown, where users' text stays text."""

import re

from tabulate import tabulate

from aebench.report.tables.cells import Cell, ResultTable

EMPHASIS = {"best": "**", "tied": "*", "": ""}


def markdown_text(text: str) -> str:
    """An underscore between letters is no markup, so `cae_h` is left readable."""
    text = " ".join(text.split()).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _cell(cell: Cell) -> str:
    after = [f"± {cell.spread}"] * bool(cell.spread) + [f"({cell.unit})"] * bool(cell.unit)
    after += [f"(published: {', '.join(cell.asides)})"] * bool(cell.asides)
    emphasis = EMPHASIS[cell.mark]
    return f"{emphasis}{markdown_text(cell.text)}{emphasis} {markdown_text(' '.join(after))}".rstrip()


def markdown(table: ResultTable) -> str:
    table = table.upright()
    body = tabulate(
        [list(map(_cell, line)) for line in table.lines],
        list(map(_cell, table.headers)),
        tablefmt="pipe",
        disable_numparse=True,
        colalign=["left" if cell.words or not i else "right" for i, cell in enumerate(table.headers)],
    )
    return "\n\n".join(
        [f"### {markdown_text(table.title)}", body, *map(markdown_text, table.notes + table.warnings)]
    )
