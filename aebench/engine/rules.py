"""Each torch operation in terms of the kernels. One that has no rule here is handed back to torch.

A rule gets the tape, then the operation's own arguments with values for tensors. Its result may have
any shape that reshapes or broadcasts to torch's. It gives None for a case that it does not cover.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from aebench.engine import windows
from aebench.engine.tape import KernelCall, Tape, Value, packed

LARGEST = float(np.finfo(np.float32).max)
Axes = Sequence[int] | int | None


def _axes(x: Value, dim: Axes) -> list[int]:
    given = [dim] if isinstance(dim, int) else dim or range(len(x.shape))
    return [axis % len(x.shape) for axis in given] if x.shape else []


def _sum(t: Tape, x: Value, dim: Axes = None, keepdim: bool = False, dtype: Any = None) -> Value:
    return t.reduce("add", x, _axes(x, dim))


def _mean(t: Tape, x: Value, dim: Axes = None, keepdim: bool = False, dtype: Any = None) -> Value:
    return _sum(t, x, dim) / math.prod(x.shape[axis] for axis in _axes(x, dim))


def _var(
    t: Tape, x: Value, dim: Axes = None, correction: float | None = None, keepdim: bool = False
) -> Value:
    centred, count = x - _mean(t, x, dim), math.prod(x.shape[axis] for axis in _axes(x, dim))
    return _sum(t, centred * centred, dim) / max(0, count - (1 if correction is None else correction))


def _scaled(x: Value | float, factor: float) -> Any:
    return x if factor == 1 else x * factor


def _clamp(t: Tape, x: Value, min: Value | float | None = None, max: Value | float | None = None) -> Value:
    x = x if min is None else t.map("maximum", x, min)
    return x if max is None else t.map("minimum", x, max)


def _pow(t: Tape, x: Value | float, power: Value | float) -> Value | None:
    if not isinstance(x, Value) or power not in (1, 2, 3, 0.5, -0.5, -1, -2):
        return None
    size = abs(power)  # type: ignore[arg-type]
    y = t.map("sqrt", x) if size == 0.5 else math.prod([x] * int(size - 1), start=x)  # type: ignore[call-overload]
    return y if power == size else 1 / y


def _nan_to_num(t: Tape, x: Value, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Value:
    y = t.map("where", t.map("eq", x, math.inf), LARGEST if posinf is None else posinf, x)
    y = t.map("where", t.map("eq", x, -math.inf), -LARGEST if neginf is None else neginf, y)
    return t.map("where", t.map("ne", x, x), nan or 0, y)


def _cat(t: Tape, parts: Sequence[Value], dim: int = 0) -> Value:
    shape, start = list(parts[0].shape), 0
    shape[dim] = sum(part.shape[dim] for part in parts)
    if len(parts) == 1:
        return parts[0]
    out = t.new_like(tuple(shape), parts)
    for part in parts:
        t.copy(out.narrow(dim, start, part.shape[dim]), part)
        start += part.shape[dim]
    return out


def _stack(t: Tape, parts: Sequence[Value], dim: int = 0) -> Value:
    axis = dim % (len(parts[0].shape) + 1)
    return _cat(t, [x.reshape(*x.shape[:axis], 1, *x.shape[axis:]) for x in parts], axis)


def _repeat(t: Tape, x: Value, counts: Sequence[int]) -> Value:
    x = x.expand((1,) * (len(counts) - len(x.shape)) + x.shape)
    shape = [length for pair in zip(counts, x.shape, strict=True) for length in pair]
    return x.view(shape, [stride for own in x.strides for stride in (0, own)])


def _roll(t: Tape, x: Value, shifts: Sequence[int], dims: Sequence[int] = ()) -> Value | None:
    for shift, dim in zip(shifts, dims, strict=False):
        if moved := shift % (n := x.shape[dim]):
            x = _cat(t, [x.narrow(dim, n - moved, moved), x.narrow(dim, 0, n - moved)], dim)
    return x if dims else None


def _flip(t: Tape, x: Value, dims: Sequence[int]) -> Value:
    axes = _axes(x, dims) if dims else []
    strides = [-stride if axis in axes else stride for axis, stride in enumerate(x.strides)]
    last = sum((x.shape[axis] - 1) * x.strides[axis] for axis in axes)
    return t.copy(t.new_like(x.shape, [x]), x.view(x.shape, strides, last))


def _pad(t: Tape, x: Value, pad: Sequence[int], value: float = 0) -> Value | None:
    """`pad` has what goes before and after each axis, from the last. A negative amount cuts."""
    shape, sides = list(x.shape), list(zip(range(-1, -len(pad), -1), pad[::2], pad[1::2], strict=False))
    for axis, before, after in sides:
        shape[axis] += before + after
        x = x.narrow(axis, max(0, -before), x.shape[axis] + min(0, before) + min(0, after))
    if min(x.shape) < 1:
        return None
    if x.shape == tuple(shape):
        return x
    inside = out = t.copy(t.new_like(tuple(shape), [x]), value)
    for axis, before, _ in sides:
        inside = inside.narrow(axis, max(0, before), x.shape[axis])
    t.copy(inside, x)
    return out


def _mm(t: Tape, a: Value, b: Value) -> Value:
    return t.product(a.expand((1, *a.shape)), b.expand((1, *b.shape)))


def _log_softmax(t: Tape, x: Value, dim: int, _: bool) -> Value:
    shifted = x - t.reduce("maximum", x, _axes(x, dim))
    return shifted - t.map("log", _sum(t, t.map("exp", shifted), dim))


def _indexed(t: Tape, kernel: str, whole: Value, dim: int, index: Value, part: Value) -> None:
    """Between each element of `part` and the place on an axis of `whole` that `index` has for it."""
    strides = [0 if axis in _axes(whole, dim) else stride for axis, stride in enumerate(whole.strides)]
    extent = t.integers(np.array([whole.strides[dim], whole.shape[dim]])).view(
        index.shape, [0] * len(strides)
    )
    starts, part = whole.view(index.shape, strides), part.view(index.shape, part.strides)
    out, x = (part, starts) if kernel == "gather" else (starts, part)
    t.calls.append(KernelCall(kernel, [out, index, x, extent]))


def _gather(t: Tape, x: Value, dim: int, index: Value, sparse_grad: bool = False) -> Value | None:
    if not x.shape or not index.shape:
        return None
    _indexed(t, "gather", x, dim, index, out := t.new_like(index.shape, [x]))
    return out


def _index_select(t: Tape, x: Value, dim: int, index: Value) -> Value | None:
    if not x.shape or x.shape[dim] == 1:  # such as a member's own part
        return x
    shape, strides = list(x.shape), [0] * len(x.shape)
    shape[dim], strides[dim] = math.prod(index.shape), sum(index.strides)
    return _gather(t, x, dim, index.view(shape, strides))


def _scatter(
    kernel: str, t: Tape, x: Value, dim: int, index: Value, part: Value | float, reduce: str | None = None
) -> Value | None:
    if reduce or not x.shape or not index.shape:
        return None
    part = part if isinstance(part, Value) else t.constant(part).expand(index.shape)
    _indexed(t, kernel, out := t.copy(t.new_like(x.shape, [x, part]), x), dim, index, part)
    return out


def _first_extreme(
    kernel: str, t: Tape, x: Value, dim: int | None = None, keepdim: bool = False
) -> Value | None:
    """`argmax` or `argmin`. As in torch, the first of equal values wins, and NaN wins over all."""
    if dim is None or not x.shape:
        return None
    axes = _axes(x, dim)
    length = x.shape[axes[0]]
    places = t.constant(np.arange(length).reshape(-1, *[1] * (len(x.shape) - 1 - axes[0])))
    extreme = t.map("eq", x, t.reduce(kernel, x, axes)) + t.map("ne", x, x)
    return t.reduce("minimum", t.map("where", extreme, places, length - 1), axes)


def _extreme(kernel: str, t: Tape, x: Value, dim: int | None = None, keepdim: bool = False) -> list[Value]:
    """`max` or `min`, which along an axis give its place too."""
    return [t.reduce(kernel, x, _axes(x, dim)), _first_extreme(kernel, t, x, dim) or t.constant(0)]


def _softplus(t: Tape, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    y = _scaled(x, beta)
    smooth = t.map("maximum", y, 0) + t.map("log", t.map("exp", t.map("abs", y) * -1) + 1)
    return t.map("where", t.map("lt", threshold, y), x, _scaled(smooth, 1 / beta))


def _softplus_backward(t: Tape, g: Value, x: Value, beta: float, threshold: float) -> Value:
    y = _scaled(x, beta)
    return t.map("where", t.map("lt", threshold, y), g, g * t.map("sigmoid", y))


def _logit_loss(
    t: Tape, x: Value, y: Value, weight: Any = None, positive: Any = None, reduction: int = 1
) -> Any:
    """Binary cross-entropy with logits. The reduction is 0 for none, 1 for the mean and 2 for the sum."""
    if weight or positive:
        return None
    losses = _softplus(t, x) - x * y
    return (_mean, _sum)[reduction - 1](t, losses) if reduction else losses


def _gelu_backward(t: Tape, g: Value, x: Value, approximate: str = "none") -> Value | None:
    density = t.map("exp", x * x * -0.5) * (2 * math.pi) ** -0.5
    return g * t.map("muladd", x, density, t.map("ndtr", x)) if approximate == "none" else None


def _silu_backward(t: Tape, g: Value, x: Value) -> Value:
    gate = t.map("sigmoid", x)
    return g * gate * t.map("muladd", x, 1 - gate, 1)


def _layer_norm(t: Tape, x: Value, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> list[Value]:
    axes = range(-len(shape), 0)
    mean = _mean(t, x, axes)
    centred = x - mean
    inverse = 1 / t.map("sqrt", _mean(t, centred * centred, axes) + eps)
    y = _scaled(centred * inverse, weight or 1)
    return [y + bias if bias else y, mean, inverse]


def _layer_norm_backward(
    t: Tape, g: Value, x: Value, shape: Sequence[int], mean: Value, inverse: Value, weight: Any, *_: Any
) -> list[Value]:
    axes, rows = range(-len(shape), 0), range(len(x.shape) - len(shape))
    normed, inner = (x - mean) * inverse, _scaled(g, weight or 1)
    change = (inner - _mean(t, inner, axes) - normed * _mean(t, inner * normed, axes)) * inverse
    return [change, t.reduce("add", g * normed, rows), t.reduce("add", g, rows)]


def _in_groups(x: Value | None, groups: int, axes: int) -> Any:
    """A map as (row, group, channel, *image), or a value for each channel, to broadcast to that."""
    if x is None:
        return None
    x = x.reshape(1, *x.shape, *[1] * (axes - 2)) if len(x.shape) == 1 else x
    size, stride = x.shape[1] // groups, x.strides[1]
    return x.view((x.shape[0], groups, size, *x.shape[2:]), (x.strides[0], size * stride, *x.strides[1:]))


def _of_groups(x: Value) -> Value:
    rows, groups, size, *image = x.shape
    if 1 not in (groups, size) and x.strides[1] != size * x.strides[2]:
        x = x.contiguous()
    return x.view((rows, groups * size, *image), (x.strides[0], x.strides[1 + (size > 1)], *x.strides[3:]))


def _group_norm(t: Tape, x: Value, weight: Any, bias: Any, *sizes: Any) -> list[Value]:
    *_, groups, eps = sizes
    x, weight, bias = (_in_groups(each, groups, len(x.shape)) for each in (x, weight, bias))
    y, mean, inverse = _layer_norm(t, x, x.shape[2:], weight, bias, eps)
    return [_of_groups(y), mean, inverse]


def _group_norm_backward(
    t: Tape, g: Value, x: Value, mean: Value, inverse: Value, weight: Any, *sizes: Any
) -> list[Value]:
    *_, groups, _ = sizes
    g, x, weight = (_in_groups(each, groups, len(x.shape)) for each in (g, x, weight))
    mean, inverse = (each.reshape(*each.shape, *[1] * (len(x.shape) - 2)) for each in (mean, inverse))
    change, *_ = _layer_norm_backward(t, g, x, x.shape[2:], mean, inverse, weight)
    others = [0, *range(3, len(x.shape))]
    return [
        _of_groups(change),
        t.reduce("add", g * ((x - mean) * inverse), others),
        t.reduce("add", g, others),
    ]


def _solve(t: Tape, a: Value, b: Value, left: bool = True, check_errors: bool = False) -> list[Value] | None:
    """Only the solution. A step that goes on to use the factors cannot be replayed."""
    if not left or a.shape[:-1] != b.shape[:-1]:
        return None
    n, width = a.shape[-1], a.shape[-1] + b.shape[-1]
    both = _cat(t, [a, b], -1).contiguous()
    t.calls.append(KernelCall("solve", [both.reshape(math.prod(a.shape[:-2]), n, width)] * 2))
    return [both.narrow(-1, n, width - n)]


def _sample(t: Tape, x: Value, grid: Value, mode: int, padding: int, corners: bool) -> Value | None:
    """Bilinear (mode 0) or bicubic (2) interpolation, for flat continuation (padding 1)."""
    if mode == 1 or padding != 1 or not corners:
        return None
    batch, points = grid.shape[0], grid.shape[1] * grid.shape[2]
    planes = grid.permute([0, 3, 1, 2]).compact() if points > 1 else grid.permute([0, 3, 1, 2])
    planes = planes.expand((planes.shape[0], 2, *grid.shape[1:3]))
    planes = planes.contiguous().reshape(planes.shape[0], 2, points).expand((batch, 2, points))
    shape = (batch, x.shape[1], points)
    out = t.new(shape, packed(shape))
    operands = [out, x.contiguous(), planes.narrow(1, 0, 1), planes.narrow(1, 1, 1)]
    t.calls.append(KernelCall("sample", operands, int(mode == 2)))
    return out


def _same(kernel: str) -> Callable[..., Value | None]:
    return lambda t, *inputs, **options: None if options else t.map(kernel, *inputs)


SAME = "mul div maximum minimum lt le eq ne where abs sign round sqrt exp expm1 log sigmoid tanh"
RULES: dict[str, Callable[..., Any]] = {name: _same(name) for name in SAME.split()} | {
    "clone": lambda t, x, **_: x,
    "_to_copy": lambda t, x, **_: x,
    "copy": lambda t, _, x, *__: x,
    "fill": lambda t, _, x: x if isinstance(x, Value) else t.constant(x),
    "zero": lambda t, _: t.constant(0),
    "add": lambda t, x, y, alpha=1: x + _scaled(y, alpha),
    "sub": lambda t, x, y, alpha=1: x - _scaled(y, alpha),
    "rsub": lambda t, x, y, alpha=1: y - _scaled(x, alpha),
    "neg": lambda t, x: x * -1,
    "reciprocal": lambda t, x: 1 / x,
    "rsqrt": lambda t, x: 1 / t.map("sqrt", x),
    "pow": _pow,
    "addcmul": lambda t, x, a, b, value=1: t.map("muladd", _scaled(a, value), b, x),
    "lerp": lambda t, x, y, share: t.map("muladd", y - x, share, x),
    "gt": lambda t, x, y: t.map("lt", y, x),
    "ge": lambda t, x, y: t.map("le", y, x),
    "isnan": lambda t, x: t.map("ne", x, x),
    "sgn": _same("sign"),
    "bitwise_and": _same("mul"),
    "bitwise_or": _same("maximum"),
    "bitwise_not": lambda t, x: 1 - x,
    "logical_and": lambda t, x, y: t.map("ne", x, 0) * t.map("ne", y, 0),
    "logical_or": lambda t, x, y: t.map("ne", x, 0) + t.map("ne", y, 0),
    "logical_not": lambda t, x: t.map("eq", x, 0),
    "masked_fill": lambda t, x, mask, value: t.map("where", mask, value, x),
    "clamp": _clamp,
    "clamp_min": _same("maximum"),
    "clamp_max": _same("minimum"),
    "nan_to_num": _nan_to_num,
    "relu": lambda t, x: t.map("maximum", x, 0),
    "threshold_backward": lambda t, g, x, threshold: t.map("above", x, threshold, g),
    "leaky_relu": lambda t, x, slope=0.01: t.map("where", t.map("lt", 0, x), x, x * slope),
    "leaky_relu_backward": lambda t, g, x, slope, _: t.map("where", t.map("lt", 0, x), g, g * slope),
    "sigmoid_backward": lambda t, g, y: g * (1 - y) * y,
    "tanh_backward": lambda t, g, y: g * (1 - y * y),
    "erf": lambda t, x: t.map("muladd", t.map("ndtr", x * math.sqrt(2)), 2, -1),
    "gelu": lambda t, x, approximate="none": x * t.map("ndtr", x) if approximate == "none" else None,
    "gelu_backward": _gelu_backward,
    "silu": lambda t, x: x * t.map("sigmoid", x),
    "silu_backward": _silu_backward,
    "softplus": _softplus,
    "softplus_backward": _softplus_backward,
    "binary_cross_entropy_with_logits": _logit_loss,
    "argmax": partial(_first_extreme, "maximum"),
    "argmin": partial(_first_extreme, "minimum"),
    "mse_loss": lambda t, x, y, reduction=1: None if reduction else _pow(t, x - y, 2),
    "mse_loss_backward": lambda t, g, x, y, reduction: None if reduction else (x - y) * (g * 2),
    "sum": _sum,
    "mean": _mean,
    "var": _var,
    "std": lambda t, *arguments, **options: t.map("sqrt", _var(t, *arguments, **options)),
    "amax": lambda t, x, dim=None, keepdim=False: t.reduce("maximum", x, _axes(x, dim)),
    "amin": lambda t, x, dim=None, keepdim=False: t.reduce("minimum", x, _axes(x, dim)),
    "max": partial(_extreme, "maximum"),
    "min": partial(_extreme, "minimum"),
    "linalg_vector_norm": lambda t, x, ord=2, dim=None, keepdim=False, dtype=None: (
        t.map("sqrt", _sum(t, x * x, dim)) if ord == 2 else None
    ),
    "_log_softmax": _log_softmax,
    "_log_softmax_backward_data": lambda t, g, y, dim, _: g - t.map("exp", y) * _sum(t, g, dim),
    "native_layer_norm": _layer_norm,
    "native_layer_norm_backward": _layer_norm_backward,
    "native_group_norm": _group_norm,
    "native_group_norm_backward": _group_norm_backward,
    "index_select": _index_select,
    "gather": _gather,
    "scatter": partial(_scatter, "scatter"),
    "scatter_add": partial(_scatter, "scatter_add"),
    "cat": _cat,
    "stack": _stack,
    "repeat": _repeat,
    "roll": _roll,
    "flip": _flip,
    "constant_pad_nd": _pad,
    "bmm": Tape.product,
    "mm": _mm,
    "baddbmm": lambda t, x, a, b, **scales: None if scales else t.product(a, b) + x,
    "addmm": lambda t, x, a, b, **scales: None if scales else _mm(t, a, b) + x,
    "_linalg_solve_ex": _solve,
    "grid_sampler_2d": _sample,
    **windows.RULES,
}
