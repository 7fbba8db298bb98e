"""The user's own table, array, series or log, with an optional test file."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import groups, labels, series, text
from aebench.datamodules.schema import Dialect, Schema
from aebench.datamodules.tables import features, table_formats
from aebench.datamodules.tables.limits import limits_of
from aebench.datamodules.tables.table import Table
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
    window: int | str | None = None,
    stride: int = 1,
    pause: float | str | None = None,
    train_rows: int | None = None,
    time_format: str | None = None,
    channel: Keys = None,
    value: Key | None = None,
    step: float | str | bool | None = None,
    counters: Keys = None,
    unlabelled: str = "drop",
    unlabelled_mark: Keys = None,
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
    keeps = one_of("data.unlabelled", unlabelled, ("drop", "keep")) == "keep"
    roles = features.Roles(
        label=label,
        drop=_listed(drop),
        keep=_listed(keep),
        categorical=_listed(categorical),
        unlabelled=labels.Unlabelled(keeps, tuple(map(str, _listed(unlabelled_mark)))),
    )
    files = [table_formats.usable(place) for place in (path, test_path) if place is not None]
    name = f"file/{name or text.stem(files[0])}"
    is_log = (time, window, train_rows) != (None, None, None)
    of_logs = {
        "pause": pause,
        "day_first": day_first,
        "time_format": time_format,
        "step": step,
        "channel": channel,
        "value": value,
        "counters": counters,
        "stride": None if stride == 1 else stride,
    }
    for key in (key for key in of_logs if of_logs[key] is not None and not is_log):
        raise UserError(f"data.{key} is for a log. Set data.time or data.window.")

    if (formats := {text.suffix(file) for file in files}) & {".ts", ".tsf"}:
        if len(formats) > 1 or any((drop, categorical, missing, group is not None, is_log, kind == "table")):
            raise UserError(
                "A .ts or .tsf file has no columns to choose or recode, and needs a test file of its kind."
            )
        dataset = series.from_files(
            name, *files, gaps=gaps, lengths=lengths, merge=dialect.merge, unlabelled=roles.unlabelled
        )
        schema = _of_series(Schema(float64=dataset.x.dtype == "f8"), dataset, gaps, lengths)
        dataset = groups.together(replace(dataset, schema=schema), repeats=grouped)
    elif is_log:
        from aebench.datamodules.logs import reader  # which needs pandas

        tables = _tables(files, dialect, label)
        if len(tables["train"].shape) > 1 or "val" in tables or kind == "image":
            raise UserError("A log is one table of rows in time order, with no validation array.")
        options = reader.LogOptions(
            time=_listed(time),
            time_format=time_format,
            day_first=day_first,
            group=_listed(group),
            channel=_listed(channel),
            value=value,
            step=step,
            counters=None if counters is None else _listed(counters),
            window=1 if window is None else window,
            stride=stride,
            pause=pause,
            train_rows=train_rows,
        )
        dataset = reader.read(name, tables, dialect, roles, options)
    else:
        tables = _tables(files, dialect, label)
        shape = tables["train"].shape
        kind = {2: "series", 3: "image"}.get(len(shape), "table") if kind == "auto" else kind
        built = features.build(name, tables, dialect, replace(roles, group=group), kind)
        dataset = built.dataset
        if kind != "table" and len(shape) > 1 and dataset.x.shape[1] != np.prod(shape):
            raise UserError(
                "An array of series or images has no columns to name. Put its labels in a .npz file, as y."
            )
        if kind == "series":
            dataset = _as_series(dataset, built.schema, shape, gaps, lengths)
        elif kind == "image":
            dataset = _as_images(dataset, built.schema, shape)
        dataset = groups.together(dataset, built.subjects, repeats=grouped)
    warnings = labels.taken_as_a_class(dataset.log.y if dataset.log else dataset.y, dataset.classes)
    return replace(dataset, notes=(*dataset.notes, *warnings))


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


def _as_series(dataset: Dataset, schema: Schema, shape: tuple[int, ...], gaps: str, lengths: str) -> Dataset:
    rows = dataset.x.reshape(len(dataset.x), shape[0] if len(shape) > 1 else 1, -1)
    laid = series.assemble(dataset.name, rows, None, None, gaps=gaps, lengths=lengths)
    return replace(
        dataset,
        x=laid.x,
        kind="series",
        shape=laid.shape,
        columns=(),
        notes=dataset.notes + laid.notes,
        schema=_of_series(schema, laid, gaps, lengths),
        digest="",
    )


def _of_series(schema: Schema, dataset: Dataset, gaps: str, lengths: str) -> Schema:
    channels = dataset.x.reshape(-1, *dataset.shape).swapaxes(0, 1)
    limits = tuple(limits_of(channel.ravel()) for channel in channels)
    return schema.changed(series=dataset.shape, limits=limits, gaps=gaps, lengths=lengths)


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
        schema=schema.changed(pixels=(black, white)),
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
