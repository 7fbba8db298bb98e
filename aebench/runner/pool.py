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
from threadpoolctl import threadpool_limits

from aebench.process import claim_process, freeze_heap
from aebench.runner.launches import ATTEMPTS
from aebench.runner.worker import DeviceLost, run_job
from aebench.training.machine import FRESH, CardTaken
from aebench.training.tuning import end_openmp_threads

WAKE_SECONDS = 0.2  # on Windows, Ctrl-C does not end a wait
KILLED = "Its worker was killed twice. If memory ran out, lower stack.max_size."


class Pool:
    """One executor a worker, so that a worker that is killed takes no other job with it."""

    def __init__(self, workers: int, threads: int, fork: bool) -> None:
        """A fork has Lightning imported already, which saves each worker seconds."""
        self.slots, self.threads = list(range(workers)), threads
        self.executors: dict[int, ProcessPoolExecutor] = {}
        self.processes: dict[int, psutil.Process] = {}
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
        started = {slot: executor.submit(_settle, os.getpid()) for slot, executor in executors.items()}
        self.processes |= {slot: psutil.Process(future.result()) for slot, future in started.items()}

    def run(
        self, files: list[Path], on_end: Callable[[Path], None], give_up: Callable[[Path, str], None]
    ) -> list[Path]:
        """Call `on_end` for each job that has ended, and `give_up` for each that keeps killing its worker.

        Gives the jobs that are left if every worker found its GPU taken.
        """
        waiting, idle = deque(files), list(self.slots)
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
                return list(waiting)
            for future in wait(running, WAKE_SECONDS, FIRST_COMPLETED).done:
                slot, file = running.pop(future)
                idle.append(slot)
                try:
                    future.result()
                except CardTaken:  # a GPU in exclusive mode keeps the one worker that reached it first
                    self._end(slot)
                    self.slots.remove(idle.pop())
                    waiting.appendleft(file)
                    continue
                except DeviceLost:
                    self._end(slot)
                except BrokenProcessPool:
                    self._end(slot)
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

    def _end(self, *slots: int) -> None:
        """Once it returns, their processes have gone, and their GPUs are free."""
        for slot in slots:
            with suppress(KeyError, psutil.NoSuchProcess):
                self.processes.pop(slot).kill()  # every file is written atomically, so nothing is cut
        for slot in slots:
            self.executors.pop(slot).shutdown(cancel_futures=True)

    def close(self) -> None:
        self._end(*self.executors)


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
        # `os.getppid` would not do: on Windows it outlives the parent, or names a venv's launcher.
        with suppress(psutil.NoSuchProcess):
            sweep = psutil.Process(parent)
            while sweep.is_running() and sweep.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WAKE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return os.getpid()
