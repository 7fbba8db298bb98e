"""A study's `work` folder: job files, locks and checkpoints. Results never lie there."""

import shutil
import tempfile
import time
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aebench.bookkeeping.outcomes import serves
from aebench.results.records import Study
from aebench.runner.job import Job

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


@contextmanager
def checkpoint_folder(study: Study, job: Job) -> Iterator[Path]:
    """Whatever ends the job, the checkpoints in this folder are kept until the stack has finished."""
    for checkpoint in job.checkpoints.glob("*/*.pt"):
        if not zipfile.is_zipfile(checkpoint):  # cut by a power failure
            checkpoint.unlink()
    job.save(job.checkpoints / "job.json")  # tells `tidy` whose they are
    try:
        yield job.checkpoints
    finally:
        if _finished(study, job) or not any(job.checkpoints.glob("*/*.pt")):
            shutil.rmtree(job.checkpoints, ignore_errors=True)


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
    for file in study.path.glob("work/checkpoints/*/job.json"):
        with (
            suppress(Timeout, FileNotFoundError),
            FileLock(study.path / "work" / "locks" / file.parent.name, blocking=False),
        ):
            if _overtaken(study, file):
                shutil.rmtree(file.parent, ignore_errors=True)
    for draft in study.path.glob("*/.*.part"):
        with suppress(FileNotFoundError):
            if time.time() - draft.stat().st_mtime > ABANDONED_SECONDS:
                draft.unlink()


def _finished(study: Study, job: Job) -> bool:
    return all(serves(study, study.read(trial.id), trial) for trial in job.trials)


def _overtaken(study: Study, file: Path) -> bool:
    """Whether a job's trials have all got results since: in other stacks, or from a mended method."""
    job, began = Job.load(file), file.stat().st_mtime
    return _finished(study, job) or all(
        serves(study, study.read(trial.id), trial, same_code=False)
        and study.record_file(trial.id).stat().st_mtime > began
        for trial in job.trials
    )


def _remove_if_finished(study: Study, file: Path) -> bool:
    job = Job.load(file)
    if finished := _finished(study, job):
        shutil.rmtree(job.checkpoints, ignore_errors=True)
        file.unlink()
    return finished
