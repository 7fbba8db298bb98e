"""Running one job: train its stack, and leave a record for each trial whatever happens."""

import errno
import gc
import shutil
import sys
import time
import traceback
import zipfile
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import torch
from filelock import FileLock

from aebench.results.records import Record, Study
from aebench.results.selection import select
from aebench.sweep.job import Job, progress_file
from aebench.sweep.outcomes import record_failure, serves
from aebench.sweep.plan import digest
from aebench.training.machine import cores, gpus, tune_process
from aebench.training.phase import Workplace
from aebench.training.stack import train_stack

REPORT_SECONDS = 0.5


def run_job(file: Path, slot: int = 0, threads: int | None = None) -> None:
    """`slot` chooses among the GPUs. Only a fault of the study's own folder is raised."""
    if not file.exists():  # its sweep was stopped while it waited in a queue
        return
    job = Job.load(file)
    sys.path.extend(path for path in job.code_paths if path not in sys.path)
    tune_process(threads or cores())
    cards = gpus(job.accelerator, job.devices)
    device = torch.device("cuda", cards[slot % len(cards)]) if cards else torch.device("cpu")
    study, reported = Study(job.study), time.monotonic()

    def report(share: float) -> None:
        with suppress(FileNotFoundError):  # a job on a cluster outlives a sweep that is stopped
            draft = file.with_suffix(f".{uuid4().hex}")
            draft.write_text(str(share))
            draft.replace(progress_file(file))

    def on_progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            report(min(share, 0.99))

    with chdir(job.folder), FileLock(job.lock):
        for checkpoint in job.checkpoints.glob("*/*.pt"):
            if not zipfile.is_zipfile(checkpoint):  # cut by a power failure
                checkpoint.unlink()
        # Another sweep, or an earlier attempt at this job, may have trained them meanwhile.
        if trials := [trial for trial in job.trials if not serves(study, study.read(trial.trial), trial)]:
            _train(study, trials, Workplace(device, job.checkpoints, job.checkpoint_seconds, on_progress))
        shutil.rmtree(job.checkpoints, ignore_errors=True)
    report(1.0)
    _release()


def _release() -> None:
    """A Trainer and its model refer to each other, so only the collector frees a stack's tensors."""
    gc.collect()
    gc.freeze()  # or each collection would walk every record of the sweep again
    torch.cuda.empty_cache()


def _train(study: Study, trials: list[Record], place: Workplace) -> None:
    members = digest([trial.trial for trial in trials])
    own = replace(place, checkpoints=place.checkpoints and place.checkpoints / members)
    try:
        records, weights_of = train_stack(trials, own)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        if not isinstance(error, torch.OutOfMemoryError) or len(trials) == 1:
            return record_failure(study, trials, traceback.format_exc())
        records = []
    if not records:  # out here, no traceback holds the failed attempt's tensors
        _release()
        for half in (trials[: len(trials) // 2], trials[len(trials) // 2 :]):
            _train(study, half, place)
        return

    # A trial that loses within its own stack can never be chosen.
    contenders = {record.trial for row in select(records) for record in row.chosen.values()}
    for member, record in enumerate(records):
        keep = record.config["weights"]
        wanted = keep == "all" or (keep == "chosen" and (record.parent or record.trial in contenders))
        if weights_of and wanted and record.status == "ok":
            weights_of(member).save(study.weights_file(record.trial))
    for record in records:
        study.write(record)
