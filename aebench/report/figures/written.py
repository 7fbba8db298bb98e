"""Rows that are read rather than drawn: a sequence's letters, and a table's numbers in their own units."""

import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aebench.report.figures.panels import is_column, shortened
from aebench.report.figures.style import INK
from aebench.report.numbers import number
from aebench.spec.preview import Example

LINE, NUMBER, MONOSPACED = 0.15, 0.56, 0.069  # inches: of a line, of a number, and of an 8-point letter
FEW_COLUMNS = 12
VISIBLE = 0.03  # the share of a shared axis that a usual column must span, or it would look flat


class Passage(NamedTuple):
    """One row, followed by each of these methods' output for it."""

    heading: str
    examples: dict[str, Example]

    @property
    def row(self) -> Example:
        return next(iter(self.examples.values()))


def is_written(examples: Sequence[Example]) -> bool:
    """A table is drawn as a line only if it has many columns, and they can share an axis."""
    first = examples[0]
    if first.scale is None:
        return first.kind == "letters"
    values = np.concatenate([own.given for own in examples])
    reach = np.nanmax(values) - np.nanmin(values)
    return len(first.given) <= FEW_COLUMNS or bool(np.median(first.scale) < VISIBLE * reach)


def written_figure(passages: Sequence[Passage], width: float) -> Figure:
    letters = passages[0].row.kind == "letters"
    left, top = 0.8 if is_column(width) else 1.15, 0.04 if letters else 0.42
    lines = sum(len(passage.examples) + 2.4 for passage in passages)
    figure = Figure(figsize=(width, height := top + lines * LINE))
    ax = figure.add_axes((left / width, 0, 1 - (left + 0.04) / width, 1 - top / height))
    ax.set_axis_off()
    room = int((width - left - 0.04) / (MONOSPACED if letters else NUMBER))
    columns = np.arange(room) if letters else _worst_columns(passages, room)
    ax.set(xlim=(0, room), ylim=(lines, 0))
    for x, column in enumerate(() if letters else columns):
        name = textwrap.fill(
            passages[0].row.names[column].replace("_", " "), 10, max_lines=3, placeholder="…"
        )
        ax.text(x + 0.5, 0, name, ha="center", va="bottom", size=7, linespacing=1)
    y, margin = 0.7, -left * room / (width - left - 0.04) * 0.97
    for passage in passages:
        heading, row = passage.heading, passage.row
        if letters:
            columns = np.arange(len(row.given))[max(0, len(row.given) - room) // 2 :][:room]
            heading += f", from letter {row.start + columns[0] + 1}" * bool(row.start + columns[0])
        ax.text(margin, y, heading, size=8, weight="bold", va="center")
        for name, own in [("data", None), *passage.examples.items()]:
            y += 1
            short = shortened(name, int(left / 0.066) - 1)
            ax.annotate(short, (0, y), (-4, 0), textcoords="offset points", ha="right", va="center", size=8)
            (_letters if letters else _numbers)(ax, y, row, own, columns)
        y += 1.4
    return figure


def _misses(example: Example) -> np.ndarray:
    assert example.scale is not None
    return np.nan_to_num(np.abs(example.output - example.given) / example.scale)


def _worst_columns(passages: Sequence[Passage], most: int) -> np.ndarray:
    """Those with the largest errors, in the table's order."""
    total = np.sum([_misses(own) for passage in passages for own in passage.examples.values()], 0)
    return np.sort(np.argsort(-total, kind="stable")[:most])


def _numbers(ax: Axes, y: float, row: Example, output: Example | None, columns: np.ndarray) -> None:
    assert row.scale is not None
    for x, column in enumerate(columns):
        if output and output.hidden is not None and not output.hidden[column]:
            continue
        value = (output.output if output else row.given)[column]
        # Enough digits to show a difference of a tenth of the column's spread.
        digits = int(np.clip(np.log10(abs(np.nan_to_num(value)) / row.scale[column] + 1e-9) + 3, 3, 7))
        words = number(value if abs(value) > 1e-4 * row.scale[column] or np.isnan(value) else 0, digits)
        if output:
            depth = 0.55 * min(1, _misses(output)[column] / 2)
            ax.fill_between(
                [x + 0.03, x + 0.97], y - 0.48, y + 0.44, color="#D55E00", alpha=depth, linewidth=0
            )
        ax.text(
            x + 0.9,
            y,
            words.replace("-", "−"),
            ha="right",
            va="center",
            size=7.5,
            weight="normal" if output else "bold",
        )


def _letters(ax: Axes, y: float, row: Example, output: Example | None, columns: np.ndarray) -> None:
    def spelled(numbers: np.ndarray) -> np.ndarray:
        return np.array(["N" if np.isnan(n) else row.names[round(n)] for n in numbers[columns]])

    given = spelled(row.given)
    own = spelled(output.output) if output else given
    if output and output.hidden is not None:
        own = np.where(output.hidden[columns] > 0.5, own, " ")
    font: dict[str, Any] = {"family": "DejaVu Sans Mono", "size": 8, "va": "baseline"}
    ax.text(
        0, y + 0.25, "".join(np.where(own == given, own, " ")), color="#8A8A8A" if output else INK, **font
    )
    ax.text(0, y + 0.25, "".join(np.where(own == given, " ", own)), color="#B3261E", weight="bold", **font)
