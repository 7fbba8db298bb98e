"""A study's `work` folder: job files, locks and checkpoints. Results never lie there."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aebench.results.records import Study
from aebench.sweep.job import Job
from aebench.sweep.outcomes import serves

ABANDONED_SECONDS = 3600  # no write takes this long


@contextmanager
def job_folder(study: Study) -> Iterator[Path]:
    """A folder for one sweep's job files. Removing it withdraws the jobs that have yet to start."""
    work = study.path / "work"
    work.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="jobs-", dir=work, ignore_cleanup_errors=True) as folder,
        FileLock(Path(folder) / "owner"),
    ):
        yield Path(folder)


def tidy(study: Study) -> None:
    """Remove what killed sweeps have left, except the jobs and checkpoints of unfinished trials."""
    for folder in study.path.glob("work/jobs-*"):
        # Another sweep may own the folder, or be tidying too.
        with suppress(Timeout, FileNotFoundError):
            if files := list(folder.glob("*.json")):
                with FileLock(folder / "owner", blocking=False):
                    ended = [_remove_if_finished(study, file) for file in files]
                if all(ended):
                    shutil.rmtree(folder, ignore_errors=True)
    for draft in study.path.glob("*/.*.part"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def _remove_if_finished(study: Study, file: Path) -> bool:
    job = Job.load(file)
    if finished := all(serves(study, study.read(trial.trial), trial) for trial in job.trials):
        shutil.rmtree(job.checkpoints, ignore_errors=True)
        file.unlink()
    return finished
