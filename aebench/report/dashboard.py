"""A study on Weights & Biases: a run per data set, method and setting, and a summary run."""

import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec
from unittest.mock import patch

from aebench.report import payloads
from aebench.report.ledger import Ledger, Stamps, digest, stamps
from aebench.results.records import Record, Study

log = logging.getLogger(__name__)
P = ParamSpec("P")

# A run is written from records after training, so this process's console, load and code say
# nothing about it, and capturing them would cost more than the run itself.
LEAN: dict[str, Any] = {
    "silent": True,
    "console": "off",
    "disable_git": True,
    "disable_job_creation": True,
    "save_code": False,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}


def setting_key(record: Record) -> str:
    """Equal for the seeds and folds that share a run."""
    return digest(record.task, record.data, record.dataset.get("digest"), record.method, record.settings)


def _guarded(
    method: Callable[Concatenate["Dashboard", P], None],
) -> Callable[Concatenate["Dashboard", P], None]:
    """Stop logging at the first failure: a server that is down would cost a timeout for every run."""

    @wraps(method)
    def call(self: "Dashboard", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if self.mode == "disabled" or self.failed:
            return
        try:
            method(self, *args, **kwargs)
        except Exception as error:
            self.failed = True
            log.warning(
                "W&B logging stopped (%s: %s). No result is lost; `aebench-report %s --wandb` logs the rest.",
                *(type(error).__name__, error, self.study.path),
            )

    return call


class Dashboard:
    """Logs from records, in one process. No method raises or prompts."""

    def __init__(self, study_dir: Path, *, mode: str, project: str, entity: str | None) -> None:
        self.study = Study(Path(study_dir).absolute())
        # A workspace filters on the group, and its filter language garbles quotes and other symbols.
        self.group = re.sub(r"[^\w.-]+", "-", self.study.path.resolve().name)
        self.mode, self.project, self.entity = mode, project, entity
        self.failed = False
        self._ledger = Ledger(self.study.path)
        self._logged_in = False
        self._live: Any = None

    @_guarded
    def log_setting(self, records: list[Record]) -> None:
        """Log the seeds and folds of one setting, unless they are logged already."""
        if not records:
            return
        first = records[0]
        run_id = self._id(setting_key(first))
        # A sweep over new seeds alone must not drop the earlier ones from the run.
        logged, given = self._ledger.trials(run_id), stamps(records)
        if self._ledger.holds(run_id, logged | given, self.mode):
            return
        records = [*records, *filter(None, map(self.study.read, sorted(logged.keys() - given.keys())))]
        config = {"task": first.task, "data": first.data, "method": first.method} | first.settings
        name = payloads.setting_name(first)
        with self._run(run_id, stamps(records), name=name, job_type="setting", config=config) as run:
            for row in payloads.history(records):
                run.log(row, step=row["epoch"])
            run.summary.update(payloads.setting_summary(records))

    @_guarded
    def progress(self, done: int, total: int) -> None:
        """Show how far the sweep is. Offline, nobody could see it."""
        if self._live is None and done < total and self.online():
            self._live = self._start(
                self._id("progress"), name="progress", job_type="progress", resume="allow"
            )
        if self._live is not None:
            self._live.log({"progress/done": done, "progress/total": total, "progress/share": done / total})

    @_guarded
    def finish(self, records: Iterable[Record]) -> None:
        """Log the summary run, unless it already shows these records."""
        if self._live is not None:
            self._live.finish()
            self._live = None
        records = list(records)
        run_id, trials = self._id("summary"), stamps(records)
        if not records or self._ledger.holds(run_id, trials, self.mode):
            return
        # Artifacts wait for upload inside the study, rather than piling up in the home folder.
        staging = os.environ.get("WANDB_DATA_DIR", str(self._ledger.folder))
        with (
            patch.dict(os.environ, WANDB_DATA_DIR=staging),
            self._run(run_id, trials, name="summary", job_type="summary") as run,
        ):
            payloads.log_study(run, records)

    def _id(self, key: str) -> str:
        """A run keeps its id when it is logged again, so the server never holds two."""
        return digest(self._ledger.token, self.project, key)

    def online(self) -> bool:
        """Whether runs go to the server. Without a key, go offline rather than ask in mid-sweep."""
        if self.mode == "online" and not self._logged_in:
            import wandb

            self._logged_in = wandb.login(prompt=False)
            if not self._logged_in:
                log.warning("Not logged in to W&B (`wandb login`), so runs stay in %s.", self._ledger.folder)
                self.mode = "offline"
        return self.mode == "online"

    def _start(self, run_id: str, **details: Any) -> Any:
        import wandb

        return wandb.init(
            id=run_id,
            mode="online" if self.online() else "offline",
            project=self.project,
            entity=self.entity,
            group=self.group,
            dir=self.study.path,
            reinit="create_new",
            settings=wandb.Settings(**LEAN),
            **details,
        )

    @contextmanager
    def _run(self, run_id: str, trials: Stamps, **details: Any) -> Iterator[Any]:
        """A run that replaces its earlier self, and enters the ledger only once it is whole."""
        self._ledger.strike(run_id)
        run = self._start(run_id, **details)
        try:
            yield run
        finally:
            run.finish()
        self._ledger.enter(run_id, trials, self.mode)
