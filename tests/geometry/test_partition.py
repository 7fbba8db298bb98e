"""Subdivision against counting formulas, the forward pass, and the regions of random points."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.path import Path
from torch import nn

from aebench import UserError, geometry
from aebench.cpa import partition as subdivision
from aebench.cpa.partition import Plane, partition
from aebench.cpa.regions import region_code
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams

UNIT = ((-1, 1), (-1, 1))
NETS = {
    "relu": ((2,), {"encoder": [8, 6]}),
    "leaky": ((5,), {"encoder": [7], "activation": "leaky_relu", "code_activation": True}),
    "abs": ((5,), {"encoder": [6], "activation": "abs"}),
    "linear_path": ((5,), {"encoder": [7], "linear_path": True}),
    "tied_linear_path": ((5,), {"encoder": [7], "linear_path": True, "tied": True}),
    "conv_series": ((2, 7), {"channels": [2, 2]}),
    "conv_image": ((1, 5, 4), {"channels": [2], "tied": True}),
}


def lines(weight, bias):
    net = nn.Sequential(nn.Linear(2, len(bias)), nn.ReLU()).double()
    net[0].weight.data, net[0].bias.data = (
        torch.tensor(np.array(v), dtype=torch.float64) for v in (weight, bias)
    )
    return net


def assert_tiles(found, forward):
    """The areas sum to the window's, and each map is the forward pass at its region's corners and centre."""
    (left, right), (bottom, top) = found.window
    assert found.areas.min() > 0
    assert float(found.areas.sum()) == pytest.approx((right - left) * (top - bottom), rel=1e-12)
    a, b = found.affine_maps()
    owner = torch.repeat_interleave(torch.tensor([len(polygon) for polygon in found.polygons]))
    owner, points = torch.cat([owner, torch.arange(len(found))]), torch.cat([*found.polygons, found.centres])
    with torch.no_grad():
        wanted = forward(found.lift(points))
    torch.testing.assert_close((a[owner] @ points[..., None])[..., 0] + b[owner], wanted, rtol=0, atol=1e-9)


@pytest.mark.parametrize("chunk", [1 << 19, 200])
@pytest.mark.parametrize("name", NETS)
def test_polygons_are_exactly_the_regions(name, chunk, monkeypatch):
    monkeypatch.setattr(subdivision, "CHUNK_VALUES", chunk)
    torch.manual_seed(0)
    shape, options = NETS[name]
    net = build_autoencoder(Streams([0]), shape, latent=3, **options).double().requires_grad_(False)
    for parameter in net.parameters():  # a linear path starts at zero
        parameter += 0.3 * torch.randn_like(parameter)
    plane = Plane.whole(2) if shape == (2,) else Plane.through(torch.randn(3, net.features).double())
    found = partition([net.encoder, net.decoder], plane, ((-2, 1), (-1, 2)))
    assert_tiles(found, lambda x: net(x[None])[0])

    def codes(points):
        x = found.lift(points)[None]
        return torch.cat([region_code(net.encoder, x), region_code(net.decoder, net.encode(x))], -1)[0]

    own = codes(found.centres)
    assert len(own.unique(dim=0)) == len(found) > 20  # no region is cut in two
    points = 3 * torch.rand(300, 2).double() + torch.tensor([-2, -1])
    inside = np.stack([Path(polygon.numpy()).contains_points(points.numpy()) for polygon in found.polygons])
    assert (inside.sum(0) == 1).all()
    assert torch.equal(own[inside.argmax(0)], codes(points))


@given(st.integers(0, 10**6), st.integers(1, 25))
def test_lines_make_one_region_more_than_their_number_and_their_meetings(seed, count):
    rng = np.random.default_rng(seed)
    normals, points = rng.normal(size=(count, 2)), rng.uniform(-1, 1, (count, 2))
    levels = (normals * points).sum(1)
    meetings = [np.linalg.solve(normals[[i, j]], levels[[i, j]]) for i in range(count) for j in range(i)]
    found = geometry.partition(lines(normals, -levels), UNIT)
    assert len(found) == 1 + count + sum(abs(point).max() < 1 for point in meetings)


@pytest.mark.parametrize(
    ("weight", "bias", "regions"),
    [
        ([[np.cos(t), np.sin(t)] for t in np.arange(12) * np.pi / 12], [0] * 12, 24),  # through one point
        ([[1, 0], [3, 0], [-0.7, 0]], [0.1, 0.3, -0.07], 2),  # one line three times, up to rounding
        ([[1, 0], [0, 1], [1, 1]], [1, -1, 2], 1),  # along two sides, and touching a corner
        ([[0, 0], [0, 0]], [0, 1], 1),  # constant units
        ([[1, 0]] * 50, np.linspace(-0.9, 0.9, 50), 51),  # parallel
    ],
)
def test_degenerate_lines_leave_no_slivers(weight, bias, regions):
    net = lines(weight, bias)
    found = geometry.partition(net, UNIT)
    assert len(found) == regions
    assert_tiles(found, net)


@given(st.integers(0, 10**6))
def test_small_whole_weights_with_their_many_ties_still_tile(seed):
    torch.manual_seed(seed)
    pool = [nn.Unflatten(1, (1, 8)), nn.MaxPool1d(3, 2, ceil_mode=True), nn.Flatten()]
    net = nn.Sequential(nn.Linear(2, 8), nn.ReLU(), *pool, nn.Linear(4, 5), nn.ReLU()).double()
    for parameter in net.parameters():
        parameter.data = torch.randint_like(parameter, -2, 3)
    found = geometry.partition(net, ((-2, 2), (-2, 2)))
    assert_tiles(found, net)
    assert found.areas.min() > 1e-9


def test_a_pool_is_not_cut_where_two_losers_change_places():
    compass = lines([[1, 0], [0, 1], [-1, 0], [0, -1]], [0] * 4)[0]
    found = geometry.partition(nn.Sequential(compass, nn.Unflatten(1, (1, 2, 2)), nn.MaxPool2d(2)), UNIT)
    assert found.areas.tolist() == pytest.approx([1] * 4)


@pytest.mark.parametrize("window", [((1e3, 1e3 + 1e-3), (0, 1e-3)), ((-1e6, 1e6), (-1e6, 1e6))])
def test_windows_that_are_tiny_and_far_or_huge(window):
    (left, right), (bottom, top) = window
    net = lines([[1, 0], [0, 1]], [-(left + right) / 2, -(bottom + top) / 2])
    quarter = (right - left) * (top - bottom) / 4
    assert geometry.partition(net, window).areas.tolist() == pytest.approx([quarter] * 4, rel=1e-6)


def test_the_limit_is_exact_and_stops_the_work(monkeypatch):
    grid = lines([[1, 0]] * 9 + [[0, 1]] * 9, [*np.linspace(-0.8, 0.8, 9)] * 2)
    assert len(geometry.partition(grid, UNIT, limit=100)) == 100
    with pytest.raises(UserError, match="more than 99 regions"):
        geometry.partition(grid, UNIT, limit=99)

    clipped, clip = [], subdivision.shapes.clip
    monkeypatch.setattr(subdivision.shapes, "clip", lambda p, h: clipped.append(len(p)) or clip(p, h))
    rng = np.random.default_rng(0)
    millions = lines(rng.normal(size=(3000, 2)), rng.normal(size=3000) / 5)
    with pytest.raises(UserError, match="more than 500 regions"):
        geometry.partition(millions, UNIT, limit=500)
    assert 500 < sum(clipped) < 4 * 500


def test_a_slice_keeps_distances_and_holds_its_samples():
    torch.manual_seed(0)
    net = nn.Sequential(
        nn.Conv2d(1, 2, 2), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(8, 3)
    ).double()
    samples = torch.rand(3, 1, 5, 5).double()
    samples[..., :3] = 0  # a blank background ties whole windows everywhere
    found = geometry.partition(net, through=samples)
    points = found.project(samples)
    torch.testing.assert_close(found.lift(points), samples.flatten(1))
    torch.testing.assert_close(torch.pdist(points), torch.pdist(samples.flatten(1)))
    low, high = torch.tensor(found.window).T
    assert ((low < points) & (points < high)).all()
    assert_tiles(found, lambda x: net(x.view(-1, 1, 5, 5)))
    torch.testing.assert_close(found.affine_maps(slice(2, 4))[0], found.affine_maps()[0][2:4])
