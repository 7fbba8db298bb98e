"""How long stacks will take, from a few epochs of a few of them."""

import math
import time
from collections import defaultdict
from dataclasses import replace
from statistics import median

import numpy as np

from aebench.runner.stacking import Stack
from aebench.runner.train import build_datamodule, train_stack
from aebench.spec.trial import Trial
from aebench.tasks.base import task_named
from aebench.training.assemble import is_baseline
from aebench.training.loop import Runtime

TIMED = 3  # stacks of each method: its cheapest, its dearest and one between
EPOCHS, STEPS = 5, 24  # at most, of a timed phase and of its epochs
FITTED_ROWS, TESTED_ROWS = 2000, 10_000  # at most
FIT_GROWTH = 1.5  # a baseline's time grows with its rows by a power between 1 and 2


def seconds_for(stacks: list[Stack], runtime: Runtime) -> list[float]:
    """For each stack, if no member stops early. Those that are not timed follow the others by their cost."""
    kin: dict[tuple[str, str], list[Stack]] = defaultdict(list)
    for stack in sorted(stacks, key=lambda stack: stack.cost):
        kin[stack.trials[0].task, stack.trials[0].method].append(stack)
    curves = {}
    for key, alike in kin.items():
        _time(alike[0].trials[:1], runtime, epochs=1)  # what a process does only once must not count
        places = np.linspace(0, len(alike) - 1, TIMED).round().astype(int)
        timed = {alike[place].cost: alike[place] for place in places}
        curves[key] = list(timed), [_time(stack.trials, runtime, EPOCHS) for stack in timed.values()]
    return [float(np.interp(s.cost, *curves[s.trials[0].task, s.trials[0].method])) for s in stacks]


def _time(trials: list[Trial], runtime: Runtime, epochs: int) -> float:
    config, facts = trials[0].config, trials[0].dataset
    if is_baseline(config):
        shrunk = max(1, facts.train / FITTED_ROWS)
        start, end = _run(trials[:1], runtime, FITTED_ROWS, shrunk, shrunk)
        return len(trials) * (end - start) * shrunk**FIT_GROWTH

    lengths = task_named(config.task).phases(config, facts.shape)
    steps = [math.ceil(facts.train / config.data.batch_size)] * len(lengths)
    timed_steps = min(STEPS, steps[0])
    if config.pretrain.max_steps:
        steps[:-1] = [math.ceil(config.pretrain.max_steps / length) for length in lengths[:-1]]
    if config.trainer.max_steps:
        steps[-1] = math.ceil(config.trainer.max_steps / lengths[-1])
    brief = {
        "trainer.max_epochs": min(epochs, lengths[-1]),
        "trainer.max_steps": None,
        "pretrain.epochs": min(epochs, lengths[0]) if config.pretrain.trains else 0,
        "pretrain.max_steps": None,
        "patience": None,
    }
    trials = [replace(trial, config=trial.config.changed(brief)) for trial in trials]
    thinned = max(1, facts.test / TESTED_ROWS)
    times = _run(trials, runtime, STEPS * config.data.batch_size, max(1, steps[-1] / timed_steps), thinned)
    spans = list(np.diff(times))
    seconds = spans.pop() * thinned  # testing
    for length, count in zip(lengths, steps, strict=True):
        timed, spans = spans[: min(epochs, length)], spans[min(epochs, length) :]
        if timed:  # the first epoch also holds the phase's set-up
            epoch = median(timed[1:] or timed)
            seconds += max(0, timed[0] - epoch) + length * epoch * count / timed_steps
    return seconds


def _run(
    trials: list[Trial], runtime: Runtime, rows: int, val_thinned: float, test_thinned: float
) -> list[float]:
    """The times at the start, after each epoch and at the end of training on fewer rows."""

    def thin(part: np.ndarray, count: float) -> np.ndarray:
        return part[np.linspace(0, len(part) - 1, min(len(part), math.ceil(count))).astype(int)]

    times = [time.perf_counter()]
    data = build_datamodule(trials)
    for key, (split, scaler) in data.splits.items():
        val, test = (
            thin(split.val, len(split.val) / val_thinned),
            thin(split.test, len(split.test) / test_thinned),
        )
        data.splits[key] = replace(split, train=thin(split.train, rows), val=val, test=test), scaler
    train_stack(trials, replace(runtime, on_progress=lambda _: times.append(time.perf_counter())), data)
    return [*times, time.perf_counter()]
