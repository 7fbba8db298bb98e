"""Logging a sweep to W&B while it runs."""

from collections import defaultdict
from collections.abc import Iterable

from aebench.bookkeeping.state import StudyState
from aebench.report.dashboard.runs import Dashboard, setting_key
from aebench.spec.trial import Trial


class LiveLog:
    """Logs the trials of a table row together, once none of them is awaited."""

    def __init__(self, dashboard: Dashboard, state: StudyState) -> None:
        self.dashboard, self.state = dashboard, state
        self._trials: dict[str, list[str]] = defaultdict(list)
        self._awaited: dict[str, set[str]] = defaultdict(set)

    def expect(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            self._trials[row := setting_key(trial)].append(trial.id)
            if trial.id in self.state.pending:
                self._awaited[row].add(trial.id)

    def arrived(self, trials: Iterable[Trial]) -> None:
        rows = {trial.id: setting_key(trial) for trial in trials if trial.id in self.state.records}
        for trial, row in rows.items():
            self._awaited[row].discard(trial)
        self.log(set(rows.values()))

    def log(self, rows: Iterable[str] | None = None) -> None:
        """By default, all that are complete."""
        for row in self._trials if rows is None else rows:
            if not self._awaited[row]:
                self.dashboard.log_setting([self.state.records[trial] for trial in self._trials[row]])
