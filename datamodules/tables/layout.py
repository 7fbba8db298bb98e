"""Finding the table among a file's rows: past titles, blank rows and totals, with or without a header."""

import re
from collections.abc import Iterable
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow.compute as pc

from aebench.datamodules.files.labels import listing
from aebench.datamodules.files.text import at
from aebench.datamodules.schema import Dialect
from aebench.datamodules.tables import numerals
from aebench.datamodules.tables.table import CellGrid, NumberedRow, Table, distinct
from aebench.errors import UserError

SAMPLE = 200  # rows that decide a file's layout
TOTAL = r"(grand |sub-? ?)?totals?|sum|average|avg|mean|median"
ANNOTATION = "^#(group|datatype|default)$"  # InfluxDB writes these above each header
SPREAD = r"min(imum)?|max(imum)?|count|n|s\.?d|se|std\.? ?(dev)?|stdev|standard deviation|variance|\d\d%"


def from_rows(file: Path, source: Iterable[NumberedRow], dialect: Dialect, label: object = None) -> Table:
    """The name of the `label` column helps to tell whether there is a header."""
    grid, header = CellGrid(file, source), dialect.header
    written = np.flatnonzero(~grid.blank)
    if not len(written):
        raise UserError(f"{file} is empty.")
    rows, width = _without_remarks(
        grid, written[~grid.matching(written, 0, ANNOTATION)] if len(written) > 3 else written
    )
    first, top = grid[rows[0]], 0
    if len(first) == width - 1 and header is not False:
        # R writes no heading above its row names; other programs end only the data rows with a separator.
        if not grid.matching(rows[1:], width - 1, ".").any():
            width -= 1
        elif len(grid.column(rows[1:], 0).unique()) == len(rows) - 1:
            top = not any(map(numerals.is_number, first))
            first, header = [""] * top + first, top or header
    for row in rows[top:][grid.widths[rows[top:]] != width]:
        if grid.widths[row] < width or any(grid[row][width:]):
            advice = (
                "Mend the row, quote text that holds the separator, or set data.separator or data.skip_rows."
            )
            raise at(
                file, grid.lines[row], f"{grid.widths[row]} cells where most rows have {width}. {advice}"
            )

    names, repeats, sample = None, rows[:0], [grid[row][:width] for row in rows[1:SAMPLE]]
    line, first = grid.lines[rows[0]], first[:width]
    if _is_header(file, line, first, sample, label) if header is None else header:
        names = [*map(title, first)]
        notes = [f"Line {line} of {file.name} is taken as the header."]
        written, rows = written[written != rows[0]], rows[1 + (len(sample) > 1 and _is_units(sample)) :]
        repeats = rows[: len(rows) * (header is None or not all(map(numerals.is_number, first)))]
        for place, name in enumerate(first):
            repeats = repeats[np.asarray(pc.equal(grid.column(repeats, place), name))]
        rows = rows[~np.isin(rows, repeats)]
    else:
        notes = [f"No header is taken from {file.name}: line {line} is data (see data.header)."]
    rows, doubtful = _without_totals(grid, rows, width) if len(rows) else rows, rows[:0]
    if dialect.known_width:  # whoever knows the columns decides which of the doubtful rows are data
        below = np.flatnonzero((grid.widths >= width) & (grid.lines > line * bool(names)))
        doubtful = np.setdiff1d(below[~grid.matching(below, 0, ANNOTATION)], [*rows, *repeats])
        rows, doubtful = np.union1d(rows, doubtful), doubtful[~grid.blank[doubtful]]
    if not len(rows):
        raise UserError(f"{file} has a header but no rows of data.")
    notes += skipping(file, grid.lines[written[~np.isin(written, rows)]])

    # Spreadsheets save their margins as columns with neither name nor content.
    columns = [grid.column(rows, place) for place in range(width)]
    used = [i for i, cells in enumerate(columns) if (names and names[i]) or pc.max(cells).as_py()]
    kept = slice(None) if not names and width <= (dialect.known_width or 0) else slice(used[0], used[-1] + 1)
    if len(columns[kept]) < width and not names:
        notes.append(f"Empty columns at the edges of {file.name} are not counted.")
    doubtful = np.searchsorted(rows, doubtful)
    return Table(file, names and names[kept], columns[kept], grid.lines[rows], notes, doubtful=doubtful)


def title(cell: str) -> str:
    return " ".join(cell.removeprefix("# ").split())


def is_plain(rows: list[list[str]]) -> bool:
    """Whether a few rows are a header and data alone, so that no table need be looked for among them."""
    return (
        1 < len(rows) <= SAMPLE
        and all(rows[0])
        and all(
            len(row) == len(rows[0])
            and row != rows[0]
            and any(map(numerals.is_number, row))
            and not re.search(TOTAL, " ".join(row), re.I)
            for row in rows[1:]
        )
    )


def skipping(file: Path, lines: np.ndarray) -> list[str]:
    note = "Skipped as titles, units, headers, remarks or totals"
    return [f"{note}: line {listing(lines.tolist())} of {file.name}."] if len(lines) else []


def _without_remarks(grid: CellGrid, rows: np.ndarray) -> tuple[np.ndarray, int]:
    """Drop comments, titles and footnotes. Return the rest, and their usual width."""
    width = mode(grid.widths[rows[::-1]].tolist())
    counts = [sum(map(bool, grid[row])) for row in rows[:SAMPLE][::-1]]
    usual, fullest = mode(counts), max(counts)

    def is_remark(row: int, most: int, full: int) -> bool:
        """Words in at most `most` cells, and in at most half as many as a `full` row has."""
        filled = [cell for cell in grid[row] if cell]
        return len(filled) <= min(most, full // 2) and not numerals.is_number(filled[0])

    def is_title(row: int, below: np.ndarray) -> bool:
        """In an outage most rows hold only their time, so a lone cell is compared with the fullest row."""
        lone = is_remark(row, 1, fullest) and grid[row][0] != ""
        return is_remark(row, 3, usual) or (lone and not is_data(row, below[:SAMPLE]))

    def is_data(row: int, others: np.ndarray) -> bool:
        """A time, id or category like those of the `others`, whose other cells are empty."""
        place, cell = next(item for item in enumerate(grid[row]) if item[1])
        forms = {re.sub(r"\d+", "0", other) for other in grid.column(others[-SAMPLE:], place).to_pylist()}
        return grid.widths[row] == width and re.sub(r"\d+", "0", cell) in forms

    rows = rows[(grid.widths[rows] == width) | ~grid.matching(rows, 0, "^#")]
    start, end = 0, len(rows)
    while start < end - 1 and is_title(rows[start], rows[start + 1 :]):
        start += 1
    while end > start + 1 and is_remark(rows[end - 1], 1, usual):
        end -= 1
    while end < len(rows) and is_data(rows[end], rows[start:end]):
        end += 1
    return rows[start:end], width


def _without_totals(grid: CellGrid, rows: np.ndarray, width: int) -> np.ndarray:
    """Drop closing rows that are named as statistics, and rows that add up those above them."""

    def word(row: int) -> tuple[int, str]:
        words = (item for item in enumerate(grid[row]) if item[1] and not numerals.is_number(item[1]))
        return next(words, (0, ""))

    def heading(row: int) -> str:
        return word(row)[1].casefold().partition(" (")[0].rstrip(":.")

    def is_own(row: int) -> bool:
        """A word that other rows have too is a category."""
        place, cell = word(row)
        return pc.sum(pc.equal(grid.column(rows, place), cell)).as_py() == 1

    def adds_up(row: int, others: np.ndarray) -> bool:
        proofs = 0
        for place, cell in enumerate(grid[row][:width]):
            if numerals.is_number(cell):
                cells, codes = distinct(grid.column(others, place))
                values = np.nan_to_num(numerals.parse(cells, "," if "," in cell[-3:] else ".")[0][codes])
                if not np.isclose(values.sum(), numerals.value(cell), rtol=1e-3):
                    return False
                proofs += int(np.count_nonzero(values) > 1)
        return proofs > ("total" not in heading(row))

    end = len(rows)
    while end > 1 and re.fullmatch(f"{TOTAL}|{SPREAD}", heading(rows[end - 1])) and is_own(rows[end - 1]):
        end -= 1
    if not any(re.fullmatch(TOTAL, heading(row)) for row in rows[end:]) and end > len(rows) - 2:
        end = len(rows)  # Max alone may be a name
    totals, start = list(range(end, len(rows))), 0
    named = np.flatnonzero(grid.matching(rows[:end], 0, "total") | grid.matching(rows[:end], 1, "total"))
    for i in map(int, named[:SAMPLE]):
        if adds_up(rows[i], rows[start:i] if i else np.delete(rows, [*totals, *named.tolist()])):
            totals, start = [*totals, i], i + 1
    rows = np.delete(rows, totals)
    # In any language: a sum near the end, with the rows after it unless one starts with a number.
    for i in range(len(rows) - 1, max(4, len(rows) - 4), -1):
        if (i >= 10 or heading(rows[i])) and adds_up(rows[i], rows[:i]):
            return rows[:i]
        if numerals.is_number(grid[rows[i]][0]):
            break
    return rows


def _is_header(file: Path, line: int, first: list[str], sample: list[list[str]], label: object) -> bool:
    """Each column votes on whether its first cell is like the cells below."""
    body = [row for row in sample if row != first]
    alike, odd = 0, 0
    for i, cell in enumerate(first):
        below = [row[i].casefold() for row in body if row[i].casefold() not in numerals.NO_NUMBER]
        if cell.casefold() in numerals.NO_NUMBER:
            continue
        numeric = 2 * sum(map(numerals.is_number, below)) > len(below)
        numeric = numeric or (not below and numerals.is_number(cell))
        if numerals.is_number(cell) if numeric else cell.casefold() in below:
            alike += 1
        elif cell.casefold() == str(label).casefold():
            return True
        else:
            odd += numeric or 2 * len(set(below)) <= len(below)
    counting = [cell for cell in first if cell.isdecimal()]  # pandas heads unnamed columns 0, 1, 2, ...
    if len(counting) == alike > 2 and counting == [str(i) for i in range(alike)]:
        return True
    if odd > alike or not alike or _is_axis(first, body):
        return True
    if odd:
        raise at(
            file, line, "this could be a header or a row of data. Set data.header=true or data.header=false."
        )
    return False


def _is_axis(first: list[str], body: list[list[str]]) -> bool:
    """Whether the first row's numbers run one way, like wavelengths or years, and unlike those below."""
    places = [i for i, cell in enumerate(first) if numerals.is_number(cell)][:SAMPLE]
    fewest = 3 if len(places) == len(first) else 2  # a word beside them is some evidence too
    if len(body) < 5 or len(places) < fewest:
        return False
    numbers = np.ma.masked_invalid([[numerals.value(row[i]) for i in places] for row in (first, *body)])
    axis, below, steps = numbers[0], numbers[1:], np.diff(numbers)
    # A few numbers are often evenly spaced by chance, unless they are whole and exactly so.
    slack = 0.05 if len(places) > 4 else 1e-9 * (numbers.data == numbers.data.round()).all(1)
    even = np.ptp(steps.data, axis=1) < slack * np.abs(steps.data[:, 0])
    far = np.abs(axis - below.mean(0)) > 3 * (below.max(0) - below.min(0))
    if abs(np.sign(steps[0]).sum()) < len(places) - 1:
        return False
    only_even = len(places) > fewest and even[0] and not even[1:].any()
    return bool(far.filled(False).all() or (only_even and (below == axis).mean() < 0.02))


def _is_units(rows: list[list[str]]) -> bool:
    """Whether the first row holds only words, found nowhere below, and mostly over numbers."""
    first, *below = rows
    filled = [i for i, cell in enumerate(first) if cell.casefold() not in numerals.NO_NUMBER]
    if any(numerals.is_number(first[i]) or any(row[i] == first[i] for row in below) for i in filled):
        return False
    return 2 * sum(numerals.is_number(below[0][i]) for i in filled) > len(filled)
