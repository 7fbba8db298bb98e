"""What `dry_run=true` says of a sweep. It imports torch only if there is something to train."""

from __future__ import annotations

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import median
from typing import TYPE_CHECKING

from tabulate import tabulate

from aebench.report.wording import count
from aebench.results.paired import MIN_PAIRS
from aebench.results.ranking import sets_needed
from aebench.results.selection import EnsembleRow, row_type
from aebench.spec.flat import digest, under
from aebench.spec.trial import Trial

if TYPE_CHECKING:
    from aebench.runner.dispatch import Dispatcher
    from aebench.runner.stacking import Stack

FAR_SLOWER = 5  # times the median of the other methods
WORTH_SAVING = 10  # seconds


def plan_table(trials: Sequence[Trial], stacks: Sequence[Stack]) -> str:
    lines, stacks_of = [], defaultdict(list)
    for stack in stacks:
        stacks_of[stack.trials[0].data, stack.trials[0].method].append(stack)
    for (data, method), planned in Counter((trial.data, trial.method) for trial in trials).items():
        own = stacks_of[data, method]
        done = planned - sum(len(stack.trials) for stack in own)
        memory = max((stack.memory for stack in own), default=0)
        lines.append([data, method, planned, done, len(own), memory / 2**20])
    return tabulate(lines, ["data", "method", "trials", "done", "stacks", "MiB a stack"], floatfmt=".1f")


def too_small(trials: Sequence[Trial]) -> Iterator[str]:
    """A line for each test of the report that could not be significant, whatever the results."""
    splits: dict[tuple[str, str], set[tuple[int, int | None]]] = defaultdict(set)
    rows: dict[tuple[str, str], set[str]] = defaultdict(set)
    for trial in (trial for trial in trials if not trial.parent and not trial.members):
        splits[trial.task, trial.data].add((trial.seed, trial.fold))
        rows[trial.task, trial.data].add(_row(trial))
    compared = [problem for problem in rows if len(rows[problem]) > 1]
    if few := [len(splits[problem]) for problem in compared if len(splits[problem]) < MIN_PAIRS]:
        where = "each data set" if len(few) == len(compared) else count(len(few), "data set")
        yield (
            f"Too small for a significant result within a data set: the test needs {MIN_PAIRS} seeds or "
            f"folds, and the study has {max(few)} on {where}. Add seed='range(5)'."
        )
    for task, sets in Counter(task for task, _ in compared).items():
        if 1 < sets < sets_needed():
            yield (
                f"Too small for a significant result across data sets: the test needs {sets_needed()} "
                f"of them, and task={task} has {sets}."
            )


def _row(trial: Trial) -> str:
    """Shared by the trials that make one row of the table."""
    fixed = {key: value for key, value in trial.settings.items() if key not in trial.tuning}
    return digest(trial.method, fixed)


def needs(dispatcher: Dispatcher, stacks: list[Stack], began: float) -> Iterator[str]:
    """The engines, memory and time. The real run will take as long to start as this one, which `began`."""
    from aebench.runner.engines import describe_engines

    starting, batches = time.monotonic() - began, dispatcher.batches(stacks)
    cuda = any(dispatcher.on_gpu(stack.trials[0]) for stack in stacks)
    yield from describe_engines(stacks, dispatcher.run.engine, cuda)
    if dispatcher.launcher:
        largest = max(stack.memory for stack in stacks) / 2**20
        yield f"Memory needed: about {largest:.0f} MiB a job, besides Python's own."
        yield from far_slower(stacks, [stack.cost for stack in stacks], least=0)
        return
    for batch in batches:
        workers, largest = dispatcher.workers(batch), max(stack.memory for stack in batch.stacks) / 2**20
        needed = f"about {workers * largest:.0f} MiB for {count(workers, 'worker')}"
        yield f"{'GPU memory' if batch.on_gpu else 'Memory'} needed: {needed}, besides Python's own."
    try:
        waits, seconds = zip(*map(dispatcher.duration, batches), strict=True)
    except Exception as error:
        yield f"Time needed: unknown, since a short try failed with {type(error).__name__}: {error}"
        return
    configs = [stack.trials[0].config for stack in stacks]
    less = ", or less where trials stop early" * any(config.patience for config in configs)
    more = ", and then the refits" * any(config.refit for config in configs)
    more += ", and then any ensembles" * (EnsembleRow in map(row_type, configs))
    yield f"Time needed: about {_spelled(starting + sum(waits))}{less}{more}."
    for batch, own in zip(batches, seconds, strict=True):
        yield from far_slower(batch.stacks, own, WORTH_SAVING)


def far_slower(stacks: Sequence[Stack], times: Sequence[float], least: float) -> Iterator[str]:
    """A line for each method that is far slower than the others on one network, and takes `least` in all."""
    from aebench.training.assemble import is_baseline

    # By task, data and network, and then by method.
    spent: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    trials: dict[str, Counter[str]] = defaultdict(Counter)
    for stack, taken in zip(stacks, times, strict=True):
        if not is_baseline((first := stack.trials[0]).config):
            net = {key: value for key, value in first.settings.items() if under(key, ("net",))}
            key = digest(first.task, first.data, net)
            spent[key][first.method] += taken
            trials[key][first.method] += len(stack.trials)
    ratios: dict[str, list[float]] = defaultdict(list)
    slow: dict[str, float] = defaultdict(float)
    for key, methods in spent.items():
        each = {method: methods[method] / trials[key][method] for method in methods}
        for method, own in each.items():
            usual = median([each[other] for other in each if other != method] or [math.inf])
            if own >= FAR_SLOWER * usual > 0:
                ratios[method].append(own / usual)
                slow[method] += methods[method]
    for method in (method for method in slow if slow[method] >= least):
        yield (
            f"{method} is slow on this network: a trial takes about {median(ratios[method]):.0f} times as "
            f"long as one of the other methods. That is {slow[method] / sum(times):.0%} of the training."
        )


def _spelled(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"
