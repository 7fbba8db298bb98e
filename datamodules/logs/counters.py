"""Cumulative counters, such as a meter's kWh. Their level only grows, so a model gets their increments."""

import numpy as np

from aebench.datamodules.schema import Meter

FEWEST_STEPS, FEWEST_RISES = 30, 10
MOST_FALLS = 0.01  # of the steps; a column that starts again more often repeats itself, and can be learned


def moves(readings: np.ndarray, machine: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each reading that is followed by another of its machine, and that other."""
    rows = np.flatnonzero(~np.isnan(readings))
    same = machine[rows[1:]] == machine[rows[:-1]]
    return readings[rows[:-1][same]].astype(float), readings[rows[1:][same]].astype(float)


def is_cumulative(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether readings rise or stand still, but for rare resets and slight corrections."""
    rises, falls = after > before, after < before
    if len(before) < FEWEST_STEPS or rises.sum() < max(FEWEST_RISES, 10 * falls.sum()) or after.min() < 0:
        return False
    corrections = (before - after)[falls & ~_restarts(before, after)].sum()
    return (
        falls.sum() <= max(1, MOST_FALLS * len(before))
        and corrections <= 0.01 * (after - before)[rises].sum()
    )


def meter(before: np.ndarray, after: np.ndarray) -> Meter:
    rises = (after - before)[after > before]
    return Meter(most=3 * float(np.quantile(rises, 0.99)) if len(rises) else 0, whole=not (after % 1).any())


def increments(readings: np.ndarray, clock: np.ndarray, stretch: np.ndarray, known: Meter) -> np.ndarray:
    """Each row's rise in one step, which is the unit of `clock`. NaN at a stretch's start or a reset."""
    rows = np.flatnonzero(~np.isnan(readings))
    before, after = readings[rows[:-1]], readings[rows[1:]]
    elapsed, rises = np.diff(clock[rows]).clip(0.25), after - before
    restarts = np.flatnonzero(_restarts(before, after))
    rises[restarts] = np.nan
    for base in (2.0, 10.0):  # a register runs over at a power of two, and a dial at a power of ten
        end = base ** (np.floor(np.log(before[restarts]) / np.log(base) + 1e-12) + 1)
        over = end - before[restarts] + after[restarts]
        rises[restarts] = np.where(over <= known.most * elapsed[restarts].clip(1), over, rises[restarts])
    digits = 10.0 ** (13 - np.ceil(np.log10(np.maximum(np.abs(before), np.abs(after)).clip(1e-30))))
    found = np.full(len(readings), np.nan)  # rounded, since the subtraction's error would pass for a signal
    found[rows[1:]] = np.where(
        np.diff(stretch[rows]) == 0, (rises * digits).round() / digits / elapsed, np.nan
    )
    return found


def completed(readings: np.ndarray, rises: np.ndarray) -> np.ndarray:
    """One machine's readings with each gap filled from end to end, in proportion to `rises`."""
    known = np.flatnonzero(~np.isnan(readings))
    if not len(known):
        return readings
    rises = np.nan_to_num(rises.astype(float)).clip(0)
    so_far = np.cumsum(rises + 1e-6 * (rises.mean() or 1e-6))
    following = np.searchsorted(known, np.arange(len(readings)))
    before, after = known[(following - 1).clip(0)], known[following.clip(max=len(known) - 1)]
    between = (before < after) & (readings[before] <= readings[after])
    onward = (readings[before] + so_far - so_far[before]).clip(0)
    found = np.where(between, np.interp(so_far, so_far[known], readings[known]), onward)
    return np.where(np.isnan(readings), found, readings)


def _restarts(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    return (before > 0) & (after < before / 2)
