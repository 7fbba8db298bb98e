"""What a running sweep knows of its study: which trials are done, and what follows when more are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from aebench.report.dashboard import Dashboard, setting_key
from aebench.results.records import Record, Study, read_studies
from aebench.results.selection import select
from aebench.sweep.outcomes import serves


class Book:
    def __init__(self, study: Study, dashboard: Dashboard, reuse: list[str], retrain: bool) -> None:
        self.study, self.dashboard, self.retrain = study, dashboard, retrain
        self.records = study.records()
        self.borrowed = {record.trial: record for record in read_studies(reuse)}
        self.planned: dict[str, Record] = {}
        self.pending: set[str] = set()  # planned, and with no result yet: waiting, in training or failed
        self.changed: set[str] = set()  # methods whose code is not what their records were trained with
        self._unsaved: list[Record] = []
        self._superseded: list[str] = []
        self._settings: dict[str, list[str]] = defaultdict(list)
        self._awaited: dict[str, set[str]] = defaultdict(set)  # by setting: what W&B waits for
        self._holders: dict[tuple[object, ...], list[Record]] = defaultdict(list)  # the winners so far

    def add(self, trials: list[Record]) -> None:
        """Sort planned trials into finished and pending. Nothing is written yet."""
        for trial in trials:
            self.planned[trial.trial] = trial
            setting = setting_key(trial)
            self._settings[setting].append(trial.trial)
            own = self.records.get(trial.trial)
            offers = (own, self.borrowed.get(trial.trial))
            found = next((r for r in offers if serves(self.study, r, trial, self.retrain)), None)
            if found is None:
                self.pending.add(trial.trial)
                self._awaited[setting].add(trial.trial)
                continue
            if found.fingerprint != trial.fingerprint:
                self.changed.add(trial.method)
            kept = {"weights": "all"} if trial.config["weights"] == "all" else {}
            current = replace(found, tuning=trial.tuning, config=found.config | kept)
            if found is not own or current != own:
                self.records[trial.trial] = current
                self._unsaved.append(current)
        # A winner that was trained again may have another best epoch, and so another refit.
        parents = {trial.parent for trial in trials} - {None}
        self._superseded += [
            t for t, r in self.records.items() if r.parent in parents and t not in self.planned
        ]

    def save(self) -> None:
        while self._unsaved:
            self.study.write(self._unsaved.pop())
        while self._superseded:
            trial = self.records.pop(self._superseded.pop()).trial
            self.study.weights_file(trial).unlink(missing_ok=True)
            self.study.record_file(trial).unlink(missing_ok=True)

    def collect(self, trials: Iterable[Record]) -> None:
        """Read the records that a job has left, drop the weights of those beaten, and log whole settings."""
        rivals: dict[tuple[object, ...], list[Record]] = defaultdict(list)
        touched = set()
        for trial in trials:
            if (record := self.study.read(trial.trial)) is None:
                continue
            self.records[trial.trial] = record
            touched.add(setting := setting_key(trial))
            self._awaited[setting].discard(trial.trial)
            if serves(self.study, record, trial):
                self.pending.discard(trial.trial)
                if not record.parent:
                    rivals[record.task, record.data, record.method, record.seed, record.fold].append(record)
        # Only this sweep's own results compete here: an older record may be about to be replaced.
        for split, records in rivals.items():
            self._holders[split] = self.prune([*self._holders[split], *records])
        self.log(touched)

    def prune(self, records: list[Record]) -> list[Record]:
        """Delete the weights of the beaten, and return the winners."""
        kept: list[Record] = []
        for row in select(records):
            kept += row.chosen.values()
            winners = {record.trial for record in row.chosen.values()}
            for record in [*row.trials, *row.refits.values()]:
                beaten = record.status != "failed" and (record.parent or record.trial) not in winners
                if beaten and record.config["weights"] == "chosen":
                    self.study.weights_file(record.trial).unlink(missing_ok=True)
        return kept

    def log(self, settings: Iterable[str] | None = None) -> None:
        """Send to W&B those of the settings, by default all, that await no trial."""
        for key in self._settings if settings is None else settings:
            if not self._awaited[key]:
                self.dashboard.log_setting([self.records[trial] for trial in self._settings[key]])
