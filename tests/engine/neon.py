"""A pytest plugin that puts the ARM build of the kernels, run by qemu, in the place of this machine's."""

import ctypes
import mmap
import os
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch

from aebench.engine import library, replay  # noqa: F401  # imported while `Kernels` is still a class
from aebench.engine.lowering import AXES, OPERANDS

PROGRAM = Path(os.environ["AEBENCH_NEON_KERNELS"])
SHARED_BYTES, ALIGNMENT = 1 << 28, 64
INSTRUCTION_BYTES = 8 * (2 + AXES) * (1 + OPERANDS)
STORAGES = {}  # by each address that was asked for, the memory around it
data_ptr = torch.Tensor.data_ptr


def noted_address(tensor):
    STORAGES[data_ptr(tensor)] = tensor.untyped_storage()
    return data_ptr(tensor)


def memory(address, size):
    return np.frombuffer((ctypes.c_char * size).from_address(address), np.uint8)


class Emulated:
    """Like `library.Kernels`. All that a replay can reach is copied to qemu, and back again."""

    name = "neon"

    def __init__(self):
        with PROGRAM.with_name("shared").open("w+b") as file:
            file.truncate(SHARED_BYTES)
            self.shared = np.frombuffer(mmap.mmap(file.fileno(), 0), np.uint8)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.qemu = subprocess.Popen(["qemu-aarch64", PROGRAM, file.name], **pipes)
        self.start = self.receive()
        self.codes = {
            kernel: code for code, kernel in enumerate(self.qemu.stdout.readline().decode().split())
        }
        self.used = set()

    def send(self, *words):
        self.qemu.stdin.write(struct.pack(f"{len(words)}q", *words))
        self.qemu.stdin.flush()

    def receive(self):
        return struct.unpack("q", self.qemu.stdout.read(8))[0]

    def replay(self, program, length, sources, count, arena, first, stop, steps, optimizer, rates, in_torch):
        copies, end = {}, 0

        def sent(own):
            nonlocal end
            place, end = end, end + len(own) // ALIGNMENT * ALIGNMENT + ALIGNMENT
            self.shared[place : place + len(own)] = own
            return place

        def moved(address):
            if not address:
                return 0
            start, size = STORAGES[address].data_ptr(), STORAGES[address].nbytes()
            if start not in copies:
                copies[start] = memory(start, size), sent(memory(start, size))
            return self.start + copies[start][1] + address - start

        words = memory(program, length * INSTRUCTION_BYTES) if length else np.zeros(0, np.uint8)
        self.used.update(words.view(np.int64)[:: INSTRUCTION_BYTES // 8].tolist())
        table = memory(sources, 32 * count).view(np.int64).reshape(count, 4).copy()
        table[:, :2] = [list(map(moved, pointers)) for pointers in table[:, :2].tolist()]
        parts = [
            words,
            table.ravel().view(np.uint8),
            *(np.frombuffer(a, np.uint8) for a in (optimizer, rates)),
        ]
        program, sources, optimizer, rates = (self.start + sent(part) for part in parts)
        self.send(program, length, sources, count, moved(arena), first, stop, steps, optimizer, rates)
        while True:
            answer = self.receive()
            for own, place in copies.values():
                own[:] = self.shared[place : place + len(own)]
            if answer < 0:
                return -1 - answer
            outcome = in_torch(answer)
            for own, place in copies.values():
                self.shared[place : place + len(own)] = own
            self.send(outcome)


KERNELS = Emulated()
torch.Tensor.data_ptr = noted_address
torch.set_num_threads(1)  # one qemu serves one replay at a time
library.usable = lambda: {KERNELS.name: PROGRAM}
library.Kernels = lambda *_: KERNELS


@pytest.fixture(autouse=True)
def forget_storages():
    yield
    STORAGES.clear()


def pytest_sessionfinish():
    unused = [kernel for kernel, code in KERNELS.codes.items() if code not in KERNELS.used]
    PROGRAM.with_name("unused").write_text(" ".join(unused))
