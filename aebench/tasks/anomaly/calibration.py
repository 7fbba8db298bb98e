"""Thresholds that keep a false-alarm rate on a log, where neighbouring rows' scores are not independent."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from aebench.datamodules.logs.periods import correlation_time

RATES = np.geomspace(1e-9, 1, 9 * 16 + 1)[:-1]  # those at which thresholds are stored
ENOUGH = 5  # independent scores above a threshold, from which on their own quantile is trusted
FEWEST = 2  # scores, without which a measure raises no alarm
LEAST_SPREAD, FLOOR = 0.02, 1e-3  # of the scores' logarithms, and of a score as a share of their mean
SPIKES = 0.02  # their share of the rate, which is small since each is an event of its own
SPIKE_ROOM = 1.25
NEVER = 600.0  # the logarithm of a threshold that nothing passes


class Calibration(NamedTuple):
    """Of one machine's measures, any of which raises an alarm once it passes its threshold."""

    curves: np.ndarray  # (view * measure, rate): the logarithm of the threshold at each of `RATES`
    usual: np.ndarray  # (view * measure,): the median on held-out rows
    rows: np.ndarray  # one number: how many rows were held out

    @classmethod
    def fit(cls, held_out: np.ndarray, trained: np.ndarray, overlaps: Sequence[float]) -> Self:
        """Both arrays are (row, view, measure) in time order, with NaN for no score. A view's last measure is
        of its newest row alone. For a view's other measures, `overlaps[view]` neighbouring rows count as one.
        """
        views, lasting = len(overlaps), held_out.shape[2] - 1
        flat = (own[..., :-1].reshape(len(own), views * lasting) for own in (held_out, trained))
        curves = _lasting(*flat, np.repeat(overlaps, lasting)).reshape(views, lasting, -1)  # type: ignore[call-arg]
        spikes = np.array([_spike(own, RATES * SPIKES / views) for own in held_out[..., -1].T])
        columns = held_out.reshape(len(held_out), -1).T
        usual = [np.median(own[own > 0]) if (own > 0).any() else np.nan for own in columns]
        both = np.concatenate([curves, spikes[:, None]], 1).reshape(len(usual), -1)
        return cls(both.clip(max=NEVER), np.array(usual), np.array(len(held_out)))

    def thresholds(self, rate: float) -> np.ndarray:
        """(view * measure,): together, they flag at most this share of normal rows."""
        return np.exp([np.interp(math.log(rate), np.log(RATES), curve) for curve in self.curves])


def too_few_rows(rate: float, rows: int) -> list[str]:
    """A note, if so many normal validation rows of a table cannot confirm the rate."""
    needed = math.ceil(1 / rate) - 1
    if rows >= needed:
        return []
    return [
        f"threshold.false_alarms={rate:g} needs {needed} normal validation rows. With {rows}, "
        f"the threshold rests on their highest score, which about {1 / (rows + 1):.1%} exceed."
    ]


def too_short_a_log(rate: float, rows: int, overlap: int) -> list[str]:
    """The same for a log, in which the alarm scores of `overlap` neighbouring rows count as one."""
    needed = (math.ceil(1 / rate) - 1) * overlap
    if rows >= needed:
        return []
    return [
        f"threshold.false_alarms={rate:g} needs {needed} normal validation rows. The {rows} that there are "
        f"can confirm a rate of {100 / (rows / overlap + 1):.2g}% at best, so the threshold is extrapolated."
    ]


def _lasting(held_out: np.ndarray, trained: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """The curves of measures (row, measure) whose neighbouring rows are alike.

    Few independent scores cannot show their own tail, so the threshold is then at least Student's bound for
    one more of them, on a log scale. The training rows help to estimate their spread and their correlation.
    """
    standard = np.full(held_out.shape, -np.inf)
    facts = np.tile([NEVER, 0.0, 2.0], (len(overlaps), 1))
    for measure, overlap in enumerate(overlaps):
        known = held_out[:, measure] > 0
        if known.sum() < FEWEST:
            continue
        new, old = _logs(held_out[known, measure]), _logs(trained[:, measure])
        samples = [new, old] if len(old) >= FEWEST else [new]
        spread = max(LEAST_SPREAD, *(sample.std(ddof=1) for sample in samples))
        independent = max(2, len(new) / max(overlap, *map(correlation_time, samples)))
        facts[measure] = new.mean(), spread, independent
        standard[known, measure] = (new - new.mean()) / spread
    centre, spread, independent = facts.T[..., None]
    highest = np.sort(standard.max(1, initial=-np.inf))  # a row is flagged if any of its measures is
    highest = highest[np.isfinite(highest)]
    ranks = np.ceil((len(highest) + 1) * (1 - RATES) - 1e-9).astype(int)
    seen = np.append(0, highest)[ranks.clip(max=len(highest))]
    bound = _student_bound(independent, RATES / len(overlaps))
    return centre + spread * np.where(independent.min() * RATES >= ENOUGH, seen, np.maximum(seen, bound))


def _spike(held_out: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The curve of the largest squared residual of a row. It stays well above all that were held out."""
    sizes = np.sqrt(held_out[held_out > 0])
    if len(sizes) < FEWEST:
        return np.full(len(rates), NEVER)
    independent = np.array(max(2, len(sizes) / correlation_time(sizes)))
    bound = sizes.mean() + sizes.std(ddof=1) * _student_bound(independent, rates)
    return 2 * np.log(bound.clip(SPIKE_ROOM * sizes.max()))


def _logs(scores: np.ndarray) -> np.ndarray:
    """A score of almost zero, as of a row that training has seen, says nothing about high ones."""
    scores = scores[scores > 0]
    return np.log(scores.clip(FLOOR * scores.mean())) if len(scores) else scores


def _student_bound(independent: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """How many estimated deviations above the estimated mean a new value lies, with each of these chances."""
    from scipy.special import stdtrit

    return -stdtrit((independent - 1).clip(2), rates) * np.sqrt(1 + 1 / independent)
