"""A study on Weights & Biases: runs for the best settings of each row of its table, and a summary run."""

import json
import logging
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec
from unittest.mock import patch
from uuid import uuid4

from aebench.files import replacing
from aebench.report.dashboard import payloads
from aebench.report.dashboard.index import RunIndex, Stamps, digest, stamps
from aebench.results.records import Record, Study
from aebench.spec.trial import Trial

log = logging.getLogger(__name__)
P = ParamSpec("P")
MOST_RUNS = 4  # for a row of the table. W&B advises at most 10,000 a project, and a grid can have more
DESTINATION = "wandb.json"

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


def setting_key(record: Trial) -> str:
    """Equal for the trials that are logged together: all that compete for one row of the table."""
    fixed = {key: value for key, value in record.settings.items() if key not in record.tuning}
    return digest(record.task, record.data, record.dataset.digest, record.method, fixed)


def _guarded(
    method: Callable[Concatenate["Dashboard", P], None],
) -> Callable[Concatenate["Dashboard", P], None]:
    """Stop logging at the first failure: a server that is down would cost a timeout for every run."""

    @wraps(method)
    def call(self: "Dashboard", /, *args: P.args, **kwargs: P.kwargs) -> None:
        if self.failed:
            return
        try:
            if self._unsaved:
                self._save_destination()
            if self.mode != "disabled":
                method(self, *args, **kwargs)
        except Exception as error:
            self.failed = True
            log.warning(
                "W&B logging stopped (%s: %s). No result is lost; `aebench-report %s --wandb` logs the rest.",
                *(type(error).__name__, error, self.study.path),
            )

    return call


class Dashboard:
    """Logs from records, in one process. No method raises or prompts.

    With `remember`, the study keeps the project and entity, for `aebench-report --wandb`.
    """

    def __init__(
        self, study_dir: Path, *, mode: str, project: str, entity: str | None, remember: bool = True
    ) -> None:
        self.study = Study(Path(study_dir).absolute())
        # A workspace filters on the group, and its filter language garbles quotes and other symbols.
        self.group = re.sub(r"[^\w.-]+", "-", self.study.path.resolve().name)
        self.mode, self.project, self.entity = mode, project, entity
        self.failed = False
        self._index = RunIndex(self.study.path)
        self._unsaved = remember and (mode, project, entity) != ("disabled", "aebench", None)
        self._logged_in = False
        self._live: Any = None

    @_guarded
    def log_setting(self, records: list[Record]) -> None:
        """Log the settings of one row that do best on validation rows, unless they are logged already."""
        if not records:
            return
        row = self._id(f"row {setting_key(records[0])}")
        logged, given = self._index.trials(row), stamps(records)
        if self._index.holds(row, logged | given, self.mode):
            return
        # A sweep over new seeds or settings alone must not drop the earlier ones.
        records = [*records, *filter(None, map(self.study.read, sorted(logged.keys() - given.keys())))]
        for rank, trials in enumerate(payloads.best_settings(records)):
            first = trials[0]
            place = self._id(
                digest(first.task, first.data, first.dataset.digest, first.method, first.settings)
            )
            if rank >= MOST_RUNS:
                self._retire(place)
            elif not self._index.holds(place, stamps(trials), self.mode):
                name, config = payloads.setting_name(first), payloads.setting_config(first)
                with self._run(place, stamps(trials), name=name, job_type="setting", config=config) as run:
                    for line in payloads.history(trials):
                        run.log(line, step=line["epoch"])
                    run.summary.update(payloads.setting_summary(trials))
        self._index.enter(row, [], logged | given, self.mode)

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
        place, trials = self._id("summary"), stamps(records)
        if not records or self._index.holds(place, trials, self.mode):
            return
        # Artifacts wait for upload inside the study, rather than piling up in the home folder.
        staging = os.environ.get("WANDB_DATA_DIR", str(self._index.folder))
        with (
            patch.dict(os.environ, WANDB_DATA_DIR=staging),
            self._run(place, trials, name="summary", job_type="summary") as run,
        ):
            payloads.log_study(run, records)

    def _id(self, key: str) -> str:
        return digest(self._index.token, self.project, key)

    def _save_destination(self) -> None:
        with replacing(self.study.path / DESTINATION) as draft:
            draft.write_text(json.dumps({"project": self.project, "entity": self.entity}))
        self._unsaved = False

    def online(self) -> bool:
        """Whether runs go to the server. Without a key, go offline rather than ask in mid-sweep."""
        if self.mode == "online" and not self._logged_in:
            import wandb

            self._logged_in = wandb.login(prompt=False)
            if not self._logged_in:
                log.warning("Not logged in to W&B (`wandb login`), so runs stay in %s.", self._index.folder)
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
    def _run(self, place: str, trials: Stamps, **details: Any) -> Iterator[Any]:
        """A run that replaces the one in its place, and counts as logged only once it is whole.

        It takes a new id: under an old one, the server would keep the old history.
        """
        self._retire(place)
        runs = [*self._index.runs(place), uuid4().hex[:16]]
        self._index.enter(place, runs)
        run = self._start(runs[-1], **details)
        try:
            yield run
        finally:
            run.finish()
        self._index.enter(place, runs, trials, self.mode)

    def _retire(self, place: str) -> None:
        """Remove a place's runs. They may have been synced, so their ids are kept until we are online."""
        if not (runs := self._index.runs(place)):
            return
        self._index.enter(place, runs)
        for run_id in runs:
            self._index.remove_offline(run_id)
        if self.online():
            import wandb

            project = "/".join(filter(None, [self.entity, self.project]))
            try:
                found = list(wandb.Api().runs(project, filters={"name": {"$in": runs}}))
            except ValueError:  # the project does not exist yet
                found = []
            for run in found:
                run.delete()
            self._index.enter(place, [])
