"""The rules that turn series with gaps, unequal lengths or several channels into rows of one width."""

from collections.abc import Sequence

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import labels, series_formats
from aebench.datamodules.files.text import File, at
from aebench.datamodules.tables import numerals
from aebench.errors import UserError, one_of

MAX_CELLS = 1_000_000_000  # after padding: 4 GB

RaggedSeries = Sequence[Sequence[np.ndarray]] | np.ndarray


def from_files(
    name: str,
    train: File,
    test: File | None = None,
    *,
    gaps: str,
    lengths: str,
    merge: bool = True,
    unlabelled: labels.Unlabelled = labels.DROPPED,
) -> Dataset:
    """Read a training file and an optional test file."""
    found = series_formats.parse(train)
    test_start = None
    if test is not None:
        test_start, first = len(found), found[0]
        found += series_formats.parse(test)
        other = found[test_start]
        if len(other.channels) != len(first.channels):
            raise at(
                test, other.line, f"{len(other.channels)} channels, but {train} has {len(first.channels)}."
            )
        if (other.label is None) != (first.label is None):
            raise UserError(f"Only one of {train} and {test} has class labels.")
        widths = [{len(s.channels[0]) for s in part} for part in (found[:test_start], found[test_start:])]
        if len(widths[0]) == len(widths[1]) == 1 and widths[0] != widths[1] and not _padded(found):
            raise at(
                test,
                other.line,
                f"{widths[1].pop()} values, but the series in {train} have {widths[0].pop()}.",
            )
    names = None if found[0].label is None else unlabelled.blanked(series.label for series in found)
    if names and None in names and not unlabelled.keep:
        test_start = test_start and test_start - names[:test_start].count(None)
        found = [series for series, name in zip(found, names, strict=True) if name is not None]
        names = [name for name in names if name is not None]
        if test_start in (0, len(found)) or not found:
            raise UserError(f"A part of {name} has no series with a label.")
    return assemble(
        name,
        [series.channels for series in found],
        names,
        test_start,
        gaps=gaps,
        lengths=lengths,
        merge=merge,
    )


def assemble(
    name: str,
    rows: RaggedSeries,
    row_labels: Sequence[object] | None,
    test_start: int | None,
    *,
    gaps: str,
    lengths: str,
    merge: bool = True,
    steps: int | None = None,
) -> Dataset:
    """Lay out series, each a list of channels. Missing values at the end of a series count as padding."""
    one_of("data.gaps", gaps, ("mask", "interpolate"))
    one_of("data.lengths", lengths, ("pad", "resample"))
    sizes = np.array([max(map(_length, channels)) for channels in rows])
    if not sizes.all() and not steps:
        raise UserError(f"Series {sizes.argmin() + 1} of {name} has no values.")
    shape = (len(rows[0]), steps or int(sizes.max()))
    if sizes.max() > shape[1] and lengths == "pad":
        raise UserError(
            f"Series {sizes.argmax() + 1} of {name} has {sizes.max()} steps, but the model takes {steps}."
        )
    if len(rows) * shape[0] * shape[1] > MAX_CELLS:
        raise UserError(
            f"{name} has {len(rows)} series of up to {shape[1]} steps; the limit is {MAX_CELLS:,} values."
        )

    precise = any(numerals.need_float64(np.concatenate(channel)) for channel in zip(*rows, strict=True))
    x = np.full((len(rows), *shape), np.nan, dtype=np.float64 if precise else np.float32)
    missing = 0
    for row, channels, size in zip(x, rows, sizes, strict=True):
        for target, channel in zip(row, channels, strict=True):
            values = np.full(size, np.nan, x.dtype)
            values[: len(channel)] = channel[:size]
            gap = np.isnan(values)
            missing += int(gap.sum())
            if gaps == "interpolate" and gap.any() and not gap.all():
                values[gap] = np.interp(np.flatnonzero(gap), np.flatnonzero(~gap), values[~gap])
            if lengths == "resample" and size not in (0, shape[1]):
                values = np.interp(np.linspace(0, size - 1, shape[1]), np.arange(size), values)
            target[: len(values)] = values

    masked = "filled with the training mean of their time step and not scored"
    notes = []
    if shape[0] > 1:
        notes.append(f"{shape[0]} channels of {shape[1]} steps are laid end to end.")
    if missing:
        notes.append(f"Missing values, {masked if gaps == 'mask' else 'interpolated linearly'}: {missing}.")
    if sizes.min() < shape[1]:
        rule = f"padded; the added steps are {masked}" if lengths == "pad" else "stretched linearly"
        notes.append(f"Lengths run from {sizes.min()} to {shape[1]}. Shorter series are {rule}.")
    y, classes, rare = labels.encode(row_labels, test_start, merge=merge)
    return Dataset(
        name, x.reshape(len(x), -1), y, "series", shape, classes, test_start, notes=(*notes, *rare)
    )


def _length(channel: np.ndarray) -> int:
    present = np.flatnonzero(~np.isnan(channel))
    return int(present[-1]) + 1 if len(present) else 0


def _padded(found: list[series_formats.Series]) -> bool:
    """Files of unequal series may each be padded to their own longest."""
    return any(_length(series.channels[0]) < len(series.channels[0]) for series in found)
