"""Columns that tell a row's place or subject, and so may give its label away."""

import re

import numpy as np

ID_NAME = re.compile(r"(?i:|#|id|index|no\.?|row|unnamed: 0|.*[ _.-]id)|.*[a-z]I[dD]")


def is_counter(values: np.ndarray, heading: str | None) -> bool:
    """Whole numbers that do not repeat, although many are neighbours.

    Measurements tie about half as often as they differ by one step, whether or not they are sorted.
    """
    values = values[~np.isnan(values)]
    if (values != values.round()).any():
        return False
    steps = np.diff(np.sort(values))
    if heading is not None and ID_NAME.fullmatch(heading) and steps.all():
        return True
    if len(values) < 10 or not 0 < steps.max() < 2**53:
        return False
    neighbours = np.count_nonzero(steps == np.gcd.reduce(steps.astype(np.int64)))
    enough = min(40, len(steps) * (0.5 if runs_one_way(values) else 1))
    return bool(neighbours >= max(enough, 9, 20 * np.count_nonzero(steps == 0)))


def numbers_rows(values: np.ndarray, heading: str | None, in_log: bool) -> bool:
    """In a log, a count that grows by uneven steps is a meter's reading, and is kept."""
    if not is_counter(values, heading):
        return False
    if not in_log or (heading is not None and ID_NAME.fullmatch(heading)):
        return True
    steps = np.diff(values[~np.isnan(values)])
    return bool(np.mean(steps >= 0) < 0.95 or np.mean(steps == np.median(steps)) > 0.8)


def runs_one_way(values: np.ndarray) -> bool:
    steps = np.diff(values[~np.isnan(values)])
    return len(steps) >= 9 and bool((steps > 0).all() or (steps < 0).all())


def is_subject(codes: np.ndarray, heading: str | None, y: np.ndarray | None) -> bool:
    """Whether the rows that share a value come in blocks, or share their label, or a heading says id."""
    sizes = np.bincount(codes)
    count = np.count_nonzero(sizes)
    if not 4 <= count <= min(len(codes) / 1.5, len(codes) - 10) or 2 * sizes.max() > len(codes):
        return False
    if (heading and ID_NAME.fullmatch(heading)) or np.count_nonzero(np.diff(codes)) < count:
        return True
    if y is None or not y.any():
        return False
    label_of = np.empty(len(sizes), y.dtype)
    label_of[codes] = y
    return bool((label_of[codes] == y).mean() >= 1 - 0.02 * (1 - np.bincount(y).max() / len(y)))
