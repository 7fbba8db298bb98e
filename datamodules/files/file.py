"""The user's own table, array, series or log, with an optional test file."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import groups, series, text
from aebench.datamodules.logs import ordering
from aebench.datamodules.schema import Dialect, Schema
from aebench.datamodules.tables import table, table_formats
from aebench.datamodules.tables.columns import find
from aebench.datamodules.tables.sheet import Table
from aebench.errors import UserError, at_least, one_of

Key = str | int  # a column's name or number
Keys = Key | Sequence[Key] | None


def read(
    *,
    name: str | None = None,
    root: str | None = None,
    path: str | None = None,
    test_path: str | None = None,
    label: Key | None = None,
    kind: str = "auto",
    drop: Keys = None,
    keep: Keys = (),
    categorical: Keys = None,
    missing: Keys = None,
    group: Key | None = None,
    grouped: bool = True,
    header: bool | None = None,
    skip_rows: int = 0,
    separator: str | None = None,
    decimal: str | None = None,
    charset: str = "utf-8-sig",
    sheet: str | None = None,
    match_case: bool = False,
    merge: bool = True,
    gaps: str = "mask",
    lengths: str = "pad",
    time: Keys = None,
    day_first: bool | None = None,
    window: int | None = None,
    stride: int = 1,
    pause: float | None = None,
    train_rows: int | None = None,
) -> Dataset:
    """`conf/data/file.yaml` explains the options."""
    if path is None:
        raise UserError("data=file needs data.path, the file to read.")
    _check(kind, header, charset)
    dialect = Dialect(
        header=header,
        skip_rows=at_least("data.skip_rows", skip_rows, 0),
        separator=None if separator is None else str(separator),
        decimal=None if decimal is None else str(decimal),
        charset=str(charset),
        sheet=None if sheet is None else str(sheet),
        missing=tuple(map(str, _listed(missing))),
        match_case=bool(match_case),
        merge=bool(merge),
    )
    files = [table_formats.usable(place) for place in (path, test_path) if place is not None]
    name = f"file/{name or text.stem(files[0])}"
    is_log = (time, window, train_rows) != (None, None, None)
    if not is_log and (stride, pause, day_first) != (1, None, None):
        raise UserError(
            "data.stride, data.pause and data.day_first are for a log. Set data.time or data.window."
        )
    if (formats := {text.suffix(file) for file in files}) & {".ts", ".tsf"}:
        if (
            len(formats) > 1
            or drop
            or categorical
            or missing
            or group is not None
            or is_log
            or kind == "table"
        ):
            raise UserError(
                "A .ts or .tsf file has no columns to choose or recode, and needs a test file of its kind."
            )
        dataset = series.from_files(name, *files, gaps=gaps, lengths=lengths, merge=dialect.merge)
        schema = Schema(series=dataset.shape, gaps=gaps, lengths=lengths, float64=dataset.x.dtype == "f8")
        return groups.together(replace(dataset, schema=schema), repeats=grouped)

    tables = _tables(files, dialect, label)
    shape = tables["train"].shape
    if is_log and (group is not None or len(shape) > 1 or "val" in tables or kind == "image"):
        raise UserError(
            "A log is one table of rows in time order, with no data.group and no validation array."
        )
    kind = "log" if is_log else {2: "series", 3: "image"}.get(len(shape), "table") if kind == "auto" else kind
    clock = [find(tables["train"], "time", key) for key in _listed(time)]
    built = table.build(
        name,
        tables,
        dialect,
        label=label,
        group=group,
        time=clock,
        drop=_listed(drop),
        keep=_listed(keep),
        categorical=_listed(categorical),
        kind=kind,
    )
    if is_log:
        return ordering.build(built, ordering.timeline(clock, day_first, window, stride, pause), train_rows)
    dataset = built.dataset
    if kind != "table" and len(shape) > 1 and dataset.x.shape[1] != np.prod(shape):
        raise UserError(
            "An array of series or images has no columns to name. Put its labels in a .npz file, as y."
        )
    if kind == "series":
        rows = dataset.x.reshape(len(dataset.x), shape[0] if len(shape) > 1 else 1, -1)
        laid = series.assemble(name, rows, None, None, gaps=gaps, lengths=lengths)
        schema = built.schema.model_copy(update={"series": laid.shape, "gaps": gaps, "lengths": lengths})
        notes = dataset.notes + laid.notes
        dataset = replace(
            dataset,
            x=laid.x,
            kind="series",
            shape=laid.shape,
            columns=(),
            notes=notes,
            schema=schema,
            digest="",
        )
    elif kind == "image":
        dataset = _as_images(dataset, built.schema, shape)
    return groups.together(dataset, built.subjects, repeats=grouped)


def _tables(files: Sequence[Path], dialect: Dialect, label: Key | None) -> dict[str, Table]:
    tables = table_formats.read(files[0], dialect, label=label)
    for file in files[1:]:
        others = table_formats.read(file, dialect, label=label)
        if "test" in tables or len(others) > 1:
            raise UserError(f"{files[0]} and {file} hold more than one test part. Leave out data.test_path.")
        tables["test"] = others["train"]
    shapes = [part.shape for part in tables.values() if part.shape]
    if len(set(shapes)) > 1 and max(map(len, shapes)) > 1:
        raise UserError(f"Training rows have the shape {shapes[0]}, but held-out rows {shapes[-1]}.")
    return tables


def _as_images(dataset: Dataset, schema: Schema, shape: tuple[int, ...]) -> Dataset:
    """Pixels run from 0 to 1, as in every other set of images."""
    if len(shape) < 2:
        raise UserError(
            "data.kind=image needs an array of shape (row, height, width), with or without channels."
        )
    train = dataset.x[: dataset.test_start]
    black, white = float(np.nanmin(train)), float(np.nanmax(train))
    if black >= 0 and (white <= 1 or (white <= 255 and np.array_equal(train, train.round(), equal_nan=True))):
        black, white = 0, 1 if white <= 1 else 255
    white += white == black
    shape = (1, *shape)[-3:]
    note = f"Images of {' x '.join(map(str, shape))}; pixels from {black:g} to {white:g} become 0 to 1."
    return replace(
        dataset,
        x=((dataset.x - black) / (white - black)).astype(np.float32, copy=False),
        kind="image",
        shape=shape,
        columns=(),
        notes=(*dataset.notes, note),
        schema=schema.model_copy(update={"pixels": (black, white)}),
        digest="",
    )


def _check(kind: str, header: object, charset: str) -> None:
    one_of("data.kind", kind, ("auto", "table", "series", "image"))
    if not isinstance(header, bool | None):
        raise UserError(
            "data.header is true, false or null. To pass over lines above it, set data.skip_rows."
        )
    try:
        codecs.lookup(str(charset))
    except LookupError:
        raise UserError(
            f"Unknown data.charset '{charset}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None


def _listed(keys: Keys) -> list[Key]:
    if keys is None:
        return []
    return [keys] if isinstance(keys, str | int | float) else list(keys)
