"""Each kernel of each build against torch in float64, on odd shapes and layouts, with NaN."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from aebench.engine import library
from aebench.engine.program import Input, Program
from aebench.engine.recorder import Recorder
from aebench.engine.rules import RULES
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


def test_more_axes_than_a_kernel_has():
    check(lambda x: x * x.permute(0, 6, 5, 4, 3, 2, 1).sum(3, keepdim=True), values((2, 3, 2, 2, 3, 2), 0))


def test_an_operation_with_no_kernel_goes_back_to_torch():
    assert "sort" not in RULES
    check(lambda x: x.gather(-1, (2 * x).sort(-1)[1]).clone().sin_() + x, values((3, 7), 0), in_torch=3)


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
