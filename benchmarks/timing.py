"""Timing one contender on one work, in a process of its own."""

import gc
import math
import os
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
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
LEAST_SECONDS = 3  # a shorter job is repeated, and its median is taken


@dataclass(frozen=True)
class Timing:
    trials: int  # in the work
    step: float  # microseconds a trial and training step, with all else that a trial takes spread over them
    memory: float  # MiB at the peak, above the process's size at the start
    error: float  # the mean test error of the sampled trials, to show that all do the same job


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """No contender inherits another's memory or settings."""
    context = get_context("forkserver")
    context.set_forkserver_preload(["benchmarks.plain", "benchmarks.stacked"])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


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


def measure(contender: str, work: Work, device: torch.device, scale: float = 1) -> Timing:
    torch.set_num_threads(1)
    trials, brief = work.trials(scale), replace(work, epochs=1).trials(scale)
    first = [place for place, trial in enumerate(trials) if trial.seed == 0]
    sample = first[:: math.ceil(len(first) / work.sample)]
    warming = sample if contender == "in_jax" else sample[:1]  # JAX compiles for each shape
    _job(contender, [brief[place] for place in warming], device)()
    timed = [trials[place] for place in sample] if contender in ONE_BY_ONE else trials
    job, now, durations = _job(contender, timed, device), clock(device), list[float]()
    gc.freeze()  # as a worker does, or one full collection would decide a short timing
    resident = psutil.Process().memory_info().rss
    while sum(durations) < LEAST_SECONDS:
        began = now()
        errors = job()
        durations.append(now() - began)
    seconds = statistics.median(durations)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) - resident
    steps = sum(work.epochs * math.ceil(t.dataset.train / t.settings["data.batch_size"]) for t in timed)
    return Timing(
        len(trials),
        1e6 * seconds / steps,
        max(0, torch.cuda.max_memory_allocated() if device.type == "cuda" else peak) / 2**20,
        statistics.mean(errors if contender in ONE_BY_ONE else [errors[place] for place in sample]),
    )
