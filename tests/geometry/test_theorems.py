"""The statements of Cosentino et al. (arXiv 2009.09525), on surfaces and orbits whose answer is known."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.optimize import least_squares
from scipy.spatial import KDTree

from aebench.cpa.diagnostics import biorthogonality
from aebench.cpa.jacobians import jacobian_in
from aebench.cpa.regions import cross
from aebench.datamodules.benchmarks import orbit
from aebench.lie.fit import coefficients, learn_generators, normal_equations, span_angle
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense, Rectifier
from aebench.nets.streams import Streams

seeds = st.integers(0, 10**6)


def dense(weight, bias):
    return Dense(*(torch.tensor(np.array(part), dtype=torch.float64)[None] for part in (weight, bias)))


def bent_surface(rng, seen):
    """An autoencoder on the graph of a ReLU network over the plane, turned in 5 dimensions.

    Its encoder reads the first `seen` of the two coordinates back, and sets the other to zero.
    """
    turn = np.linalg.qr(rng.normal(size=(5, 5)))[0]
    bends = [dense(rng.normal(size=(2, 8)), rng.normal(size=8)), Rectifier(0.0)]
    heights = dense(rng.normal(size=(8, 3)) @ turn[2:], np.zeros(5))
    decoder = Chain([*bends, heights], 2, 5, decodes=True, skip=dense(turn[:2], np.zeros(5)))
    encoder = Chain([dense(turn[:2].T * (np.arange(2) < seen), np.zeros(2))], 5, 2, decodes=False)
    return Autoencoder(encoder, decoder, Streams([0]), (5,), False).requires_grad_(False)


@given(seeds, st.sampled_from([1, 2]))
def test_proposition_1_exact_reconstruction_is_biorthogonal_only_on_a_surface_as_wide_as_the_code(
    seed, width
):
    rng = np.random.default_rng(seed)
    net = bent_surface(rng, seen=width)
    x = net.decode(torch.tensor(rng.normal(size=(1, 20, 2)) * (np.arange(2) < width)))
    torch.testing.assert_close(net(x), x)
    assert biorthogonality(net, x)[0].tolist() == pytest.approx(
        [0 if width == 2 else 0.5**0.5] * 20, abs=1e-9
    )


def test_proposition_1_is_necessary_but_not_sufficient():
    net = bent_surface(np.random.default_rng(0), seen=2)
    x = net.decode(torch.zeros(1, 1, 2).double())
    net.encoder.layers[0].bias += 1
    assert biorthogonality(net, x) < 1e-9 and (net(x) - x).norm() > 1


@given(seeds)
def test_proposition_2_is_the_least_squares_step_and_as_printed_has_the_wrong_sign(seed):
    rng = np.random.default_rng(seed)
    generators, source, step = rng.normal(size=(3, 7, 7)), rng.normal(size=(7, 3)), 1e-3 * rng.normal(size=3)
    target = expm(np.tensordot(step, generators, 1)) @ source + 1e-5 * rng.normal(size=(7, 3))

    def theta(start, end):
        tangents, change = torch.tensor(generators @ start).flatten(1), torch.tensor(end - start).flatten()
        return coefficients(*normal_equations(tangents, change), ridge=0).numpy()

    def residual(t):
        return (target - source - np.tensordot(t, generators, 1) @ source).ravel()

    best = least_squares(residual, np.zeros(3), method="lm").x
    np.testing.assert_allclose(theta(source, target), best, atol=1e-8)
    assert np.linalg.norm(theta(target, source) + best) < 0.02 * np.linalg.norm(best)


GENERATOR = np.kron(np.diag([1.0, 2.0]), orbit.TURN)
START = np.array([1.0, 0.0, 0.5, 0.3])


def curve(t, a=START, c=0.0):
    """exp(tG) a + c. For an invertible G, these are all the curves with f'' = G f'."""
    return expm(np.multiply.outer(t, GENERATOR)) @ a + c


def penalty(function, t, step=1e-4):
    """What the step of the group leaves of the change of tangent, as a share of that change."""
    before, here, after = (torch.tensor(function(t + k * step)) for k in (-1, 0, 1))
    tangent, change = (after - before) / 2 @ torch.tensor(GENERATOR).T, after - 2 * here + before
    theta = coefficients(*normal_equations(tangent[:, None] / step, change / step), ridge=0)
    return float(((change - theta * tangent).norm(dim=1) / change.norm(dim=1)).max())


@given(seeds)
def test_theorem_1_one_matching_point_is_not_enough(seed):
    a, times = START + np.random.default_rng(seed).choice([-0.4, 0.4], 4), np.linspace(0, 3, 16)
    c = curve(1.0) - curve(1.0, a)
    assert (
        penalty(lambda t: curve(t, a, c), times)
        < 1e-5
        < 0.1
        < penalty(lambda t: curve(t) * (1 + t[:, None]), times)
    )
    np.testing.assert_allclose(curve(1.0, a, c), curve(1.0), atol=1e-12)
    assert np.linalg.norm(curve(times, a, c) - curve(times), axis=1).max() > 1


@pytest.mark.parametrize(("gap", "free"), [(0.7, 0), (2.0, 0), (np.pi, 2), (2 * np.pi, 4)])
def test_theorem_1_two_points_fix_the_orbit_unless_some_plane_turns_whole_between_them(gap, free):
    matched, times = np.array([0.3, 0.3 + gap]), np.linspace(0, 6, 30)
    system = np.block([[expm(t * GENERATOR), np.eye(4)] for t in matched])
    assert 8 - np.linalg.matrix_rank(system, 1e-9) == free
    assert 4 - np.linalg.matrix_rank(expm(gap * GENERATOR) - np.eye(4), 1e-9) == free
    solution = np.linalg.lstsq(system, curve(matched).ravel(), 1e-9)[0]
    np.testing.assert_allclose(curve(matched, *solution.reshape(2, 4)), curve(matched), atol=1e-9)
    assert np.allclose(curve(times, *solution.reshape(2, 4)), curve(times)) == (free == 0)


def test_theorem_2_with_no_penalty_the_distance_to_the_orbit_falls_as_regions_shrink():
    nearest, codes = (
        KDTree(curve(np.linspace(-0.5, 3, 8000))),
        torch.linspace(0, 2, 200).double().view(1, -1, 1),
    )
    distances = []
    for regions in (8, 16, 32, 64, 128):
        width = 2 / regions
        step = np.eye(4) + width * GENERATOR
        slopes = [np.linalg.matrix_power(step, k) @ GENERATOR @ START for k in range(regions)]
        kinks = dense(np.ones((1, regions)), -width * np.arange(regions))
        decoder = Chain(
            [kinks, Rectifier(0.0), dense(np.diff(slopes, axis=0, prepend=0), START)], 1, 4, decodes=True
        )
        decoder.requires_grad_(False)

        middles = width * (torch.arange(regions - 1).double().view(1, -1, 1) + 0.5)
        crossing = cross(decoder, middles, torch.ones_like(middles))
        here, beyond = (
            jacobian_in(decoder, s, middles).matrix()[0] for s in (crossing.here, crossing.beyond)
        )
        moved, change = here @ torch.tensor(GENERATOR).T, (beyond - here)[:, 0]
        theta = coefficients(*normal_equations(moved, change), ridge=0)
        torch.testing.assert_close(theta * moved[:, 0], change)  # Eq. 12 is zero
        distances.append(nearest.query(decoder(codes)[0])[0].max())
    assert all(1.8 < coarse / fine < 2.5 for coarse, fine in pairwise(distances))


@pytest.mark.parametrize(("name", "degrees"), [("rotation", 1), ("shift", 10), ("torus", 1)])
def test_equation_3_recovers_the_generators_of_each_shipped_orbit(name, degrees):
    dataset = orbit.read(name=name)
    x, true = torch.tensor(dataset.x[: dataset.test_start]).double(), torch.tensor(dataset.generators)
    unseen = torch.tensor(dataset.x[dataset.test_start :]).double().T
    assert span_angle(learn_generators(x, len(true)) @ unseen, true @ unseen) < degrees
