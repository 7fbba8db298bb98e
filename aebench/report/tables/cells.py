"""Tables as plain cells, which each format spells in its own way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

Mark = Literal["", "best", "tied"]


@dataclass(frozen=True)
class Cell:
    text: str
    mark: Mark = ""
    spread: str = ""  # a standard deviation
    unit: str = ""  # of the scores that it heads
    method: str | None = None  # whose colour it wears
    asides: Sequence[str] = ()  # published figures
    words: bool = False  # set flush left


@dataclass(frozen=True)
class ResultTable:
    """A table whose first column names its lines."""

    stem: str  # of its file and label
    title: str
    headers: list[Cell]
    lines: list[list[Cell]]
    notes: list[str] = field(default_factory=list)  # the first belongs in a caption
    warnings: list[str] = field(default_factory=list)
    corner: str = ""  # the first header once it is turned; "" if it cannot be
    footer: bool = False  # the last line sums up the others

    def turned(self) -> "ResultTable":
        headers, *lines = map(list, zip(self.headers, *self.lines, strict=True))
        headers[0] = Cell(self.corner)
        return replace(self, headers=headers, lines=lines, corner=self.headers[0].text, footer=False)

    def upright(self) -> "ResultTable":
        """Turned, if that makes it much narrower."""
        return self.turned() if self.corner and len(self.headers) > max(8, 2 * len(self.lines) + 1) else self

    def blocks(self, parts: int) -> list["ResultTable"]:
        """Cut into narrower tables, each with the first column."""
        ends = [1 + math.ceil(i * (len(self.headers) - 1) / parts) for i in range(parts + 1)]

        def cut(line: list[Cell], i: int) -> list[Cell]:
            return [line[0], *line[ends[i] : ends[i + 1]]]

        return [
            replace(self, headers=cut(self.headers, i), lines=[cut(line, i) for line in self.lines])
            for i in range(parts)
        ]


def cells(*texts: object) -> list[Cell]:
    return [Cell(str(text)) for text in texts]
