"""One stack's work order: a file that any launcher's worker can pick up."""

import json
from dataclasses import dataclass
from pathlib import Path

from aebench.files import replacing
from aebench.results.records import Record


@dataclass
class Job:
    study: str
    stack: str  # its id, which names its lock and checkpoints
    trials: list[Record]
    accelerator: str
    devices: str | int | list[int]
    checkpoint_seconds: float
    code_paths: list[str]  # where the user's own methods lie
    folder: str  # that relative data paths start from

    @property
    def checkpoints(self) -> Path:
        return Path(self.study, "work", "checkpoints", self.stack)

    @property
    def lock(self) -> Path:
        return Path(self.study, "work", "locks", self.stack)

    def save(self, file: Path) -> None:
        with replacing(file) as draft:
            draft.write_text(json.dumps(vars(self), default=vars), encoding="utf-8")

    @classmethod
    def load(cls, file: Path) -> "Job":
        fields = json.loads(file.read_bytes())
        return cls(**fields | {"trials": [Record(**trial) for trial in fields["trials"]]})


def progress_file(job_file: Path) -> Path:
    """Holds the share of the job that is done: 1 only once its records are written."""
    return job_file.with_suffix(".progress")
