"""Worker processes on this machine, for Hydra's basic launcher."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from multiprocessing.context import BaseContext
from pathlib import Path

import psutil
import torch
from joblib.externals.loky.backend import get_context
from threadpoolctl import threadpool_limits

from aebench.process import claim_process, freeze_heap
from aebench.runner.launches import ATTEMPTS
from aebench.runner.worker import run_job
from aebench.training.tuning import end_openmp_threads

# Like "spawn", but it does not run the main script again, which may have no `if __name__` guard.
FRESH = get_context("loky")
KILLED = "Its worker was killed twice. If memory ran out, lower stack.max_size."


class Pool:
    """One executor a worker, so that a worker that is killed takes no other job with it."""

    def __init__(self, workers: int, threads: int, fork: bool) -> None:
        """A fork has Lightning imported already, which saves each worker seconds."""
        self.workers, self.threads = workers, threads
        self.executors: dict[int, ProcessPoolExecutor] = {}
        self.processes: list[psutil.Process] = []
        if fork and sys.platform == "linux":
            freeze_heap()  # or a fork's first collection would copy every page
            end_openmp_threads()  # or a fork would wait for them
            self._start(range(workers), multiprocessing.get_context("fork"))
            if self.executors[0].submit(_can_differentiate).result():
                return
            self.close()
        self._start(range(workers), FRESH)

    def _start(self, slots: Iterable[int], context: BaseContext) -> None:
        executors = {slot: ProcessPoolExecutor(1, context) for slot in slots}
        self.executors |= executors
        started = [executor.submit(_settle, os.getpid()) for executor in executors.values()]
        self.processes += [psutil.Process(future.result()) for future in started]

    def run(
        self, files: list[Path], on_end: Callable[[Path], None], give_up: Callable[[Path, str], None]
    ) -> None:
        """Call `on_end` for each job that has ended, and `give_up` for each that keeps killing its worker."""
        waiting, idle = deque(files), list(range(self.workers))
        running: dict[Future[None], tuple[int, Path]] = {}
        deaths: Counter[Path] = Counter()
        ended: list[Path] = []
        while True:
            while waiting and idle:
                slot, file = idle.pop(), waiting.popleft()
                running[self._submit(slot, file)] = slot, file
            while ended:  # only now, so that no worker waits for it
                on_end(ended.pop())
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                slot, file = running.pop(future)
                idle.append(slot)
                try:
                    future.result()
                except BrokenProcessPool:
                    self.executors.pop(slot).shutdown()
                    deaths[file] += 1
                    if deaths[file] < ATTEMPTS:
                        waiting.appendleft(file)
                        continue
                    give_up(file, KILLED)
                ended.append(file)

    def _submit(self, slot: int, file: Path) -> Future[None]:
        if slot in self.executors:
            with suppress(BrokenProcessPool):  # it died between jobs, for which no stack is to blame
                return self.executors[slot].submit(run_job, file, slot, self.threads)
        self._start([slot], FRESH)  # by now this process has threads, and cannot fork
        return self.executors[slot].submit(run_job, file, slot, self.threads)

    def close(self) -> None:
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()  # every file is written atomically, so there is nothing to wait for
        for executor in self.executors.values():
            executor.shutdown(cancel_futures=True)


def _can_differentiate() -> bool:
    """A fork cannot if its parent has, as planning does for a method that calls `torch.autograd.grad`."""
    try:
        torch.zeros((), requires_grad=True).backward()
    except RuntimeError:
        return False
    return True


def _settle(parent: int) -> int:
    """Leave Ctrl-C to the parent, and do not outlive it."""
    claim_process()
    # A fork would wait for ever for the threads of any other OpenMP that planning used, as scikit-learn's.
    threadpool_limits(1, "openmp")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: os._exit(1))

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return os.getpid()
