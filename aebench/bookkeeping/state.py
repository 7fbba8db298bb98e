"""A study while a sweep runs: which trials are done, and whose weights are still worth keeping."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from aebench.bookkeeping.format1 import adoptions
from aebench.bookkeeping.outcomes import serves
from aebench.results.records import Record, Study, adopted, read_studies
from aebench.results.selection import select
from aebench.spec.trial import Trial


class StudyState:
    def __init__(self, study: Study, reuse: Iterable[str], retrain: bool) -> None:
        self.study, self.retrain = study, retrain
        self.records = study.records()
        self.borrowed = {record.id: record for record in read_studies(reuse)}
        self.planned: dict[str, Trial] = {}
        self.pending: set[str] = set()  # planned, and with no result yet: waiting, in training or failed
        self.changed: set[str] = set()  # methods whose code is not what their records were trained with
        self._adoptions: dict[str, str] = {}
        self._unsaved: list[Record] = []
        self._superseded: list[str] = []
        self._replaced: list[str] = []  # by borrowed records of other code, which bring no weights
        self._holders: dict[tuple[object, ...], list[Record]] = defaultdict(list)  # the winners so far

    def add(self, trials: list[Trial]) -> None:
        """Sort planned trials into finished and pending. Nothing is written yet."""
        self._adoptions |= adoptions(trials, [*self.records.values(), *self.borrowed.values()])
        for records in (self.records, self.borrowed) if self._adoptions else ():
            records |= {trial: adopted(record, self._adoptions) for trial, record in records.items()}
        for trial in trials:
            self.planned[trial.id] = trial
            own, same_code = self.records.get(trial.id), self.retrain or bool(trial.parent or trial.members)
            offers = (own, self.borrowed.get(trial.id))
            found = next((r for r in offers if serves(self.study, r, trial, same_code)), None)
            if found is None:
                self.pending.add(trial.id)
                continue
            if found.codes != trial.codes:
                self.changed.add(trial.method)
            if own and found.codes != own.codes:
                self._replaced.append(trial.id)
            described = {
                (metric.name, metric.code): metric for metric in trial.scoring
            }  # its scale, its name
            scoring = tuple(described.get((metric.name, metric.code), metric) for metric in found.scoring)
            current = replace(found, tuning=trial.tuning, ablated=trial.ablated, scoring=scoring)
            if found.preview and not trial.config.preview:
                found = current = replace(current, preview={})
            if trial.config.weights == "all" != found.config.weights:
                current = replace(current, config=found.config.changed({"weights": "all"}))
            if found is not own or current != own:
                self.records[trial.id] = current
                self._unsaved.append(current)
        # A winner that was trained again may have another best epoch, and so another refit.
        # A wider grid has another ensemble.
        sources = {source for trial in trials for source in _sources(trial)}
        self._superseded += [
            t for t, r in self.records.items() if t not in self.planned and sources.intersection(_sources(r))
        ]

    def save(self) -> None:
        self.study.adopt(self._adoptions)
        while self._replaced:
            self.study.weights_file(self._replaced.pop()).unlink(missing_ok=True)
        while self._unsaved:
            self.study.write(self._unsaved.pop())
        while self._superseded:
            trial = self.records.pop(self._superseded.pop()).id
            self.study.weights_file(trial).unlink(missing_ok=True)
            self.study.record_file(trial).unlink(missing_ok=True)

    def collect(self, trials: Iterable[Trial]) -> None:
        """Read the records that a job has left, and drop the weights of those beaten."""
        rivals: dict[tuple[object, ...], list[Record]] = defaultdict(list)
        for trial in trials:
            if (record := self.study.read(trial.id)) is None:
                continue
            self.records[trial.id] = record
            if serves(self.study, record, trial):
                self.pending.discard(trial.id)
                if not record.parent and record.val_error is not None:
                    rivals[record.task, record.data, record.method, record.seed, record.fold].append(record)
        # Only this sweep's own results compete here: an older record may be about to be replaced.
        for split, records in rivals.items():
            self._holders[split] = self.prune([*self._holders[split], *records])

    def prune(self, records: list[Record]) -> list[Record]:
        """Delete the weights of the beaten, and return the winners."""
        kept: list[Record] = []
        for row in select(records):
            kept += row.chosen.values()
            for record in row.spare_weights():
                self.study.weights_file(record.id).unlink(missing_ok=True)
        return kept


def _sources(trial: Trial) -> list[str]:
    """The trials that a refit or an ensemble is made from."""
    return [trial.parent] if trial.parent else list(trial.members)
