"""From a table's columns to features, labels and groups, with a note for every rule that applied."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import labels
from aebench.datamodules.schema import Dialect, Field, Limits, Schema
from aebench.datamodules.tables import leaks, numerals
from aebench.datamodules.tables.columns import Cells, NotNumbers, aligned, find
from aebench.datamodules.tables.limits import likely_mark, limits_of
from aebench.datamodules.tables.table import Table, distinct
from aebench.errors import UserError

MAX_CATEGORIES = 50
EMPTY = "Dropped as empty"
IN_ORDER = "Kept, but in the order of the rows, as an id or a time is (see data.drop and data.time)"
ROW_NUMBERS = "Dropped (see data.keep) as row numbers or ids"
MARKED = "Warning: {} is taken as a value, but often marks a missing one (see data.missing), in"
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


@dataclass(frozen=True)
class Roles:
    """The user's word on the columns, each given by its name or number."""

    label: object = None
    group: object = None
    drop: Sequence[object] = ()
    keep: Sequence[object] = ()
    categorical: Sequence[object] = ()
    keys: Sequence[int] = ()  # the places of a log's times and machines
    unlabelled: labels.Unlabelled = labels.DROPPED


def build(
    name: str,
    tables: Mapping[str, Table],
    dialect: Dialect,
    roles: Roles,
    kind: str = "table",
    hints: bool = True,
) -> Built:
    """`tables` are the parts "train", "val" and "test", in that order. The first decides how all are read."""
    train, titles = tables["train"], tables["train"].titles
    subject = None if roles.group is None else find(train, "group", roles.group)
    first, schema, rules = _schema(train, dialect, roles, subject, kind)
    used, target = [field.place for field in schema.fields], schema.label
    needed = {*used, *roles.keys, *(place for place in (target, subject) if place is not None)}
    parts = [first, *(Cells(aligned(t, schema, needed), dialect, used) for t in list(tables.values())[1:])]
    blocks, unseen = zip(*(part.features(schema) for part in parts), strict=True)
    x = np.concatenate(blocks) if len(blocks) > 1 else blocks[0]

    notes = list(dict.fromkeys(note for part in parts for note in part.table.notes))
    if any(part.mark == "," for part in parts):
        notes.append("The decimal mark is a comma.")
    notes += [f"{rule}: {labels.listing([titles[i] for i in places])}." for rule, places in rules.items()]
    notes += [note for part, found in zip(parts, unseen, strict=True) for note in part.note_on(found)]

    def texts(place: int) -> np.ndarray:
        columns = [part.table.columns[place] for part in parts]
        spelling = first.spellings(columns)
        notes.extend(labels.merges(spelling))
        return np.concatenate(
            [np.array([*map(spelling.get, c)], object)[i] for c, i in map(distinct, columns)]
        )

    for field in schema.fields:
        if field.levels is not None:
            texts(field.place)
    row_labels = None if target is None else np.array(roles.unlabelled.blanked(texts(target)), object)
    unusable = np.isnan(x).all(1) & (kind == "series" or (row_labels is None and kind != "log"))
    if row_labels is not None:
        unusable |= ~row_labels.astype(bool) & (np.isnan(x).all(1) | (not roles.unlabelled.keep))
    if unusable.any():
        notes.append(
            f"Rows dropped for having no label (see data.unlabelled) or no values: {unusable.sum()}."
        )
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

    if (
        kind in ("table", "image")
        and (gaps := np.isnan(x).sum(0)[[own.start for own in schema.slices]]).any()
    ):
        where = labels.listing([titles[used[i]] for i in np.flatnonzero(gaps)])
        notes.append(
            f"Missing cells, imputed with the training mean and not scored: {gaps.sum()}, in {where}."
        )
    names = None if row_labels is None else row_labels[kept].tolist()
    y, classes, rare = labels.encode(names, test_start, merge=dialect.merge)
    if y is not None and target is not None:
        if len(classes) > max(MAX_CATEGORIES, np.count_nonzero(y >= 0) / 2):
            raise UserError(
                f"The label {titles[target]} has {len(classes)} different values in {len(x)} rows, so it is "
                "not a class. Set data.label to another column, or put this one in data.drop instead."
            )
        sizes = [f"{text} ({count})" for text, count in zip(classes, np.bincount(y[y >= 0]), strict=True)]
        notes += [f"Classes, from column {titles[target]}: {labels.listing(sizes)}.", *rare]
    if hints and subject is None and kind != "log" and len(train.shape) < 2:
        notes += _subject_hint(train, target, kept[: ends[0]], None if y is None else y[: ends[0]] - y.min())
    subjects = None if subject is None else texts(subject)[kept].tolist()
    dataset = Dataset(
        name, x, y, "table", x.shape[1:], classes, test_start, val_size, None, schema.features, tuple(notes)
    )
    return Built(replace(dataset, schema=schema), schema, subjects, kept, parts)


def _schema(
    train: Table, dialect: Dialect, roles: Roles, subject: int | None, kind: str
) -> tuple[Cells, Schema, dict[str, list[int]]]:
    """The training table's reader and schema, and the columns to which each rule applied."""
    every = range(len(train.titles))
    named = roles.label is not None and not (train.shape and train.label)  # an array of labels is no column
    target = find(train, "label", roles.label) if named else train.label
    dropped = {find(train, "drop", key) for key in roles.drop}
    coded = {*train.nominal, *(find(train, "categorical", key) for key in roles.categorical)}
    exempt = every if len(train.shape) > 1 else {find(train, "keep", key) for key in roles.keep}
    if target in dropped and roles.label is None:
        target = None
    wanted = sorted(set(every) - {target, subject, *roles.keys, *dropped})
    cells = Cells(train, dialect, wanted)
    fields, rules = _fields(cells, wanted, coded, exempt, kind)
    if not fields and len(rules.get(ROW_NUMBERS, ())) > 1:  # a grid, and not a table with row numbers
        fields, rules = _fields(cells, wanted, coded, wanted, kind)
    if not fields:
        raise UserError(
            f"{train.file} has no feature columns among: {labels.listing(train.titles)}. "
            "Check data.separator, data.drop, data.keep and data.categorical."
        )
    schema = Schema(
        dialect=dialect,
        separator=train.separator,
        decimal=cells.mark,
        headed=train.names is not None,
        columns=tuple(train.titles),
        fields=tuple(fields),
        empty=tuple(rules.get(EMPTY, ())),
        label=target,
        float64=FLOAT64 in rules,
    )
    return cells, schema, ({"Dropped columns": sorted(dropped)} if dropped else {}) | rules


def _fields(
    cells: Cells, wanted: Sequence[int], coded: set[int], exempt: Collection[int], kind: str
) -> tuple[list[Field], dict[str, list[int]]]:
    """The columns that give features, and those to which each rule applied."""
    table, fields, rules = cells.table, [], defaultdict(list)

    def leave_out(place: int, rule: str) -> None:
        rules[rule].append(place)
        if kind != "log" and all(TIME.search(str(cell)) for cell in table.columns[place][:3]):
            rules["If this is a log, set data.time and data.window; times are in"].append(place)

    for place in wanted:
        heading = table.names[place] if table.names else None
        try:
            values = None if place in coded else cells.numbers(place, truths=False)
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
                    f"Column '{table.titles[place]}' is text, not a time step. "
                    "Put it in data.label or data.drop."
                )
            elif not levels:
                leave_out(place, EMPTY)
            else:
                fields.append(Field(place=place, levels=tuple(levels)))
                rules["Coded as 0 or 1" if len(levels) <= 2 else "One-hot coded"].append(place)
        elif place not in exempt and leaks.numbers_rows(values, heading, in_log=kind == "log"):
            leave_out(place, ROW_NUMBERS)
        elif kind in ("table", "log") and np.isnan(values).all():
            leave_out(place, EMPTY)
        else:
            fields.append(
                Field(
                    place=place,
                    limits=limits_of(values, cells.sentinels) if kind in ("table", "log") else Limits(),
                )
            )
            if mark := likely_mark(values):
                rules[MARKED.format(mark)].append(place)
            if numerals.need_float64(values):
                rules[FLOAT64].append(place)
            if place not in exempt and kind != "log" and leaks.runs_one_way(values):
                rules[IN_ORDER].append(place)
    return fields, rules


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
