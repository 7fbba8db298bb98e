"""Finding the table among a sheet's rows: past titles and blank rows, with or without a header."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from aebench.datamodules.readers import numerals
from aebench.datamodules.readers.labels import listing
from aebench.datamodules.readers.text import at
from aebench.errors import UserError

MAX_CELLS = 20_000_000
SAMPLE = 200  # rows that decide a file's layout

Row = tuple[int, list[str]]  # a line number and its cells
Column = Sequence[str] | np.ndarray  # text as it was written, or a binary format's numbers


@dataclass
class Table:
    """One file's cells, by column."""

    file: Path
    names: list[str] | None  # None without a header
    columns: list[Column]
    lines: Sequence[int]  # where each row is in the file
    notes: list[str] = field(default_factory=list)
    point_is_usual: bool = True  # whether 1.234 may be taken at face value


def check_size(file: Path, cells: int, limit: int = MAX_CELLS) -> None:
    if cells > limit:
        raise UserError(f"{file} has more than {limit:,} cells, the limit for this format. Use fewer rows.")


def from_rows(file: Path, source: Iterable[Row], *, header: bool | None, label: object = None) -> Table:
    """`header=None` decides from the cells, helped by the name of the `label` column."""
    rows, cells = [], 0
    for line, row in source:
        row = [cell.strip() for cell in row]
        if any(row):
            rows.append((line, row))
        check_size(file, cells := cells + len(row))
    if not rows:
        raise UserError(f"{file} is empty.")

    rows, width, notes = _without_remarks(file, rows)
    first = rows[0][1]
    if len(first) == width - 1 and header is not False:
        # R writes no heading above its row names; other programs end only the data rows with a separator.
        if not any(row[-1] for _, row in rows[1:]):
            first.append("")
        elif len({row[0] for _, row in rows[1:]}) == len(rows) - 1 and not any(
            map(numerals.is_number, first)
        ):
            first.insert(0, "")
    for line, row in rows:
        if len(row) < width or any(row[width:]):
            raise at(
                file,
                line,
                f"{len(row)} cells where most rows have {width}. Mend the row, quote text that holds the "
                "separator, or set data.separator or data.skip_rows.",
            )

    names = None
    if _is_header(file, rows[:SAMPLE], width, label) if header is None else header:
        names = [" ".join(name.removeprefix("# ").split()) for name in first[:width]]
        if repeats := [line for line, row in rows[1:] if row == first and header is None]:
            notes.append(f"Skipped the repeated header on line {listing(repeats)} of {file.name}.")
        skipped = {rows[0][0], *repeats}
        if len(rows) > 2 and _is_units([row for _, row in rows[1:SAMPLE]], width):
            notes.append(f"Skipped the units on line {rows[1][0]} of {file.name}.")
            skipped.add(rows[1][0])
        rows = [(line, row) for line, row in rows if line not in skipped]
    if not rows:
        raise UserError(f"{file} has a header but no rows of data.")

    # Spreadsheets save their margins as columns with neither name nor content.
    columns: list[Column] = list(zip(*(row[:width] for _, row in rows), strict=False))
    used = [i for i, column in enumerate(columns) if any(column) or (names and names[i])]
    kept = slice(used[0], used[-1] + 1)
    if len(columns[kept]) < width and not names:
        notes.append(f"Empty columns at the edges of {file.name} are not counted.")
    return Table(file, names and names[kept], columns[kept], [line for line, _ in rows], notes)


def _without_remarks(file: Path, rows: list[Row]) -> tuple[list[Row], int, list[str]]:
    """Drop comments, titles, footnotes and a closing total. Return the rest, their width and a note."""
    width = Counter(len(row) for _, row in reversed(rows)).most_common(1)[0][0]
    usual = Counter(sum(map(bool, row)) for _, row in reversed(rows[:SAMPLE])).most_common(1)[0][0]

    def is_remark(row: list[str], most: int) -> bool:
        filled = [cell for cell in row if cell]
        return len(filled) <= min(most, usual // 2) and not numerals.is_number(filled[0])

    def is_total(row: list[str]) -> bool:
        return next(filter(None, row)).casefold().rstrip(":") in ("total", "totals", "grand total", "sum")

    kept = [(line, row) for line, row in rows if len(row) == width or not row[0].startswith("#")]
    start, end = 0, len(kept)
    while start < end - 1 and is_remark(kept[start][1], 3):
        start += 1
    while end > start + 1 and is_remark(kept[end - 1][1], 1):
        end -= 1
    if end > start + 1 and sum(is_total(row) for _, row in kept) == 1 and is_total(kept[end - 1][1]):
        end -= 1
    kept = kept[start:end]
    skipped = sorted({line for line, _ in rows} - {line for line, _ in kept})
    note = f"Skipped as a title, comment or total: line {listing(skipped)} of {file.name}."
    return kept, width, [note] if skipped else []


def _is_header(file: Path, rows: list[Row], width: int, label: object) -> bool:
    """Each column votes on whether its first cell is like the cells below."""
    line, first = rows[0]
    body = [row for _, row in rows if row != first]
    alike, odd = 0, []
    for i, cell in enumerate(first[:width]):
        below = [row[i].casefold() for row in body if row[i].casefold() not in numerals.NO_NUMBER]
        if cell.casefold() in numerals.NO_NUMBER:
            continue
        numeric = 2 * sum(map(numerals.is_number, below)) > len(below)
        numeric = numeric or (not below and numerals.is_number(cell))
        if numerals.is_number(cell) if numeric else cell.casefold() in below:
            alike += 1
        elif numeric or 2 * len(set(below)) <= len(below):
            odd.append(cell.casefold())
    counting = [cell for cell in first if cell.isdecimal()]  # pandas heads unnamed columns 0, 1, 2, ...
    if len(counting) == alike > 2 and counting == [str(i) for i in range(alike)]:
        return True
    if len(odd) > alike or str(label).casefold() in odd or not alike:
        return True
    if odd:
        raise at(
            file, line, "this could be a header or a row of data. Set data.header=true or data.header=false."
        )
    return False


def _is_units(rows: list[list[str]], width: int) -> bool:
    """Whether the first row holds only words, found nowhere below, and mostly over numbers."""
    first, *below = rows
    filled = [i for i in range(width) if first[i].casefold() not in numerals.NO_NUMBER]
    if any(numerals.is_number(first[i]) or any(row[i] == first[i] for row in below) for i in filled):
        return False
    return 2 * sum(numerals.is_number(below[0][i]) for i in filled) > len(filled)
