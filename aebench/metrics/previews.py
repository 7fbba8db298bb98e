"""Picking the test rows and codes that a report shows."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.scaling import Scaler
from aebench.metrics.predictions import Predictions
from aebench.spec.preview import CodeMap, Example, Preview

# The most that is kept, so that a preview stays at a few kB.
COLUMNS, STEPS, LETTERS, SIDE, CODES = 100, 500, 60, 32, 250
SEARCHED = 500  # rows among which the typical ones are sought
CANDIDATES = 24  # of those, the ones kept in reserve
ALIKE = 0.2  # the median column's spread over the largest, above which columns seem to share a unit
SMALL_IMAGE = 1024  # values, up to which more rows are shown


@torch.no_grad()
def rebuilt_rows(found: Predictions, members: Sequence[int], *, filled: bool = False) -> list[Preview]:
    """For each of `members`, which share a split: typical rows, and the row that it rebuilds worst.

    Typical rows follow from the data alone, so that every method shows the same ones. With `filled`, the
    cells that are scored are those that were hidden from the model.
    """
    dataset, (split, scaler) = found.loader.dataset, found.loader.member_splits[members[0]]
    rows = getattr(split, found.part)
    spread = spread_of(dataset, rows)
    unit = _unit(dataset, spread)
    candidates = _by_typicality(dataset, rows, unit)
    seen: dict[int, tuple[np.ndarray, np.ndarray]] = {}  # by place: the scored cells, and members' outputs
    errors, start = np.full((len(members), len(rows)), -np.inf), 0
    for batch in found.loader.part(found.part):
        truth, outputs = (
            part[list(members), : len(rows) - start].cpu().numpy() for part in found.pair(batch)
        )
        scored, stop = np.isfinite(truth[0]), start + truth.shape[1]
        squares = np.square((outputs - truth) / unit).sum(-1, where=scored)
        np.divide(squares, scored.sum(-1), out=errors[:, start:stop], where=scored.any(-1))
        for place in {*candidates, *errors.argmax(1)} & set(range(start, stop)):
            seen[place] = scored[place - start], outputs[:, place - start].copy()
        start = stop

    usable = [place for place in candidates if seen[place][0].any()]
    count = 3 if dataset.kind == "image" and dataset.x.shape[1] <= SMALL_IMAGE else 2
    typical = _of_several_classes(dataset, rows, usable)[:count]

    def shown(member: int, place: int, channel: int | None) -> dict:
        scored, outputs = seen[place]
        output = scaler.in_own_units(outputs[member], dataset, rows[place])
        own = example(dataset, rows[place], output, spread, scored if filled else None, channel)
        return replace(own, worst=channel is None).stored()

    return [
        {"examples": [*map(partial(shown, member), typical, range(count)), shown(member, int(worst), None)]}
        for member, worst in enumerate(errors.argmax(1))
    ]


def _evenly(rows: np.ndarray, most: int) -> np.ndarray:
    """Places in `rows`, as `Loader.sample` picks them."""
    count = min(most, len(rows))
    return np.arange(count) * len(rows) // count


def _by_typicality(dataset: Dataset, rows: np.ndarray, unit: np.ndarray | float) -> list[int]:
    """The places of the rows whose distance from the mean is nearest to the median distance."""
    places = _evenly(rows, SEARCHED)
    x = np.ma.masked_invalid(dataset.x[rows[places]] / unit)
    distances = np.linalg.norm((x - x.mean(0)).filled(0), axis=1)
    return places[np.argsort(np.abs(distances - np.median(distances)), kind="stable")[:CANDIDATES]].tolist()


def _of_several_classes(dataset: Dataset, rows: np.ndarray, places: list[int]) -> list[int]:
    """The same places, with the first of each class in front."""
    if dataset.y is None:
        return places
    firsts = np.sort(np.unique(dataset.y[rows[places]], return_index=True)[1])
    return list(dict.fromkeys([*(places[i] for i in firsts), *places]))


def spread_of(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return Scaler.fit(dataset.x[rows[_evenly(rows, SEARCHED)]], "standard", "table").scale


def _unit(dataset: Dataset, spread: np.ndarray) -> np.ndarray | float:
    """Of the errors that pick the worst row: the data's own, unless its columns differ much in size."""
    sizes = spread.reshape(dataset.shape[0], -1).mean(1)
    alike = dataset.kind == "image" or np.median(sizes) > ALIKE * sizes.max()
    return 1.0 if alike else np.repeat(sizes, len(spread) // len(sizes))


def _label(dataset: Dataset, row: int) -> str:
    return "" if dataset.y is None or dataset.y[row] < 0 else dataset.classes[dataset.y[row]]


def example(
    dataset: Dataset,
    row: int,
    output: np.ndarray,
    spread: np.ndarray,
    hidden: np.ndarray | None = None,
    channel: int | None = None,
) -> Example:
    """`output`, `spread` and `hidden` are (feature,). With no `channel`, a series shows its worst part."""
    layers = [dataset.x[row], output, *([] if hidden is None else [hidden])]
    cells = np.stack(layers).astype(float).reshape(len(layers), *dataset.shape)  # given, output, hidden
    made = partial(Example, row=int(row), label=_label(dataset, row))

    def named(cut: np.ndarray) -> dict[str, Any]:
        return dict(zip(("given", "output", "hidden"), cut, strict=False))

    if dataset.kind == "table":
        names = dataset.columns or tuple(map(str, range(len(output))))
        return made("table", **named(cells[:, :COLUMNS]), scale=spread[:COLUMNS], names=names[:COLUMNS])
    if dataset.kind == "image":
        step, channels = math.ceil(max(dataset.shape[1:]) / SIDE), 3 if dataset.shape[0] == 3 else 1
        return made("image", **named(cells[:, :channels, ::step, ::step]))

    misses = np.nan_to_num(np.abs(cells[1] - cells[0]))  # (channel, step)
    misses /= spread.reshape(dataset.shape).mean(1, keepdims=True)
    length = min(LETTERS if dataset.alphabet else STEPS, dataset.shape[1])
    if channel is None:
        channel = int(np.square(misses).sum(1).argmax())
        centre = int(misses[channel].argmax())
    else:
        channel, centre = channel % dataset.shape[0], dataset.shape[1] // 2
    start = min(max(0, centre - length // 2), dataset.shape[1] - length)
    cells = cells[..., start : start + length]
    if dataset.alphabet:
        letters = np.stack([*(_letters(own, dataset.alphabet) for own in cells[:2]), *cells[2:].max(1)])
        return made("letters", **named(letters), names=tuple(dataset.alphabet), start=start)
    return made("series", **named(cells[:, channel]), names=(_channel_name(dataset, channel),), start=start)


def _channel_name(dataset: Dataset, channel: int) -> str:
    if dataset.log and dataset.schema and len(dataset.schema.features) == dataset.shape[0]:
        return dataset.schema.features[channel]
    return f"channel {channel}" * (dataset.shape[0] > 1)


def _letters(values: np.ndarray, alphabet: str) -> np.ndarray:
    """From one-hot (letter, place), or evenly spaced levels (1, place), to each nearest letter's number."""
    if len(values) > 1:
        return np.where(np.sort(values, 0)[-1] > np.sort(values, 0)[-2], values.argmax(0), np.nan)
    return (values[0].clip(0, 1) * (len(alphabet) - 1)).round()


@torch.no_grad()
def code_maps(found: Predictions, members: Sequence[int]) -> list[Preview]:
    """For each of `members`, which share a split. One with no code, or a constant one, gets nothing."""
    dataset, (split, _) = found.loader.dataset, found.loader.member_splits[members[0]]
    rows = getattr(split, found.part)
    places, parts, start = _evenly(rows, CODES), [], 0
    for batch in found.loader.part(found.part):
        own = places[(start <= places) & (places < start + batch.x.shape[1])] - start
        start += batch.x.shape[1]
        if len(own):
            observed = None if batch.observed is None else batch.observed[:, own]
            cut = batch._replace(x=batch.x[:, own], observed=observed)
            parts.append(found.model.on(cut, found.model.encode)[list(members)].double().cpu().numpy())
    names = [_label(dataset, row) for row in rows[places]]
    classes = tuple(name for name in (*dataset.classes, "") if name in names)
    labels = np.array([classes.index(name) for name in names])
    maps = [code_map(codes, labels, classes) for codes in np.concatenate(parts, 1)]
    return [{"codes": own.stored()} if own else {} for own in maps]


def code_map(codes: np.ndarray, labels: np.ndarray, classes: tuple[str, ...]) -> CodeMap | None:
    if not np.isfinite(codes).all() or not np.ptp(codes, axis=0).any():
        return None
    left, sizes, _ = np.linalg.svd(codes - codes.mean(0), full_matrices=False)
    points = np.zeros((len(codes), 2))
    points[:, : min(2, len(sizes))] = (left * sizes)[:, :2]
    # A component's sign is arbitrary. With the first class on the low side, methods' maps look alike.
    points *= np.where(points[labels == 0].sum(0) > 0, -1, 1)
    return CodeMap(
        points, labels, classes, round(float(np.square(sizes[:2]).sum() / np.square(sizes).sum()), 3)
    )
