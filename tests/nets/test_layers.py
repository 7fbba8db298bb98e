"""Stacked networks against torch's own layers, one member at a time."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from methods.oracles import NETS, subject
from torch.nn import functional

from aebench.cpa.jacobians import jacobian as jacobian_of
from aebench.errors import UserError
from aebench.nets.autoencoder import principal_components
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams

ACTIVATIONS = {
    "relu": torch.relu,
    "leaky_relu": functional.leaky_relu,
    "abs": torch.abs,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
}


def build(shape, **options):
    return build_autoencoder(Streams([0, 1]), shape, **options).double()


def rows(*shape, seed=0):
    return torch.randn(shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def stored(chain, member, suffix):
    return [tensor[member] for name, tensor in chain.state_dict().items() if name.endswith(suffix)]


@given(
    st.lists(st.integers(1, 6), max_size=3), st.sampled_from(list(ACTIVATIONS)), st.booleans(), st.booleans()
)
def test_dense_networks(widths, activation, tied, code_activation):
    options = {"activation": activation, "tied": tied, "code_activation": code_activation}
    net, x, f = build((7,), latent=3, encoder=widths, **options), rows(2, 4, 7), ACTIVATIONS[activation]

    def run(y, weights, biases):
        for i, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            y = functional.linear(f(y) if i else y, weight.T, bias)
        return y

    for m in range(2):
        down = stored(net.encoder, m, "weight")
        up = [weight.T for weight in reversed(down)] if tied else stored(net.decoder, m, "weight")
        code = run(x[m], down, stored(net.encoder, m, "bias"))
        code = f(code) if code_activation else code
        torch.testing.assert_close(net.encode(x)[m], code)
        torch.testing.assert_close(net(x)[m], run(code, up, stored(net.decoder, m, "bias")))


@given(st.integers(1, 2), st.integers(1, 7), st.integers(2, 7), st.sampled_from([1, 3, 5]), st.booleans())
def test_convolutional_networks(channels, height, width, kernel, tied):
    series = height == 1
    shape = (channels, width) if series else (channels, height, width)
    net = build(shape, latent=2, channels=[3], kernel=kernel, tied=tied)
    x, padding = rows(2, 4, net.features), (0 if series else kernel // 2, kernel // 2)
    for m in range(2):
        (filters, matrix), (shift, bias) = stored(net.encoder, m, "weight"), stored(net.encoder, m, "bias")
        images = functional.conv2d(x[m].view(4, channels, height, width), filters, shift, padding=padding)
        pooled = functional.max_pool2d(images, (1 if series else 2, 2), ceil_mode=True).relu()
        code = pooled.flatten(1) @ matrix + bias
        torch.testing.assert_close(net.encode(x)[m], code)

        bias, shift = stored(net.decoder, m, "bias")
        matrix, filters = (matrix.T, filters) if tied else stored(net.decoder, m, "weight")
        small = (code @ matrix + bias).relu().view_as(pooled)
        large = functional.interpolate(small, (height, width), mode="nearest-exact")
        back = functional.conv_transpose2d if tied else functional.conv2d
        torch.testing.assert_close(net(x)[m], back(large, filters, shift, padding=padding).flatten(1))


@pytest.mark.parametrize("net", [name for name in NETS if "linear_path" in name])
def test_the_linear_path_starts_at_the_training_rows_pca_and_every_part_then_learns(net):
    one = subject("ae", NETS[net]).stack(jitter=0.0)
    split, scaler = one.data.splits[0, None]
    train = scaler.transform(one.data.dataset.x[split.train].astype(float))
    mean = train.mean(0)
    basis = np.linalg.svd(train - mean)[2][:3]
    wanted = (one.batch.x[0].numpy() - mean) @ basis.T @ basis + mean
    np.testing.assert_allclose(one.method.net(one.batch.x)[0].detach(), wanted, atol=1e-9)
    assert not any(torch.equal(tensor, one.initial[name]) for name, tensor in one.train().items())


@given(st.integers(2, 9), st.integers(1, 9), st.integers(1, 11))
def test_principal_components_are_zero_past_the_rank(count, features, latent):
    x = rows(count, features)
    mean, components = principal_components(x, latent)
    rank = min(count - 1, features, latent)
    wanted = np.linalg.svd(x - x.mean(0))[2][:rank].T
    assert components.shape == (features, latent) and not components[:, rank:].any()
    np.testing.assert_allclose(components[:, :rank].abs(), abs(wanted), atol=1e-7)
    torch.testing.assert_close(mean, x.mean(0))


@pytest.mark.parametrize(("count", "features"), [(30, 200), (200, 30)])
def test_a_large_table_is_solved_only_for_the_components_that_are_kept(count, features, monkeypatch):
    monkeypatch.setattr("aebench.nets.autoencoder.FULLY_SOLVED", 10)
    for solver in ("eigh", "svd"):
        monkeypatch.delattr(torch.linalg, solver)
    x = rows(count, features)
    wanted = np.linalg.svd(x - x.mean(0))[2][:5].T
    np.testing.assert_allclose(principal_components(x, 5)[1].abs(), abs(wanted), atol=1e-9)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ((6,), {"encoder": [4], "decoder": [5], "tied": True}, "mirrors the encoder"),
        ((6,), {"linear_path": True, "output": "sigmoid"}, "net.output=linear"),
        ((6,), {"channels": [2]}, "no order"),
        ((1, 6), {"channels": [2], "kernel": 2}, "must be odd"),
        ((6,), {"activation": "rellu"}, "Did you mean 'relu'"),
    ],
)
def test_impossible_networks_are_refused(shape, options, cause):
    with pytest.raises(UserError, match=cause):
        build(shape, latent=2, **options)


def test_dropout_follows_each_activation_and_leaves_slopes_and_scores_alone():
    options = {"encoder": [400], "latent": 3, "activation": "tanh"}
    net, bare = (build_autoencoder(Streams([0, 0, 1]), (5,), **options, dropout=p) for p in (0.25, 0))
    x = torch.linspace(-1, 1, 150).view(1, 30, 5).expand(3, -1, -1)
    hidden = net.encoder.layers[1](net.encoder.layers[0](x))
    factor = net.encoder.layers[2](hidden) / hidden
    assert factor.round(decimals=3).unique().tolist() == pytest.approx([0, 1.333])
    assert (factor == 0).float().mean().item() == pytest.approx(0.25, abs=0.01)
    assert torch.equal(factor[0], factor[1]) and not torch.equal(factor[0] == 0, factor[2] == 0)
    assert not torch.allclose(net.decode(x[..., :3]), bare.decode(x[..., :3]))
    torch.testing.assert_close(jacobian_of(net.encoder, x).matrix(), jacobian_of(bare.encoder, x).matrix())
    torch.testing.assert_close(net.eval()(x), bare(x))
