"""The variational, Wasserstein, sparse and masked autoencoders, against their formulas written out."""

import itertools

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from methods.oracles import IMAGE, NETS, TABLE, assert_agrees, reconstruction, recorded, specimen
from nets import own_networks as own
from torch.distributions import Bernoulli, Normal, kl_divergence

from aebench import UserError
from aebench.methods.masked import patch_numbers
from aebench.methods.wae import Wasserstein
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams

each_net = pytest.mark.parametrize("net", ["relu", "linear_path", "conv_image", "one_layer_sigmoid"])


@each_net
def test_vae_is_the_evidence_lower_bound_with_a_variance_for_each_row(net):
    one = specimen("vae", NETS[net], beta=0.7)
    method, head = one.method, one.method.log_variance
    head.weight.data += torch.linspace(-1, 1, head.weight.numel()).view_as(head.weight)
    encoder = method.net.encoder

    def oracle(x, noise):
        last = max(i for i, layer in enumerate(encoder.layers) if type(layer) is type(head))
        hidden = torch.nn.Sequential(*encoder.layers[:last])(x)
        posterior = Normal(encoder(x), (hidden @ head.weight + head.bias).exp().sqrt())
        assert posterior.scale.std(1).min() > 0
        divergence = kl_divergence(posterior, Normal(0, 1)).sum(-1)
        return reconstruction(method.net, posterior.loc + posterior.scale * noise, x) + 0.7 * divergence

    assert assert_agrees(one, method.loss, oracle)["log_variance.weight"].abs().max() > 0


@pytest.mark.parametrize("vectorised", [True, False])
def test_a_second_head_on_a_users_network_reads_what_its_last_linear_layer_does(vectorised):
    encoder = build_autoencoder(Streams([0, 1]), (8,), _target_=own.Residual, latent=3).encoder
    encoder.layers[0].vectorised = vectorised
    last = encoder.layers[0].get_submodule("module.encoder.3")
    code, hidden = encoder.with_hidden(torch.linspace(-1, 1, 80).view(2, 5, 8))
    torch.testing.assert_close(code, hidden @ last.weight.mT + last.bias[:, None])


@each_net
def test_wae_adds_the_unbiased_mmd(net):
    one = specimen("wae", NETS[net], lam=3.0)
    network = one.method.net

    def kernel(a, b):
        return 6 / (6 + ((a - b) ** 2).sum())

    def oracle(x, prior):
        code = network.encode(x)
        within = [sum(kernel(*pair) for pair in itertools.permutations(z[0], 2)) / 20 for z in (code, prior)]
        across = sum(kernel(*pair) for pair in itertools.product(code[0], prior[0])) / 25
        return reconstruction(network, code, x) + 3 * (sum(within) - 2 * across)

    assert_agrees(one, one.method.loss, oracle)


def test_the_mmd_is_zero_on_average_for_the_prior_and_only_for_it():
    net = build_autoencoder(Streams(range(400)), (2,), latent=2).requires_grad_(False)
    for half in (net.encoder, net.decoder):
        half.layers[0].weight.copy_(torch.eye(2)), half.layers[0].bias.zero_()
    x = torch.randn(400, 16, 2, generator=torch.Generator().manual_seed(0))
    method = Wasserstein(net, [1.0] * 400)
    assert abs(method.loss(x).mean()) < 0.004 and method.loss(2 * x).mean() > 0.05


@each_net
@pytest.mark.parametrize("form", ["kl", "l1"])
def test_sparse_penalties(net, form):
    one = specimen("sparse", NETS[net], lam=0.4, form=form, rate=0.2)
    network = one.method.net

    def oracle(x):
        code = network.encode(x)
        activity = code if net == "one_layer_sigmoid" else code.abs().tanh()
        divergence = kl_divergence(Bernoulli(torch.tensor(0.2).double()), Bernoulli(activity.mean(1))).sum()
        penalty = divergence if form == "kl" else torch.linalg.vector_norm(code, 1, -1)
        return reconstruction(network, code, x) + 0.4 * penalty

    assert_agrees(one, one.method.loss, oracle, rtol=1e-4)  # the method keeps a margin from 0 and 1


@pytest.mark.parametrize("shape", [(2, 5), IMAGE, TABLE])
def test_masked_rebuilds_only_what_it_hides(shape):
    one = specimen("masked", {"shape": shape}, ratio=0.4, patch=2)
    network = one.method.net

    def oracle(x, draws):
        hidden = draws[0] < 0.4
        if len(shape) > 1:
            hidden = hidden.view(len(hidden), 1, *((side + 1) // 2 for side in shape[1:]))
            for axis, side in enumerate(shape[1:], 2):
                hidden = hidden.repeat_interleave(2, axis).narrow(axis, 0, side)
        hidden = hidden.expand(-1, *shape).flatten(1)
        errors = (network(x.masked_fill(hidden, 0) / 0.6) - x)[0] ** 2
        return torch.stack([row[mask].sum() / 0.4 for row, mask in zip(errors, hidden, strict=True)])

    assert_agrees(one, one.method.loss, oracle)
    with recorded(one.method.random) as draws:
        one.method.loss(one.batch.x), one.method.loss(one.batch.x)
    assert not torch.equal(*draws) and not torch.equal(*draws[0][0, :2])


@given(st.lists(st.integers(1, 9), min_size=2, max_size=3), st.sampled_from([0.01, 0.3, 1, 2, 4]))
def test_patches_tile_a_row_and_span_its_channels(shape, patch):
    numbers = patch_numbers(tuple(shape), patch).view(shape)
    assert (numbers == numbers[0]).all() and numbers.unique().tolist() == list(range(numbers.max() + 1))
    for number in numbers.unique():
        cells = (numbers[0] == number).nonzero()
        assert (cells.amax(0) - cells.amin(0) + 1).prod() == len(cells)


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("vae", {"beta": -1}, "model.beta must be"),
        ("sparse", {"rate": 0}, "model.rate must"),
        ("sparse", {"form": "l2"}, "model.form"),
        ("masked", {"ratio": 1}, "model.ratio must"),
        ("masked", {"patch": 2.5}, "model.patch must"),
        ("masked", {"patch": 10}, "a single patch"),
    ],
)
def test_a_setting_out_of_range(method, settings, message):
    with pytest.raises(UserError, match=message):
        specimen(method, **settings)
