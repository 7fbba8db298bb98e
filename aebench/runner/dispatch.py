"""Getting pending trials trained: here, in local workers, or through a Hydra launcher."""

import math
import multiprocessing
from contextlib import ExitStack
from pathlib import Path

import torch

from aebench.bookkeeping.format1 import adopt_checkpoints
from aebench.bookkeeping.outcomes import record_failure, serves
from aebench.bookkeeping.state import StudyState
from aebench.errors import UserError
from aebench.nets.memory import free_memory
from aebench.process import is_claimed
from aebench.runner.estimate import seconds_for
from aebench.runner.job import Job, checkpoints_of
from aebench.runner.launches import Launch, launch_with_retries
from aebench.runner.live_log import LiveLog
from aebench.runner.pool import Pool
from aebench.runner.progress import polling, progress_bar, read_progress, report_progress
from aebench.runner.stacking import Stack, make_stacks
from aebench.runner.workdir import job_folder
from aebench.runner.worker import run_job
from aebench.spec.run import Run
from aebench.spec.trial import Trial
from aebench.tasks.base import task_named
from aebench.training.checkpoint import epochs_saved
from aebench.training.loop import Runtime
from aebench.training.machine import cores, device_for, gpus
from aebench.training.tuning import thread_limit, tuned

WORKER_MEMORY = 600 << 20  # of a process before it trains
REMOTE_GPU_MEMORY = 16 << 30  # assumed; a stack that does not fit is halved
MOST_ON_A_GPU, GPU_SHARE = 4, 4 << 30  # workers, and the least memory for each


class Dispatcher:
    def __init__(
        self, state: StudyState, live: LiveLog, run: Run, code_paths: list[str], launch: Launch | None
    ) -> None:
        """`launch` hands job files to a Hydra launcher. Without it they run on this machine."""
        self.state, self.live, self.run, self.code_paths, self.launch = state, live, run, code_paths, launch
        self.accelerator, self.devices = run.trainer.accelerator, run.trainer.devices
        try:
            self.gpus = gpus(self.accelerator, self.devices)  # the free bytes of each
        except UserError:
            if launch is None:
                raise
            self.gpus = {0: REMOTE_GPU_MEMORY}  # they may be on other machines than this one
        if launch is None:  # workers need not find out again which cards work
            self.accelerator, self.devices = ("gpu", list(self.gpus)) if self.gpus else ("cpu", "auto")
        self.pool: Pool | None = None
        # Neither CUDA nor the threads of OpenMP and W&B survive a fork; a user's program may have any.
        self.forkable = is_claimed() and not self.gpus and not torch.cuda.is_initialized()

    def stacks(self, trials: list[Trial]) -> list[Stack]:
        with thread_limit(1):  # so that OpenMP starts none
            most = self.run.stack.max_size
            return make_stacks(trials, self.state.pending, most, self._memory(), bool(self.gpus))

    def _memory(self) -> int:
        """The bytes that one stack may count on. Workers on one GPU share it equally."""
        if not self.gpus:
            return free_memory(cuda=False)
        workers = self.run.stack.workers
        sharing = self._workers_a_gpu() if workers == "auto" else math.ceil(workers / len(self.gpus))
        return min(self.gpus.values()) // (1 if self.launch else sharing)

    def _workers_a_gpu(self) -> int:
        """One small stack leaves a card idle while its worker is in Python, so several take turns."""
        room = min(self.gpus.values()) // GPU_SHARE
        return max(1, min(MOST_ON_A_GPU, cores() // len(self.gpus), room))

    def workers(self, stacks: list[Stack]) -> int:
        """A few a GPU, or one a core: on networks this small, processes beat threads."""
        if multiprocessing.current_process().daemon:  # a worker of a user's own pool can start no others
            return 1
        if self.run.stack.workers != "auto":
            return min(self.run.stack.workers, len(stacks))
        on_host = 0 if self.gpus else 2 * max(stack.memory for stack in stacks)
        room = free_memory(cuda=False) // (on_host + WORKER_MEMORY)
        wanted = len(self.gpus) * self._workers_a_gpu() if self.gpus else cores()
        return max(1, min(len(stacks), wanted, room))

    def duration(self, stacks: list[Stack]) -> float:
        """The seconds that `train` will take on this machine, if no trial stops early."""
        workers, device = self.workers(stacks), device_for(self.accelerator, self.devices)
        with tuned(max(1, cores() // workers), device):
            seconds = seconds_for(stacks, Runtime(device, engine=self.run.engine))
        return max(sum(seconds) / min(workers, cores()), *seconds)

    def train(self, stacks: list[Stack], cleanup: ExitStack, finished: int) -> None:
        """`finished` trials of the same plan were done before."""
        folder = cleanup.enter_context(job_folder(self.state.study))
        jobs = {folder / f"{number}.json": stack for number, stack in enumerate(stacks)}
        resumed = {}
        for file, stack in jobs.items():
            job = Job(
                study=str(self.state.study.path),
                stack=stack.id,
                trials=stack.trials,
                accelerator=self.accelerator,
                devices=self.devices,
                checkpoint_seconds=self.run.stack.checkpoint_seconds,
                code_paths=self.code_paths,
                folder=str(Path.cwd()),
                engine=self.run.engine,
            )
            job.save(file)
            adopt_checkpoints(stack.trials, job.checkpoints)
            resumed[file] = _share_saved(job)

        workers = self.workers(stacks)
        if self.launch is None and self.pool is None and workers > 1:
            self.pool = Pool(workers, max(1, cores() // workers), self.forkable)
            cleanup.callback(self.pool.close)
        self.forkable = False
        batch = Launched(self.state, self.live, jobs)
        with progress_bar(jobs, resumed, finished):
            if self.launch:
                # A launcher keeps this thread for hours, so another looks after the study meanwhile.
                with polling(batch.collect_ended):
                    launch_with_retries(self.launch, list(jobs), batch.give_up)
            elif self.pool:
                self.pool.run(list(jobs), batch.collect, batch.give_up)
            else:
                for file in jobs:
                    run_job(file)
                    batch.collect(file)
        for file in list(batch.waiting):  # a shared file system may show a job's progress late
            batch.collect(file)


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
