"""Worker processes on this machine, for Hydra's basic launcher."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from pathlib import Path

import psutil

from aebench.results.records import Study
from aebench.sweep.job import Job
from aebench.sweep.outcomes import record_failure
from aebench.sweep.worker import run_job

ATTEMPTS = 2


class Pool:
    """One executor a worker, so that a worker that is killed takes no other job with it."""

    def __init__(self, workers: int, threads: int, fork: bool) -> None:
        """A fork has Lightning imported already, which saves each worker seconds."""
        self.threads = threads
        self.executors: dict[int, ProcessPoolExecutor] = {}
        self.processes: list[psutil.Process] = []
        gc.freeze()  # or a fork's first collection would copy every page
        self._start(range(workers), "fork" if fork and sys.platform == "linux" else "spawn")

    def _start(self, slots: range, method: str) -> None:
        context = multiprocessing.get_context(method)
        self.executors |= {slot: ProcessPoolExecutor(1, context) for slot in slots}
        started = [self.executors[slot].submit(_settle, os.getpid()) for slot in slots]
        self.processes += [psutil.Process(future.result()) for future in started]

    def run(self, files: list[Path]) -> None:
        waiting, idle = deque(files), list(self.executors)
        running: dict[Future[None], tuple[int, Path]] = {}
        deaths: Counter[Path] = Counter()
        while waiting or running:
            while waiting and idle:
                slot, file = idle.pop(), waiting.popleft()
                try:
                    future = self.executors[slot].submit(run_job, file, slot, self.threads)
                except BrokenProcessPool as error:  # it died between jobs
                    future = Future()
                    future.set_exception(error)
                running[future] = slot, file
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, file = running.pop(future)
                idle.append(slot)
                try:
                    future.result()
                except BrokenProcessPool:
                    self._start(range(slot, slot + 1), "spawn")  # by now this process has threads
                    deaths[file] += 1
                    if deaths[file] < ATTEMPTS:
                        waiting.appendleft(file)
                    else:
                        job = Job.load(file)
                        reason = "Its worker was killed twice. If memory ran out, lower stack.max_size."
                        record_failure(Study(job.study), job.trials, reason)

    def close(self) -> None:
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()  # every file is written atomically, so there is nothing to wait for
        for executor in self.executors.values():
            executor.shutdown(cancel_futures=True)


def _settle(parent: int) -> int:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return os.getpid()
