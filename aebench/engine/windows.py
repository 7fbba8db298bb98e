"""Rules for the operations that slide a window: convolutions, pooling, resampling and padding.

Their kernels (kernels/windows.h) hold a map as (position, channel, row). What follows keeps that layout, so a
network's maps are rearranged only on the way in and out.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial, reduce
from typing import Any

import numpy as np
import torch
from scipy import sparse

from aebench.engine.tape import LANES, KernelCall, Sizes, Tape, Unreplayable, Value, packed

Numbers = Sequence[int]  # one for each axis of an image, or one for all
Taps = np.ndarray  # (position of the result, tap): the position that is read, or -1
MOST_TAPS = 1 << 24  # in a table; a position below this is also exact as a float
MOST_PROBED, PROBED_AT_ONCE = 1 << 30, 1 << 21  # values that `_matrix` passes through torch


def _taps(read: Sizes, result: Sizes, *window: Numbers) -> Taps:
    """`window` is the size, the stride, the padding and the dilation."""
    sizes = np.broadcast_to(window[0], len(read)).tolist()
    if max(math.prod(read), math.prod(result)) * math.prod(sizes) > MOST_TAPS:
        raise Unreplayable("it slides a very large window over a very large map")
    taps = np.zeros((1, 1), int)
    for length, count, size, stride, padding, dilation in np.broadcast(read, result, *window):
        along = (np.arange(count)[:, None] * stride + np.arange(size) * dilation - padding)[:, None]
        earlier = taps[:, None, :, None]
        inside = (earlier >= 0) & (along >= 0) & (along < length)
        taps = np.where(inside, earlier * length + along, -1).reshape(len(taps) * count, -1)
    return taps


def _reversed(taps: Taps, read: Sizes) -> Taps:
    """For each position that is read, the result that each tap takes it to."""
    back = np.full((math.prod(read), taps.shape[1]), -1)
    position, tap = np.nonzero(taps >= 0)
    back[taps[position, tap], tap] = position
    return back


def _table(t: Tape, taps: Taps, grouped: bool = False) -> Value:
    """`grouped` brings together the positions that use the same taps, which `convolve` can take at once."""
    lines = np.column_stack([np.arange(len(taps)), taps])
    return t.integers(lines[np.lexsort(taps.T >= 0)] if grouped else lines)


def _rows_last(shape: Sizes) -> Sizes:
    return packed(shape, (1, 2, *range(len(shape), 2, -1)))


def _new_map(t: Tape, shape: Sizes) -> Value:
    out = t.new(shape, _rows_last(shape))
    out.buffer.leads = True
    return out


def _operand(x: Value) -> Value:
    """(row, channel, *image) as (position, channel, row). It is in the arena, where a vector may overhang."""
    rows, channels, *image = x.shape
    x = x.laid_out(_rows_last(x.shape))
    x = x.tape.copy(_new_map(x.tape, x.shape), x) if x.buffer.source else x
    return x.view((math.prod(image), channels, rows), (channels * rows, rows, 1))


def _group(x: Value, axis: int, group: int, groups: int) -> Value:
    size = x.shape[axis] // groups
    return x.narrow(axis, group * size, size)


def _convolve(
    t: Tape, x: Value, weight: Value, bias: Value | None, taps: Taps, image: Sizes, groups: int, adjoint: bool
) -> Value:
    """`taps` are those of the plain convolution, which the adjoint follows backwards."""
    weight = weight.reshape(*weight.shape[:2], taps.shape[1])
    channels = weight.shape[1] * groups if adjoint else weight.shape[0]
    out, bias = _new_map(t, (x.shape[0], channels, *image)), bias or t.constant(0).expand((channels,))
    table = _table(t, _reversed(taps, image) if adjoint else taps, grouped=True)
    for group in range(groups):
        result, read = (_group(_operand(each), 1, group, groups) for each in (out, x))
        own = _group(weight, 0, group, groups).permute([1, 0, 2] if adjoint else [0, 1, 2])
        t.calls.append(KernelCall("convolve", [result, table, read, own, _group(bias, 0, group, groups)]))
    return out


def _correlate(t: Tape, g: Value, x: Value, size: Sizes, taps: Taps, groups: int) -> Value:
    """The gradient of the weights that took x to a result whose gradient is g."""

    def vectors(across: Value, other: Value) -> int:
        per_tap = math.ceil(across.shape[1] / groups / LANES) * other.shape[1]
        return math.prod(across.shape[2:]) * per_tap

    swapped = 1.1 * vectors(x, g) < vectors(g, x)  # a tenth for rearranging the result
    table = _table(t, _reversed(taps, x.shape[2:]) if swapped else taps)
    shape = (g.shape[1], x.shape[1] // groups, taps.shape[1])
    out = t.copy(t.new(shape, (3, 1, 2) if swapped else (1, 3, 2)), 0)
    for group in range(groups):
        own = _group(out, 0, group, groups)
        read, result = (_group(_operand(each), 1, group, groups) for each in (x, g))
        operands = [own.permute([1, 0, 2]), table, result, read] if swapped else [own, table, read, result]
        t.calls.append(KernelCall("correlate", operands))
    return out.view((*shape[:2], *size), (*out.strides[:2], *[out.strides[2] * s for s in packed(size)]))


def _convolution(
    t: Tape,
    x: Value,
    weight: Value,
    bias: Value | None,
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    transposed: bool,
    extra: Numbers,
    groups: int,
) -> Value:
    given, size = np.array(x.shape[2:]), np.array(weight.shape[2:])
    lost = (size - 1) * dilation + 1 - 2 * np.array(padding)
    image = tuple(
        ((given - 1) * stride + lost + extra if transposed else (given - lost) // stride + 1).tolist()
    )
    read, result = (image, x.shape[2:]) if transposed else (x.shape[2:], image)
    taps = _taps(read, result, weight.shape[2:], stride, padding, dilation)
    return _convolve(t, x, weight, bias, taps, image, groups, transposed)


def _convolution_backward(
    t: Tape,
    g: Value,
    x: Value,
    weight: Value,
    bias_shape: Any,
    stride: Numbers,
    padding: Numbers,
    dilation: Numbers,
    transposed: bool,
    extra: Numbers,
    groups: int,
    wanted: Sequence[bool],
) -> list[Value]:
    read, result = (g, x) if transposed else (x, g)
    taps = _taps(read.shape[2:], result.shape[2:], weight.shape[2:], stride, padding, dilation)
    of_bias = t.reduce("add", t.reduce("add", _operand(g), [0]), [2])
    of_weight = _correlate(t, result, read, weight.shape[2:], taps, groups)
    return [_convolve(t, g, weight, None, taps, x.shape[2:], groups, not transposed), of_weight, of_bias]


def _largest(t: Tape, x: Value, taps: Taps, image: Sizes) -> list[Value]:
    out, chosen = (_new_map(t, (*x.shape[:2], *image)) for _ in range(2))
    t.calls.append(KernelCall("max_pool", [_operand(out), _table(t, taps), _operand(x), _operand(chosen)]))
    return [out, chosen]


def _unpool(t: Tape, g: Value, chosen: Value, taps: Taps, shape: Sizes) -> Value:
    out = _new_map(t, shape)
    t.calls.append(KernelCall("unpool", [_operand(out), _table(t, taps), _operand(g), _operand(chosen)]))
    return out


def _max_pool(t: Tape, x: Value, size: Numbers, *others: Any) -> list[Value] | None:
    if len(x.shape) != 4:
        return None
    pooled, _ = torch.ops.aten.max_pool2d_with_indices(torch.zeros(1, *x.shape[2:]), size, *others)
    image = tuple(pooled.shape[1:])
    return _largest(t, x, _taps(x.shape[2:], image, *_pooling_window(size, *others)), image)


def _pooling_window(
    size: Numbers, stride: Numbers = (), padding: Numbers = (0,), dilation: Numbers = (1,), ceil: bool = False
) -> list[Numbers]:
    return [size, stride or size, padding, dilation]


def _max_pool_backward(t: Tape, g: Value, x: Value, *others: Any) -> Value | None:
    if len(x.shape) != 4:
        return None
    *window, chosen = others
    taps = _taps(x.shape[2:], g.shape[2:], *_pooling_window(*window))
    return _unpool(t, g, chosen, _reversed(taps, x.shape[2:]), x.shape)


def _adaptive_max_pool(t: Tape, x: Value, image: Numbers) -> list[Value] | None:
    if len(x.shape) != 4:
        return None
    windows, _ = _matrix("_adaptive_avg_pool2d", x.shape[2:], (tuple(image),))
    return _largest(t, x, _padded_rows(windows)[0], tuple(image))


def _adaptive_max_pool_backward(t: Tape, g: Value, x: Value, chosen: Value) -> Value | None:
    if len(x.shape) != 4:
        return None
    windows, _ = _matrix("_adaptive_avg_pool2d", x.shape[2:], (g.shape[2:],))
    return _unpool(t, g, chosen, _padded_rows(windows.T)[0], x.shape)


@lru_cache(maxsize=64)
def _matrix(name: str, image: Sizes, arguments: tuple[Any, ...]) -> tuple[sparse.csr_array, Sizes]:
    """Of a linear operation that treats each axis on its own, and the size of the image that it gives.

    Torch is asked what becomes of each line of pixels, so its rules for edges and rounding hold here too.
    """
    if math.prod(image) * sum(image) > MOST_PROBED:
        raise Unreplayable(f"it applies {name} to a very large map")
    factors = []
    for axis, length in enumerate(image):
        others, parts = [2 + other for other in range(len(image)) if other != axis], []
        for lines in torch.arange(length).split(1 + PROBED_AT_ONCE // math.prod(image)):
            hot = (lines[:, None] == torch.arange(length)).float()
            probes = hot.view(-1, 1, *[length if each == axis else 1 for each in range(len(image))])
            found = getattr(torch.ops.aten, name)(probes.expand(-1, 1, *image).contiguous(), *arguments)
            parts.append(sparse.csr_array(found.double().sum([1, *others]).numpy()))
        factors.append(sparse.vstack(parts).T)
    # Summing over the other axes has scaled each factor by their totals.
    whole = reduce(partial(sparse.kron, format="csr"), factors) / factors[0].sum() ** (len(image) - 1)
    return sparse.csr_array(whole), tuple(found.shape[2:])


def _padded_rows(matrix: Any) -> tuple[Taps, np.ndarray]:
    """The columns and the values of each row's entries."""
    matrix = sparse.csr_array(matrix).sorted_indices()
    counts = np.diff(matrix.indptr)
    used = np.arange(counts.max()) < counts[:, None]
    taps, weights = np.full(used.shape, -1), np.zeros(used.shape)
    taps[used], weights[used] = matrix.indices, matrix.data
    return taps, weights


def _mix(
    name: str, adjoint: bool, t: Tape, x: Value, read: Numbers, arguments: Sequence[Any]
) -> Value | None:
    """`read` is the shape that the operation itself reads."""
    if len(read) != 2 + int(name[-2]):  # the name ends in its number of axes, and there may be no batch
        return None
    hashable = tuple(tuple(each) if isinstance(each, list) else each for each in arguments)
    matrix, image = _matrix(name, tuple(read[2:]), hashable)
    taps, weights = _padded_rows(matrix.T if adjoint else matrix)
    out = _new_map(t, tuple(read) if adjoint else (*x.shape[:2], *image))
    t.calls.append(KernelCall("mix", [_operand(out), _table(t, taps), _operand(x), t.constant(weights)]))
    return out


def _linear(name: str) -> dict[str, Callable[..., Value | None]]:
    def forward(t: Tape, x: Value, *arguments: Any) -> Value | None:
        return _mix(name, False, t, x, x.shape, arguments)

    def backward(t: Tape, g: Value, *arguments: Any) -> Value | None:
        if "upsample" in name:
            size, read, *others = arguments
            return _mix(name, True, t, g, read, [size, *others])
        x, *others = arguments
        return _mix(name, True, t, g, x.shape, [g.shape[2:]] if "adaptive" in name else others)

    return {name: forward, f"{name}_backward": backward}


LINEAR = """avg_pool2d _adaptive_avg_pool2d
reflection_pad1d reflection_pad2d replication_pad1d replication_pad2d
upsample_nearest1d upsample_nearest2d _upsample_nearest_exact1d _upsample_nearest_exact2d
upsample_linear1d upsample_bilinear2d upsample_bicubic2d"""
RULES: dict[str, Callable[..., Any]] = {
    "convolution": _convolution,
    "convolution_backward": _convolution_backward,
    "max_pool2d_with_indices": _max_pool,
    "max_pool2d_with_indices_backward": _max_pool_backward,
    "adaptive_max_pool2d": _adaptive_max_pool,
    "adaptive_max_pool2d_backward": _adaptive_max_pool_backward,
    **{each: rule for name in LINEAR.split() for each, rule in _linear(name).items()},
}
