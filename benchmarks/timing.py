"""Timing contenders on a work. Each has a process of its own, and they take turns."""

import gc
import math
import os
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import psutil
import torch

from aebench.spec.trial import Trial
from benchmarks import stacked
from benchmarks.works import Work

ONE_BY_ONE = ("plain", "in_pythae", "in_jax")
ENGINES = {"stacked": "auto", "eager": "eager"}
LEAST_SECONDS = 3  # a shorter job is repeated in later turns, and its median is taken


@dataclass(frozen=True)
class Timing:
    trials: int  # in the work
    step: float  # microseconds a trial and training step, with all else that a trial takes spread over them
    memory: float  # MiB at the peak, above the process's size at the start
    error: float  # the mean test error of the sampled trials, to show that all do the same job


def _process() -> ProcessPoolExecutor:
    """No contender inherits another's memory or settings."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.plain", "benchmarks.stacked"])
    return ProcessPoolExecutor(1, context)


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with _process() as process:
        return process.submit(function, *arguments).result()


def keep_to_one_core() -> None:
    """This also leaves JAX a single thread. Children inherit it."""
    os.environ["OMP_NUM_THREADS"] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def clock(device: torch.device) -> Callable[[], float]:
    """On a CPU the process's own, which other programs disturb less than the wall's."""
    return time.perf_counter if device.type == "cuda" else time.process_time


def _job(contender: str, trials: list[Trial], device: torch.device) -> Callable[[], list[float]]:
    if contender in ENGINES:
        return stacked.prepare(trials, device, ENGINES[contender])
    return partial(import_module(f"benchmarks.{contender}").train, trials, device)


@dataclass(frozen=True)
class Entrant:
    contender: str
    work: Work
    device: torch.device
    scale: float = 1  # of the work's seeds


class _Stopwatch:
    """An entrant's job, warmed up, and how long it has taken each time."""

    def __init__(self, entrant: Entrant) -> None:
        torch.set_num_threads(1)
        contender, work, self.device = entrant.contender, entrant.work, entrant.device
        trials, brief = work.trials(entrant.scale), replace(work, epochs=1).trials(entrant.scale)
        first = [place for place, trial in enumerate(trials) if trial.seed == 0]
        sample = first[:: math.ceil(len(first) / work.sample)]
        warming = sample if contender == "in_jax" else sample[:1]  # JAX compiles for each shape
        _job(contender, [brief[place] for place in warming], self.device)()
        timed = [trials[place] for place in sample] if contender in ONE_BY_ONE else trials
        self.job, self.trials = _job(contender, timed, self.device), len(trials)
        self.sample = range(len(timed)) if contender in ONE_BY_ONE else sample
        self.steps = sum(
            work.epochs * math.ceil(t.dataset.train / t.settings["data.batch_size"]) for t in timed
        )
        self.durations: list[float] = []
        gc.freeze()  # as a worker does, or one full collection would decide a short timing
        self.resident = psutil.Process().memory_info().rss

    def run(self) -> Timing:
        now = clock(self.device)
        began = now()
        errors = self.job()
        self.durations.append(now() - began)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024)
        memory = torch.cuda.max_memory_allocated() if self.device.type == "cuda" else peak - self.resident
        step = 1e6 * statistics.median(self.durations) / self.steps
        return Timing(
            self.trials, step, max(0, memory) / 2**20, statistics.mean(errors[k] for k in self.sample)
        )


_stopwatch = cache(_Stopwatch)  # kept by the entrant's process between its turns


def _turn(entrant: Entrant) -> tuple[Timing, bool]:
    """The timing so far, and whether it is final."""
    stopwatch = _stopwatch(entrant)
    return stopwatch.run(), sum(stopwatch.durations) >= LEAST_SECONDS


def measure(*entrants: Entrant) -> list[Timing]:
    """They take turns, so that a change in the machine's load falls on all alike."""
    timings: dict[Entrant, Timing] = {}
    with ExitStack() as processes:
        running = {entrant: processes.enter_context(_process()) for entrant in entrants}
        while running:
            for entrant, process in list(running.items()):
                timings[entrant], final = process.submit(_turn, entrant).result()
                if final:
                    running.pop(entrant).shutdown()
    return [timings[entrant] for entrant in entrants]
