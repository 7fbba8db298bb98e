"""Which trials train together."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache

from aebench.errors import UserError
from aebench.methods.references import Reference
from aebench.results.records import Record
from aebench.sweep.config import LEARNING_RATES
from aebench.sweep.plan import digest
from aebench.training import rehearsal
from aebench.training.assemble import method_class, per_member_names

CPU_WORKING_SET = 128 << 20  # by then the cost of a step in Python is spread thin
MOST_ON_CPU, MOST_ON_GPU = 256, 2048
HEADROOM = 3  # for temporaries and evaluation


@dataclass(frozen=True)
class Stack:
    trials: list[Record]
    memory: int  # bytes, estimated
    cost: float

    @property
    def id(self) -> str:
        return digest([(trial.trial, trial.fingerprint, trial.config["track_test"]) for trial in self.trials])


def make_stacks(
    trials: list[Record], pending: Collection[str], most: int | None, free: int, cuda: bool
) -> list[Stack]:
    """Stacks of the pending trials, with every distinct setting built once to check it.

    Finished trials keep their places while the groups are cut, so that a sweep that is run again
    forms the same stacks, and finds their checkpoints.
    """
    groups: dict[str, list[Record]] = defaultdict(list)
    for trial in trials:
        groups[_stack_key(trial)].append(trial)
    checked, stacks = set(), []
    for group in groups.values():
        waiting = [trial for trial in group if trial.trial in pending]
        if not waiting:
            continue
        for trial in waiting:
            if (setting := digest(trial.config["model"], trial.config.get("net"), trial.data)) not in checked:
                checked.add(setting)
                rehearsal.check(trial)
        size = rehearsal.measure(waiting[0])
        data = 4 * group[0].dataset["rows"] * group[0].dataset["features"]
        if data + size.held > free:
            advice = "model.generators=low_rank" if "dense" in group[0].settings.values() else "a smaller net"
            raise UserError(
                f"One trial of {group[0].method} on {group[0].data} needs "
                f"{(data + size.held) / 2**30:.1f} GiB, and {free / 2**30:.1f} GiB is free. "
                f"Use {advice}, or a smaller data.batch_size."
            )
        if cuda:  # a power of two, so that a little more or less free memory changes nothing
            fits = min(MOST_ON_GPU, 2 ** int(math.log2(max(1, (free - data) / (HEADROOM * size.held)))))
        else:
            fits = min(MOST_ON_CPU, max(1, CPU_WORKING_SET // size.working))
        # Neighbours with one rate share an update, and those with one split share rows and noise.
        group.sort(key=lambda t: (*(t.settings.get(key, 0) for key in LEARNING_RATES), t.seed, t.fold or 0))
        count = math.ceil(len(group) / min(fits, most or fits))
        for i in range(count):
            part = group[i * len(group) // count : (i + 1) * len(group) // count]
            if part := [trial for trial in part if trial.trial in pending]:
                stacks.append(Stack(part, data + len(part) * size.held, len(part) * size.cost))

    # The longest go first, so that no worker is left alone at the end; a data set is read once.
    totals: Counter[str] = Counter()
    for stack in stacks:
        totals[stack.trials[0].data] += int(stack.cost)
    return sorted(
        stacks, key=lambda stack: (-totals[stack.trials[0].data], stack.trials[0].data, -stack.cost)
    )


def _stack_key(trial: Record) -> str:
    config = trial.config
    free = _free_keys(config["model"]["_target_"], trial.method)
    loose = free or {key for key in trial.settings if key.startswith("model.")}
    shared = {key: value for key, value in trial.settings.items() if key not in loose}
    batch = min(config["data"].get("batch_size", 1), trial.dataset["train"])
    steps = (batch, math.ceil(trial.dataset["train"] / batch)) if free else None
    return digest(
        trial.task, trial.data, trial.dataset["digest"], trial.method, shared, steps, config["track_test"]
    )


@cache
def _free_keys(target: str, name: str) -> set[str] | None:
    """The keys that may differ within a network's stack; None for a reference, which is fitted one by one."""
    method = method_class({"model": {"_target_": target, "name": name}})
    if issubclass(method, Reference):
        return None
    return {*LEARNING_RATES, *(f"model.{setting}" for setting in per_member_names(method))}
