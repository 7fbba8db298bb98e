"""A stack's step as a CUDA graph: one launch a step, in place of one for each operation."""

import logging
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from aebench.engine.program import Input
from aebench.methods.stacked import StackedModule
from aebench.nets.streams import supplied_by

notify = cache(logging.getLogger(__name__).warning)  # each message once a process


def capture(step: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Takes `step` once, and gives what takes it again: a graph or, if CUDA refuses that, `step` itself."""
    with torch.cuda.device(device):
        main, side = torch.cuda.current_stream(), torch.cuda.Stream()
        side.wait_stream(main)
        with torch.cuda.stream(side):  # libraries allocate on their first call, which a capture forbids
            step()
        main.wait_stream(side)
        graph = torch.cuda.CUDAGraph()
        try:
            # The outer context puts the stream back if the capture ends in an error.
            with (
                torch.cuda.stream(side),
                torch.cuda.graph(graph, stream=side, capture_error_mode="thread_local"),
            ):
                step()
        except RuntimeError as error:
            notify(f"The step runs eagerly, since CUDA could not capture it: {str(error).splitlines()[0]}")
            return step
    return graph.replay


class Graph:
    """Runs like a `Program`. The graph picks its own inputs from fixed buffers that hold many steps'."""

    def __init__(self, module: StackedModule, step: Callable[..., Tensor], given: int) -> None:
        """`step(descend, *inputs)` takes the first `given` inputs; the others are its random draws."""
        self.module, self.step, self.given = module, step, given
        self.state = module.member_state()
        self.baked: list[Any] = []
        self.staged: list[Input] = []
        self.again: Callable[[], None] | None = None

    def run(self, inputs: Sequence[Input], output: Tensor) -> None:
        optimizer, steps = self.module.optimizer, inputs[0].values.shape[1]
        tensors = [
            *self.state,
            optimizer.steps,
            *(moment for moments in optimizer.moments for moment in moments),
        ]
        baked: list[Any] = [(tensor.data_ptr(), tensor.shape) for tensor in tensors]
        baked += [list(optimizer.runs()), optimizer.momentum, optimizer.weight_decay]
        baked += [(len(values), values.shape[2:], index is None) for values, index in inputs]
        if baked != self.baked or steps > self.staged[0].values.shape[1]:  # members have left, for example
            self.baked, self.again = baked, None
            self.staged = [
                Input(values.clone(), index if index is None else index.clone()) for values, index in inputs
            ]
            self.position = torch.zeros(1, dtype=torch.int64, device=output.device)
            self.rates = output.new_zeros(
                len(output), dtype=torch.float32 if output.is_cuda else torch.float64
            )
            self.total = torch.zeros_like(output)
        for staged, (values, index) in zip(self.staged, inputs, strict=True):
            staged.values[:, :steps] = values
            if staged.shared is not None and index is not None:
                staged.shared.copy_(index)
        self.rates.copy_(torch.tensor(optimizer.current_rates(), dtype=self.rates.dtype))
        self.position.zero_()
        self.total.zero_()
        for _ in range(steps):
            if self.again:
                self.again()
            else:
                self.again = capture(self._step, output.device)
        output += self.total

    def _step(self) -> None:
        picked = []
        for values, index in self.staged:
            current = values.index_select(1, self.position).squeeze(1)
            picked.append(current if index is None else current.index_select(0, index))
        draws = iter(picked[self.given :])
        with supplied_by(lambda _: next(draws)):
            self.total += self.step(
                partial(self.module.optimizer.descend, rates=self.rates), *picked[: self.given]
            )
        self.position.add_(1).remainder_(self.staged[0].values.shape[1])
