"""Class names to class numbers, the same way for every format."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from aebench.errors import UserError

NO_LABEL = -1
UNLABELLED = ("unlabeled", "unlabelled", "unknown")


class Unlabelled(NamedTuple):
    """What becomes of rows with no label."""

    keep: bool = False
    marks: tuple[str, ...] = ()  # labels that mean none

    def blanked(self, labels: Iterable[str | None]) -> list[str | None]:
        """The labels, with None for a mark."""
        labels, marks = list(labels), {plain(mark).casefold() for mark in self.marks}
        marked = {label for label in set(labels) if plain(label).casefold() in marks}
        return [None if label in marked else label for label in labels] if marked else labels


DROPPED = Unlabelled()


def plain(label: object) -> str:
    """One spelling for `2`, `2.0` and `2.0000000e+00`; other text only loses its outer spaces."""
    text = str(label).strip()
    number = _number(text)
    if math.isfinite(number) and abs(number) < 2**53:
        return str(int(number)) if number.is_integer() else repr(number)
    return text


def encode(
    labels: Sequence[object] | None, test_start: int | None, *, merge: bool = True
) -> tuple[np.ndarray | None, tuple[str, ...], list[str]]:
    """Each row's class number or `NO_LABEL`, the class names (numbers first, in order), and notes."""
    if labels is None:
        return None, (), []
    spelling = {label: plain(label) if merge else str(label).strip() for label in set(labels) - {None}}
    classes = sorted(set(spelling.values()), key=lambda name: (_number(name), name.casefold(), name))
    index = {name: i for i, name in enumerate(classes)}
    if not classes:
        raise UserError("No row has a label. Leave out data.label.")
    y = np.array([NO_LABEL if label is None else index[spelling[label]] for label in labels], dtype=np.int64)
    counts = Counter(y[:test_start].tolist())
    rules = {
        0: "Classes with no training row, which cannot be predicted",
        1: "Classes with one training row, which is kept out of validation",
    }
    rare = {rule: [name for name in classes if counts[index[name]] == n] for n, rule in rules.items()}
    notes = [f"{rule}: {listing(names)}." for rule, names in rare.items() if names]
    if unlabelled := np.count_nonzero(y == NO_LABEL):
        notes.append(f"Rows with no label, which only ever train: {unlabelled}.")
    return y, tuple(classes), merges({str(label).strip(): name for label, name in spelling.items()}) + notes


def taken_as_a_class(y: np.ndarray | None, classes: Sequence[str]) -> list[str]:
    """A warning of a class that probably marks unlabelled rows: by its name, or as the one negative number.

    The opposite of 1 is plainly a class.
    """
    numbers = sorted(map(_number, classes))
    lone = len(classes) > 1 and numbers[0] < 0 <= numbers[1] and numbers != [-1, 1]
    marks = [name for name in classes if (lone and _number(name) < 0) or name.casefold() in UNLABELLED]
    return [
        f"Warning: the label {mark} of {np.count_nonzero(y == classes.index(mark))} rows is taken as a "
        f"class, but it often means unlabelled. If so, set data.unlabelled_mark={mark}, and "
        "data.unlabelled=keep to pre-train on those rows."
        for mark in marks
    ]


def merges(spelling: Mapping[str, str]) -> list[str]:
    """A note on the texts that are read as one, if there are any."""
    uses = Counter(spelling.values())
    merged = sorted(f"{text} as {name}" for text, name in spelling.items() if uses[name] > 1 and text != name)
    return [f"Spellings merged (data.merge=false keeps them apart): {listing(merged)}."] if merged else []


def listing(names: Sequence[object], most: int = 8) -> str:
    """The first few names, for a message."""
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(str(name)[:40] for name in names[:most]) + rest


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return math.inf
    return math.inf if math.isnan(number) or "_" in text else number
