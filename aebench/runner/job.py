"""One stack's work order: a file that any launcher's worker can pick up."""

import json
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
