"""Each penalty against brute force, in value and in gradient."""

import pytest
import torch
from methods.oracles import NETS, ONE_LAYER, TABLE, assert_agrees, jacobian, reconstruction, specimen

from aebench.errors import UserError
from aebench.methods.corruption import corrupted
from aebench.nets.layers import Dense
from aebench.nets.spatial import Conv
from aebench.nets.streams import Streams

every_net = pytest.mark.parametrize("net", NETS.values(), ids=NETS)


def jacobians(function, rows):
    return torch.stack([jacobian(function, row) for row in rows[0]])


def squared(matrices):
    return (matrices**2).sum((1, 2))


@every_net
def test_plain_loss_sums_over_features(net):
    one = specimen("ae", net)
    net = one.method.net
    assert_agrees(one, one.method.loss, lambda x: reconstruction(net, net.encode(x), x))


@every_net
def test_weight_decay_spares_biases_and_counts_a_tied_matrix_once(net):
    one = specimen("ae_wd", net, lam=0.3)
    layers = [layer for layer in one.method.modules() if isinstance(layer, Dense | Conv)]
    matrices = [p for layer in layers for p in layer.parameters() if p.ndim > 2]
    assert_agrees(one, one.method.penalty, lambda x: 0.3 * sum((w**2).sum() for w in matrices))


@every_net
def test_contractive(net):
    one = specimen("cae", net, lam=0.7)
    net = one.method.net

    def oracle(x):
        return reconstruction(net, net.encode(x), x) + 0.7 * squared(jacobians(net.encode, x))

    assert_agrees(one, one.method.loss, oracle)


@every_net
def test_higher_order_contractive(net):
    one = specimen("cae_h", net, lam=0.7, gamma=3.0, noise=0.5, draws=2)
    encode = one.method.net.encode

    def oracle(x, first, second):
        assert not torch.equal(first, second)
        here = jacobians(encode, x)
        changes = [squared(here - jacobians(encode, x + 0.5 * draw)) for draw in (first, second)]
        return 0.7 * squared(here) + 3.0 * sum(changes) / 2

    assert_agrees(one, one.method.penalty, oracle)


def test_gamma_defaults_to_lam():
    default, explicit = specimen("cae_h", lam=0.7, gamma=None), specimen("cae_h", lam=0.7, gamma=0.7)
    assert torch.equal(default.losses()[0], explicit.losses()[0])


@every_net
def test_isometric(net):
    one = specimen("isometric", net, lam=2.0)
    net = one.method.net

    def oracle(x, share):
        codes = net.encode(x)
        slopes = jacobians(net.decoder, (1 - share) * codes + share * codes.roll(1, 1))
        metrics = slopes.mT @ slopes
        mean_trace = sum(map(torch.trace, metrics)) / len(metrics)
        return 2.0 * torch.stack([torch.trace(metric @ metric) for metric in metrics]) / mean_trace**2

    assert_agrees(one, one.method.penalty, oracle)


@every_net
def test_geometric(net):
    one = specimen("geometric", net, lam=2.0)
    net = one.method.net

    def oracle(x):
        slopes = jacobians(net.decoder, net.encode(x))
        ridges = (1e-4 * squared(slopes) / 3 + 1e-12).view(-1, 1, 1) * torch.eye(3, dtype=x.dtype)
        return 2.0 * torch.logdet(slopes.mT @ slopes + ridges).var(correction=0)

    assert_agrees(one, lambda x: one.method.penalty(x).mean(), oracle, rtol=1e-7)


def test_a_linear_decoder_with_orthonormal_directions_is_ideal_for_both_metric_penalties():
    for method, least in (("isometric", 1 / 3), ("geometric", 0.0)):
        one = specimen(method, {"encoder": []}, lam=1.0)
        one.method.net.decoder.layers[0].weight.data = 5 * torch.eye(3, 10, dtype=torch.float64)[None]
        assert one.method.penalty(one.batch.x).mean().item() == pytest.approx(least)


# The ways in which contractive penalties are commonly wrong.


def contractive(weight, activation="relu"):
    inputs, outputs = len(weight), len(weight[0])
    net = ONE_LAYER | {"activation": activation, "latent": outputs, "shape": (inputs,)}
    method = specimen("cae", net, lam=1.0).method
    layer = method.net.encoder.layers[0]
    layer.weight.data[0], layer.bias.data[0] = torch.tensor(weight), 0.0
    return method, layer.weight


def row(*values):
    return torch.tensor([[values]], dtype=torch.float64)


def test_entries_are_squared_before_they_are_summed():
    assert contractive([[1.0], [-1.0]])[0].penalty(row(3.0, 1.0)).item() == pytest.approx(2)


def test_a_relu_encoder_does_not_get_the_sigmoid_formula():
    method, _ = contractive([[2.0]])
    assert [method.penalty(row(x)).item() for x in (0.5, 7.0, -1.0)] == pytest.approx([4, 4, 0])
    assert contractive([[2.0]], "sigmoid")[0].penalty(row(0.0)).item() == pytest.approx(0.25)


def test_code_units_do_not_cancel_as_in_one_backward_pass_of_ones():
    assert contractive([[1.0, -1.0]], "tanh")[0].penalty(row(0.0)).item() == pytest.approx(2)


def test_weights_are_read_with_their_gradient():
    method, weight = contractive([[1.0], [-1.0]])
    assert torch.autograd.grad(method.penalty(row(3.0, 1.0)), weight)[0].flatten().tolist() == pytest.approx(
        [2, -2]
    )


# Denoising.


@pytest.mark.parametrize("net", ["relu", "one_layer_sigmoid", "conv_image"])
@pytest.mark.parametrize("kind", ["gaussian", "masking", "salt_pepper"])
def test_denoising_rebuilds_the_clean_row(kind, net):
    one = specimen("dae", NETS[net], noise=0.4, corruption=kind)
    net = one.method.net

    def oracle(x, draw):
        seen = x + 0.4 * draw if kind == "gaussian" else x.clone()
        if kind != "gaussian":
            seen[draw < 0.4] = 0 if kind == "masking" else x.max()
        if kind == "salt_pepper":
            seen[draw < 0.2] = x.min()
        return reconstruction(net, net.encode(seen), x)

    assert_agrees(one, one.method.loss, oracle)


def test_the_level_is_a_deviation_or_a_fraction_and_each_members_own():
    x = torch.linspace(1, 2, 40_000).view(1, 200, 200) * torch.tensor([1.0, 1.0, 3.0]).view(3, 1, 1)
    levels = torch.tensor([0.0, 0.2, 0.6])
    gaussian, masking, salted = (
        corrupted(x, kind, levels[:, None], Streams([0, 1, 2]), "test")
        for kind in ("gaussian", "masking", "salt_pepper")
    )

    def share(mask):
        return pytest.approx(mask.float().mean((1, 2)).tolist(), abs=0.01)

    assert (gaussian - x).std((1, 2)).tolist() == pytest.approx(levels.tolist(), abs=0.01)
    assert levels.tolist() == share(masking == 0) and (1 - levels).tolist() == share(masking == x)
    for end in (x[:, :1, :1], x[:, -1:, -1:]):
        assert (levels / 2).tolist() == share(salted == end)


@pytest.mark.parametrize(
    ("method", "settings", "cause"),
    [
        ("dae", {"noise": 1.5, "corruption": "masking"}, "model.noise must be a number from 0 to 1"),
        ("dae", {"corruption": "gausian"}, "Did you mean 'gaussian'"),
        ("cae", {"lam": -1}, "model.lam must be a number of at least 0"),
        ("cae_h", {"draws": 0}, "model.draws"),
        ("ksparse", {"k": 4}, "model.k must be a number from 0 to 3"),
        ("ksparse", {"k": 1.5}, "whole number of code units"),
        ("ddae_com", {"noise": 2, "hidden_corruption": "masking"}, "model.hidden_noise"),
        ("lie2", {"update": "closed_form"}, "net.latent=1"),
        ("lie1", {"generators": "structured"}, "use low_rank on a table"),
    ],
)
def test_impossible_settings_are_refused(method, settings, cause):
    with pytest.raises(UserError, match=cause):
        specimen(method, {"shape": TABLE}, **settings)


# k-sparse.


@pytest.mark.parametrize(("k", "kept"), [(2, 2), (0.25, 2), (1, 1), (0.01, 1), (8, 8)])
def test_ksparse_keeps_the_largest_units(k, kept):
    one = specimen("ksparse", {"latent": 8}, k=k)
    net = one.method.net

    def oracle(x):
        code = one.method.net.encoder.steps[2](net.encoder.steps[0](x).relu())
        return reconstruction(net, code * (code >= code.topk(kept).values[..., -1:]), x)

    assert_agrees(one, one.method.loss, oracle)


def test_k_falls_over_the_first_half_of_training_and_is_always_the_target_in_evaluation():
    one = specimen("ksparse", {"latent": 10}, k=2)
    method, counts = one.method, []
    for method.progress in (0.0, 0.125, 0.25, 0.5, 0.9):
        method.on_train_epoch_start()
        counts.append(
            [method.train(mode).net.encode(one.batch.x)[0, 0].count_nonzero() for mode in (True, False)]
        )
    assert counts == [[10, 2], [8, 2], [6, 2], [2, 2], [2, 2]]
