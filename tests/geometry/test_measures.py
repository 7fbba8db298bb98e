"""Spectrum, the bound on a slope, curvature and ball counts, against autograd and exact partitions."""

import math

import pytest
import torch
from methods.oracles import NETS, jacobian, specimen
from torch import nn

from aebench import geometry
from aebench.cpa import measures
from aebench.cpa.convert import as_chain
from aebench.nets.layers import Dense
from aebench.nets.spatial import Conv


@pytest.mark.parametrize("options", [*NETS.values(), {"latent": 12}], ids=[*NETS, "overcomplete"])
def test_the_spectrum_is_the_whole_jacobians_and_no_slope_passes_the_bound(options):
    one = specimen("ae", options)
    net, x = one.method.net, one.batch.x[:, :2]
    values, bound = measures.spectrum(net, x)[0].detach(), measures.jacobian_bound(net.encoder)
    for row, found in zip(x[0], values, strict=True):
        whole = jacobian(net, row).detach()
        padded = nn.functional.pad(found, (0, net.features - len(found)))
        torch.testing.assert_close(padded, torch.linalg.svdvals(whole))
        assert measures.rank(found) == torch.linalg.matrix_rank(whole, rtol=1e-6) <= net.latent
        assert jacobian(net.encoder, row).norm() <= bound * (1 + 1e-12)


@pytest.mark.parametrize("name", ["relu", "conv_series", "conv_image"])
def test_the_bound_is_the_product_of_the_layers_matrices(name):
    one = specimen("ae", NETS[name])
    encoder = one.method.net.encoder
    layers = zip(encoder.layers, encoder.trace(one.batch.x).inputs, strict=True)
    norms = [jacobian(layer, x[0, 0]).norm() for layer, x in layers if isinstance(layer, Dense | Conv)]
    torch.testing.assert_close(measures.jacobian_bound(encoder)[0], math.prod(norms))


@pytest.fixture
def decoder():
    torch.manual_seed(1)
    return nn.Sequential(
        nn.Linear(2, 7), nn.ReLU(), nn.Linear(7, 5), nn.LeakyReLU(), nn.Linear(5, 6)
    ).double()


def test_curvature_sums_once_over_each_region_that_shares_an_edge(decoder):
    regions = geometry.partition(decoder, ((-3, 3), (-3, 3)))
    slopes = regions.affine_maps()[0]
    inner = [i for i, p in enumerate(regions.polygons) if p.abs().max() < 3 and regions.areas[i] > 0.05]
    assert len(inner) > 5
    angles = torch.linspace(0, 2 * math.pi, 1500, dtype=torch.float64)
    rays = torch.stack([angles.cos(), angles.sin()], 1)
    chain, centres = as_chain(decoder, (2,)), regions.centres[inner][None]
    (sums,), (counts,) = measures.curvature(chain, centres, rays)
    for i, total, count in zip(inner, sums, counts, strict=True):
        shared = [(torch.cdist(regions.polygons[i], other) < 1e-7).sum() for other in regions.polygons]
        beside = [j for j, corners in enumerate(shared) if corners == 2]
        assert count == len(beside)
        torch.testing.assert_close(total, torch.linalg.matrix_norm(slopes[beside] - slopes[i]).sum())
    fewer = measures.curvature(chain, centres, rays[::700])[0][0]
    assert (fewer <= sums + 1e-12).all() and (fewer < sums).any()


def test_a_flat_decoder_has_no_curvature_and_one_region():
    chain, origin = as_chain(nn.Linear(2, 3), (2,)), torch.zeros(2).double()
    sums, counts = measures.curvature(chain, origin.view(1, 1, 2), torch.eye(2).double())
    assert sums.item() == counts.item() == 0
    assert measures.regions_in_balls(chain, origin, torch.tensor([9.0]), 50).tolist() == [1]


def test_a_sampled_count_is_a_lower_bound_that_nears_the_exact_one(decoder):
    radii, centre = torch.tensor([0.01, 0.5, 1, 2]), torch.tensor([0.3, -0.2]).double()
    regions = geometry.partition(decoder, ((-3, 3), (-3, 3)))

    def distance(polygon):
        start, edge = polygon - centre, polygon.roll(-1, 0) - polygon
        if (start[:, 0] * edge[:, 1] > start[:, 1] * edge[:, 0]).all():
            return 0.0
        share = (-(start * edge).sum(1) / edge.square().sum(1)).clamp(0, 1)
        return float((start + share[:, None] * edge).norm(dim=1).min())

    exact = (torch.tensor([distance(polygon) for polygon in regions.polygons])[:, None] < radii).sum(0)
    few, many = (measures.regions_in_balls(as_chain(decoder, (2,)), centre, radii, n) for n in (3, 20_000))
    assert exact[-1] > 20 and (few <= many).all() and few[-1] <= 1 + 3 * len(radii)
    assert (0.9 * exact <= many).all() and (many <= exact).all()
