"""Text whose cells are parted by a separator."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path

from aebench.datamodules.files import text
from aebench.datamodules.schema import Dialect
from aebench.datamodules.tables import layout, numerals
from aebench.datamodules.tables.table import NumberedRow, Table, as_text
from aebench.errors import one_of

SEPARATORS = {"tab": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}  # by preference
END = "\uffff"  # not a character, so in no file


def read(file: Path, dialect: Dialect, *, label: object = None, usual: str | None = None) -> Table:
    """The separator `space` is any run of spaces and tabs. The `usual` one is taken if it fits."""
    mark = dialect.separator or _separator(sample(file, dialect), usual)
    if len(mark) != 1:
        mark = SEPARATORS[one_of("data.separator", mark, SEPARATORS)]
    with text.opened(file) as stream:
        blocks, marks = iter(partial(stream.read, 1 << 22), b""), {b"\n", mark.encode()} - {b" "}
        for count in accumulate(block.count(each) for block in blocks for each in marks):
            text.check_size(file, count)
    rows = _rows(file, _lines(file, dialect), mark, dialect.skip_rows)
    table = layout.from_rows(file, rows, dialect, label)
    table.separator = mark
    return table


def from_text(content: str, dialect: Dialect, usual: str | None, name: Path) -> Table:
    """Lines that are already in memory, such as the latest of a stream."""
    lines = content.splitlines(keepends=True)
    mark = SEPARATORS.get(dialect.separator or "", dialect.separator) or _separator(
        lines[: layout.SAMPLE], usual
    )
    rows = list(_rows(name, lines, mark, 0))
    if not (dialect.header and layout.is_plain([cells for _, cells in rows])):
        return replace(layout.from_rows(name, rows, dialect), separator=mark)
    (_, *numbers), (names, *body) = zip(*rows, strict=True)
    columns = [as_text(cells) for cells in zip(*body, strict=True)]
    return Table(name, [*map(layout.title, names)], [*columns], numbers, separator=mark)


def sample(file: Path, dialect: Dialect) -> list[str]:
    """The starts of the first lines that are not blank."""
    lines = filter(str.strip, islice(_lines(file, dialect), 100 * layout.SAMPLE))
    return [line[:100_000] for line in islice(lines, layout.SAMPLE)]


def _lines(file: Path, dialect: Dialect) -> Iterator[str]:
    return islice(text.lines(file, dialect.charset, errors="strict"), dialect.skip_rows, None)


def _rows(file: Path, lines: Iterable[str], mark: str, skipped: int) -> Iterator[NumberedRow]:
    if mark == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    # The strict mode would refuse a space after a closing quote. An open quote swallows END instead.
    reader = csv.reader(chain(lines, [END]), delimiter=mark, skipinitialspace=True)
    start = skipped + 1
    try:
        for row in reader:
            if row == [END]:
                return
            if row and row[-1].endswith(END):
                break
            yield start, row
            start = skipped + reader.line_num + 1
    except csv.Error:
        pass  # a cell of over 128 kB, which has the same cause
    raise text.at(file, start, "a quote is not closed, or data.separator is wrong.")


def _separator(lines: list[str], usual: str | None) -> str:
    """The mark that cuts the most lines into one same number of cells, and leaves no numbers joined."""
    lines = [re.sub(r'"[^"]*"', "_", line) for line in lines]

    def agreeing(mark: str) -> int:
        cuts = Counter(len(line.split()) - 1 if mark == " " else line.count(mark) for line in lines)
        return max((count for per_line, count in cuts.items() if per_line), default=0)

    def is_spaced(line: str) -> bool:
        cells = [cell.strip() for cell in line.split(best)[:20] if len(cell.split()) > 1]
        joined = [cell for cell in cells if best == "," or not numerals.is_number(cell)]
        return any(all(map(numerals.is_number, cell.split())) for cell in joined) and all(
            numerals.is_number(word) and word[-1] != best for word in line.split() if best in word
        )

    if usual and usual != " " and agreeing(usual) == len(lines):
        return usual
    best = max((mark for mark in SEPARATORS.values() if mark != " "), key=agreeing)
    if 2 * agreeing(" ") > len(lines) and 2 * sum(map(is_spaced, lines)) >= len(lines):
        return " "
    return best if 2 * agreeing(best) >= len(lines) or agreeing(best) >= agreeing(" ") else " "
