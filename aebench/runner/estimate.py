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

EPOCHS, STEPS = 5, 24  # at most, of a timed phase and of its epochs
ROUGH_EPOCHS, ROUGH_MEMBERS = 3, 2  # of a first look
CARE = 0.03  # the share of the run's own time that is spent on looking closer
FITTED_ROWS, TESTED_ROWS = 2000, 10_000  # at most
FIT_GROWTH = 1.5  # a baseline's time grows with its rows by a power between 1 and 2


def seconds_for(stacks: list[Stack], runtime: Runtime) -> list[float]:
    """For each stack, if no member stops early. Those that are not timed follow their kin by their cost.

    Each method gets a rough look. Then, as far as that stays a small part of the run, the middling,
    the dearest and the cheapest of its stacks are timed whole, for the longest methods first.
    """
    kin: dict[tuple[object, ...], list[Stack]] = defaultdict(list)
    for stack in sorted(stacks, key=lambda stack: stack.cost):
        kin[_kind(stack)].append(stack)
    timed = {}  # by kind, the seconds that each cost takes
    for kind, alike in kin.items():
        middling = alike[len(alike) // 2]
        timed[kind] = {middling.cost: _time(middling.trials, runtime, ROUGH_EPOCHS, ROUGH_MEMBERS)}

    def seconds(stack: Stack) -> float:
        costs, times = np.array(sorted(timed[_kind(stack)].items())).T
        beyond = stack.cost / np.clip(stack.cost, costs[0], costs[-1])
        return float(np.interp(stack.cost, costs, times) * beyond)

    began, closely = time.perf_counter(), set()
    for place in (0.5, 1, 0):
        totals = {kind: sum(map(seconds, alike)) for kind, alike in kin.items()}
        for kind in sorted(kin, key=lambda kind: -totals[kind]):
            stack = kin[kind][min(int(place * len(kin[kind])), len(kin[kind]) - 1)]
            affordable = time.perf_counter() - began < CARE * sum(totals.values())
            if affordable and (kind, stack.cost) not in closely:
                closely.add((kind, stack.cost))
                timed[kind][stack.cost] = _time(stack.trials, runtime, EPOCHS, len(stack.trials))
                totals[kind] = sum(map(seconds, kin[kind]))
    return list(map(seconds, stacks))


def _kind(stack: Stack) -> tuple[object, ...]:
    config = stack.trials[0].config
    return config.task, config.model.name, getattr(config.net, "target", None), bool(config.net.project)


def _time(trials: list[Trial], runtime: Runtime, epochs: int, members: int) -> float:
    """The seconds of the whole stack, from so many of its epochs and members."""
    config, facts = trials[0].config, trials[0].dataset
    if is_baseline(config):
        shrunk = max(1, facts.train / FITTED_ROWS)
        start, end = _run(trials[:1], runtime, FITTED_ROWS, shrunk, shrunk)
        return len(trials) * (end - start) * shrunk**FIT_GROWTH

    lengths = task_named(config.task).phases(config, facts.shape)
    rows = [*[facts.pretraining or facts.train] * (len(lengths) - 1), facts.train]
    steps = [math.ceil(count / config.data.batch_size) for count in rows]
    timed_steps = [min(STEPS, count) for count in steps]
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
    trials, wider = trials[:members], max(1, len(trials) / members)
    trials = [replace(trial, config=trial.config.changed(brief)) for trial in trials]
    thinned = max(1, facts.test / TESTED_ROWS)
    val_thinned = max(1, steps[-1] / timed_steps[-1])
    times = _run(trials, runtime, STEPS * config.data.batch_size, val_thinned, thinned)
    spans = list(np.diff(times))
    seconds = spans.pop() * thinned  # testing
    for length, count, taken in zip(lengths, steps, timed_steps, strict=True):
        timed, spans = spans[: min(epochs, length)], spans[min(epochs, length) :]
        if timed:  # the first epoch also holds the phase's set-up
            epoch = median(timed[1:] or timed)
            seconds += max(0, timed[0] - epoch) + wider * length * epoch * count / taken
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
        pretraining = None if split.pretraining is None else thin(split.pretraining, rows)
        split = replace(split, train=thin(split.train, rows), val=val, test=test, pretraining=pretraining)
        data.splits[key] = split, scaler
    train_stack(trials, replace(runtime, on_progress=lambda _: times.append(time.perf_counter())), data)
    return [*times, time.perf_counter()]
