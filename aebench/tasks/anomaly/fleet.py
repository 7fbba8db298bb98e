"""A log's whole detector: the scorers that its machines share, and each one's own checks and thresholds."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.logs.periods import correlation_time
from aebench.datamodules.scaling import Scaler
from aebench.datamodules.schema import Schema, Timeline
from aebench.datamodules.splits import Split
from aebench.metrics.anomalies import threshold_for
from aebench.nets.whitening import Whitening
from aebench.spec.config import Config, Threshold
from aebench.tasks.anomaly.calibration import Calibration, too_short_a_log
from aebench.tasks.anomaly.checks import Checks, numeric_channels
from aebench.tasks.anomaly.forecast import Forecast
from aebench.tasks.anomaly.monitor import Monitor, UncalibratedMonitor, ViewScorer
from aebench.tasks.anomaly.scoring import FILLING_RIDGE, FITTED_ROWS, RANK, Completion, Scorer, stored_scorer
from aebench.tasks.anomaly.splitting import normal_rows
from aebench.tasks.anomaly.stream import Stream, ages
from aebench.tasks.anomaly.views import View, prefix
from aebench.training.weights import Weights, under

Scorers = Sequence[Sequence[Scorer]]  # (view, trial)


@dataclass
class Fleet:
    """A log that names no machines has one."""

    schema: Schema
    monitors: list[Monitor]
    calibrations: list[Calibration]
    forecast: Forecast
    rule: Threshold

    def __post_init__(self) -> None:
        self.set_rate(self.rule.false_alarms)

    @property
    def line(self) -> Timeline:
        assert self.schema.timeline
        return self.schema.timeline

    @property
    def scorers(self) -> list[ViewScorer]:
        return list(self.monitors[0].scorers)  # type: ignore[arg-type]

    def name(self, machine: int) -> str | None:
        return self.line.machines[machine] if self.line.machines else None

    def stream(self, machine: int, explained: bool = True) -> Stream:
        return Stream(self.monitors[machine], self.line.pause, self.forecast if explained else None)

    def set_rate(self, false_alarms: float) -> None:
        self.rule = self.rule.changed({"false_alarms": false_alarms})
        for monitor, calibration in zip(self.monitors, self.calibrations, strict=True):
            monitor.thresholds.copy_(torch.tensor(self.rule.margin * calibration.thresholds(false_alarms)))

    def rate_notes(self) -> list[str]:
        rows = min(int(calibration.rows) for calibration in self.calibrations)
        return too_short_a_log(self.rule.false_alarms, rows, self.scorers[-1].view.tail)

    @classmethod
    @torch.no_grad()
    def fit(
        cls,
        views: Sequence[View],
        members: Scorers,
        dataset: Dataset,
        config: Config,
        split: tuple[Split, Scaler],
        device: torch.device,
    ) -> Self:
        """The thresholds are set on the validation rows. The checks see those and the training rows."""
        (parts, scaler), log, schema = split, dataset.log, dataset.schema
        assert log and schema and schema.timeline
        line = schema.timeline
        some = parts.train[:: math.ceil(len(parts.train) / FITTED_ROWS)]
        windows = torch.from_numpy(scaler.rows(dataset, some, float)).unflatten(1, (-1, log.window))
        scorers = []
        for view, own in zip(views, members, strict=True):
            filling = Whitening.fit([windows[..., -view.length :].flatten(1)], RANK, FILLING_RIDGE)
            scorers.append(ViewScorer(view, own, Completion(filling, schema)))

        train, val = normal_rows(dataset, config, parts)
        rows, steps, missing = np.union1d(train, val), log.steps, log.missing
        age = ages((np.diff(rows, prepend=-2) != 1) | ~(steps[rows] <= (line.pause or np.inf)))
        monitors, calibrations, scaled = [], [], []
        for machine, span in enumerate(log.spans):
            own = log.machine[rows] == machine
            values = log.values[rows[own]].astype(float)
            longest = np.nanmax(steps[span.start : rows[own][-1] + 1], initial=0)
            checks = Checks.fit(
                values,
                missing[rows[own]],
                numeric_channels(schema),
                pause=max(line.pause or np.inf, 2 * longest),
                window=views[-1].length,
                margin=config.threshold.margin,
                wanted=config.threshold.checks,
            )
            monitor = Monitor(scorers, _of_channels(scaler, machine, log.window), checks, line.stride)
            monitors.append(monitor.to(device))
            calibrations.append(_calibration(monitor, values, age[own], np.isin(rows[own], val)))
            scaled.append(monitor.scaled(torch.tensor(values, device=device)).cpu().numpy())
        forecast = Forecast.fit(np.concatenate(scaled), age, max(log.window, views[-1].tail, 8))
        return cls(schema, monitors, calibrations, forecast, config.threshold)

    def tensors(self) -> dict[str, Tensor]:
        """All but the trials' own weights, each with a member axis."""
        found: dict[str, Any] = {
            "alarms.views": [scorer.view for scorer in self.scorers],
            "alarms.false_alarms": self.rule.false_alarms,
            "alarms.margin": self.rule.margin,
        }
        parts = {"forecast": self.forecast._asdict()}
        for machine, (monitor, calibration) in enumerate(zip(self.monitors, self.calibrations, strict=True)):
            parts[f"checks {machine}"] = {
                name: own.cpu() for name, own in monitor.checks.state_dict().items()
            }
            parts[f"calibration {machine}"] = calibration._asdict()
        found |= {f"alarms.{part}.{name}": own for part in parts for name, own in parts[part].items()}
        tensors = {name: torch.from_numpy(np.asarray(own).copy())[None] for name, own in found.items()}
        for number, scorer in enumerate(self.scorers):
            tensors |= scorer.completion.whitening.state_dict(prefix=f"{prefix(number)}filling.")
        return tensors

    @staticmethod
    def load(weights: Weights, scaler: Scaler) -> "Fleet":
        """`scaler` holds each machine's own scales."""
        schema, (views, members) = weights.schema, stored_scorers(weights)
        assert schema and schema.timeline
        line = schema.timeline
        scorers = [
            ViewScorer(view, own, Completion(Whitening(**weights.under(f"{prefix(number)}filling.")), schema))
            for number, (view, own) in enumerate(zip(views, members, strict=True))
        ]
        stored = {name: tensor[0] for name, tensor in weights.under("alarms.").items()}
        if not stored:
            return ReleasedFleet(weights, scorers)

        def arrays(part: str) -> dict[str, np.ndarray]:
            return {name: tensor.numpy() for name, tensor in under(stored, f"{part}.").items()}

        machines = range(len(line.machines) or 1)
        monitors = [
            Monitor(
                scorers,
                _of_channels(scaler, machine, line.window),
                Checks(**under(stored, f"checks {machine}.")),
                line.stride,
            )
            for machine in machines
        ]
        calibrations = [Calibration(**arrays(f"calibration {machine}")) for machine in machines]
        rule = Threshold.parse({key: stored[key].item() for key in ("false_alarms", "margin")})
        return Fleet(schema, monitors, calibrations, Forecast(**arrays("forecast")), rule)


class ReleasedFleet(Fleet):
    """A detector of version 0.1.0 has a threshold on its score, and knows nothing of ranges or repeats."""

    def __init__(self, weights: Weights, scorers: list[ViewScorer]) -> None:
        assert weights.schema
        self.schema, own = weights.schema, weights.under("detector.")
        scaler = _of_channels(weights.scaler, 0, self.line.window)
        monitor = UncalibratedMonitor(
            scorers, scaler, Checks.none(torch.tensor(scaler.fill)), self.line.stride
        )
        monitor.thresholds.fill_(own["threshold"].item())
        self.monitors, self.calibrations, self.held_out = [monitor], [], own["held_out"][0].numpy()
        self.forecast = Forecast.of_mean(monitor.scaled(monitor.fill).numpy())
        above = np.count_nonzero(self.held_out * own["margin"].item() >= own["threshold"].item())
        self.rule = Threshold(false_alarms=above / (len(self.held_out) + 1), margin=own["margin"].item())

    def set_rate(self, false_alarms: float) -> None:
        self.rule = self.rule.changed({"false_alarms": false_alarms})
        self.monitors[0].thresholds.fill_(threshold_for(self.held_out, self.rule))

    def rate_notes(self) -> list[str]:
        return [
            "Warning: version 0.1.0 stored this detector. Its flags can begin before their cause, and it has "
            "no checks for range, frozen sensors or missing data. Train it again with retrain=all.",
            *too_short_a_log(self.rule.false_alarms, len(self.held_out), self.line.window),
        ]


def stored_scorers(weights: Weights) -> tuple[list[View], list[list[Scorer]]]:
    """The views of a log's trial or ensemble, and each one's scorers."""
    assert weights.schema and weights.schema.timeline
    listed = weights.tensors.get("alarms.views", torch.tensor([[[weights.schema.timeline.window, 0]]]))
    views = [View(length, bool(centred)) for length, centred in listed[0].tolist()]
    trials = weights.members()
    return views, [
        [
            stored_scorer(trial.blocks[number] if trial.blocks else None, trial.under(prefix(number)))
            for trial in trials
        ]
        for number in range(len(views))
    ]


def _of_channels(scaler: Scaler, machine: int, window: int) -> Scaler:
    own = scaler.of_machine(machine)
    return Scaler(own.fill[::window], own.shift[::window], own.scale[::window])


def _calibration(monitor: Monitor, values: np.ndarray, age: np.ndarray, held_out: np.ndarray) -> Calibration:
    """Of one machine's normal rows. A held-out row's window may reach back into the training rows."""
    first = max(0, int(held_out.argmax()) - FITTED_ROWS)
    rows, ages = (torch.tensor(own, device=monitor.scale.device) for own in (values, age))
    measures = torch.stack([own.measures for own in monitor.measure(rows, ages, first)], 1).cpu().numpy()
    # On a smooth log, neighbouring scores stay alike for longer than a few held-out rows can show.
    # So the channels' own correlation time is added to the overlap, which it may at most double.
    memory = max(map(correlation_time, values[first:].T)) - 1
    overlaps = [overlap + min(overlap, memory) for overlap in monitor.overlaps]
    return Calibration.fit(measures[held_out[first:]], measures[~held_out[first:]], overlaps)
