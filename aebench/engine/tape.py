"""One member's step as a list of kernel calls on strided floats. Booleans and indices are floats too."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any, NamedTuple

import numpy as np

AXES = 4  # that a kernel loops over
LANES = 16  # of the widest vector
NEUTRAL = {"add": 0.0, "maximum": -math.inf, "minimum": math.inf}
Sizes = tuple[int, ...]


class Unreplayable(Exception):
    """Says why a step must run eagerly."""


@dataclass(eq=False)
class Buffer:
    size: int
    source: int = 0  # its place among the program's tensors; 0 for a temporary, which lies in the arena
    start: int = 0  # within that
    leads: bool = False  # whether what is computed from it takes its layout, in place of torch's


@dataclass(frozen=True)
class Value:
    """A view of a buffer. Arithmetic on it adds calls to the tape."""

    tape: "Tape" = field(repr=False)
    buffer: Buffer
    shape: Sizes
    strides: Sizes  # 0 along an axis of length 1
    offset: int = 0

    def view(self, shape: Sequence[int], strides: Sequence[int], shift: int = 0) -> "Value":
        strides = tuple([stride if n != 1 else 0 for n, stride in zip(shape, strides, strict=True)])
        return Value(self.tape, self.buffer, tuple(shape), strides, self.offset + shift)

    def permute(self, axes: Sequence[int]) -> "Value":
        return self.view([self.shape[axis] for axis in axes], [self.strides[axis] for axis in axes])

    def narrow(self, axis: int, start: int, length: int) -> "Value":
        shape = list(self.shape)
        shape[axis] = length
        return self.view(shape, self.strides, start * self.strides[axis])

    def expand(self, shape: Sizes) -> "Value":
        if shape == self.shape:
            return self
        return self.view(shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def compact(self) -> "Value":
        """Without the repeats that broadcasting makes."""
        shape = tuple([n if stride else 1 for n, stride in zip(self.shape, self.strides, strict=True)])
        return self if shape == self.shape else self.view(shape, self.strides)

    def laid_out(self, strides: Sizes) -> "Value":
        """Itself if it has these strides, or else a copy that has."""
        if self.strides == strides:
            return self
        if self.buffer.source:  # which may have changed since an earlier copy
            return self.tape.copy(self.tape.new(self.shape, strides), self)
        if (self, strides) not in self.tape.copies:
            self.tape.copies[self, strides] = self.tape.copy(self.tape.new(self.shape, strides), self)
        return self.tape.copies[self, strides]

    def reshape(self, *shape: int) -> "Value":
        if [n for n in shape if n != 1] != [n for n in self.shape if n != 1]:
            return self.contiguous().view(shape, packed(shape))
        strides = iter([stride for n, stride in zip(self.shape, self.strides, strict=True) if n != 1])
        return self.view(shape, [next(strides) if n != 1 else 0 for n in shape])

    def contiguous(self) -> "Value":
        return self.laid_out(packed(self.shape))

    @property
    def mT(self) -> "Value":
        return self.permute([0, 2, 1])

    def _apply(self, kernel: str, swapped: bool, other: "Value | float") -> "Value":
        return self.tape.map(kernel, *((other, self) if swapped else (self, other)))

    __add__ = __radd__ = partialmethod(_apply, "add", False)
    __mul__ = __rmul__ = partialmethod(_apply, "mul", False)
    __sub__, __rsub__ = partialmethod(_apply, "sub", False), partialmethod(_apply, "sub", True)
    __truediv__, __rtruediv__ = partialmethod(_apply, "div", False), partialmethod(_apply, "div", True)


class KernelCall(NamedTuple):
    kernel: str
    operands: list[Value]  # the first is written
    option: Any = 0


def packed(shape: Sizes, like: Sizes | None = None) -> Sizes:
    """Strides with no gaps: by rows, or with the axes in the order that the strides `like` have."""
    strides, stride = [0] * len(shape), 1
    for axis in sorted(range(len(shape)), key=lambda axis: (like[axis] if like else 0, -axis)):
        strides[axis] = stride if shape[axis] != 1 else 0
        stride *= shape[axis]
    return tuple(strides)


@dataclass(eq=False)
class Tape:
    calls: list[KernelCall] = field(default_factory=list)
    numbers: array = field(default_factory=lambda: array("f"))  # source 1
    copies: dict[tuple[Value, Sizes], Value] = field(default_factory=dict)  # of temporaries, by layout
    preferred: dict[Sizes, Sizes] = field(default_factory=dict)  # the strides that torch gives a result

    def new(self, shape: Sizes, strides: Sizes | None = None) -> Value:
        strides = packed(shape, strides or self.preferred.get(shape))
        return Value(self, Buffer(math.prod(shape)), shape, strides)

    def new_like(self, shape: Sizes, inputs: Sequence[Value]) -> Value:
        """Laid out as the largest input that leads, if any does."""
        if not (leading := [x for x in inputs if x.buffer.leads]):
            return self.new(shape)
        lead = max(leading, key=lambda x: math.prod(x.compact().shape))
        strides = (0,) * (len(shape) - len(lead.shape)) + lead.strides
        out = self.new(shape, tuple([stride or lead.buffer.size for stride in strides]))
        out.buffer.leads = True
        return out

    def constant(self, values: Any) -> Value:
        with np.errstate(over="ignore"):
            floats = np.asarray(values, dtype=np.float32)
        buffer = Buffer(floats.size, source=1, start=len(self.numbers))
        self.numbers.frombytes(floats.tobytes())
        return Value(self, buffer, floats.shape, packed(floats.shape))

    def integers(self, values: np.ndarray) -> Value:
        """A table that a kernel reads as int32."""
        return self.constant(values.astype(np.int32).view(np.float32))

    def copy(self, target: Value, x: Value | float) -> Value:
        x = x if isinstance(x, Value) else self.constant(x)
        self.calls.append(KernelCall("copy", [target, x.expand(target.shape)]))
        return target

    def map(self, kernel: str, *inputs: Value | float) -> Value:
        values = [x.compact() if isinstance(x, Value) else self.constant(x) for x in inputs]
        out = self.new_like(np.broadcast_shapes(*[x.shape for x in values]), values)
        for i, x in enumerate(values):
            x = x.expand(out.shape)
            if 1 in out.strides and x.strides[out.strides.index(1)] > 1:  # kernels read along the result
                x = x.compact().laid_out(packed(x.compact().shape, out.strides)).expand(out.shape)
            values[i] = x
        self.calls.append(KernelCall(kernel, [out, *values]))
        return out.expand(np.broadcast_shapes(*[x.shape for x in inputs if isinstance(x, Value)]))

    def reduce(self, kernel: str, x: Value, axes: Sequence[int]) -> Value:
        """The result keeps `axes`, with length 1."""
        leads = x.buffer.leads
        x = x.laid_out(packed(x.shape, x.strides if x == x.compact() else None))
        shape = tuple([1 if axis in axes else n for axis, n in enumerate(x.shape)])
        if shape == x.shape:
            return x
        inner = x.strides.index(1)
        if leads and inner in axes and any(x.shape[axis] > 1 for axis in axes if axis != inner):
            # Joining a vector's lanes is the slow part, so it is left until least remains.
            x = self.reduce(kernel, x, [axis for axis in axes if axis != inner])
        out = self.copy(self.new(shape, x.strides), NEUTRAL[kernel])
        out.buffer.leads, wide = leads and inner not in axes, out.expand(x.shape)
        self.calls.append(KernelCall(f"fold_{kernel}" if inner in axes else kernel, [wide, wide, x]))
        return out

    def product(self, a: Value, b: Value) -> Value:
        """a b for (batch, row, column), or the transpose of b^T a^T where that is less work."""

        def cycles(a: Value, b: Value) -> int:
            depth, columns = b.shape[1:]
            return depth * (a.shape[1] * math.ceil(columns / LANES) + (b.strides[2] != 1) * columns // 2)

        turned = cycles(b.mT, a.mT) + a.shape[1] * b.shape[2] // 2 < cycles(a, b)
        a, b = (b.mT, a.mT) if turned else (a, b)
        b = b if b.strides[2] == 1 else b.contiguous()
        shape = (*a.shape[:2], b.shape[2])
        out = self.new(shape, packed(shape))
        self.calls.append(KernelCall("product", [out, a, b]))
        return out.mT if turned else out
