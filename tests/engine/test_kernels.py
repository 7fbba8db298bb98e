"""Each kernel of each build against torch in float64, on odd shapes and layouts, with NaN."""

import math
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from aebench.engine import library
from aebench.engine.program import Input, Program
from aebench.engine.recorder import Recorder
from aebench.engine.rules import RULES
from aebench.engine.tape import Unreplayable
from aebench.nets.optimizer import MemberOptimizer

FILES = library.usable()
if SANITIZED := os.environ.get("AEBENCH_SANITIZED_KERNELS"):
    FILES = {"sanitized": Path(SANITIZED)}
BUILDS = [library.Kernels(name, file) for name, file in FILES.items()]
pytestmark = pytest.mark.skipif(not BUILDS, reason="the kernels are not built")

LENGTHS = st.sampled_from([1, 2, 3, 5, 8, 15, 16, 17, 31, 33, 50])
SHAPES = st.tuples(st.integers(1, 3), LENGTHS, LENGTHS)
SEEDS = st.integers(0, 2**20)
ODD = torch.tensor([math.nan, math.inf, -math.inf, 0.0, 0.5, -1.5, 2.5, 80.0, -80.0, 1e-6])
MEMBERS = 2


def values(shape, seed, odd=False):
    generator = torch.Generator().manual_seed(seed)
    x = torch.randn(MEMBERS, *shape, generator=generator)
    picks = torch.randint(len(ODD) * 6, x.shape, generator=generator)
    return torch.where(picks < len(ODD), ODD[picks % len(ODD)], x) if odd else x


def record(function, inputs, optimizer=None):
    recorder = Recorder(optimizer or MemberOptimizer([torch.zeros(1)], [0.0]))
    copies = [x[:1].clone() for x in inputs]
    for copy in copies:
        recorder.add_input(copy)
    with recorder:
        result = function(*copies)
    recorder.finish(result, summed=False)
    return recorder, result


def check(function, *inputs, tolerance=2e-5, in_torch=0):
    wanted = function(*(x.double() if x.is_floating_point() else x for x in inputs)).float()
    for kernels in BUILDS:
        recorder, result = record(function, inputs)
        program, found = Program(recorder, kernels), torch.empty(MEMBERS, *result.shape[1:])
        program.run([Input(x.unsqueeze(1), None) for x in inputs], found)
        assert len(program.in_torch) == in_torch
        torch.testing.assert_close(found, wanted, rtol=tolerance, atol=tolerance, equal_nan=True)


def backward(function):
    def gradient(x, seed):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x), x, seed)[0]

    return gradient


UNARY = [
    torch.abs,
    torch.sign,
    torch.round,
    torch.sqrt,
    torch.rsqrt,
    torch.exp,
    torch.expm1,
    torch.log,
    torch.erf,
]
UNARY += [
    torch.sigmoid,
    torch.tanh,
    torch.relu,
    torch.neg,
    torch.reciprocal,
    torch.isnan,
    functional.leaky_relu,
]
UNARY += [lambda x: x.clamp(-1, 0.5), lambda x: x.nan_to_num(2, 3, 4), lambda x: x**3, lambda x: 2 - x]
UNARY += [lambda x: x.bool(), lambda x: x.roll((1, -2), (2, 3)), lambda x: x.mT.contiguous().mT.clone()]
BINARY = [
    torch.add,
    torch.sub,
    torch.mul,
    torch.div,
    torch.maximum,
    torch.minimum,
    torch.lt,
    torch.le,
    torch.gt,
]
BINARY += [lambda x, y: torch.logical_or(x > 0, y.logical_not())]
BINARY += [torch.ge, torch.eq, torch.ne, torch.logical_and, lambda x, y: torch.where(x > y, x, y)]
BINARY += [lambda x, y: (x > 0) & ~(y > 0) | (x < -1), lambda x, y: torch.addcmul(x, y, y, value=3)]
BINARY += [
    lambda x, y: x.masked_fill(y > 0, 7),
    lambda x, y: torch.sub(x, y, alpha=2),
    lambda x, y: (x > 0) + (y > 0),
]
LAYOUTS = [lambda x: x, lambda x: x.mT.contiguous().mT, lambda x: x[..., :1], lambda x: x[:, :, :1]]
LAYOUTS += [lambda x: x[:, :1], lambda x: x.repeat_interleave(2, -1)[..., 1::2]]
SMOOTH = [torch.sigmoid, torch.tanh, torch.relu, functional.leaky_relu, functional.gelu, functional.silu]
SMOOTH += [
    lambda x: x.log_softmax(-1),
    lambda x: x.log_softmax(2),
    lambda x: x.abs(),
    lambda x: x.clamp_min(0.1),
]
SMOOTH += [
    lambda x: functional.layer_norm(x, x.shape[-1:], eps=0.1),
    lambda x: functional.normalize(x + 9, dim=-1),
]
SMOOTH += [lambda x: x * x[..., :1] + x[:, :, -1].unsqueeze(2), lambda x: torch.lerp(x, x * x, 0.3)]
SMOOTH += [functional.softplus, lambda x: functional.softplus(x, 2, 1)]
SMOOTH += [lambda x: functional.binary_cross_entropy_with_logits(x, torch.ones_like(x), reduction="none")]
UNARY += [lambda x: x.argmax(-1), lambda x: x.round().argmin(2, keepdim=True)]
SMOOTH += [lambda x: functional.mse_loss(x, x.detach() / 3, reduction="none")]
REDUCTIONS = [torch.sum, torch.mean, torch.amax, torch.amin, lambda x, dim: x.var(dim, correction=0)]
FEW = settings(max_examples=6)


@pytest.mark.parametrize("function", UNARY)
@FEW
@given(SHAPES, SEEDS)
def test_a_function_of_one_tensor(function, shape, seed):
    check(function, values(shape, seed, odd=True))


@pytest.mark.parametrize("function", BINARY)
@FEW
@given(SHAPES, SEEDS, st.sampled_from(LAYOUTS), st.sampled_from(LAYOUTS))
def test_a_function_of_two_tensors_in_any_layout(function, shape, seed, left, right):
    check(lambda x, y: function(left(x), right(y)), values(shape, seed, True), values(shape, seed + 1, True))


@pytest.mark.parametrize("function", SMOOTH)
@FEW
@given(SHAPES, SEEDS)
def test_a_layer_and_its_gradient(function, shape, seed):
    check(function, values(shape, seed))
    check(backward(function), values(shape, seed), values(shape, seed + 1))


def test_transcendental_functions_keep_their_relative_precision():
    sizes = torch.logspace(-20, math.log10(85), 3000).repeat(MEMBERS, 1)
    cases = [
        (f, sign * sizes) for f in (torch.exp, torch.expm1, torch.tanh, torch.sigmoid) for sign in (1, -1)
    ]
    for function, x in [*cases, (torch.log, sizes), (torch.log, 1e30 * sizes)]:
        check(lambda x, exact, f=function: f(x) / exact, x, function(x.double()).float(), tolerance=5e-7)


@settings(max_examples=60)
@given(
    SHAPES,
    SEEDS,
    st.sampled_from(REDUCTIONS),
    st.sets(st.integers(1, 3), min_size=1),
    st.sampled_from(LAYOUTS),
)
def test_a_reduction(shape, seed, function, axes, layout):
    x = values(shape, seed)
    x[1].view(-1)[seed % x[1].numel()] = math.nan
    check(lambda x: function(layout(x).expand_as(x), tuple(axes)), x, tolerance=2e-4)


@settings(max_examples=60)
@given(
    SHAPES,
    LENGTHS | st.just(140),
    SEEDS,
    st.sampled_from(LAYOUTS[:2]),
    st.sampled_from(LAYOUTS[:2]),
    st.data(),
)
def test_a_product_and_what_is_added_to_it(shape, rows, seed, left, right, data):
    batch, depth, columns = shape
    a, b, c = (
        values((batch, rows, depth), seed),
        values(shape, seed + 1),
        values((batch, rows, columns), seed + 2),
    )
    a[1, 0, 0, 0] = b[0, -1, -1, -1] = math.nan
    added = data.draw(st.sampled_from(LAYOUTS[:4]))
    check(lambda a, b: left(a) @ right(b), a, b)
    check(
        lambda a, b, c: (
            torch.bmm(*(x.flatten(0, 1) for x in (left(a), right(b)))).add(added(c).flatten(0, 1)).view_as(c)
        ),
        a,
        b,
        c,
    )


@given(st.integers(1, 20), st.integers(1, 3), SEEDS)
def test_a_linear_system_that_needs_pivots(n, sides, seed):
    a = (values((3, n, n), seed) + 4 * n * torch.eye(n)).roll(1, 2)
    a[1, 2, 0, 0] = math.nan
    check(lambda a, b: torch.linalg.solve_ex(a, b)[0], a, values((3, n, sides), seed + 1))


@given(SHAPES, LENGTHS, SEEDS, st.sampled_from(["bilinear", "bicubic"]))
def test_sampling_an_image_inside_and_past_its_edges(shape, points, seed, mode):
    def sample(x, grid):
        return functional.grid_sample(x, grid, mode=mode, padding_mode="border", align_corners=True)

    x = values(shape, seed)
    check(sample, x, values((2, points, 2), seed + 1), tolerance=1e-4)
    check(
        lambda x: functional.interpolate(x, (3, points), mode="bilinear", align_corners=True),
        x,
        tolerance=1e-4,
    )
    check(
        lambda x, grid: sample(x, grid) * 0 != 7, x, values((2, points, 2), seed, odd=True)
    )  # stays in bounds


@given(SHAPES, SEEDS)
def test_picking_labels_joining_and_writing_into_a_part(shape, seed):
    x = values(shape, seed)
    labels = torch.randint(shape[-1], (*x.shape[:-1], 1), generator=torch.Generator().manual_seed(seed))

    def picked(x, labels):
        return backward(lambda x: x.gather(-1, labels))(x, x.gather(-1, labels))

    def overwritten(x):
        y = x + 1
        before = y.clone()
        y[..., 0] *= x[..., -1]
        return torch.stack([torch.cat([y, before], 2), torch.cat([before, x], 2)], -1)

    check(picked, x, labels)
    check(overwritten, x)


def of_each_member(function):
    """From a function of one member's tensors."""
    return lambda *inputs: torch.stack([function(*own) for own in zip(*inputs, strict=True)])


def with_gradients(function):
    """The result, and the gradient of each input along a fixed direction, joined in one row."""

    def both(*inputs):
        inputs = [x.clone().requires_grad_() for x in inputs]
        y = function(*inputs)
        direction = torch.tensor(np.cos(np.arange(y.numel())), dtype=y.dtype).view(y.shape)
        return torch.cat(
            [part.flatten() for part in (y.detach(), *torch.autograd.grad(y, inputs, direction))]
        )

    return of_each_member(both)


ROWS = st.sampled_from([1, 3, 4, 8, 16, 21, 48, 70])
CHANNELS = st.sampled_from([1, 2, 3, 7, 8, 15])


def per_axis(data, axes, least, most):
    return data.draw(st.lists(st.integers(least, most), min_size=axes, max_size=axes))


@pytest.mark.slow
@settings(max_examples=50)
@given(st.integers(1, 3), ROWS, CHANNELS, CHANNELS, st.integers(1, 3), st.booleans(), SEEDS, st.data())
def test_a_convolution_or_its_transpose_and_the_gradients(
    axes, rows, inputs, outputs, groups, transposed, seed, data
):
    size, stride, dilation = (per_axis(data, axes, 1, 5 - axes) for _ in range(3))
    padding, spare = per_axis(data, axes, 0, 3), per_axis(data, axes, 0, 12 // axes**2)
    reach = [d * (k - 1) + 1 for k, d in zip(size, dilation, strict=True)]
    if transposed:
        padding = [min(p, (r - 1) // 2) for p, r in zip(padding, reach, strict=True)]
    image = [
        n + (1 if transposed else max(1, r - 2 * p)) for n, r, p in zip(spare, reach, padding, strict=True)
    ]
    extra = [seed % s if transposed else 0 for s in stride]
    x, bias = values((rows, groups * inputs, *image), seed), values((groups * outputs,), seed + 1)
    weight = values(
        (groups * inputs, outputs, *size) if transposed else (groups * outputs, inputs, *size), seed + 2
    )

    def convolve(x, weight, bias):
        return torch.convolution(x, weight, bias, stride, padding, dilation, transposed, extra, groups)

    check(with_gradients(convolve), x, weight, bias, tolerance=3e-4)


def test_a_long_series_and_a_nan_that_stays_in_its_row():
    x, weight = values((18, 2, 300), 0), values((5, 2, 3), 1)
    check(with_gradients(partial(functional.conv1d, padding=1)), x, weight, tolerance=1e-3)
    x[1, 0, 1, 7] = math.nan
    check(with_gradients(partial(functional.conv1d, padding=1)), x, weight, tolerance=1e-3)


SLIDING = [
    lambda x: functional.max_pool2d(x, 2, ceil_mode=True),
    lambda x: functional.max_pool2d(x.round(), (3, 2), (2, 1), 1, (1, 2)),  # with ties
    lambda x: functional.max_pool1d(x[:, :, 0], 3, 1, 1),
    lambda x: functional.adaptive_max_pool2d(x, (2, 3)),
    lambda x: functional.adaptive_max_pool1d(x[:, :, 0], 1),
    lambda x: functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True, count_include_pad=False),
    lambda x: functional.avg_pool1d(x[:, :, 0], 2, padding=1),
    lambda x: functional.adaptive_avg_pool2d(x, (3, 2)),
    lambda x: functional.adaptive_avg_pool2d(x, 1),
    lambda x: functional.interpolate(x, scale_factor=2),
    lambda x: functional.interpolate(x[:, :, 0], 7),
    lambda x: functional.interpolate(x, (5, 11), mode="nearest-exact"),
    lambda x: functional.interpolate(x[:, :, 0], scale_factor=1.5, mode="linear"),
    lambda x: functional.interpolate(x, (2, 9), mode="bilinear"),
    lambda x: functional.interpolate(x, (7, 4), mode="bicubic", align_corners=True),
    lambda x: functional.pad(x, (2, 1, 0, 1), "reflect"),
    lambda x: functional.pad(x[:, :, 0], (3, 0), "replicate"),
    lambda x: functional.pad(x, (1, 1, 2, 0), "circular"),
    lambda x: functional.pad(x, (2, -1, -1, 3), value=0.5),
    lambda x: x.flip(1, -1).repeat(2, 1, 2, 1, 3),
    lambda x: x.round().max(-1)[0] + x.min(1, keepdim=True)[0].sum() + x.max(),
    lambda x: x.index_select(2, torch.tensor([2, 0, 2])).detach() * x[:, :, :1],
]


@pytest.mark.parametrize("function", SLIDING)
@settings(max_examples=4)
@given(ROWS, CHANNELS, st.integers(3, 6), st.integers(3, 9), SEEDS)
def test_pooling_resampling_and_padding_and_their_gradients(function, rows, channels, height, width, seed):
    x = values((rows, channels, height, width), seed)
    check(with_gradients(function), x, tolerance=1e-4)
    check(of_each_member(function), x, tolerance=1e-4)  # torch may take another path with no gradient


@given(ROWS, SEEDS)
def test_max_pooling_finds_torchs_positions_among_nan_and_infinity(rows, seed):
    def pool(x):
        return torch.cat([*functional.max_pool2d(x, 3, 2, 1, return_indices=True)])

    check(of_each_member(pool), values((rows, 2, 5, 6), seed, odd=True))


@given(ROWS, st.integers(1, 3), st.integers(1, 3), st.sampled_from([(), (5,), (2, 3)]), SEEDS)
def test_group_norm_and_its_gradients(rows, groups, size, image, seed):
    def norm(x, weight, bias):
        x = functional.avg_pool2d(x, 1) if len(image) == 2 else x  # for its layout
        return functional.group_norm(x, groups, weight, bias, 0.1) + functional.group_norm(x, 1, eps=0.1)

    x, weight, bias = (
        values(shape, seed) for shape in [(rows + 1, groups * size, *image), *[(groups * size,)] * 2]
    )
    check(with_gradients(norm), x, weight, bias - 1, tolerance=3e-4)


@given(SHAPES, st.integers(1, 3), st.sampled_from(LAYOUTS[:2]), SEEDS)
def test_gathering_and_scattering_along_any_axis(shape, axis, layout, seed):
    x = values(shape, seed, odd=True)
    repeated = (values(shape, seed + 1).abs() * 99).long()[..., :3] % x.shape[axis]
    check(lambda x, index: layout(x).gather(axis, index), x, repeated)
    check(lambda x, index: layout(x).scatter_add(axis, index, x), x, repeated)
    check(lambda x, index: layout(x).scatter(axis, index, 7), x, repeated)
    check(lambda x, order: layout(x).scatter(axis, order, x), x, values(shape, seed + 2).argsort(axis))
    check(lambda x: torch.stack([*layout(x).max(axis), *x.min(axis)], 1), x)


# Each takes and gives (row, channel, step), and reads it in another way.
AFTER_CONVOLUTION = [
    lambda y: y.relu(),
    lambda y: y.flatten(1).relu().view_as(y),
    lambda y: y.clone().flatten(1).relu_().view_as(y),
    lambda y: y + y.flatten(1).roll(1, 1).view_as(y),
    lambda y: y * y.flatten(1).mean(0).view_as(y[0]),
    lambda y: y - y.mean((0, 2), keepdim=True) + y.amax(-1, keepdim=True),
    lambda y: y * y.mean(1, keepdim=True),
    lambda y: torch.cat([y[..., :1], y.diff()], -1),
    lambda y: torch.cat([y[:, 1:], y[:, :1] * 2], 1),
    lambda y: y.flatten(0, 1).tanh().view_as(y),
    lambda y: y.mT.contiguous().mT + y[:, -1:] + y[0],
    lambda y: y[..., ::2].repeat_interleave(2, -1)[..., : y.shape[-1]],
]


@pytest.mark.slow
@settings(max_examples=40)
@given(ROWS, st.integers(2, 9), st.lists(st.sampled_from(AFTER_CONVOLUTION), min_size=3, max_size=3), SEEDS)
def test_a_convolutions_own_layout_is_seen_rightly_through_any_view(rows, steps, functions, seed):
    def network(x, weight, bias):
        first, second, third = functions
        y = second(first(functional.conv1d(x, weight, bias, padding=1)))
        return third(functional.conv1d(y, weight, padding=2, dilation=2) + y)

    inputs = values((rows, 3, steps), seed), values((3, 3, 3), seed + 1) / 3, values((3,), seed + 2)
    check(with_gradients(network), *inputs, tolerance=1e-3)


@pytest.mark.parametrize(
    "function", [lambda x: functional.max_pool1d(x, 40_000), lambda x: functional.avg_pool1d(x, 2)]
)
def test_a_map_too_large_for_a_table_is_refused(function):
    with pytest.raises(Unreplayable, match="very large"):
        record(function, [torch.zeros(1, 1, 40_000)])


def test_integer_state_is_counted_exactly_unless_the_step_reads_it():
    def recorded(step):
        count, x = torch.full((MEMBERS,), 2**40), torch.zeros(1, 3)
        recorder, own = Recorder(MemberOptimizer([torch.zeros(1)], [0.0])), count[:1].clone()
        recorder.add_state(count, own), recorder.add_input(x)
        with recorder:
            result = step(own.add_(3), x)
        recorder.finish(result, summed=False)
        return count, Program(recorder, BUILDS[0])

    count, program = recorded(lambda count, x: (count.clone(), x + 1)[1])
    program.run([Input(torch.zeros(MEMBERS, 5, 3), None)], torch.empty(MEMBERS, 3))
    assert count.tolist() == [2**40 + 15] * MEMBERS
    with pytest.raises(Unreplayable, match="count"):
        recorded(lambda count, x: x + count)


def test_more_axes_than_a_kernel_has():
    check(lambda x: x * x.permute(0, 6, 5, 4, 3, 2, 1).sum(3, keepdim=True), values((2, 3, 2, 2, 3, 2), 0))


def test_an_operation_with_no_kernel_goes_back_to_torch():
    assert "sort" not in RULES
    check(lambda x: x.gather(-1, (2 * x).sort(-1)[1]).clone().sin_() + x, values((3, 7), 0), in_torch=2)


@given(LENGTHS, LENGTHS, SEEDS, st.sampled_from(["adam", "adamw", "sgd"]), st.booleans())
def test_an_optimizers_steps_alone_and_fused_with_their_product(rows, columns, seed, name, fused):
    a, b = values((4, rows, 3), seed), values((4, 3, columns), seed + 1)  # four steps
    b[1, 2, 0, 0] = math.nan
    weights = values((rows, columns), seed + 2).double()
    exact = MemberOptimizer([weights], [0.1, 0.02], name, 0.8, 0.5)
    for step in range(4):
        exact.descend([a[:, step].double() @ b[:, step].double()])
    for kernels in BUILDS:
        found = values((rows, columns), seed + 2)
        recorder = Recorder(MemberOptimizer([found], [0.1, 0.02], name, 0.8, 0.5))
        whole, left, right = found.detach(), a[:1, 0].clone(), b[:1, 0].clone()
        found.set_(whole[:1].clone())
        recorder.add_state(found, found)
        recorder.add_input(left), recorder.add_input(right)
        with recorder:
            recorder.descend([torch.bmm(left, right) if fused else torch.bmm(left, right) * 1])
        recorder.finish(left, summed=False)
        found.set_(whole)
        program = Program(recorder, kernels)
        for steps in (slice(0, 1), slice(1, 4)):
            program.run([Input(a[:, steps], None), Input(b[:, steps], None)], torch.empty(MEMBERS, rows, 3))
        torch.testing.assert_close(found, weights.float(), rtol=1e-4, atol=1e-4, equal_nan=True)


@pytest.mark.slow
@pytest.mark.skipif(bool(SANITIZED) or not shutil.which("gcc") or sys.platform != "linux", reason="needs gcc")
def test_all_of_these_under_address_sanitizer(tmp_path):
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    if not Path(runtime).is_absolute():
        pytest.skip("gcc has no AddressSanitizer")
    file = tmp_path / "sanitized.so"
    flags = ["-O1", "-shared", "-fPIC", "-fsanitize=address"]  # the plain build: masked loads are not checked
    subprocess.run(["gcc", *flags, library.FOLDER / "replay.c", "-lm", "-o", file], check=True)
    environment = {
        "LD_PRELOAD": f"{runtime} libstdc++.so.6",  # or it aborts at the first C++ exception
        "ASAN_OPTIONS": "detect_leaks=0",
        "AEBENCH_SANITIZED_KERNELS": str(file),
    }
    command = [sys.executable, "-m", "pytest", "-qxs", "-p", "no:cacheprovider", __file__]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
