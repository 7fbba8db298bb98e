"""What one machine's normal rows say of each channel: its range, its repeats, its gaps and its drift.

These need no network, and catch what a network copies too well: a smooth fall, or a sensor that has stopped.
"""

import math
from collections.abc import Collection
from typing import Self

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import stdtrit
from torch import Tensor, nn

from aebench.datamodules.logs.periods import autocorrelation, correlation_time
from aebench.datamodules.schema import Schema
from aebench.metrics.ranges import ranges
from aebench.tasks.anomaly.reasons import Reason

OUTSIDE = 0.001  # the chance that a normal row has any channel beyond its limits
NEAREST, FURTHEST = 0.15, 2.5  # of a limit from the training range, in multiples of that range
RUN_CHANCE = 1e-6  # of a run of repeats or gaps that is long enough for an alarm
STILL = 0.25  # a channel that stood still or was blank for this share of training is not checked for that
WELL_SEEN = 30  # independent values, from which on a channel counts as less and less likely to wander


class Checks(nn.Module):
    """Each buffer has one value a channel, in the data's own units, unless it says otherwise."""

    low: Tensor  # values beyond these two are out of range
    high: Tensor
    repeats: Tensor  # so many repeats in a row are a frozen sensor; 0 for never
    blanks: Tensor  # so many missing values in a row are no data; 0 for never
    together: Tensor  # the channels whose being missing all at once is no data straight away
    pause: Tensor  # one number: a longer step between two rows is no data
    median: Tensor
    drift: Tensor  # the share of a window's level, beyond the two below, that is put down to drift
    lowest_level: Tensor
    highest_level: Tensor

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name, tensor in buffers.items():
            self.register_buffer(name, tensor)
        self.memory = int(max(self.repeats.max(), self.blanks.max()))  # the earlier rows that they look at

    @classmethod
    def none(cls, median: Tensor) -> Self:
        """Checks that never raise an alarm, and follow no drift."""
        zeros = torch.zeros_like(median)
        return cls(
            **dict.fromkeys(("repeats", "blanks"), zeros.long()),
            **dict.fromkeys(("drift", "lowest_level", "highest_level"), zeros),
            low=zeros - torch.inf,
            high=zeros + torch.inf,
            together=zeros.bool(),
            pause=torch.tensor(torch.inf),
            median=median,
        )

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        missing: np.ndarray,
        numeric: np.ndarray,
        *,
        pause: float,
        window: int,
        margin: float,
        wanted: Collection[str],
    ) -> Self:
        """To normal rows (row, channel). Categories are left alone: a blank one is only a gap."""
        found = {
            name: tensor.clone() for name, tensor in cls.none(_tensor(0.0 * numeric)).state_dict().items()
        }
        sensors = np.flatnonzero(numeric & ~np.isnan(values).all(0))
        for channel in sensors:
            own = values[:, channel].astype(float)
            known = own[~np.isnan(own)]
            independent = max(2.0, len(known) / correlation_time(known))
            levels = sliding_window_view(known, min(window, len(known))).mean(1)
            smoothness = autocorrelation(known)[1:2].sum().clip(0, 1)
            facts = {
                "median": np.median(known),
                "drift": smoothness * min(1, WELL_SEEN / independent) ** 2,
                "lowest_level": levels.min(),
                "highest_level": levels.max(),
            }
            if "range" in wanted:
                facts["low"], facts["high"] = _limits(known, independent, OUTSIDE / len(sensors), margin)
            if "frozen" in wanted:
                facts["repeats"] = _unusual_run(own[1:] == own[:-1])
            if "no_data" in wanted:
                facts["blanks"] = _unusual_run(missing[:, channel])
            for name, fact in facts.items():
                found[name][channel] = fact
        if "no_data" in wanted:
            found["pause"] = _tensor(pause)
            found["together"][sensors] = len(sensors) > 1 and not missing[:, sensors].all(1).any()
        return cls(**found)

    def forward(self, values: Tensor, missing: Tensor, age: Tensor) -> Tensor:
        """(row, channel): the `Reason` of each cell. `age` counts the rows since its stretch began."""
        repeated = (values == torch.cat([values[:1], values])[:-1]) & (age > 0).unsqueeze(1)
        dead = (missing & self.together).sum(1, keepdim=True) == self.together.sum()
        found = {
            Reason.range: (values < self.low) | (values > self.high),
            Reason.frozen: (recent(repeated, self.repeats) == self.repeats) & (self.repeats > 0),
            Reason.no_data: (recent(missing, self.blanks) == self.blanks) & (self.blanks > 0)
            | (dead & self.together),
        }
        return torch.stack([marked.long() * int(reason) for reason, marked in found.items()]).amax(0)

    def drifted(self, level: Tensor) -> Tensor:
        """How much of each window's mean (window, channel) is drift.

        A channel that wandered in training will go on to levels that training never saw. Up to its limits,
        that is no fault, so a window is judged as if it lay nearer to the levels that were seen.
        """
        return self.drift * (level - level.maximum(self.lowest_level).minimum(self.highest_level))


def numeric_channels(schema: Schema) -> np.ndarray:
    """(channel,): false for the channels that a category is spread over."""
    return np.repeat([field.levels is None for field in schema.fields], [f.width for f in schema.fields])


def recent(marked: Tensor, rows: Tensor) -> Tensor:
    """(row, channel): how many of the last `rows` (channel,) cells are marked, this one included."""
    so_far = torch.cat([torch.zeros_like(marked[:1]), marked]).long().cumsum(0)
    ends = torch.arange(1, marked.shape[0] + 1, device=marked.device).unsqueeze(1)
    return so_far[1:] - so_far.gather(0, (ends - rows).clamp_min(0))


def _limits(values: np.ndarray, independent: float, chance: float, margin: float) -> tuple[float, float]:
    """Student's prediction interval, which is wide where a slow channel has shown few independent values."""
    mean, span = values.mean(), np.ptp(values)
    reach = -stdtrit(independent - 1, chance / 2) * math.sqrt(1 + 1 / independent) * values.std()
    seen = np.array([mean - values.min(), values.max() - mean])
    below, above = max(1, margin) * np.clip(reach, seen + NEAREST * span, seen + FURTHEST * span)
    rounding = 1e-6 * abs(mean) * (span == 0)
    return mean - below - rounding, mean + above + rounding


def _unusual_run(marked: np.ndarray) -> int:
    """A length that is over twice that of any run in training, and that chance would hardly ever give."""
    starts, stops = ranges(marked)
    longest = int((stops - starts).max(initial=0))
    if longest > STILL * len(marked):
        return 0
    chance = (marked.sum() + 1) / (len(marked) + 2)
    return max(3, 2 * longest + 1, math.ceil(math.log(RUN_CHANCE) / math.log(chance)))


def _tensor(values: np.ndarray | float) -> Tensor:
    return torch.tensor(values, dtype=torch.float64)
