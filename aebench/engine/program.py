"""A recorded step, ready to run in the compiled kernels."""

import ctypes
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aebench.engine import lowering
from aebench.engine.library import Kernels
from aebench.engine.recorder import Recorder, Slot, substituted
from aebench.engine.tape import KernelCall
from aebench.engine.tracing import point, tensors_in
from aebench.nets.optimizer import BETA2, EPSILON

Callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)


class Input(NamedTuple):
    """What several steps are given."""

    values: Tensor  # (source, step, ...)
    shared: Tensor | None  # each member's source; None where every member has its own


class Program:
    def __init__(self, recorder: Recorder, kernels: Kernels) -> None:
        self.kernels, self.optimizer = kernels, recorder.optimizer
        calls = lowering.fused(lowering.pruned(recorder.tape.calls))
        self.arena_size = lowering.allocate(calls)
        lowered = [(call, instruction) for call in calls for instruction in lowering.instructions(call)]
        self.words = np.array([lowering.encoded(each, kernels.codes) for _, each in lowered], np.int64)
        self.in_torch = {place: call for place, (call, _) in enumerate(lowered) if call.kernel == "torch"}
        self.numbers = torch.from_numpy(np.array(recorder.tape.numbers, np.float32))
        sizes = {value.buffer.source: value.buffer.size for call in calls for value in call.operands}
        self.sources = {
            kind: list[tuple[int, Any]]()
            for kind in ("state", "moment", "steps", "input", "constant", "output")
        }
        self.table = np.zeros((2 + len(recorder.sources), 4), np.int64)  # of replay.c's Source
        self.table[1, 0] = self.numbers.data_ptr()
        for k, (kind, which) in enumerate(recorder.sources, 2):
            if k in sizes:
                self.sources[kind].append((k, which))
                self.table[k, 2] = 0 if kind == "constant" else sizes[k]
        self.counters = [(recorder.state[buffer], amount) for buffer, amount in recorder.counters.items()]
        self.addresses: list[int] = []
        self.arrays = self.words.ctypes.data, len(self.words), self.table.ctypes.data, len(self.table)
        self.workers: list[_Worker] = []

    def run(self, inputs: Sequence[Input], output: Tensor) -> None:
        """Each member takes all the steps that `inputs` hold. `output` is (member, ...)."""
        members, optimizer = output.shape[0], self.optimizer
        steps = inputs[0].values.shape[1] if inputs else 1
        held = self._bind_stack(members)
        for k, place in self.sources["input"]:
            values, index = inputs[place]
            if values.dtype != torch.float32 or values.stride()[2:] != _row_major(values.shape[2:]):
                held.append(values := values.float().contiguous())
            self.table[k] = values.data_ptr(), 0 if index is None else index.data_ptr(), *values.stride()[:2]
        self.table[self.sources["output"][0][0], 0] = output.data_ptr()
        settings = optimizer.adam, optimizer.momentum, BETA2, EPSILON, optimizer.weight_decay
        hyper = (ctypes.c_double * len(settings))(*settings)  # replay.c's Optimizer
        rates = (ctypes.c_double * members)(*optimizer.current_rates() if self.sources["steps"] else ())
        threads = min(torch.get_num_threads(), members)
        self.workers += [_Worker(self) for _ in range(threads - len(self.workers))]

        def work(thread: int) -> None:
            worker, first, stop = (
                self.workers[thread],
                members * thread // threads,
                members * (thread + 1) // threads,
            )
            arena = worker.arena.data_ptr()
            if not self.kernels.replay(
                *self.arrays, arena, first, stop, steps, hyper, rates, worker.callback
            ):
                raise worker.errors[-1]

        if threads == 1:
            work(0)
        else:
            with ThreadPoolExecutor(threads) as pool:
                list(pool.map(work, range(threads)))
        for counter, amount in self.counters:
            counter.add_(steps * amount)

    def _bind_stack(self, members: int) -> list[Tensor]:
        """Point the table at the stack's tensors, which move when members leave. Gives the copies it made."""
        moments = [(k, self.optimizer.moments[order][place]) for k, (order, place) in self.sources["moment"]]
        steps = [(k, self.optimizer.steps) for k, _ in self.sources["steps"]]
        tensors, copies = [*self.sources["state"], *moments, *steps, *self.sources["constant"]], []
        addresses = [members, *[tensor.data_ptr() for _, tensor in tensors]]
        if addresses == self.addresses:
            return []
        for k, tensor in tensors:
            if self.table[k, 2] and tensor.numel() != members * self.table[k, 2]:
                raise RuntimeError("A tensor of the stack has changed its shape since the step was recorded.")
            if not tensor.is_contiguous():
                point(tensor, tensor.detach().contiguous())
            if tensor.dtype != torch.float32:  # the recorder lets these only be read
                copies.append(tensor := tensor.float())
            self.table[k, 0] = tensor.data_ptr()
        self.addresses = [] if copies else addresses
        return copies


@cache
def _row_major(shape: torch.Size) -> tuple[int, ...]:
    return torch.empty(shape, device="meta").stride()


class _Worker:
    """A thread's arena, and its way back to torch for the operations that have no kernel."""

    def __init__(self, program: Program) -> None:
        self.arena = arena = torch.zeros(program.arena_size, dtype=torch.float32)
        self.errors: list[BaseException] = [KeyboardInterrupt()]  # which alone can escape the callback
        errors = self.errors
        calls = {
            place: (
                call,
                [arena.as_strided(x.shape, x.strides, x.buffer.start + x.offset) for x in call.operands],
            )
            for place, call in program.in_torch.items()
        }

        def in_torch(place: int) -> int:
            try:
                _call(*calls[place])
            except BaseException as error:
                errors.append(error)
                return 0
            return place + 1

        self.callback = Callback(in_torch)


def _call(call: KernelCall, views: list[Tensor]) -> None:
    func, args, kwargs, count = call.option
    args, kwargs = substituted([args, kwargs], Slot, lambda slot: views[slot.operand].to(slot.dtype))
    for view, result in zip(views[:count], tensors_in(func(*args, **kwargs)), strict=True):
        view.copy_(result)
