"""Running one job: train its stack, and leave a record for each trial whatever happens."""

import errno
import gc
import time
import traceback
from contextlib import chdir, nullcontext
from dataclasses import replace
from pathlib import Path

import torch
from filelock import FileLock

from aebench.bookkeeping.outcomes import record_failure, serves
from aebench.errors import UserError
from aebench.methods.trainer import Unstackable
from aebench.process import freeze_heap, is_claimed, on_path
from aebench.results.records import Study
from aebench.results.selection import select
from aebench.runner.job import Job, checkpoints_of, report_progress
from aebench.runner.train import train_together
from aebench.runner.workdir import checkpoint_folder
from aebench.spec.trial import Trial
from aebench.sweep.fingerprint import import_planned
from aebench.training.loop import Runtime
from aebench.training.machine import cores, device_for, fault_of
from aebench.training.tuning import tuned

REPORT_SECONDS = 0.5

COLLECTING_SHARE = 0.05  # of the time, at most
_next_collection = 0.0


class DeviceLost(Exception):
    """The job has its records, but this process can never use its GPU again, as after a kernel's assert."""


def run_job(file: Path, slot: int = 0, threads: int | None = None) -> None:
    """`slot` chooses among the GPUs. A fault is raised only if it is the machine's, and not the stack's."""
    if not file.exists():  # its sweep was stopped while it waited in a queue
        return
    job = Job.load(file)
    report_progress(file, 0.0)
    device = device_for(job.accelerator, job.devices, slot)
    study, reported = Study(job.study), time.monotonic()

    def on_progress(share: float) -> None:
        nonlocal reported
        if time.monotonic() - reported > REPORT_SECONDS:
            reported = time.monotonic()
            report_progress(file, min(share, 0.99))

    try:
        with (
            nullcontext() if Path.cwd() == Path(job.folder) else chdir(job.folder),
            on_path(job.code_paths),
            tuned(threads or cores(), device),
            FileLock(job.lock),
            checkpoint_folder(study, job) as checkpoints,
        ):
            # Another sweep, or an earlier attempt at this job, may have trained them meanwhile.
            if trials := _unfinished(study, job):
                runtime = Runtime(device, checkpoints, job.checkpoint_seconds, on_progress, job.engine)
                _train(study, trials, runtime)
    except RuntimeError:  # once the device is lost, any call to it raises
        if not _is_lost(device):
            raise
        record_failure(study, _unfinished(study, job), traceback.format_exc())
    report_progress(file, 1.0)
    if _is_lost(device):
        raise DeviceLost
    _release()


def _unfinished(study: Study, job: Job) -> list[Trial]:
    return [trial for trial in job.trials if not serves(study, study.read(trial.id), trial)]


def _is_lost(device: torch.device) -> bool:
    return device.type == "cuda" and fault_of(device.index) is not None


def _release() -> None:
    """A stack's objects refer to each other, so only the collector frees its tensors.

    In a user's process, collecting can take longer than training a small stack, so it is done less often.
    """
    global _next_collection
    began, may_wait = time.perf_counter(), not is_claimed() and not torch.cuda.is_initialized()
    if may_wait and began < _next_collection:
        return
    gc.collect()
    _next_collection = began + (time.perf_counter() - began) / COLLECTING_SHARE
    freeze_heap()  # or each collection would walk every record of the sweep again
    torch.cuda.empty_cache()


def _interrupts(error: Exception) -> bool:
    """A full disk, or a Slurm job's end, which submitit raises in whatever code is running."""
    full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return full or type(error).__module__.startswith("submitit.")


def _train(study: Study, trials: list[Trial], runtime: Runtime) -> None:
    own = replace(runtime, checkpoints=runtime.checkpoints and checkpoints_of(runtime.checkpoints, trials))
    try:
        import_planned(trials[0])
        records, weights_of = train_together(trials, own, study=study)
        # A trial that loses within its own stack can never be chosen.
        needed = {record.id for row in select(records) for record in row.needed_weights()}
        kept = {r.id: weights_of(i) for i, r in enumerate(records) if r.id in needed and r.status == "ok"}
    except Unstackable:
        records, parts = [], [[trial] for trial in trials]
    except UserError as error:
        return record_failure(study, trials, str(error))
    except Exception as error:
        if _interrupts(error):
            raise
        if not isinstance(error, torch.OutOfMemoryError) or len(trials) == 1:
            return record_failure(study, trials, traceback.format_exc())
        records, parts = [], [trials[: len(trials) // 2], trials[len(trials) // 2 :]]
    if not records:  # out here, no traceback holds the failed attempt's tensors
        _release()
        for part in parts:
            _train(study, part, runtime)
        return

    for record in records:
        if weights := kept.get(record.id):
            weights.save(study.weights_file(record.id))
        elif (earlier := study.read(record.id)) and earlier.codes != record.codes:
            study.weights_file(record.id).unlink(missing_ok=True)  # it belongs to the record that is replaced
    for record in records:
        study.write(record)
