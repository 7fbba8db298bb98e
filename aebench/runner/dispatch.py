"""Getting pending trials trained: here, in local workers, or through a Hydra launcher."""

import math
import multiprocessing
from collections import defaultdict
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import torch

from aebench.bookkeeping.format1 import adopt_checkpoints
from aebench.bookkeeping.outcomes import record_failure, serves
from aebench.bookkeeping.state import StudyState
from aebench.errors import UserError
from aebench.nets.memory import free_memory
from aebench.process import is_claimed
from aebench.runner.estimate import seconds_for
from aebench.runner.job import Job, checkpoints_of, read_progress, report_progress
from aebench.runner.launches import HydraLauncher, launch_with_retries
from aebench.runner.live_log import LiveLog
from aebench.runner.pool import Pool
from aebench.runner.progress import polling, progress_bar
from aebench.runner.stacking import Stack, make_stacks
from aebench.runner.workdir import job_folder
from aebench.runner.worker import DeviceLost, run_job
from aebench.spec.run import Run
from aebench.spec.trial import Trial
from aebench.sweep.fingerprint import import_planned
from aebench.tasks.base import task_named
from aebench.training.assemble import is_baseline
from aebench.training.checkpoint import epochs_saved
from aebench.training.loop import Runtime
from aebench.training.machine import Devices, cores, device_for, gpus, gpus_found_apart
from aebench.training.tuning import thread_limit, tuned

WORKER_MEMORY = 600 << 20  # of a process before it trains
REMOTE_GPU_MEMORY = 16 << 30  # assumed; a stack that does not fit is halved
MOST_ON_A_GPU, GPU_SHARE = 4, 4 << 30  # workers, and the least memory for each


class StackBatch(NamedTuple):
    """Stacks that are sent off together."""

    stacks: list[Stack]
    on_gpu: bool  # under a launcher: whether they get the GPUs that its config reserves


class Dispatcher:
    def __init__(
        self,
        state: StudyState,
        live: LiveLog,
        run: Run,
        code_paths: list[str],
        launcher: HydraLauncher | None,
    ) -> None:
        """Without a `launcher`, the jobs run on this machine."""
        self.state, self.live, self.run, self.code_paths = state, live, run, code_paths
        self.launcher = launcher
        self.pools: dict[bool, Pool] = {}  # by whether they use GPUs
        self.childless = multiprocessing.current_process().daemon  # as in a user's own pool
        # A process never gives a CUDA context back, so this one opens none unless it is to do all the work.
        asked = run.stack.workers == 1 and not launcher
        self.uses_cuda_itself = asked or self.childless or torch.cuda.is_initialized()
        # Neither CUDA nor the threads of OpenMP and W&B survive a fork; a user's program may have any.
        self.forkable = is_claimed() and not torch.cuda.is_initialized()

    @cached_property
    def gpus(self) -> dict[int, int]:
        """The free bytes of each."""
        find = gpus if self.uses_cuda_itself else gpus_found_apart
        try:
            return find(self.run.trainer.accelerator, self.run.trainer.devices)
        except UserError:
            if self.launcher is None:
                raise
            return {0: REMOTE_GPU_MEMORY}  # they may be on other machines than this one

    def on_gpu(self, trial: Trial) -> bool:
        return not is_baseline(trial.config) and bool(self.gpus)

    def stacks(self, trials: list[Trial]) -> list[Stack]:
        found, pending = [], self.state.pending
        with thread_limit(1):  # so that OpenMP starts none
            for trial in trials:
                import_planned(trial)
            kinds = {False: trials}
            if any(self.on_gpu(trial) for trial in trials if trial.id in pending):
                kinds = {gpu: [t for t in trials if self.on_gpu(t) == gpu] for gpu in (False, True)}
            for on_gpu, own in kinds.items():
                found += make_stacks(own, pending, self.run.stack.max_size, self._memory(on_gpu), on_gpu)
        return found

    def batches(self, stacks: list[Stack]) -> list[StackBatch]:
        """Baselines go apart wherever the networks use or reserve GPUs."""
        apart = not self.launcher or self.launcher.reserves_gpus
        found = defaultdict(list)
        for stack in stacks:
            network = not is_baseline(stack.trials[0].config)
            found[(network or not apart) and bool(self.launcher or self.gpus)].append(stack)
        return [StackBatch(found[on_gpu], on_gpu) for on_gpu in sorted(found)]

    def _memory(self, on_gpu: bool) -> int:
        """The bytes that one stack may count on. Workers on one GPU share it equally."""
        if not on_gpu:
            return free_memory(cuda=False)
        workers = self.run.stack.workers
        sharing = self._workers_a_gpu() if workers == "auto" else math.ceil(workers / len(self.gpus))
        return min(self.gpus.values()) // (1 if self.launcher else sharing)

    def _workers_a_gpu(self) -> int:
        """One small stack leaves a card idle while its worker is in Python, so several take turns."""
        room = min(self.gpus.values()) // GPU_SHARE
        return max(1, min(MOST_ON_A_GPU, cores() // len(self.gpus), room))

    def workers(self, batch: StackBatch) -> int:
        """A few a GPU, or one a core: on networks this small, processes beat threads."""
        if self.childless:
            return 1
        if self.run.stack.workers != "auto":
            return min(self.run.stack.workers, len(batch.stacks))
        on_host = 0 if batch.on_gpu else 2 * max(stack.memory for stack in batch.stacks)
        room = free_memory(cuda=False) // (on_host + WORKER_MEMORY)
        wanted = len(self.gpus) * self._workers_a_gpu() if batch.on_gpu else cores()
        return max(1, min(len(batch.stacks), wanted, room))

    def duration(self, batch: StackBatch) -> tuple[float, list[float]]:
        """The seconds that the batch will take on this machine, and each stack, if no trial stops early."""
        workers, device = self.workers(batch), device_for(*self._hardware(batch.stacks[0]))
        with tuned(max(1, cores() // workers), device):
            seconds = seconds_for(batch.stacks, Runtime(device, engine=self.run.engine))
        return max(sum(seconds) / min(workers, cores()), *seconds), seconds

    def _hardware(self, stack: Stack) -> tuple[str, Devices]:
        """A job's `accelerator` and `devices`. Local workers need not find out again which cards work."""
        if self.launcher and not is_baseline(stack.trials[0].config):
            return self.run.trainer.accelerator, self.run.trainer.devices
        return ("gpu", list(self.gpus)) if self.on_gpu(stack.trials[0]) else ("cpu", "auto")

    def train(self, stacks: list[Stack], cleanup: ExitStack, finished: int) -> None:
        """`finished` trials of the same plan were done before."""
        folder = cleanup.enter_context(job_folder(self.state.study))
        files = {stack.id: folder / f"{number}.json" for number, stack in enumerate(stacks)}
        jobs = dict(zip(files.values(), stacks, strict=True))
        resumed = {file: self._write_job(file, stack) for file, stack in jobs.items()}

        batches = self.batches(stacks)
        for batch in () if self.launcher else batches:  # before the progress bar's thread rules out a fork
            if self.workers(batch) > 1 or (batch.on_gpu and not self.uses_cuda_itself):
                self._start_pool(batch, cleanup)
        self.forkable = False
        launched = Launched(self.state, self.live, jobs)
        with progress_bar(jobs, resumed, finished):
            for batch in batches:
                own = [files[stack.id] for stack in batch.stacks]
                if self.launcher:
                    # A launcher keeps this thread for hours, so another looks after the study meanwhile.
                    with polling(launched.collect_ended):
                        launch_with_retries(self.launcher, own, batch.on_gpu, launched.give_up)
                else:
                    self._run_locally(own, batch, launched, cleanup)
        for file in list(launched.waiting):  # a shared file system may show a job's progress late
            launched.collect(file)

    def _write_job(self, file: Path, stack: Stack) -> float:
        """Gives the share of it that checkpoints hold."""
        accelerator, devices = self._hardware(stack)
        job = Job(
            study=str(self.state.study.path),
            stack=stack.id,
            trials=stack.trials,
            accelerator=accelerator,
            devices=devices,
            checkpoint_seconds=self.run.stack.checkpoint_seconds,
            code_paths=self.code_paths,
            folder=str(Path.cwd()),
            engine=self.run.engine,
        )
        job.save(file)
        adopt_checkpoints(stack.trials, job.checkpoints)
        return _share_saved(job)

    def _start_pool(self, batch: StackBatch, cleanup: ExitStack) -> None:
        if batch.on_gpu not in self.pools:
            workers, fork = self.workers(batch), self.forkable and not batch.on_gpu
            self.pools[batch.on_gpu] = pool = Pool(workers, max(1, cores() // workers), fork)
            cleanup.callback(pool.close)

    def _run_locally(
        self, files: list[Path], batch: StackBatch, launched: "Launched", cleanup: ExitStack
    ) -> None:
        """In the pool, or else in this process, which may be the one that holds an exclusive GPU."""
        while files:
            if pool := self.pools.get(batch.on_gpu):
                files = pool.run(files, launched.collect, launched.give_up)
            for file in files[:1]:
                try:
                    run_job(file)
                except DeviceLost:
                    if not self.childless:
                        self._start_pool(batch, cleanup)
                launched.collect(file)
            files = files[1:]


def _share_saved(job: Job) -> float:
    first, epochs = job.trials[0], epochs_saved(checkpoints_of(job.checkpoints, job.trials))
    return epochs and epochs / sum(task_named(first.task).phases(first.config, first.dataset.shape))


class Launched:
    """The jobs that were sent off together, and what is done for the study as each one ends."""

    def __init__(self, state: StudyState, live: LiveLog, jobs: dict[Path, Stack]) -> None:
        self.state, self.live, self.waiting = state, live, dict(jobs)
        self.done, self.total = 0, sum(len(stack.trials) for stack in jobs.values())

    def collect(self, file: Path) -> None:
        trials = self.waiting.pop(file).trials
        self.done += len(trials)
        self.state.collect(trials)
        self.live.arrived(trials)
        self.live.dashboard.progress(self.done, self.total)

    def collect_ended(self) -> None:
        for file, share in read_progress(self.waiting).items():
            if share == 1:
                self.collect(file)

    def give_up(self, file: Path, reason: str) -> None:
        """Record as failed what the job has not finished. Its checkpoint stays for the next command."""
        study, trials = self.state.study, Job.load(file).trials
        record_failure(study, [t for t in trials if not serves(study, study.read(t.id), t)], reason)
        report_progress(file, 1.0)
