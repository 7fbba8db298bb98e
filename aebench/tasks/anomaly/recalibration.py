"""Allowing for slow, harmless drift, as shown by recent rows.

Every estimate here follows the majority of those rows, so a fault among them is not learned as normal.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.files.labels import listing
from aebench.errors import UserError
from aebench.tasks.anomaly.checks import numeric_channels
from aebench.tasks.anomaly.fleet import Fleet
from aebench.tasks.anomaly.monitor import MEASURES, Monitor
from aebench.tasks.anomaly.scoring import combined
from aebench.tasks.anomaly.stream import Readings, ages

FEWEST_ROWS = 100  # with a whole window
MOST_FLAGGED = 0.5
WINDOWS, STEPS, RATE = 256, 60, 0.05  # of the search for the channels' shifts
WORTH_NAMING = 0.1  # of a channel's standard deviation


@torch.no_grad()
def recalibrate(fleet: Fleet, machine: int, recent: Readings) -> list[str]:
    """Take the channels' shifts off the machine's later rows, and raise its thresholds as its scores rose."""
    monitor, whose = fleet.monitors[machine], f" of {name}" if (name := fleet.name(machine)) else ""
    if not fleet.calibrations:
        raise UserError("Version 0.1.0 stored this detector, which cannot be recalibrated. Train it again.")
    if len(recent.values) < (needed := FEWEST_ROWS + min(monitor.lengths)):
        raise UserError(f"Recalibrating needs {needed} rows{whose}, not {len(recent.values)}.")
    before, values = monitor.offset.clone(), torch.tensor(recent.values, device=monitor.scale.device)
    numeric = torch.tensor(numeric_channels(fleet.schema), device=values.device)

    def tried(offset: Tensor) -> tuple[float, np.ndarray, Tensor]:
        """How unusual the rows are with this offset, and which of them are normal."""
        monitor.offset.copy_(offset)
        watched = fleet.stream(machine, explained=False).push(replace(recent, unseen={}), hindsight=False)
        return float(np.median(np.nan_to_num(watched.ratio))) + watched.flags.mean(), ~watched.flags, offset

    # Part of a period has a median of its own, so shifts are kept only if they make the rows more usual.
    medians = (values.nanmedian(0).values - monitor.checks.median).nan_to_num() * numeric
    offsets = torch.zeros_like(medians), medians, _refined(monitor, values, medians, numeric)
    _, normal, offset = min(map(tried, offsets), key=lambda found: found[0])
    if normal.mean() < 1 - MOST_FLAGGED:
        monitor.offset.copy_(before)
        raise UserError(
            f"Even with their levels allowed for, {1 - normal.mean():.0%} of the recent rows{whose} are "
            "flagged. That is more than drift, and may be a fault. If the rows are healthy, train on them."
        )
    monitor.offset.copy_(offset)
    rise = _raise_thresholds(fleet, machine, values, normal)

    names, level = fleet.schema.features, monitor.checks.median + offset
    moved = (offset.abs() > WORTH_NAMING * monitor.scale).nonzero()[:, 0].tolist()
    far = ((level < monitor.checks.low) | (level > monitor.checks.high)).nonzero()[:, 0].tolist()
    shifted = listing([f"{names[channel]} {offset[channel]:+.3g}" for channel in moved])
    notes = [
        f"Recalibrated on {normal.sum()} of {len(normal)} recent rows{whose}; the others are flagged. "
        f"Drift: {shifted or 'none'}. The threshold is multiplied by {rise:.2f}."
    ]
    if far:
        notes.append(
            f"Warning: the new level of {listing([names[channel] for channel in far])} was out of range for "
            "training, and now counts as normal. Make sure that the recent rows are healthy."
        )
    return notes


def _refined(monitor: Monitor, values: Tensor, offset: Tensor, numeric: Tensor) -> Tensor:
    """The offset nearby that lowers the windows' log scores most. A median is biased by any fault."""
    scorer = monitor.scorers[-1]
    windows = ((values - monitor.shift) / monitor.scale).unfold(0, monitor.lengths[-1], 1)
    windows = windows[:: 1 + len(windows) // WINDOWS].nan_to_num()
    shifts = (offset / monitor.scale).requires_grad_()
    optimizer = torch.optim.Adam([shifts])
    for step in range(STEPS):
        with torch.enable_grad():
            scores = combined([own.score for own in scorer(windows - (shifts * numeric).unsqueeze(1))])
            (shifts.grad,) = torch.autograd.grad(scores.log().mean(), shifts)
        optimizer.param_groups[0]["lr"] = RATE * (1 - step / STEPS)
        optimizer.step()
    return shifts.detach().nan_to_num() * monitor.scale


def _raise_thresholds(fleet: Fleet, machine: int, values: Tensor, normal: np.ndarray) -> float:
    """By as much as the median of each measure has risen on the `normal` rows. They are never lowered."""
    age = torch.tensor(ages(~np.append(True, normal[:-1])), device=values.device)
    measures = torch.cat([own.measures for own in fleet.monitors[machine].measure(values, age)], 1)
    calibration = fleet.calibrations[machine]
    rise = np.fmax(1, measures[normal].nanmedian(0).values.cpu().numpy() / calibration.usual)
    fleet.calibrations[machine] = calibration._replace(
        curves=calibration.curves + np.log(rise)[:, None], usual=calibration.usual * rise
    )
    fleet.set_rate(fleet.rule.false_alarms)
    return float(rise[-MEASURES])
