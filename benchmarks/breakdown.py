"""Where a stacked step's time goes."""

import time

import torch
from torch.profiler import ProfilerActivity, profile

from aebench.training.tuning import tune_process
from benchmarks.stacked import ready, stacks
from benchmarks.works import Work

STEPS = 20
PRODUCTS = ("aten::bmm", "aten::mm", "aten::baddbmm")


def breakdown(work: Work) -> tuple[int, float, float, float]:
    """The stack's size, then microseconds a trial and step on the CPU: products, Adam, and the rest of it."""
    tune_process(threads=1)
    cpu = torch.device("cpu")
    stack = stacks(work.trials(), cpu)[0]
    method, batch = ready(stack, cpu)

    def steps() -> float:
        began = time.perf_counter()
        for _ in range(STEPS):
            method.training_step(batch)
        return 1e6 * (time.perf_counter() - began)

    whole = min(steps() for _ in range(4))
    runs = []
    for _ in range(3):
        with profile(activities=[ProfilerActivity.CPU]) as profiler:
            steps()
        spent = {event.key: event.self_cpu_time_total for event in profiler.key_averages()}
        runs.append((sum(spent.get(name, 0) for name in PRODUCTS), spent["aten::_fused_adam_"]))
    (products, adam), count = min(runs), STEPS * len(stack)
    return len(stack), products / count, adam / count, (whole - products - adam) / count
