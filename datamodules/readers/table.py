"""From a table's columns to features, labels and groups, with a note for every rule that applied."""

import re
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.readers import labels
from aebench.datamodules.readers.columns import Columns
from aebench.datamodules.readers.layout import check_size
from aebench.datamodules.readers.table_formats import MAX_BINARY_CELLS
from aebench.errors import UserError

MAX_CATEGORIES = 50
ID_NAME = re.compile(r"(?i:|#|id|index|no\.?|row|unnamed: 0|.*[ _.-]id)|.*[a-z]I[dD]")


def build(
    name: str,
    columns: Columns,
    *,
    label: object = None,
    group: object = None,
    drop: Sequence[object] = (),
    categorical: Sequence[object] = (),
    as_series: bool = False,
) -> tuple[Dataset, list[str | None] | None]:
    """The data set, and each row's subject if `group` names a column. Series keep every column of numbers."""
    target = None if label is None else columns.find("label", label)
    subject = None if group is None else columns.find("group", group)
    dropped = {columns.find("drop", key) for key in drop}
    coded = {columns.find("categorical", key) for key in categorical}
    wanted = [i for i in range(len(columns.names)) if i not in {target, subject} and i not in dropped]
    columns.settle_decimal(wanted)
    features, done = _features(columns, wanted, coded, as_series)
    if not features:
        raise UserError(
            f"{columns.train.file} has no feature columns among: {labels.listing(columns.names)}. "
            "Check data.separator, data.drop and data.categorical."
        )
    x = np.stack([values for _, values in features], axis=1)

    notes = [note for table, _ in columns.parts for note in table.notes]
    if "," in columns.marks:
        notes.append("The decimal mark is a comma.")
    if dropped:
        notes.append(f"Dropped columns: {labels.listing([columns.names[i] for i in sorted(dropped)])}.")
    notes += [f"{rule}: {labels.listing(names)}." for rule, names in done.items()]

    row_labels = None if target is None else columns.categories(target)
    unusable = np.isnan(x).all(1) & (as_series or row_labels is None)
    if row_labels is not None:
        unusable |= np.array([text is None for text in row_labels])
    if unusable.any():
        notes.append(f"Rows dropped for having no label or no values: {unusable.sum()}.")
    kept = np.flatnonzero(~unusable)
    x = x if len(kept) == len(x) else x[kept]
    in_train = int(np.count_nonzero(kept < len(columns.train.lines)))
    test_start = in_train if len(columns.parts) > 1 else None
    if not in_train or test_start == len(x):
        raise UserError(f"{columns.parts[bool(in_train)][0].file} has no row with both values and a label.")

    if not as_series and (gaps := np.isnan(x).sum(0)).any():
        where = labels.listing([features[i][0] for i in np.flatnonzero(gaps)])
        notes.append(
            f"Missing cells, imputed with the training mean and not scored: {gaps.sum()}, in {where}."
        )
    y, classes, rare = labels.encode(row_labels and [row_labels[row] for row in kept], test_start)
    if y is not None:
        if len(classes) > max(MAX_CATEGORIES, len(x) / 2):
            raise UserError(
                f"data.label={label} has {len(classes)} different values in {len(x)} rows, so it is not a "
                "class. Name another column, or leave data.label out for reconstruction."
            )
        sizes = [f"{text} ({count})" for text, count in zip(classes, np.bincount(y), strict=True)]
        notes += [
            f"Classes, from column {columns.names[columns.find('label', label)]}: {labels.listing(sizes)}.",
            *rare,
        ]
    subjects = None if subject is None else columns.categories(subject)
    if columns.merged:
        notes.append(f"Spellings merged (see data.match_case): {labels.listing(sorted(columns.merged))}.")
    names = tuple(title for title, _ in features)
    dataset = Dataset(
        name, x, y, "table", (len(names),), classes, test_start, columns=names, notes=tuple(notes)
    )
    return dataset, subjects and [subjects[row] for row in kept]


def _features(
    columns: Columns, wanted: Sequence[int], coded: set[int], as_series: bool
) -> tuple[list[tuple[str, np.ndarray]], dict[str, list[str]]]:
    """Named float32 features, and the columns to which each rule applied. The training file decides."""
    features: list[tuple[str, np.ndarray]] = []
    done = defaultdict(list)
    rows, headings = len(columns.train.lines), columns.train.names
    for i in wanted:
        title = columns.names[i]
        values = None if i in coded else columns.numbers(i)
        if values is not None:
            known = values[:rows]
            if headings and ID_NAME.fullmatch(headings[i]) and _could_be_ids(known):
                done["Dropped as row numbers or ids"].append(title)
            elif np.isnan(known).all() and not as_series:
                done["Dropped as empty"].append(title)
            else:
                features.append((title, values.astype(np.float32)))
            continue

        cells = columns.categories(i)
        levels = sorted({cell for cell in cells[:rows] if cell is not None}, key=lambda c: (c.casefold(), c))
        if i not in coded and len(levels) > min(MAX_CATEGORIES, max(2, rows / 2)):
            done["Dropped as text with too many different values (see data.categorical)"].append(title)
            continue
        if as_series:
            raise UserError(f"Column '{title}' is text, not a time step. Put it in data.label or data.drop.")
        check_size(columns.train.file, len(cells) * (len(features) + len(levels)), MAX_BINARY_CELLS)
        index: dict[str | None, int] = {level: code for code, level in enumerate(levels)}
        codes = np.array([index.get(cell, -1) for cell in cells])
        for level in levels[1:] if len(levels) == 2 else levels:
            features.append(
                (f"{title}={level}", np.where(codes < 0, np.nan, codes == index[level]).astype("f4"))
            )
        done["Coded as 0 or 1" if len(levels) <= 2 else "One-hot coded"].append(title)
        if any(cell is not None and cell not in index for cell in cells[rows:]):
            done["Values that only the test file has count as missing; in"].append(title)
    return features, done


def _could_be_ids(values: np.ndarray) -> bool:
    values = values[~np.isnan(values)]
    return bool((values == values.round()).all()) and len(np.unique(values)) == len(values)
