"""Which trials train together."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from aebench.runner import footprint
from aebench.spec.config import Config
from aebench.spec.fields import Role
from aebench.spec.flat import digest
from aebench.spec.trial import Trial
from aebench.training.assemble import is_baseline, method_class, per_member_names

OPTIMIZER_KEYS = Config.names(Role.PER_MEMBER)
CPU_WORKING_SET = 128 << 20  # by then the cost of a step in Python is spread thin
MOST_ON_CPU, MOST_ON_GPU = 256, 2048
HEADROOM = 3  # for temporaries and evaluation


@dataclass(frozen=True)
class Stack:
    trials: list[Trial]
    memory: int  # bytes, estimated
    cost: float

    @property
    def id(self) -> str:
        return digest(
            [(trial.id, trial.fingerprint + trial.attempt, trial.config.track_test) for trial in self.trials]
        )


def make_stacks(
    trials: list[Trial], pending: Collection[str], most: int | None, free: int, cuda: bool
) -> list[Stack]:
    """Stacks of the pending trials, with every distinct setting built once to check it.

    Finished trials keep their places while the groups are cut, so that a sweep that is run again
    forms the same stacks, and finds their checkpoints.
    """
    groups: dict[str, list[Trial]] = defaultdict(list)
    for trial in trials:
        groups[_stack_key(trial)].append(trial)
    checked, stacks = set(), []
    for group in groups.values():
        waiting = [trial for trial in group if trial.id in pending]
        if not waiting:
            continue
        data = 4 * group[0].dataset.values
        if group[0].members:  # pools only score what has been checked and trained
            stacks.append(Stack(waiting, 2 * data, len(waiting) * data))
            continue
        for trial in waiting:
            built = {key: value for key, value in trial.settings.items() if key not in OPTIMIZER_KEYS}
            if (setting := digest(trial.task, trial.method, trial.data, built)) not in checked:
                checked.add(setting)
                footprint.check(trial, free if trial is waiting[0] else None)
        size = footprint.measure(waiting[0])
        footprint.refuse_beyond(group[0], size.held, free)
        if cuda:  # a power of two, so that a little more or less free memory changes nothing
            fits = min(MOST_ON_GPU, 2 ** int(math.log2(max(1, (free - data) / (HEADROOM * size.held)))))
        else:
            fits = min(MOST_ON_CPU, max(1, CPU_WORKING_SET // size.working))
        # Neighbours with one rate share an update, and those with one split share rows and noise.
        group.sort(key=lambda t: (*(t.settings.get(key, 0) for key in OPTIMIZER_KEYS), t.seed, t.fold or 0))
        count = math.ceil(len(group) / min(fits, most or fits))
        for i in range(count):
            part = group[i * len(group) // count : (i + 1) * len(group) // count]
            if part := [trial for trial in part if trial.id in pending]:
                stacks.append(Stack(part, data + len(part) * size.held, len(part) * size.cost))

    # The longest go first, so that no worker is left alone at the end; a data set is read once.
    totals: Counter[str] = Counter()
    for stack in stacks:
        totals[stack.trials[0].data] += int(stack.cost)
    return sorted(
        stacks, key=lambda stack: (-totals[stack.trials[0].data], stack.trials[0].data, -stack.cost)
    )


def _stack_key(trial: Trial) -> str:
    """Baselines are fitted one by one, so any of their settings may differ."""
    config, facts = trial.config, trial.dataset
    steps: list[int] = []
    if is_baseline(config):
        loose = {key for key in trial.settings if key.startswith("model.")}
    else:
        loose = per_member_keys(method_class(config))
        # A method that mixes rows gets no padding, so its members' last batches must be equally long.
        unpadded = getattr(method_class(config), "mixes_rows", False)
        for rows in filter(None, (facts.train, facts.pretraining)):
            batch = min(config.data.batch_size, rows)
            steps += [batch, rows if unpadded else math.ceil(rows / batch)]
    shared = {key: value for key, value in trial.settings.items() if key not in loose}
    scoring = [metric.name for metric in trial.scoring]
    alike = (
        trial.task,
        trial.data,
        facts.digest,
        trial.method,
        trial.codes,
        config.track_test,
        trial.is_stressed,
    )
    return digest(alike, shared, steps, scoring)


@cache
def per_member_keys(method: type) -> set[str]:
    return {*OPTIMIZER_KEYS, *(f"model.{setting}" for setting in per_member_names(method))}
