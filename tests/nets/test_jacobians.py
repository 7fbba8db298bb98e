"""The products of Eq. 5 against autograd, and the step to the next region against a fine search."""

import pytest
import torch
from methods.oracles import NETS, PIECEWISE, assert_agrees, jacobian, specimen

from aebench.cpa import diagnostics
from aebench.cpa.jacobians import affine_map, jacobian_in
from aebench.cpa.jacobians import jacobian as jacobian_of
from aebench.cpa.regions import cross, region_code
from aebench.errors import UserError

each_half = pytest.mark.parametrize("half", ["encoder", "decoder"])


def chain_and_input(one, half):
    net = one.method.net
    return getattr(net, half), (lambda x: x) if half == "encoder" else net.encode


@each_half
@pytest.mark.parametrize(("method", "net"), [*(("ae", net) for net in NETS), ("ksparse", "relu")])
def test_every_form_of_the_slope(method, net, half):
    one = specimen(method, NETS[net])
    chain, inputs = chain_and_input(one, half)
    directions = torch.linspace(-1, 2, 2 * one.method.net.features).double().view(1, -1, 2)

    def found(x):
        here, there = jacobian_of(chain, inputs(x)), jacobian_of(chain, inputs(x.flip(1)))
        forms = here.matrix(), here.norm2(), here.gram(), here.project(directions), (here - there).norm2()
        return torch.cat([form.flatten() for form in forms]).sin()  # so that each entry has its own weight

    def oracle(x):
        a = torch.stack([jacobian(chain, row) for row in inputs(x)[0]])
        a = a.mT if half == "decoder" else a
        forms = a, (a**2).sum((1, 2)), a @ a.mT, a @ directions, ((a - a.flip(0)) ** 2).sum((1, 2))
        return torch.cat([form.flatten() for form in forms]).sin()

    assert_agrees(one, found, oracle)


@pytest.mark.parametrize("net", [net for net in PIECEWISE if net != "sigmoid_output"])
def test_the_whole_affine_map_holds_on_the_rows_region_and_only_there(net):
    one = specimen("ae", NETS[net])
    method, x = one.method, one.batch.x
    a, b = method.affine_map(x)
    torch.testing.assert_close(a[0], torch.stack([jacobian(method.net, row) for row in x[0]]))
    for moved, inside in ((x + 1e-7, True), (-30 * x, False)):
        assert torch.equal(method.region_code(moved), method.region_code(x)) == inside
        assert torch.allclose((a @ moved[..., None])[..., 0] + b, method.net(moved), atol=1e-12) == inside


@each_half
@pytest.mark.parametrize("net", [net for net in PIECEWISE if net != "one_layer_relu"])
def test_a_ray_keeps_its_region_up_to_the_crossing_and_then_has_the_slope_beyond(net, half):
    one = specimen("ae", NETS[net])
    chain, inputs = chain_and_input(one, half)
    x = inputs(one.batch.x).detach()
    direction = one.method.random.normal("ray", x.shape[1:])
    crossing = cross(chain, x, direction)
    leaves = crossing.distance.isfinite()
    step = crossing.distance.where(leaves, 1e6)[..., None] * direction
    assert leaves.any()
    assert torch.equal(region_code(chain, x + (1 - 1e-7) * step), region_code(chain, x))
    past = x + (1 + 1e-7) * step
    assert torch.equal((region_code(chain, past) != region_code(chain, x)).any(-1), leaves)
    beyond = jacobian_in(chain, crossing.beyond, x).matrix()
    torch.testing.assert_close(beyond, jacobian_of(chain, past).matrix())
    assert torch.linalg.matrix_rank(beyond - jacobian_of(chain, x).matrix(), atol=1e-9).max() == 1


def test_a_smooth_network_has_a_tangent_map_but_no_regions():
    one = specimen("ae", NETS["tanh"])
    encoder, x = one.method.net.encoder, one.batch.x
    a, b = affine_map(encoder, x)
    torch.testing.assert_close((a @ (x + 1e-5)[..., None])[..., 0] + b, encoder(x + 1e-5), rtol=0, atol=1e-8)
    with pytest.raises(UserError, match="piecewise-affine"):
        one.method.region_code(x)


@pytest.mark.parametrize("net", ["relu", "one_layer_sigmoid", "conv_image"])
def test_biorthogonality_and_both_sides_of_the_hidden_bound(net):
    one = specimen("ae", NETS[net])
    net, x = one.method.net, one.batch.x
    code, rebuilt = net.encode(x), net(x)
    down = torch.stack([jacobian(net.encode, row) for row in x[0]])
    up = torch.stack([jacobian(net.decode, row) for row in code[0]])
    wanted = (((down @ up - torch.eye(3)) ** 2).sum((1, 2)) / 3).sqrt()
    torch.testing.assert_close(diagnostics.biorthogonality(net, x)[0], wanted)
    norm2 = (down**2).sum((1, 2))[None]
    sides = ((code - net.encode(rebuilt)) ** 2).sum(-1), norm2 * ((x - rebuilt) ** 2).sum(-1), norm2
    torch.testing.assert_close(diagnostics.hidden_bound(net, x), sides)
