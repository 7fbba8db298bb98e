"""What a tensor's storage holds, which on the tape need not lie as it does in torch."""

import math
from itertools import pairwise
from typing import NamedTuple

from torch import Tensor

from aebench.engine.tape import Buffer, Sizes, Tape, Value, packed


class Storage(NamedTuple):
    value: Value  # of a tensor that fills the storage
    strides: Sizes  # that this tensor has in torch

    @classmethod
    def of(cls, tape: Tape, buffer: Buffer) -> "Storage":
        """A buffer that lies just as the storage does."""
        return cls(Value(tape, buffer, (buffer.size,), (1,)), (1,))

    def seen_as(self, tensor: Tensor) -> Value | None:
        """A view of the storage, unless one of its axes runs across axes that lie apart on the tape."""
        axes, offset = self._axes(), int(tensor.storage_offset())
        starts = [offset // in_torch % length for in_torch, length, _ in axes]
        ends, strides = list(starts), []
        for length, stride in zip(tensor.shape, tensor.stride(), strict=True):
            if length == 1 or not stride:
                strides.append(0)
                continue
            place = sum(in_torch <= stride for in_torch, _, _ in axes) - 1
            in_torch, most, on_tape = axes[place]
            step, rest = divmod(stride, in_torch)
            ends[place] += step * (length - 1)
            if rest or ends[place] >= most:
                return None
            strides.append(step * on_tape)
        shift = sum(start * on_tape for start, (_, _, on_tape) in zip(starts, axes, strict=True))
        return self.value.view(tensor.shape, strides, shift)

    def in_torchs_order(self) -> "Storage":
        """A copy with only its innermost axis out of torch's order, which is cheaper than transposing."""
        x = self.value
        order = [0 if own == 1 else stride for own, stride in zip(x.strides, self.strides, strict=True)]
        copy = x.laid_out(packed(x.shape, tuple(order)))
        copy.buffer.leads = True
        return Storage(copy, self.strides)

    def as_in_torch(self) -> Value:
        """The storage as one row, which may take a copy."""
        x = self.value.laid_out(self.value.view(self.value.shape, self.strides).strides)
        return Value(x.tape, x.buffer, (self.size,), (1,), x.offset)

    @property
    def size(self) -> int:
        return math.prod(self.value.shape)

    def split(self, length: int, stride: int) -> list[int]:
        """The lengths of the axes to cut a view's axis into, so that none runs across those of the tape."""
        whole = length * stride
        cuts = [cut for cut, _, _ in self._axes() if stride < cut < whole and not cut % stride + whole % cut]
        return (
            [outer // inner for outer, inner in pairwise([whole, *cuts[::-1], stride])] if cuts else [length]
        )

    def _axes(self) -> list[tuple[int, int, int]]:
        """Each one's stride in torch, length and stride on the tape. Those that adjoin in both are joined."""
        axes: list[tuple[int, int, int]] = []
        for in_torch, length, on_tape in sorted(
            zip(self.strides, self.value.shape, self.value.strides, strict=True)
        ):
            if axes and on_tape == axes[-1][1] * axes[-1][2]:
                axes[-1] = axes[-1][0], axes[-1][1] * length, axes[-1][2]
            elif length != 1:
                axes.append((in_torch, length, on_tape))
        return axes
