"""The least time that a step's products could take, at this machine's measured rate."""

from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from aebench.training.tuning import tune_process
from benchmarks.stacked import ready
from benchmarks.timing import clock
from benchmarks.works import Work


def rate(device: torch.device) -> float:
    """Operations a second in a large product."""
    tune_process(threads=1, device=device)
    side = 4096 if device.type == "cuda" else 768
    matrix = torch.randn(1, side, side, device=device)
    return 2 * side**3 / _least(lambda: matrix @ matrix, clock(device))


def _least(operation: Callable[[], torch.Tensor], now: Callable[[], float]) -> float:
    seconds = []
    for _ in range(30):
        began = now()
        operation().flatten()[0].item()
        seconds.append(now() - began)
    return min(seconds)


def operations(work: Work) -> int:
    """In the products of one trial's training step."""
    method, batch = ready(work.trials()[:1], torch.device("cpu"))
    with FlopCounterMode(display=False) as counter:
        method.training_step(batch)
    return counter.get_total_flops()
