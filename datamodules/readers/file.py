"""The user's own table, array or series file, with an optional test file."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.readers import groups, labels, series, table, table_formats, text
from aebench.datamodules.readers.columns import Columns
from aebench.datamodules.readers.layout import Table
from aebench.errors import UserError, one_of

MAX_BYTES = {".npy": 10**9, ".npz": 10**9, ".parquet": 10**9, ".pq": 10**9, ".ts": 10**9, ".xlsx": 10**8}
MAX_TEXT_BYTES = 2 * 10**8
UNREAD = (
    ".xls",
    ".xlsb",
    ".ods",
    ".json",
    ".jsonl",
    ".zip",
    ".pkl",
    ".pickle",
    ".pt",
    ".mat",
    ".h5",
    ".arff",
)
FEATURE_ARRAYS = ("x", "x_train", "data", "features")
LABEL_ARRAYS = ("y", "y_train", "label", "labels", "target")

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
    gaps: str = "mask",
    lengths: str = "pad",
) -> Dataset:
    """Read by file extension. `conf/data/file.yaml` explains the options."""
    if path is None:
        raise UserError("data=file needs data.path, the file to read.")
    _check(kind, header, skip_rows, charset)
    files = [_usable(text.locate(place)) for place in (path, test_path) if place is not None]
    name = f"file/{name or text.stem(files[0])}"
    formats = [text.suffix(file) for file in files]
    if ".ts" in formats:
        if len(set(formats)) > 1 or drop or categorical or missing or group is not None or kind == "table":
            raise UserError("A .ts file has no columns to choose or recode, and needs a .ts test file.")
        test = files[1] if len(files) > 1 else None
        return groups.together(
            series.from_files(name, files[0], test, gaps=gaps, lengths=lengths), repeats=grouped
        )

    tables: list[Table] = []
    shapes, column = [], label
    for file, suffix in zip(files, formats, strict=True):
        if suffix in (".npy", ".npz"):
            for x, y in _parts(file, label):
                tables.append(table_formats.from_array(file, x, y))
                shapes.append(x.shape[1:])
                column = label if y is None else -1
        elif suffix in (".parquet", ".pq"):
            tables.append(table_formats.parquet(file))
        elif suffix in (".xlsx", ".xlsm"):
            tables.append(
                table_formats.excel(file, sheet=sheet, header=header, label=label, skip_rows=skip_rows)
            )
        else:
            tables.append(
                table_formats.delimited(
                    file,
                    separator=separator,
                    header=header,
                    label=label,
                    skip_rows=skip_rows,
                    charset=charset,
                )
            )
    if len(tables) > 2:
        raise UserError(f"{files[0]} and {files[1]} hold more than one test part. Leave out data.test_path.")
    if len(set(shapes)) > 1:
        raise UserError(f"Training rows have the shape {shapes[0]}, but test rows {shapes[1]}.")

    channels = shapes[0][0] if shapes and len(shapes[0]) == 2 else None
    as_series = kind == "series" or (kind == "auto" and channels is not None)
    dataset, subjects = table.build(
        name,
        Columns(tables, decimal=decimal, missing=_listed(missing), match_case=match_case),
        label=column,
        group=group,
        drop=_listed(drop),
        categorical=_listed(categorical),
        as_series=as_series,
    )
    if as_series:
        if channels and dataset.x.shape[1] != channels * shapes[0][1]:
            raise UserError("An array of series has no columns to name. Put its labels in a .npz file, as y.")
        rows = dataset.x.reshape(len(dataset.x), channels or 1, -1)
        laid = series.assemble(name, rows, None, dataset.test_start, gaps=gaps, lengths=lengths)
        dataset = replace(
            laid, y=dataset.y, classes=dataset.classes, notes=dataset.notes + laid.notes, digest=""
        )
    return groups.together(dataset, subjects, repeats=grouped)


def _check(kind: str, header: object, skip_rows: object, charset: str) -> None:
    one_of("data.kind", kind, ("auto", "table", "series"))
    if not isinstance(header, bool | None):
        raise UserError(
            "data.header is true, false or null. To pass over lines above it, set data.skip_rows."
        )
    if not isinstance(skip_rows, int) or skip_rows < 0:
        raise UserError(f"data.skip_rows must be a whole number, at least 0, not {skip_rows!r}.")
    try:
        codecs.lookup(str(charset))
    except LookupError:
        raise UserError(
            f"Unknown data.charset '{charset}'. Common ones are utf-8, cp1252 and utf-16."
        ) from None


def _usable(file: Path) -> Path:
    suffix = text.suffix(file)
    if file.is_dir():
        raise UserError(
            f"{file} is a folder. data=file reads one file; data=images and data=splice read folders."
        )
    if suffix in UNREAD:
        raise UserError(f"{file}: {suffix} is not read. Save it as CSV, TSV, xlsx, Parquet, npy, npz or ts.")
    text.check_bytes(file, MAX_BYTES.get(suffix, MAX_TEXT_BYTES))
    return file


def _parts(file: Path, label: Key | None) -> list[tuple[np.ndarray, np.ndarray | None]]:
    """The features and labels in a NumPy file, then those of its test part if it has one."""
    arrays = {key.lower(): array for key, array in table_formats.arrays(file).items()}
    wide = [key for key, array in arrays.items() if array.ndim > 1]
    features = [key for key in FEATURE_ARRAYS if key in arrays] or wide or list(arrays)
    if len(features) != 1:
        raise UserError(f"{file} holds the arrays {labels.listing(list(arrays))}. Name the features x.")
    if isinstance(label, str) and len(arrays) > 1:
        target = one_of("data.label array", label.lower(), arrays)
    else:
        target = next((key for key in LABEL_ARRAYS if key in arrays and label is None), "")
    parts = [(arrays[features[0]], arrays.get(target))]
    if "x_test" in arrays and features != ["x_test"]:
        test_target = f"{target.removesuffix('_train')}_test"
        if target and test_target not in arrays:
            raise UserError(f"{file} has x_test but no {test_target}.")
        parts.append((arrays["x_test"], arrays.get(test_target)))
    return parts


def _listed(keys: Keys) -> list[Key]:
    if keys is None:
        return []
    return [keys] if isinstance(keys, str | int | float) else list(keys)
