"""The trained detector of a log."""

from argparse import Namespace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aebench.datamodules.tables.columns import place_of
from aebench.errors import UserError
from aebench.inference import tables
from aebench.inference.reading import NewRows, Readable
from aebench.tasks.anomaly.events import Event, described, event_table, events_in
from aebench.tasks.anomaly.exported import RawRows
from aebench.tasks.anomaly.flags import OF_APPLY, given
from aebench.tasks.anomaly.fleet import Fleet
from aebench.tasks.anomaly.model import Detection, Detector
from aebench.tasks.anomaly.monitor import Monitor
from aebench.tasks.anomaly.reasons import Reason
from aebench.tasks.anomaly.recalibration import recalibrate
from aebench.tasks.anomaly.stream import Stream, Watched, readings_in
from aebench.training.weights import Weights

REASONS = np.array([None, *(reason.name for reason in Reason if reason)], object)


class LogDetector(Detector):
    """`detect` and `events` take a log's rows. Called as a module, it takes whole windows."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        self.fleet = Fleet.load(weights, self._scaler)
        self.monitors = nn.ModuleList(self.fleet.monitors)
        shares = [f"share_{name}" for name in self.columns]
        # Those that version 0.1.0 wrote keep their places.
        self.result_names = ["score", "anomaly", *shares, "alarm_score", "threshold", "reason"]
        self.eval()

    @property
    def monitor(self) -> Monitor:
        self._given(torch.empty(0, len(self.scale)))  # which refuses if no machine has been chosen
        return self.fleet.monitors[self.machine or 0]

    @property
    def threshold(self) -> Tensor:
        return self.monitor.threshold

    def forward(self, x: Tensor) -> Detection:
        """The score and the alarm of each window's last row, without the checks. NaN is a missing cell."""
        x, monitor = self._features(x), self.fleet.monitors[self.machine or 0]
        return Detection(*monitor.of_windows(x.unflatten(1, (len(self.columns), -1))))

    def at_rate(self, false_alarms: float) -> Self:
        self.fleet.set_rate(false_alarms)
        return self

    def recalibrate(self, recent: Readable) -> list[str]:
        """Take the drift that these mostly normal rows show as harmless. It returns what was changed."""
        found = readings_in(self.read(recent), self.fleet.schema)
        return [note for machine, own in found.items() for note in recalibrate(self.fleet, machine, own)]

    def detect(self, x: np.ndarray | pd.DataFrame) -> pd.DataFrame:
        """For each row of a data frame, the columns that `aebench-apply` writes, but for its time."""
        if not isinstance(x, pd.DataFrame):
            return super().detect(x)
        rows = self.read(x)
        return self.in_file_order(rows, self.watch(rows, explained=False)).set_axis(x.index)

    def events(self, source: Readable) -> pd.DataFrame:
        """What `aebench-apply --events` writes for a file or a data frame."""
        return event_table(self.described(self.watch(self.read(source))), bool(self.machines))

    def streams(self, after: Path | None = None, explained: bool = True) -> list[Stream]:
        """One for each machine, which continues from that file."""
        streams = [self.fleet.stream(machine, explained) for machine in range(len(self.monitors))]
        for machine, readings in readings_in(self.read(after), self.fleet.schema).items() if after else ():
            streams[machine].continue_from(readings, timed=bool(self.fleet.line.time))
        return streams

    def watch(self, rows: NewRows, after: Path | None = None, explained: bool = True) -> dict[int, Watched]:
        """The results for each machine that has rows."""
        streams, found = self.streams(after, explained), readings_in(rows, self.fleet.schema)
        return {machine: streams[machine].push(readings) for machine, readings in found.items()}

    def described(self, watched: dict[int, Watched]) -> list[dict[str, Any]]:
        """All machines' events, in the order of their starts."""
        found = [(event, machine) for machine, own in watched.items() for event in events_in(own)]
        return [self.describe(*pair) for pair in sorted(found, key=lambda pair: pair[0].start)]

    def describe(self, event: Event, machine: int) -> dict[str, Any]:
        threshold = self.fleet.monitors[machine].threshold.item()
        return described(event, self.fleet.schema, threshold, self.fleet.name(machine))

    def results_by_row(self, machine: int, watched: Watched) -> dict[str, np.ndarray]:
        threshold = np.full(len(watched.score), self.fleet.monitors[machine].threshold.item())
        found = watched.score, watched.flags.astype(int), *watched.shares.T
        found += watched.ratio * threshold, threshold, REASONS[watched.reasons.max(1)]
        return dict(zip(self.result_names, found, strict=True))

    def in_file_order(self, rows: NewRows, watched: dict[int, Watched]) -> pd.DataFrame:
        """A row with no place in the log has no results, and is not flagged."""
        assert rows.log
        parts = [pd.DataFrame(self.results_by_row(machine, own)) for machine, own in watched.items()]
        found = pd.concat(parts, ignore_index=True).reindex(rows.log.row_of).reset_index(drop=True)
        return found.assign(anomaly=found.anomaly.fillna(0).astype(int))

    def keys_of(self, rows: NewRows, keep: list[str]) -> dict[str, np.ndarray]:
        """Each file row's time and machine, as written, unless the output has those columns already."""
        assert rows.table and rows.log
        schema, line, found = self.fleet.schema, self.fleet.line, {}
        titles = [schema.columns[place] for place in (*line.time, *line.group)]
        if schema.long and not set(titles) <= set(rows.table.titles):
            titles = [*schema.long.time, *schema.long.group]
        for title in (title for title in titles if title not in (*keep, *rows.leading)):
            place = place_of(rows.table, title)
            if place is not None and (name := rows.table.titles[place]) not in keep:
                found[name] = tables.as_written(rows.table.columns[place])
        return found

    def table(self, rows: NewRows, options: Namespace) -> tables.Output:
        return self.output(rows, self.watch(rows, explained=False), options.keep)

    def output(self, rows: NewRows, watched: dict[int, Watched], keep: list[str]) -> tables.Output:
        found = self.in_file_order(rows, watched)
        keys = {
            f"file_{name}" if name in found else name: own for name, own in self.keys_of(rows, keep).items()
        }
        return tables.in_chunks(found.assign(**keys).iloc.__getitem__, rows, keep)

    def apply_to(self, file: Path, out: Path | None, options: Namespace) -> None:
        from aebench.tasks.anomaly.applying import apply

        apply(self, file, out, options)

    def exported(self, options: Namespace) -> nn.Module:
        for flag in given(options, OF_APPLY):
            raise UserError(f"{flag} is for aebench-apply.")
        whole = super().exported(options)
        notes = (
            self.recalibrate(options.recalibrate.expanduser()) if given(options, ["--recalibrate"]) else []
        )
        for note in notes + self.fleet.rate_notes():
            tables.say(f"  {note}")
        return whole if given(options, ["--windows"]) else RawRows(self.monitor, self.fleet.schema)

    def metadata(self) -> dict[str, Any]:
        about = {
            "threshold": self.threshold.item(),
            "history": self.monitor.memory,
            "pause": self.fleet.line.pause,
        }
        return super().metadata() | about | {"reasons": [reason.name for reason in Reason]}
