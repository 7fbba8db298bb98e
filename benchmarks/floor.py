"""The least time that a step could take, from this machine's measured rates."""

import time
from collections.abc import Callable

import torch
from torch.utils.flop_counter import FlopCounterMode

from aebench.spec.trial import Trial
from aebench.training.tuning import tune_process
from benchmarks.stacked import ready

# A weight is read in both passes and its gradient written; Adam then reads four arrays and writes three.
PASSES = 10


def rates(device: torch.device) -> tuple[float, float]:
    """Operations a second in a large product, and bytes a second in a pass over arrays of a stack's size."""
    tune_process(threads=1, device=device)
    side, values = (4096, 1 << 27) if device.type == "cuda" else (768, 1 << 22)
    matrix = torch.randn(1, side, side, device=device)
    a, b = torch.zeros(2, values, device=device)
    return 2 * side**3 / _least(lambda: matrix @ matrix), 3 * a.nbytes / _least(lambda: a.add_(b))


def _least(operation: Callable[[], torch.Tensor]) -> float:
    seconds = []
    for _ in range(30):
        began = time.perf_counter()
        operation().flatten()[0].item()
        seconds.append(time.perf_counter() - began)
    return min(seconds)


def demand(trial: Trial) -> tuple[int, int]:
    """The operations in one training step's products, and the bytes of weights and moments that it moves."""
    method, batch = ready([trial], torch.device("cpu"))
    with FlopCounterMode(display=False) as counter:
        method.training_step(batch)
    return counter.get_total_flops(), PASSES * sum(weight.nbytes for weight in method.parameters())
