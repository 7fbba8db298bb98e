"""Yu et al., arXiv 1710.02844."""

import pytest
import torch
from methods.oracles import NETS, assert_agrees, jacobian, reconstruction, recorded, specimen

from aebench.cpa.diagnostics import hidden_bound
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense, Layer

SETTINGS = {"noise": 0.3, "hidden_noise": 0.2}


def hidden_loss(net, code, draw, detach=False):
    return ((net.encode(net.decode(code + 0.2 * draw)) - (code.detach() if detach else code)) ** 2).sum(-1)


@pytest.mark.parametrize("detach", [False, True])
@pytest.mark.parametrize("net", NETS.values(), ids=NETS)
def test_combined_is_equation_14(net, detach):
    one = specimen("ddae_com", net, lam=0.7, detach_target=detach, **SETTINGS)
    net = one.method.net

    def oracle(x, input_draw, hidden_draw):
        code = net.encode(x + 0.3 * input_draw)
        return (
            reconstruction(net, code, x) + 0.7 * (hidden_loss(net, code, hidden_draw, detach) + 1e-8) ** 0.5
        )

    assert_agrees(one, one.method.loss, oracle)


@pytest.mark.parametrize("net", ["relu", "one_layer_sigmoid"])
def test_the_contractive_constraint_sees_clean_rows(net):
    one = specimen("ddae_com", NETS[net], lam=0.7, constraint="cae", contraction=0.4, **SETTINGS)
    net = one.method.net

    def oracle(x, hidden_draw):
        code = net.encode(x)
        norms = torch.stack([(jacobian(net.encode, row) ** 2).sum() for row in x[0]])
        hidden = hidden_loss(net, code, hidden_draw)
        return reconstruction(net, code, x) + 0.4 * norms + 0.7 * (hidden + 1e-8) ** 0.5

    assert_agrees(one, one.method.loss, oracle)


@pytest.mark.parametrize(
    ("other", "settings", "constraint"),
    [
        ("dae", {"noise": 0.3}, {"noise": 0.3}),
        ("dae", {"noise": 0.3, "corruption": "masking"}, {"noise": 0.3, "corruption": "masking"}),
        ("cae", {"lam": 0.4}, {"constraint": "cae", "contraction": 0.4}),
        ("ksparse", {"k": 2}, {"constraint": "ksparse", "k": 2}),
    ],
)
def test_without_the_hidden_term_it_trains_exactly_as_its_constraint(other, settings, constraint):
    net = NETS["one_layer_sigmoid"]
    wanted, found = (
        specimen(other, net, **settings).train(),
        specimen("ddae_com", net, lam=0, **constraint).train(),
    )
    assert all(torch.equal(found[name], wanted[name]) for name in wanted if name.startswith("net."))


def test_hidden_corruption_defaults_to_the_inputs():
    given = {"noise": 0.4, "corruption": "masking"}
    default = specimen("ddae_com", hidden_noise=None, hidden_corruption=None, **given)
    explicit = specimen("ddae_com", hidden_noise=0.4, hidden_corruption="masking", **given)
    assert torch.equal(default.losses()[0], explicit.losses()[0])


def test_a_collapsed_code_has_a_finite_gradient():
    one = specimen("ddae_com", NETS["one_layer_sigmoid"])
    one.method.net.encoder.layers[0].weight.data.zero_()
    assert all(gradient.isfinite().all() for gradient in one.gradient(one.losses()[0]).values())


@pytest.mark.parametrize("name", ["sgd", "adam"])
@pytest.mark.parametrize("net", ["one_layer_sigmoid", "relu"])
def test_separate_takes_two_real_steps_the_second_from_the_new_weights(net, name):
    one, twin = (specimen("ddae_sep", NETS[net], **SETTINGS) for _ in range(2))
    one.method.use_optimizer([0.05], name)
    with recorded(one.method.random) as draws:
        one.method.training_step(one.batch)

    net, x, (input_draw, hidden_draw) = twin.method.net, twin.batch.x, draws
    optimizer = torch.optim.Adam(net.parameters(), 0.05)
    if name == "sgd":
        optimizer = torch.optim.SGD(net.parameters(), 0.05, momentum=0.9)
    for loss in (lambda h: reconstruction(net, h, x), lambda h: hidden_loss(net, h, hidden_draw)):
        optimizer.zero_grad()
        loss(net.encode(x + 0.3 * input_draw)).mean().backward()
        optimizer.step()
    torch.testing.assert_close(one.state(), twin.state(), rtol=1e-7, atol=1e-8)


@pytest.mark.parametrize("noise", [0.0, 0.3])
@pytest.mark.parametrize("net", ["one_layer_sigmoid", "relu", "tanh"])
def test_the_hidden_bound_holds_as_the_rebuilt_row_nears_the_clean_or_corrupted_one(net, noise):
    one = specimen("dae", NETS[net], noise=noise)
    net, x = one.method.net, one.method.corrupt(one.batch.x)
    gap = 1e-5 * one.method.random.normal("gap", x.shape[1:])
    net.decode = lambda code: x + gap
    error, bound, _ = hidden_bound(net, x)
    taylor = torch.stack(
        [((jacobian(net.encode, r) @ g) ** 2).sum() for r, g in zip(x[0], gap[0], strict=True)]
    )
    torch.testing.assert_close(error[0], taylor, rtol=1e-3, atol=0)
    assert (error <= bound).all() and error.all()


def test_far_from_the_row_the_bound_can_fail():
    one = specimen("ae", NETS["one_layer_sigmoid"])
    one.method.net.encoder.layers[0].weight.data *= 100  # saturated at the row, but not on the way
    one.method.net.decode = lambda code: -one.batch.x
    error, bound, _ = hidden_bound(one.method.net, one.batch.x)
    assert (error > bound).any()


class Surface(Layer):
    """A code whose units all equal one function of the row."""

    def __init__(self, function, units):
        super().__init__()
        self.function, self.units = function, units

    def forward(self, x):
        return self.function(x).unsqueeze(-1).expand(-1, -1, self.units)

    def state(self, x):
        return torch.func.grad(lambda rows: self.function(rows).sum())(x)

    def pull(self, u, state):
        return u.sum(-1, keepdim=True) * state.unsqueeze(2)


@pytest.mark.parametrize(
    ("function", "units", "norm2"),
    [
        (lambda x: 2 * x.sum(-1), 1, 8),
        (lambda x: 40 * x[..., 0] + (-x[..., 1]).exp(), 1, 1601),
        (lambda x: x.norm(dim=-1), 3, 3),  # the code's size, not the paper's D_x D_h
    ],
    ids=["plane", "ramp", "cone"],
)
def test_in_the_papers_examples_the_jacobian_norm_is_flat_where_the_hidden_error_falls(
    function, units, norm2
):
    origin = Dense(torch.zeros(1, units, 2).double(), torch.zeros(1, 2).double())
    halves = (
        Chain([Surface(function, units)], 2, units, decodes=False),
        Chain([origin], units, 2, decodes=True),
    )
    net = Autoencoder(*halves, None, (2,), sigmoid_output=False)
    error, _, found = hidden_bound(net, torch.tensor([[[3.0, 0.0], [2.0, 0.0], [1.0, 0.0]]]).double())
    assert found[0].tolist() == pytest.approx([norm2] * 3)
    assert (error[0] / error[0, -1]).tolist() == pytest.approx([9, 4, 1])
