"""What a running sweep knows of its study: which trials are done, and what follows when more are."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from aebench.report.dashboard import Dashboard, setting_key
from aebench.results.records import Record, Study, read_studies
from aebench.results.selection import select


class Book:
    def __init__(self, study: Study, dashboard: Dashboard, reuse: list[str], retrain: bool) -> None:
        self.study, self.dashboard, self.retrain = study, dashboard, retrain
        self.records = study.records()
        self.borrowed = {record.trial: record for record in read_studies(reuse)}
        self.planned: dict[str, Record] = {}
        self.pending: set[str] = set()
        self.changed: set[str] = set()  # methods whose code is not what their records were trained with
        self._unsaved: list[Record] = []
        self._settings: dict[str, list[str]] = defaultdict(list)
        self._logged: set[str] = set()

    def add(self, trials: list[Record]) -> None:
        """Sort planned trials into finished and pending. Nothing is written yet."""
        for trial in trials:
            self.planned[trial.trial] = trial
            self._settings[setting_key(trial)].append(trial.trial)
            own = self.records.get(trial.trial)
            found = next(
                (r for r in (own, self.borrowed.get(trial.trial)) if r and self._serves(r, trial)), None
            )
            if found is None:
                self.pending.add(trial.trial)
                continue
            if found.fingerprint != trial.fingerprint:
                self.changed.add(trial.method)
            if found is not own or found.tuning != trial.tuning:
                self.records[trial.trial] = replace(found, tuning=trial.tuning)
                self._unsaved.append(self.records[trial.trial])

    def save(self) -> None:
        while self._unsaved:
            self.study.write(self._unsaved.pop())

    def _serves(self, record: Record, trial: Record) -> bool:
        """Whether a record has all that the planned trial asks for."""
        if record.status == "failed" or (self.retrain and record.fingerprint != trial.fingerprint):
            return False
        if record.status == "ok" and record.epochs is not None:
            if trial.config["track_test"] and "test_error" not in record.curves:
                return False
            if trial.config["weights"] == "all" and not self.study.weights_file(record.trial).exists():
                return False
        return True

    def collect(self, trials: Iterable[Record]) -> None:
        """Read the records that a job has left, drop the weights of those beaten, and log whole settings."""
        found = [record for trial in trials if (record := self.study.read(trial.trial))]
        self.records |= {record.trial: record for record in found}
        self.pending -= {record.trial for record in found}
        rivalries = {(record.task, record.data, record.method) for record in found}
        self.prune([r for r in self.records.values() if (r.task, r.data, r.method) in rivalries])
        self.log(found)

    def prune(self, records: list[Record]) -> None:
        for row in select(records):
            winners = {record.trial for record in row.chosen.values()}
            for record in [*row.trials, *row.refits.values()]:
                if record.config["weights"] == "chosen" and (record.parent or record.trial) not in winners:
                    self.study.weights_file(record.trial).unlink(missing_ok=True)

    def log(self, trials: Iterable[Record]) -> None:
        for key in {setting_key(trial) for trial in trials} - self._logged:
            ids = self._settings[key]
            if self.pending.isdisjoint(ids):
                self._logged.add(key)
                self.dashboard.log_setting([self.records[trial] for trial in ids])
