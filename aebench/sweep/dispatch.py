"""Getting pending trials trained: here, in local workers, or through a Hydra launcher."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import torch

from aebench.nets.memory import free_memory
from aebench.results.records import Record
from aebench.sweep.book import Book
from aebench.sweep.config import Flat
from aebench.sweep.job import Job
from aebench.sweep.outcomes import record_failure, serves
from aebench.sweep.pool import ATTEMPTS, Pool
from aebench.sweep.progress import watching
from aebench.sweep.stacking import Stack, make_stacks
from aebench.sweep.workdir import job_folder
from aebench.sweep.worker import run_job
from aebench.training.machine import cores, gpus

Launch = Callable[[list[Path]], None]

WORKER_MEMORY = 600 << 20  # of a process before it trains
REMOTE_GPU_MEMORY = 16 << 30  # assumed; a stack that does not fit is halved


class Dispatcher:
    def __init__(self, book: Book, run: Flat, code_paths: list[str], launch: Launch | None) -> None:
        """`launch` hands job files to a Hydra launcher. Without it they run on this machine."""
        self.book, self.run, self.code_paths, self.launch = book, run, code_paths, launch
        # With a launcher, the GPUs may be on other machines than this one.
        accelerator = run["trainer.accelerator"]
        self.remote_gpu = (
            launch is not None and accelerator in ("gpu", "cuda") and not torch.cuda.is_available()
        )
        self.gpus = [] if self.remote_gpu else gpus(accelerator, run["trainer.devices"])
        self.pool: Pool | None = None
        self.forkable = not self.gpus  # neither CUDA nor the threads of OpenMP and W&B survive a fork
        torch.set_num_threads(1)

    def stacks(self, trials: list[Record]) -> list[Stack]:
        memory = REMOTE_GPU_MEMORY if self.remote_gpu else free_memory(bool(self.gpus))
        on_gpu = self.remote_gpu or bool(self.gpus)
        return make_stacks(trials, self.book.pending, self.run["stack.max_size"], memory, on_gpu)

    def workers(self, stacks: list[Stack]) -> int:
        """One a GPU, or one a core: on networks this small, processes beat threads."""
        if self.run["stack.workers"] != "auto":
            return min(self.run["stack.workers"], len(stacks))
        room = free_memory(cuda=False) // (2 * max(stack.memory for stack in stacks) + WORKER_MEMORY)
        return max(1, min(len(stacks), len(self.gpus) or min(cores(), room)))

    def train(self, stacks: list[Stack], cleanup: ExitStack) -> None:
        folder = cleanup.enter_context(job_folder(self.book.study))
        jobs = {folder / f"{number}.json": stack for number, stack in enumerate(stacks)}
        for file, stack in jobs.items():
            Job(
                study=str(self.book.study.path),
                stack=stack.id,
                trials=stack.trials,
                accelerator=self.run["trainer.accelerator"],
                devices=self.run["trainer.devices"],
                checkpoint_seconds=self.run["stack.checkpoint_seconds"],
                code_paths=self.code_paths,
                folder=str(Path.cwd()),
            ).save(file)

        workers = self.workers(stacks)
        if self.launch is None and self.pool is None and workers > 1:
            self.pool = Pool(workers, max(1, cores() // workers), self.forkable)
            cleanup.callback(self.pool.close)
        self.forkable = False
        with watching(jobs, self._finished):
            if self.launch:
                self._launch(self.launch, jobs)
            elif self.pool:
                self.pool.run(list(jobs))
            else:
                for file in jobs:
                    run_job(file)
        self.book.collect(
            trial for stack in stacks for trial in stack.trials if trial.trial in self.book.pending
        )

    def _launch(self, launch: Launch, jobs: dict[Path, Stack]) -> None:
        """Launchers give up at the first job that dies, so the unfinished ones are launched again."""
        study, files = self.book.study, list(jobs)
        for _ in range(ATTEMPTS):
            try:
                return launch(files)
            except OSError:
                raise
            except Exception as error:
                reason = f"The launcher failed: {type(error).__name__}: {error}"
            unfinished = {
                file: [t for t in jobs[file].trials if not serves(study, study.read(t.trial), t)]
                for file in files
            }
            files = [file for file in files if unfinished[file]]
            files = files[1:] + files[:1]  # the likely culprit goes last, where it holds up no other
            if not files:
                return
        record_failure(study, (trial for file in files for trial in unfinished[file]), reason)

    def _finished(self, stack: Stack, done: int, total: int) -> None:
        self.book.collect(stack.trials)
        self.book.dashboard.progress(done, total)
