"""One stack's work order: a file that any launcher's worker can pick up. It reports through a file too."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aebench.files import replacing
from aebench.results.records import from_stored
from aebench.spec.flat import digest
from aebench.spec.trial import Trial


@dataclass
class Job:
    study: str
    stack: str  # its id, which names its lock and checkpoints
    trials: list[Trial]
    accelerator: str
    devices: str | int | list[int]
    checkpoint_seconds: float
    code_paths: list[str]  # where the user's own methods lie
    folder: str  # that relative data paths start from
    engine: str = "auto"

    @property
    def checkpoints(self) -> Path:
        return Path(self.study, "work", "checkpoints", self.stack)

    @property
    def lock(self) -> Path:
        return Path(self.study, "work", "locks", self.stack)

    def save(self, file: Path) -> None:
        with replacing(file) as draft:
            draft.write_text(json.dumps(vars(self), default=Trial.stored), encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "Job":
        fields = json.loads(file.read_bytes())
        return cls(**fields | {"trials": [_trial(stored) for stored in fields["trials"]]})


def _trial(stored: dict[str, Any]) -> Trial:
    """A job that was left behind in record format 1 holds records."""
    return from_stored(stored) if "format" in stored else Trial.from_stored(stored)


def checkpoints_of(folder: Path, trials: list[Trial]) -> Path:
    """Within a job's folder. A stack that had to be halved has one for each half."""
    return folder / digest([trial.id for trial in trials])


def progress_file(job_file: Path) -> Path:
    """Holds the share of the job that is done: 1 only once its records are written."""
    return job_file.with_suffix(".progress")


def report_progress(file: Path, share: float) -> None:
    """It cannot fail. A report that is lost only leaves the bar behind, since results are in records."""
    with suppress(OSError):
        if file.exists():  # a job on a cluster outlives a sweep that is stopped
            with replacing(progress_file(file)) as draft:
                draft.write_text(str(share), encoding="utf-8")


def read_progress(files: Collection[Path]) -> dict[Path, float]:
    """The share that is done of each job that has begun, and whose report can be read just now."""
    present, shares = set[str](), {}
    with suppress(OSError):
        present = {name for folder in {file.parent for file in files} for name in os.listdir(folder)}
    for file in files:
        if progress_file(file).name in present:
            with suppress(OSError, ValueError):
                shares[file] = float(progress_file(file).read_bytes())
    return shares
