"""One member's step as a list of kernel calls on strided floats. Booleans and indices are floats too."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partialmethod
from typing import Any, NamedTuple

import numpy as np

AXES = 4  # that a kernel loops over
LANES = 16  # of the widest vector
NEUTRAL = {"add": 0.0, "maximum": -math.inf, "minimum": math.inf}
Shape = tuple[int, ...]


class Unreplayable(Exception):
    """Says why a step must run eagerly."""


@dataclass(eq=False)
class Buffer:
    size: int
    source: int = 0  # its place among the program's tensors; 0 for a temporary, which lies in the arena
    start: int = 0  # within that


@dataclass(frozen=True)
class Value:
    """A view of a buffer. Arithmetic on it adds calls to the tape."""

    tape: "Tape"
    buffer: Buffer
    shape: Shape
    strides: Shape  # 0 along an axis of length 1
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

    def expand(self, shape: Shape) -> "Value":
        if shape == self.shape:
            return self
        return self.view(shape, (0,) * (len(shape) - len(self.shape)) + self.strides)

    def compact(self) -> "Value":
        """Without the repeats that broadcasting makes."""
        shape = tuple([n if stride else 1 for n, stride in zip(self.shape, self.strides, strict=True)])
        return self if shape == self.shape else self.view(shape, self.strides)

    def laid_out(self, strides: Shape) -> "Value":
        """Itself if it has these strides, or else a copy that has."""
        if self.strides == strides:
            return self
        return self.tape.copy(self.tape.new(self.shape, strides), self)

    def reshape(self, *shape: int) -> "Value":
        return self.laid_out(packed(self.shape)).view(shape, packed(shape))

    @property
    def mT(self) -> "Value":
        return self.permute([0, 2, 1])

    def _apply(self, kernel: str, swapped: bool, other: "Value | float") -> "Value":
        return self.tape.map(kernel, *((other, self) if swapped else (self, other)))

    __add__ = __radd__ = partialmethod(_apply, "add", False)
    __mul__ = __rmul__ = partialmethod(_apply, "mul", False)
    __sub__, __rsub__ = partialmethod(_apply, "sub", False), partialmethod(_apply, "sub", True)
    __truediv__, __rtruediv__ = partialmethod(_apply, "div", False), partialmethod(_apply, "div", True)


class Call(NamedTuple):
    kernel: str
    operands: list[Value]  # the first is written
    option: Any = 0


def packed(shape: Shape, like: Shape | None = None) -> Shape:
    """Strides with no gaps: by rows, or with the axes in the order that the strides `like` have."""
    strides, stride = [0] * len(shape), 1
    for axis in sorted(range(len(shape)), key=lambda axis: (like[axis] if like else 0, -axis)):
        strides[axis] = stride if shape[axis] != 1 else 0
        stride *= shape[axis]
    return tuple(strides)


@dataclass(eq=False)
class Tape:
    calls: list[Call] = field(default_factory=list)
    numbers: list[float] = field(default_factory=list)  # source 1
    preferred: dict[Shape, Shape] = field(default_factory=dict)  # the strides that torch gives a result

    def new(self, shape: Shape, strides: Shape | None = None) -> Value:
        strides = packed(shape, strides or self.preferred.get(shape))
        return Value(self, Buffer(math.prod(shape)), shape, strides)

    def constant(self, values: Any) -> Value:
        array = np.asarray(values, dtype=float)
        buffer = Buffer(array.size, source=1, start=len(self.numbers))
        self.numbers.extend(array.flat)
        return Value(self, buffer, array.shape, packed(array.shape))

    def copy(self, target: Value, x: Value | float) -> Value:
        x = x if isinstance(x, Value) else self.constant(x)
        self.calls.append(Call("copy", [target, x.expand(target.shape)]))
        return target

    def map(self, kernel: str, *inputs: Value | float) -> Value:
        values = [x.compact() if isinstance(x, Value) else self.constant(x) for x in inputs]
        out = self.new(np.broadcast_shapes(*[x.shape for x in values]))
        for i, x in enumerate(values):
            x = x.expand(out.shape)
            if 1 in out.strides and x.strides[out.strides.index(1)] > 1:  # kernels read along the result
                x = x.compact().laid_out(packed(x.compact().shape, out.strides)).expand(out.shape)
            values[i] = x
        self.calls.append(Call(kernel, [out, *values]))
        return out.expand(np.broadcast_shapes(*[x.shape for x in inputs if isinstance(x, Value)]))

    def reduce(self, kernel: str, x: Value, axes: Sequence[int]) -> Value:
        """The result keeps `axes`, with length 1."""
        x = x.laid_out(packed(x.shape, x.strides if x == x.compact() else None))
        shape = tuple([1 if axis in axes else n for axis, n in enumerate(x.shape)])
        if shape == x.shape:
            return x
        out = self.copy(self.new(shape, x.strides), NEUTRAL[kernel])
        wide = out.expand(x.shape)
        self.calls.append(Call(f"fold_{kernel}" if x.strides.index(1) in axes else kernel, [wide, wide, x]))
        return out

    def product(self, a: Value, b: Value) -> Value:
        """a b for (batch, row, column), or the transpose of b^T a^T where that is less work."""

        def cycles(a: Value, b: Value) -> int:
            depth, columns = b.shape[1:]
            return depth * (a.shape[1] * math.ceil(columns / LANES) + (b.strides[2] != 1) * columns // 2)

        turned = cycles(b.mT, a.mT) + a.shape[1] * b.shape[2] // 2 < cycles(a, b)
        a, b = (b.mT, a.mT) if turned else (a, b)
        b = b if b.strides[2] == 1 else b.laid_out(packed(b.shape))
        shape = (*a.shape[:2], b.shape[2])
        out = self.new(shape, packed(shape))
        self.calls.append(Call("product", [out, a, b]))
        return out.mT if turned else out
