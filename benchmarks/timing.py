"""Timing one contender on one work, in a process of its own."""

import math
import resource
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from importlib import import_module
from multiprocessing import get_context
from typing import Any

import psutil
import torch

from benchmarks.works import Work

ONE_BY_ONE = ("plain", "in_pythae")
SAMPLE = 3  # of the trials, for a contender that trains them one after another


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


def measure(contender: str, work: Work, device: torch.device, scale: int = 1) -> Timing:
    torch.set_num_threads(1)
    train = import_module(f"benchmarks.{contender}").train
    trials = work.trials(scale)
    train(replace(work, epochs=1).trials()[:1], device)  # imports and caches
    sample = slice(None, None, math.ceil(len(trials) / SAMPLE))
    timed = trials[sample] if contender in ONE_BY_ONE else trials
    resident, began = psutil.Process().memory_info().rss, time.perf_counter()
    errors = train(timed, device)
    seconds = time.perf_counter() - began
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if psutil.MACOS else 1024) - resident
    steps = sum(work.epochs * math.ceil(t.dataset.train / t.settings["data.batch_size"]) for t in timed)
    return Timing(
        len(trials),
        1e6 * seconds / steps,
        max(0, torch.cuda.max_memory_allocated() if device.type == "cuda" else peak) / 2**20,
        statistics.mean(errors if contender in ONE_BY_ONE else errors[sample]),
    )
