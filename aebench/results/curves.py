"""Learning curves over seeds and folds."""

from collections.abc import Iterable

import numpy as np

from aebench.results.records import Record

SCORES = ("val_error", "test_error")
OURS = (*SCORES, "train_loss", "reconstruction", "penalty")


def curve_names(records: Iterable[Record]) -> list[str]:
    """Ours, and then those that methods have logged."""
    found = {name for record in records for name in record.curves}
    return [*(name for name in OURS if name in found), *sorted(found - set(OURS))]


def band(records: Iterable[Record], name: str) -> np.ndarray:
    """The mean, lowest and highest value of a curve at each epoch: (3, epoch), NaN where none is known.

    A trial that stopped early keeps its last value. Dropping it would make the mean jump.
    """
    curves = [np.array(r.curves[name], dtype=float) for r in records if r.curves.get(name)]
    if not curves:
        return np.empty((3, 0))
    padded = np.empty((len(curves), max(map(len, curves))))
    for line, curve in zip(padded, curves, strict=True):
        line[: len(curve)], line[len(curve) :] = curve, curve[-1]
    return np.stack([padded.mean(0), padded.min(0), padded.max(0)])
