"""Both forms are piecewise affine: their Jacobians against autograd, and their regions against a search."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from temporal.series import FORMS, network, rows

from aebench import UserError
from aebench.cpa.jacobians import affine_map, jacobian, jacobian_in
from aebench.cpa.regions import cross, region_code

each_form = pytest.mark.parametrize("form", FORMS)
each_half = pytest.mark.parametrize("half", ["encoder", "decoder"])


def by_autograd(chain, x):
    """(row, output, input), and differentiable. No row affects another, so their sum has all."""
    total = torch.autograd.functional.jacobian(
        lambda x: chain(x).sum(1)[0], x, create_graph=True, vectorize=True
    )
    return total[:, 0].transpose(0, 1)


@each_form
@each_half
@pytest.mark.parametrize("activation", ["relu", "gelu"])
def test_the_jacobian_and_its_gradient(form, half, activation):
    net = network(form, (2, 13), activation=activation)
    chain, x = getattr(net, half), rows(1, 2, getattr(net, half).inputs)
    found, wanted = jacobian(chain, x).matrix()[0], by_autograd(chain, x)
    wanted = wanted.mT if chain.decodes else wanted
    torch.testing.assert_close(found, wanted)
    parameters = list(chain.parameters())
    gradients = [
        torch.autograd.grad(a.sin().sum(), parameters, materialize_grads=True) for a in (found, wanted)
    ]
    torch.testing.assert_close(*gradients)


@each_form
@settings(max_examples=12)
@given(st.integers(1, 3), st.integers(4, 70))
@torch.no_grad()
def test_any_shape_is_rebuilt_by_the_affine_map_of_its_region(form, channels, steps):
    net, x = network(form, (channels, steps)), rows(1, 2, channels * steps)
    assert net(x).shape == x.shape
    for chain, point in ((net.encoder, x), (net.decoder, net.encode(x))):
        a, b = affine_map(chain, point)
        nearby = point + 1e-8 * rows(*point.shape)
        torch.testing.assert_close((a @ nearby[..., None])[..., 0] + b, chain(nearby), rtol=0, atol=1e-11)


@each_form
@each_half
@torch.no_grad()
def test_a_ray_keeps_its_region_up_to_the_crossing(form, half):
    chain = getattr(network(form, (2, 25), activation="leaky_relu"), half)
    x, direction = rows(2, 1, 3, chain.inputs)
    crossing = cross(chain, x, direction)
    step = crossing.distance[..., None] * direction
    assert torch.equal(region_code(chain, x + (1 - 1e-6) * step), region_code(chain, x))
    past = x + (1 + 1e-6) * step
    assert (region_code(chain, past) != region_code(chain, x)).any(-1).all()
    torch.testing.assert_close(
        jacobian_in(chain, crossing.beyond, x).matrix(), jacobian(chain, past).matrix()
    )


@each_form
def test_a_smooth_activation_has_no_regions(form):
    with pytest.raises(UserError, match="piecewise-affine"):
        region_code(network(form, (1, 12), activation="tanh").encoder, rows(1, 1, 12))


@torch.no_grad()
def test_features_see_the_responses_that_training_sees_and_those_between():
    bank = network("pyramid", (2, 51)).encoder.layers[1]
    series = rows(1, 3, 2, 51)
    for coarse, (fine, density) in zip(bank.on_maps([series]), bank.finely(series), strict=True):
        torch.testing.assert_close(fine[..., ::density], coarse)


@pytest.mark.parametrize(
    ("shape", "changes", "named"),
    [
        ((9,), {}, "data.window"),
        ((1, 5, 5), {}, "images"),
        ((2, 3), {}, "4 steps"),
        ((1, 20), {"kernel": 4}, "net.kernel"),
        ((1, 20), {"channels": []}, "net.channels"),
    ],
)
def test_what_it_cannot_take_is_named(shape, changes, named):
    with pytest.raises(UserError, match=named):
        network("pyramid", shape, **changes)
