"""What a record keeps of its test rows, so that a report can show them without the data or the weights."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Literal, Self

import numpy as np

Preview = dict[str, Any]  # as JSON holds it: "examples" and "codes", each only if there are any
MISSING = 255  # the byte of a missing value; the others are evenly spaced levels


def stored_array(array: np.ndarray) -> Any:
    """One byte a value, which is as fine as a small figure can show."""
    known = np.isfinite(array)
    low, high = (float(end(array[known])) if known.any() else 0.0 for end in (np.min, np.max))
    levels = np.where(known, np.round((array - low) / (high - low or 1) * (MISSING - 1)), MISSING)
    text = base64.b64encode(levels.astype(np.uint8).tobytes()).decode()
    return {"shape": list(array.shape), "low": low, "high": high, "levels": text}


def stored_numbers(array: np.ndarray) -> Any:
    """For values that are printed, or that each have a unit of their own."""
    return [float(f"{value:.6g}") if np.isfinite(value) else None for value in array]


def read_array(stored: Any) -> np.ndarray:
    if isinstance(stored, list):
        return np.array(stored, dtype=float)
    levels = np.frombuffer(base64.b64decode(stored["levels"]), np.uint8).reshape(stored["shape"])
    values = stored["low"] + levels * ((stored["high"] - stored["low"]) / (MISSING - 1))
    return np.where(levels == MISSING, np.nan, values)


@dataclass(frozen=True)
class Example:
    """A row and a model's output for it, in the data's own units, cut down to what a figure can show."""

    kind: Literal["table", "series", "image", "letters"]
    row: int  # its number in the data set, from 0
    label: str  # its class, or ""
    # A table's (column,), one channel's (step,), an image's (channel, height, width) or letters' (place,).
    given: np.ndarray
    output: np.ndarray
    hidden: np.ndarray | None = None  # 1 in the cells that the model had to fill
    scale: np.ndarray | None = None  # the spread of each of a table's columns
    names: tuple[str, ...] = ()  # a table's columns, the channel that is shown, or the alphabet
    start: int = 0  # the first step that is shown
    worst: bool = False

    def stored(self) -> dict[str, Any]:
        keep = stored_numbers if self.kind == "table" else stored_array
        found = {own.name: value for own in fields(self) if (value := getattr(self, own.name)) is not None}
        return {name: keep(v) if isinstance(v, np.ndarray) else v for name, v in found.items()}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        arrays = {
            key: read_array(stored[key]) for key in ("given", "output", "hidden", "scale") if key in stored
        }
        own: dict[str, Any] = {**stored, **arrays, "names": tuple(stored["names"])}
        return cls(**own)


@dataclass(frozen=True)
class CodeMap:
    """The codes of some test rows, along their first two principal components."""

    points: np.ndarray  # (row, 2)
    labels: np.ndarray  # (row,), indexing `classes`
    classes: tuple[str, ...]  # "" stands for rows with no class
    share: float  # of the codes' variance that the points keep

    def stored(self) -> dict[str, Any]:
        axes = [stored_array(axis) for axis in self.points.T]
        return {"axes": axes, "labels": self.labels.tolist(), "classes": self.classes, "share": self.share}

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any]) -> Self:
        points = np.column_stack([read_array(axis) for axis in stored["axes"]])
        return cls(points, np.array(stored["labels"]), tuple(stored["classes"]), stored["share"])
