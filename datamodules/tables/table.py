"""From a table's columns to features, labels and groups, with a note for every rule that applied."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import labels
from aebench.datamodules.schema import Dialect, Field, Schema
from aebench.datamodules.tables import leaks, numerals
from aebench.datamodules.tables.columns import Cells, NotNumbers, aligned, find
from aebench.datamodules.tables.sheet import Table, distinct
from aebench.errors import UserError

MAX_CATEGORIES = 50
COUNTER = "Dropped (see data.keep) as row numbers or ids"
FLOAT64 = "Kept in float64, since float32 would lose the differences in"
TIME = re.compile(
    r"\d:\d\d|\d[-/. ](\d\d?|[a-z]{3,9})[-/. ]\d|[a-z]{3} \d\d?,? \d{4}|^1\d{9}(\d{3})*(\.0)?$", re.I
)


class Built(NamedTuple):
    dataset: Dataset
    schema: Schema
    subjects: list[str | None] | None  # of each row, where `group` names a column
    kept: np.ndarray  # which of the files' rows the data set has
    parts: list[Cells]  # the files, with their columns in the same places


def build(
    name: str,
    tables: Mapping[str, Table],
    dialect: Dialect,
    *,
    label: object = None,
    group: object = None,
    time: Sequence[int] = (),
    drop: Sequence[object] = (),
    keep: Sequence[object] = (),
    categorical: Sequence[object] = (),
    kind: str = "table",
    hints: bool = True,
) -> Built:
    """`tables` are the parts "train", "val" and "test", in that order. The first decides how all are read."""
    train, titles = tables["train"], tables["train"].titles
    named = label is not None and not (train.shape and train.label)  # an array of labels is no column
    target = find(train, "label", label) if named else train.label
    subject = None if group is None else find(train, "group", group)
    dropped = {find(train, "drop", key) for key in drop}
    coded = {*train.nominal, *(find(train, "categorical", key) for key in categorical)}
    exempt = range(len(titles)) if len(train.shape) > 1 else {find(train, "keep", key) for key in keep}
    if target in dropped and label is None:
        target = None
    wanted = sorted(set(range(len(titles))) - {target, subject, *time, *dropped})
    first = Cells(train, dialect, wanted)
    fields, done = _fields(first, wanted, coded, exempt, kind)
    if not fields and len(done.get(COUNTER, ())) > 1:  # a grid, and not a table with a counter
        fields, done = _fields(first, wanted, coded, wanted, kind)
    if not fields:
        raise UserError(
            f"{train.file} has no feature columns among: {labels.listing(titles)}. "
            "Check data.separator, data.drop, data.keep and data.categorical."
        )
    schema = Schema(
        dialect=dialect,
        separator=train.separator,
        decimal=first.mark,
        headed=train.names is not None,
        columns=tuple(titles),
        fields=tuple(fields),
        label=target,
        float64=FLOAT64 in done,
    )
    used = [field.place for field in fields]
    needed = {*used, *time, *(place for place in (target, subject) if place is not None)}
    parts = [first, *(Cells(aligned(t, schema, needed), dialect, used) for t in list(tables.values())[1:])]
    blocks, unseen = zip(*(part.features(schema) for part in parts), strict=True)
    x = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    notes = list(dict.fromkeys(note for part in parts for note in part.table.notes))
    if any(part.mark == "," for part in parts):
        notes.append("The decimal mark is a comma.")
    if dropped:
        notes.append(f"Dropped columns: {labels.listing([titles[i] for i in sorted(dropped)])}.")
    notes += [f"{rule}: {labels.listing(names)}." for rule, names in done.items()]
    notes += [note for found in unseen for note in found]

    def texts(place: int) -> np.ndarray:
        columns = [part.table.columns[place] for part in parts]
        spelling = first.spellings(columns)
        notes.extend(labels.merges(spelling))
        return np.concatenate(
            [np.array([*map(spelling.get, c)], object)[i] for c, i in map(distinct, columns)]
        )

    for field in fields:
        if field.levels is not None:
            texts(field.place)
    row_labels = None if target is None else texts(target)
    unusable = np.isnan(x).all(1) & (kind == "series" or row_labels is None)
    if row_labels is not None:
        unusable |= ~row_labels.astype(bool)
    if unusable.any():
        notes.append(f"Rows dropped for having no label or no values: {unusable.sum()}.")
    kept = np.flatnonzero(~unusable)
    x = x if len(kept) == len(x) else x[kept]
    ends = np.searchsorted(kept, np.cumsum([len(part.table.lines) for part in parts])).tolist()
    for part, size in zip(parts, np.diff([0, *ends]), strict=True):
        if not size:
            raise UserError(f"{part.table.file} has no row with both values and a label.")
    test_start = ends[-2] if len(ends) > 1 else None
    val_size = ends[1] - ends[0] if len(ends) > 2 else None
    if "val" in tables:
        notes.append(f"The file's own validation rows are the {'validation' if val_size else 'test'} part.")

    starts = np.cumsum([0, *(len(field.coded) or 1 for field in fields[:-1])])
    if kind != "series" and (gaps := np.isnan(x).sum(0)[starts]).any():
        where = labels.listing([titles[used[i]] for i in np.flatnonzero(gaps)])
        notes.append(
            f"Missing cells, imputed with the training mean and not scored: {gaps.sum()}, in {where}."
        )
    names = None if row_labels is None else row_labels[kept].tolist()
    y, classes, rare = labels.encode(names, test_start, merge=dialect.merge)
    if y is not None and target is not None:
        if len(classes) > max(MAX_CATEGORIES, len(x) / 2):
            raise UserError(
                f"The label {titles[target]} has {len(classes)} different values in {len(x)} rows, so it is "
                "not a class. Set data.label to another column, or put this one in data.drop instead."
            )
        sizes = [f"{text} ({count})" for text, count in zip(classes, np.bincount(y), strict=True)]
        notes += [f"Classes, from column {titles[target]}: {labels.listing(sizes)}.", *rare]
    if hints and subject is None and kind != "log" and len(train.shape) < 2:
        notes += _subject_hint(train, target, kept[: ends[0]], None if y is None else y[: ends[0]])
    subjects = None if subject is None else texts(subject)[kept].tolist()
    dataset = Dataset(
        name,
        x,
        y,
        "table",
        x.shape[1:],
        classes,
        test_start,
        val_size,
        None,
        schema.features,
        tuple(notes),
        schema=schema,
    )
    return Built(dataset, schema, subjects, kept, parts)


def _fields(
    cells: Cells, wanted: Sequence[int], coded: set[int], exempt: Collection[int], kind: str
) -> tuple[list[Field], dict[str, list[str]]]:
    """The columns that give features, and those to which each rule applied."""
    table, titles = cells.table, cells.table.titles
    fields, done = [], defaultdict(list)

    def leave_out(place: int, rule: str) -> None:
        done[rule].append(titles[place])
        if kind != "log" and all(TIME.search(str(cell)) for cell in table.columns[place][:3]):
            done["If this is a log, set data.time and data.window; times are in"].append(titles[place])

    for place in wanted:
        title = titles[place]
        try:
            values = None if place in coded else cells.numbers(place)
        except NotNumbers:
            values = None
        if values is None:
            levels = sorted(
                set(cells.spellings([table.columns[place]]).values()), key=lambda c: (c.casefold(), c)
            )
            if place not in coded and len(levels) > min(MAX_CATEGORIES, max(2, len(table.lines) / 2)):
                leave_out(place, "Dropped as text with too many different values (see data.categorical)")
            elif kind in ("series", "image"):
                raise UserError(
                    f"Column '{title}' is text, not a time step. Put it in data.label or data.drop."
                )
            elif not levels:
                leave_out(place, "Dropped as empty")
            else:
                fields.append(Field(place=place, levels=tuple(levels)))
                done["Coded as 0 or 1" if len(levels) <= 2 else "One-hot coded"].append(title)
        elif place not in exempt and leaks.is_counter(values, table.names[place] if table.names else None):
            leave_out(place, COUNTER)
        elif kind in ("table", "log") and np.isnan(values).all():
            leave_out(place, "Dropped as empty")
        else:
            fields.append(Field(place=place))
            if numerals.need_float64(values):
                done[FLOAT64].append(title)
            if place not in exempt and leaks.runs_one_way(values):
                done[
                    "Kept, but in the order of the rows, as an id or a time is (see data.drop and data.time)"
                ].append(title)
    return fields, done


def _subject_hint(table: Table, target: int | None, rows: np.ndarray, y: np.ndarray | None) -> list[str]:
    """Dropped columns count too: the rows of one subject are alike without its name."""
    found = []
    for place, column in enumerate(table.columns):
        if place == target or any("." in str(cell).removesuffix(".0") for cell in column[:3]):
            continue
        if leaks.is_subject(distinct(column)[1][rows], table.names[place] if table.names else None, y):
            found.append(table.titles[place])
    advice = "If so, set data.group to it, or test rows will have close kin in training"
    return (
        [f"Rows that share a value of {labels.listing(found)} may be one subject's. {advice}."]
        if found
        else []
    )
