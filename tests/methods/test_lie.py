"""The least-squares fits, the algebras' flows, and the orbit method that trains along them."""

import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from methods.oracles import IMAGE, SERIES, TABLE, assert_agrees, reconstruction, specimen

from aebench import UserError, learn_generators
from aebench.lie.algebras import Subspace, Warps
from aebench.lie.fit import coefficients, normal_equations, span_angle
from aebench.lie.steps import step_factor


def normal(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def blob(shape, centre=0.0):
    """A smooth bump (1, 1, feature) that vanishes at the edges; `centre` is in pixels along the width."""
    axes = [torch.arange(n, dtype=torch.float64) - (n - 1) / 2 for n in shape[1:]]
    axes[-1] = axes[-1] - centre
    grids = torch.meshgrid(*axes, indexing="ij")
    spread = sum((i + 1) * (8 * grid / shape[-1]) ** 2 for i, grid in enumerate(grids))
    return torch.exp(-spread / 2).view(1, 1, -1)


@given(st.integers(0, 1000), st.integers(1, 4))
def test_theta_is_the_step_that_was_taken_with_its_sign(seed, count):
    generators, source, theta = normal(count, 6, 6, seed=seed), normal(6, 3), normal(count, seed=seed + 1)
    target = source + torch.einsum("k,kij->ij", theta, generators) @ source
    equations = normal_equations((generators @ source).flatten(1), (target - source).flatten())
    torch.testing.assert_close(coefficients(*equations, ridge=0.0), theta)


def test_a_singular_system_still_gives_the_step():
    tangents = normal(1, 8).expand(2, 8)
    assert coefficients(*normal_equations(tangents, 3 * tangents[0])).sum().item() == pytest.approx(3, 1e-3)


@given(st.integers(0, 1000), st.sampled_from([[[1, 2]], [[1, 2, 3]], [[1, 0], [0, 1]]]))
def test_the_generators_of_an_orbit_are_learned_from_its_points_alone(seed, speeds):
    turn = torch.tensor([[0.0, -1.0], [1.0, 0.0]], dtype=torch.float64)
    frame = torch.linalg.qr(normal(2 * len(speeds[0]), 2 * len(speeds[0]), seed=seed)).Q
    true = torch.stack([frame @ torch.block_diag(*(k * turn for k in own)) @ frame.T for own in speeds])
    x = torch.matrix_exp(torch.tensordot(math.pi * normal(300, len(true), seed=seed), true, 1)) @ frame.sum(1)
    assert span_angle(learn_generators(x.numpy(), len(true), rounds=30), true) < 1


@pytest.mark.parametrize(
    ("x", "count", "cause"),
    [
        ([1.0, 2.0], 1, "two or more rows"),
        ([[1.0, math.nan], [1.0, 2.0]], 1, "finite"),
        (torch.eye(3), 0, "count must be"),
        (torch.eye(784), 1, "at most 128 principal components"),
    ],
)
def test_rows_that_generators_cannot_be_learned_from_are_refused(x, count, cause):
    with pytest.raises(UserError, match=cause):
        learn_generators(x, count)


@pytest.mark.parametrize("shape", [(1, 64), (1, 200), (1, 48, 40)])
def test_each_warps_tangent_is_the_derivative_of_its_flow(shape):
    algebra, x = Warps(shape, 4), blob(shape, 1.5)
    steps, copies = 1e-4 * torch.eye(algebra.size, dtype=x.dtype)[None], x.repeat(1, algebra.size, 1)
    derivative = (algebra.flow(copies, steps) - algebra.flow(copies, -steps))[0] / 2e-4
    tangents = algebra.tangents(x)[0, 0]
    # Bicubic interpolation's slope at a pixel is up to half as large again as the central difference.
    assert torch.cosine_similarity(derivative, tangents).min() > 0.999
    ratios = derivative.norm(dim=1) / tangents.norm(dim=1)
    assert ratios.min() > 0.99 and ratios.max() < 1.51
    torch.testing.assert_close(algebra.flow(x, 0 * steps[:, :1]), x)


@pytest.mark.parametrize("shape", [(1, 64), (1, 200), (1, 48, 40)])
def test_the_first_warp_shifts_by_pixels_and_gain_and_offset_solve_their_equation(shape):
    algebra = Warps(shape, 4)
    theta = torch.zeros(1, 1, algebra.size, dtype=torch.float64)
    theta[..., 0], theta[..., -2], theta[..., -1] = 3.0, 0.5, 2.0
    (gain, offset), _ = torch.matrix_exp(torch.tensor([[0.5, 2.0], [0.0, 0.0]]))
    wanted = gain * blob(shape, -3.0) + offset
    torch.testing.assert_close(algebra.flow(blob(shape), theta), wanted, rtol=0, atol=0.01)


def test_a_subspaces_flow_is_the_matrix_exponential():
    algebra = Subspace(1, 12, 3).double()
    algebra.frame, algebra.generators = torch.linalg.qr(normal(1, 12, 8)).Q, normal(1, 3, 8, 8) / 8
    whole = algebra.frame @ algebra.generators[0] @ algebra.frame.mT
    x, theta = normal(1, 5, 12, seed=1), normal(1, 5, 3, seed=2)
    wanted = torch.matrix_exp(torch.einsum("mrk,kij->mrij", theta, whole)) @ x[..., None]
    torch.testing.assert_close(algebra.flow(x, theta), wanted[..., 0])
    torch.testing.assert_close(algebra.tangents(x), torch.einsum("kij,mrj->mrki", whole, x))


def test_rows_that_only_shift_teach_a_shift_of_their_spacing():
    shape = (1, 64)
    algebra, x = Warps(shape, 2), torch.cat([blob(shape, centre)[0] for centre in range(-10, 11, 2)])
    learned, fixed = (step_factor(algebra, x, 1, choice).norm(dim=1) for choice in (True, False))
    assert learned[0].item() == pytest.approx(2, rel=0.1) and learned[-2:].max() < 0.02
    assert fixed[0] < 0.6 * learned[0] and fixed[-2] > 0.05


@pytest.mark.parametrize("shape", [SERIES, IMAGE, TABLE])
def test_orbit_warps_in_the_datas_own_units_and_moves_a_tables_scaled_rows(shape):
    one = specimen("orbit", {"shape": shape}, lam=0.7)
    method, (_, scaler) = one.method, one.data.splits[0, None]
    shift, scale = (0, 1) if shape == TABLE else (torch.tensor(scaler.shift), torch.tensor(scaler.scale))

    def oracle(x, draw):
        theta = 0.7 * torch.einsum("ij,mrj->mri", method.factor[0], draw)
        moved = (method.algebra.flow(x * scale + shift, theta) - shift) / scale
        assert (moved - x).abs().mean() > 0.01
        return reconstruction(method.net, method.net.encode(moved), moved)

    assert_agrees(one, method.loss, oracle)


@pytest.mark.parametrize("shape", [SERIES, IMAGE, TABLE])
def test_orbit_at_no_distance_is_a_plain_autoencoder(shape):
    still, plain = specimen("orbit", {"shape": shape}, lam=0), specimen("ae", {"shape": shape})
    torch.testing.assert_close(still.losses(), plain.losses())
