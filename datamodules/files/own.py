"""Rows that a user's own code gives: an array, (x, y), a torch Dataset or a LightningDataModule."""

import inspect
import math
import random
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import ExitStack, contextmanager, suppress
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aebench.datamodules.dataset import Dataset, Kind
from aebench.datamodules.files.groups import together
from aebench.datamodules.tables import numerals
from aebench.errors import UserError
from aebench.spec.flat import canonical, text

KINDS: tuple[Kind, ...] = ("table", "series", "image")  # by the number of a row's axes
MAX_VALUES = 1_000_000_000
BATCH = 256


class PartArrays(NamedTuple):
    x: np.ndarray
    y: np.ndarray | None
    columns: tuple[str, ...] = ()


def read(*, name: str, _target_: str, **arguments: Any) -> Dataset:
    """The target runs under a fixed seed, so that its random splits and draws are the same in each worker."""
    try:
        target = resolve_name(_target_)
    except (ImportError, AttributeError, ValueError) as error:
        raise UserError(f"Cannot import {_target_}, the _target_ of data={name}: {error}") from None
    try:
        with suppress(ValueError):  # some compiled functions have no signature
            inspect.signature(target).bind(**arguments)
    except TypeError as error:
        raise UserError(f"The keys of data={name} do not match {_target_}: {error}.") from None
    with seeded():
        return dataset_of(target(**arguments), f"own/{name}")


def dataset_of(source: Any, name: str) -> Dataset:
    notes: list[str] = []
    parts = parts_of(source, notes)
    x = np.concatenate([part.x for part in parts.values()]) if len(parts) > 1 else parts["train"].x
    if not 2 <= x.ndim <= 4 or len(x) < 3 or not x.size:
        raise UserError(
            f"{name} has the shape {x.shape}. It needs three or more rows, each of them (feature,), "
            "(channel, time) or (channel, height, width)."
        )
    if x.dtype == np.uint8 and x.ndim == 4:
        x = x / np.float32(255)
        notes.append("Pixels of 8 bits were divided by 255.")
    try:
        values = np.ascontiguousarray(numerals.narrowed(x.reshape(len(x), -1)))
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{name} must hold numbers: {error}. A table with text is read by data=file."
        ) from None
    if np.isinf(values).any():
        raise UserError(f"{name} holds an infinite value. Mark a missing one by NaN.")
    y, classes = _labels([part.y for part in parts.values()], len(x), name, notes)
    tested = "test" in parts
    dataset = Dataset(
        name,
        values,
        y,
        KINDS[x.ndim - 2],
        x.shape[1:],
        classes,
        test_start=len(x) - len(parts["test"].x) if tested else None,
        val_size=len(parts["val"].x) if tested and "val" in parts else None,
        columns=parts["train"].columns,
        notes=tuple(notes),
    )
    return together(dataset, repeats=True)


def parts_of(source: Any, notes: list[str]) -> dict[str, PartArrays]:
    """The training rows, and the validation and test rows if the source has its own."""
    if hasattr(source, "train_dataloader"):
        parts, room = {}, MAX_VALUES
        for part, loader in _loaders(source):
            parts[part] = _collect(loader, room)
            room -= parts[part].x.size
        if len({part.x.shape[1:] for part in parts.values()}) > 1:
            raise UserError("The data module's parts have rows of different shapes.")
        return _without_tested(parts, notes)
    if _is_torch_dataset(source):
        from torch.utils.data import DataLoader

        return {"train": _collect(DataLoader(source, BATCH), MAX_VALUES)}
    x, y = source if isinstance(source, tuple) and len(source) == 2 else (source, None)
    if isinstance(x, Mapping) or not isinstance(x, Sized):
        raise UserError(
            f"Expected an array, (x, y), a torch Dataset or a LightningDataModule, not {type(x).__name__}."
        )
    _refuse_beyond(math.prod(getattr(x, "shape", ())), MAX_VALUES)
    columns = tuple(map(str, x.columns)) if isinstance(x, pd.DataFrame) else ()
    return {"train": PartArrays(_array(x), None if y is None else _array(y), columns)}


def _without_tested(parts: dict[str, PartArrays], notes: list[str]) -> dict[str, PartArrays]:
    """Many modules validate on their test rows, on which nothing may be chosen."""
    if "val" not in parts or "test" not in parts:
        return parts
    val, tested = parts["val"], {row.tobytes() for row in parts["test"].x}
    kept = np.array([row.tobytes() not in tested for row in val.x])
    if kept.all():
        return parts
    notes.append(
        f"Warning: validation rows that are test rows too, and serve only as those: {(~kept).sum()}."
    )
    parts["val"] = PartArrays(val.x[kept], None if val.y is None else val.y[kept])
    return {name: part for name, part in parts.items() if len(part.x)}


def _is_torch_dataset(source: Any) -> bool:
    from torch.utils.data import Dataset as TorchDataset

    return isinstance(source, TorchDataset)


def _loaders(module: Any) -> Iterator[tuple[str, Any]]:
    from pytorch_lightning.utilities.exceptions import MisconfigurationException

    module.prepare_data()
    for stage, parts in (("fit", ("train", "val")), ("test", ("test",))):
        if stage == "test" and not _overrides(module, "test_dataloader"):
            return
        module.setup(stage)
        for part in parts:
            try:
                loader = getattr(module, f"{part}_dataloader")()
            except MisconfigurationException as error:
                if part == "train":
                    raise UserError(f"{type(module).__name__} has no training rows: {error}") from None
                continue
            for several in [loader] if isinstance(loader, list | tuple) and loader else []:
                if len(several) > 1:
                    raise UserError(f"{part}_dataloader gives {len(several)} loaders, and aebench takes one.")
                (loader,) = several
            if loader is not None and not isinstance(loader, list | tuple):
                yield part, _in_order(loader)


def _overrides(module: Any, hook: str) -> bool:
    from pytorch_lightning import LightningDataModule

    return hook in vars(module) or getattr(type(module), hook) is not getattr(LightningDataModule, hook)


def _in_order(loader: Any) -> Iterable[Any]:
    """Each row that the loader can draw, once: without its shuffling, weighting or dropped last batch."""
    from torch.utils import data

    if not isinstance(loader, data.DataLoader) or isinstance(loader.dataset, data.IterableDataset):
        return loader
    if loader.batch_sampler is None:  # its items are whole batches
        return loader
    sampler = getattr(loader.batch_sampler, "sampler", None)
    if isinstance(sampler, data.WeightedRandomSampler):
        rows: Iterable[int] = sampler.weights.nonzero().flatten().tolist()
    elif isinstance(sampler, data.RandomSampler | data.SequentialSampler):
        rows = range(len(sampler.data_source))
    else:
        drawn = sampler if sampler is not None else (row for batch in loader.batch_sampler for row in batch)
        rows = sorted({int(row) for row in drawn})
    return data.DataLoader(loader.dataset, BATCH, sampler=rows, collate_fn=loader.collate_fn)


def _collect(loader: Any, room: int) -> PartArrays:
    """A batch is rows, or a tuple of the rows and then their labels, or a dictionary of the two."""
    xs, ys, values = [], [], 0
    try:
        for batch in loader:
            items = _entries(batch) if isinstance(batch, Mapping) else batch
            x, *rest = items if isinstance(items, list | tuple) else [items]
            xs.append(_array(x))
            ys += [_array(y) for y in rest[:1]]
            values += xs[-1].size
            sampler = getattr(loader, "sampler", None)
            _refuse_beyond(len(sampler) * xs[0][0].size if isinstance(sampler, Sized) else values, room)
    except RuntimeError as error:
        if "equal size" not in str(error):
            raise
        raise UserError(f"All rows must have one shape: {error}") from None
    if not xs or len({x.shape[1:] for x in xs}) > 1:
        raise UserError("A part of the data has no rows, or rows of different shapes.")
    return PartArrays(np.concatenate(xs), np.concatenate(ys) if ys else None)


def _entries(batch: Mapping[str, Any]) -> list[Any]:
    """The rows are the entry with the most axes."""
    arrays = sorted(map(_array, batch.values()), key=lambda array: (-array.ndim, -array.size))
    if len(arrays) > 2:
        raise UserError(
            f"An item has the entries {', '.join(batch)}. Give only the row, or the row and its label."
        )
    return arrays


def _array(values: Any) -> np.ndarray:
    try:
        return np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except ValueError as error:
        raise UserError(f"All rows must have one shape: {error}") from None


def _refuse_beyond(values: int, room: int) -> None:
    if values > room:
        raise UserError(f"The data has more than {MAX_VALUES:,} values, which is the limit. Give fewer rows.")


def _labels(
    parts: list[np.ndarray | None], rows: int, name: str, notes: list[str]
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    given = [part for part in parts if part is not None]
    if len(given) < len(parts):
        return None, ()
    y = np.concatenate(given)
    if len(y) != rows:
        raise UserError(f"{name} has {rows} rows, but {len(y)} labels.")
    y = y.reshape(rows, -1)
    if y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(1) == 1).all():
        y = y.argmax(1, keepdims=True)
    if y.shape[1] > 1 or (y.dtype.kind == "f" and (y[~np.isnan(y)] % 1).any()):
        notes.append("The targets are no classes, so they are left out.")
        return None, ()
    numbers, classes = pd.factorize(y[:, 0], sort=True)
    if (numbers < 0).any():
        raise UserError(f"{name} has no label in row {numbers.argmin()}.")
    return numbers.astype(np.int64), tuple(text(canonical(label)) for label in classes.tolist())


@contextmanager
def seeded() -> Iterator[None]:
    import torch

    with torch.random.fork_rng(devices=[]), ExitStack() as restore:
        restore.callback(random.setstate, random.getstate())
        restore.callback(np.random.set_state, np.random.get_state())
        for seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
            seed(0)
        yield
