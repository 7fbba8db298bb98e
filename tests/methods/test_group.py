"""Cosentino et al., arXiv 2009.09525, section 4."""

import pytest
import torch
from methods.oracles import NETS, PIECEWISE, assert_agrees, jacobian, on_row, specimen
from torch.overrides import TorchFunctionMode

from aebench.errors import UserError
from aebench.lie import generators as families

FAMILIES = ["dense", "low_rank", "structured", "none"]


def matrices(method):
    """The generators, each d x d."""
    family = method.generators
    if isinstance(family, families.DenseGenerators):
        return family.weight[0].permute(1, 2, 0)
    if isinstance(family, families.LowRankGenerators):
        rank = family.blocks[1]
        return torch.stack(
            [
                u @ v.T
                for u, v in zip(family.left[0].split(rank, 1), family.right[0].split(rank, 1), strict=True)
            ]
        )
    identity = torch.eye(method.net.features, dtype=torch.float64)[None]
    return torch.einsum("ks,jsi->kij", family.mixing[0], family.algebra.tangents(identity, linear=True)[0])


def distance(method, source, target):
    """min over theta of |T - (I + sum_k theta_k G_k) T'|, with a ridge, and differentiated through theta."""
    if method.scale_free and not source.any():
        return source.new_zeros(())
    residual = (target - source).flatten()
    if method.generators:
        design = torch.stack([(generator @ source).flatten() for generator in matrices(method)], 1)
        count = design.shape[1]
        ridge = (1e-4 * (design**2).sum() / count + 1e-12).sqrt() * torch.eye(count, dtype=source.dtype)
        design, residual = torch.cat([design, ridge]), torch.cat([residual, source.new_zeros(count)])
        basis = torch.linalg.qr(design).Q
        residual = residual - basis @ (basis.T @ residual)
    return ((residual**2).sum() / ((source**2).sum() + 1e-12 if method.scale_free else 1) + 1e-8).sqrt()


def rays(codes, share, draw):
    codes = codes.detach()
    return ((1 - share) * codes + share * codes.roll(1, 1))[0], (codes.std(1, correction=0) * draw)[0]


def just_beyond(function, start, direction):
    """A point past the first change of slope along the ray, if any, by bisection (Appendix C)."""

    def signs(t):
        pattern = []

        class Listen(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                if func.__name__ in ("relu", "leaky_relu"):
                    pattern.append(args[0].flatten() > 0)
                return func(*args, **(kwargs or {}))

        with torch.no_grad(), Listen():
            on_row(function)(start + t * direction)
        return torch.cat(pattern)

    here, low, high = signs(0.0), 0.0, 1e-3
    while torch.equal(signs(high), here):  # a region is convex, so the ray leaves it only once
        low, high = high, 8 * high
        if high > 1e6:
            return None
    while high - low > 1e-6 * high:
        middle = (low + high) / 2
        low, high = (middle, high) if torch.equal(signs(middle), here) else (low, middle)
    return start + high * direction


def check_first_order(net, **settings):
    one = specimen("lie1", net, lam=0.7, step=0.3, **settings)
    method, (_, scaler) = one.method, one.data.splits[0, None]
    origin = torch.tensor(scaler.shift / scaler.scale)

    def oracle(x, share, draw):
        def output(code):
            return on_row(method.net.decode)(code) + origin

        pairs = zip(*rays(method.net.encode(x), share, draw), strict=True)
        return 0.7 * torch.stack([distance(method, output(z), output(z + 0.3 * v)) for z, v in pairs])

    return assert_agrees(one, method.penalty, oracle, rtol=1e-6)


def check_second_order(net, **settings):
    one = specimen("lie2", net, lam=0.7, **settings)
    method = one.method
    encode, decode = method.net.encoder, method.net.decoder
    if net.get("code_activation"):  # the code's own ReLU counts as the decoder's
        encode, decode = method.net.encoder.layers[0], lambda code: method.net.decoder(code.relu())

    def oracle(x, share, draw):
        found = []
        for code, direction in zip(*rays(encode(x), share, draw), strict=True):
            beyond = just_beyond(decode, code, direction)
            lonely = beyond is None
            found.append(
                x.new_zeros(())
                if lonely
                else distance(method, jacobian(decode, beyond), jacobian(decode, code))
            )
        return 0.7 * torch.stack(found)

    return assert_agrees(one, method.penalty, oracle, rtol=1e-6)


@pytest.mark.parametrize("scale_free", [False, True])
@pytest.mark.parametrize("generators", FAMILIES)
@pytest.mark.parametrize("check", [check_first_order, check_second_order])
def test_every_family_and_form(check, generators, scale_free):
    gradient = check(NETS["relu"], generators=generators, scale_free=scale_free, count=2, rank=2)
    learned = [g for name, g in gradient.items() if name.startswith("generators.")]
    assert all(g.any() for g in learned) and bool(learned) == (generators != "none")


@pytest.mark.parametrize("net", NETS)
def test_first_order_on_every_net(net):
    check_first_order(NETS[net], generators="structured" if net == "conv_image" else "low_rank")


@pytest.mark.parametrize("net", PIECEWISE)
def test_second_order_on_every_net(net):
    check_second_order(NETS[net], generators="structured" if net == "conv_image" else "low_rank")


@pytest.mark.parametrize("generators", FAMILIES[:3])
def test_act_applies_the_generators(generators):
    one = specimen("lie2", generators=generators)
    wanted = torch.einsum("kij,mrj->mrki", matrices(one.method), one.batch.x)
    torch.testing.assert_close(one.method.act(one.batch.x), wanted)


@pytest.mark.parametrize("method", ["lie1", "lie2"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_equal_neighbours_have_a_finite_gradient(method, dtype):
    one = specimen(method, {"linear_path": True})
    one.method.place(torch.device("cpu"), dtype)
    one.method.net.decoder.layers[-1].weight.data.zero_()
    if method == "lie1":
        one.method.net.decoder.skip.weight.data.zero_()
    penalty = one.method.penalty(one.batch.x.to(dtype))
    assert float(penalty.detach().max()) == pytest.approx(float(one.method.lam) * 1e-8**0.5)
    assert all(gradient.isfinite().all() for gradient in one.gradient(penalty).values())


def test_a_flat_region_is_no_pair_for_the_scale_free_form():
    one = specimen("lie2", scale_free=True)
    one.method.net.decoder.layers[0].bias.data.fill_(-1e6)[0, 0] = 10.0  # one unit is on, and may switch off
    source, change, paired = one.method.pairs(one.batch.x)
    assert (paired & (source.norm2() == 0) & (change.norm2() > 0)).any()
    one.rewind(one.state())
    assert one.method.penalty(one.batch.x).max() < 10


def test_only_the_papers_form_can_be_dodged_by_inflating_the_code():
    ratios = []
    for scale_free in (False, True):
        one = specimen("lie2", scale_free=scale_free)
        before = one.method.penalty(one.batch.x).sum()
        one.rewind()
        last, first = one.method.net.encoder.layers[-1], one.method.net.decoder.layers[0]
        last.weight.data *= 10
        last.bias.data *= 10
        first.weight.data /= 10
        ratios.append((one.method.penalty(one.batch.x).sum() / before).item())
    assert ratios == pytest.approx([0.1, 1.0], rel=1e-2)


@pytest.mark.parametrize("method", ["lie1", "lie2"])
def test_the_closed_form_is_appendix_a5_and_lowers_the_penalty(method):
    one = specimen(method, {"latent": 1}, generators="dense", update="closed_form")
    method, x = one.method, one.batch.x
    source, change = (side.matrix()[0, :, 0].detach() for side in method.pairs(x)[:2])
    target = source - change
    moved = source @ matrices(method)[0].T
    theta = ((moved * (target - source)).sum(1) / (moved**2).sum(1))[:, None]
    outer = (theta * source).T @ (theta * source)
    ridge = 1e-4 * outer.trace() / len(outer) * torch.eye(len(outer))
    wanted = (theta * (target - source)).T @ source @ torch.linalg.inv(outer + ridge)

    one.rewind()
    before = method.penalty(x).square().sum()
    method.on_train_epoch_start()
    torch.testing.assert_close(matrices(method)[0], wanted / wanted.norm(), rtol=1e-4, atol=1e-6)
    method.random.counts.clear()
    assert method.penalty(x).square().sum() < before


@pytest.mark.parametrize(("net", "cause"), [("tanh", "piecewise-affine"), ("linear", "more than one region")])
def test_second_order_needs_regions(net, cause):
    with pytest.raises(UserError, match=cause):
        specimen("lie2", NETS[net])


@pytest.mark.parametrize("method", ["lie1", "lie2"])
def test_low_rank_never_forms_d_by_d_and_its_memory_is_linear_in_d(method):
    def sizes(features):
        one = specimen(method, {"shape": (features,)}, generators="low_rank")
        made, saved = [], []

        class Measure(TorchFunctionMode):
            def __torch_function__(self, func, types, args=(), kwargs=None):
                result = func(*args, **(kwargs or {}))
                made.append(result.numel() if isinstance(result, torch.Tensor) else 0)
                return result

        with (
            Measure(),
            torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.nbytes), lambda _: None),
        ):
            one.losses()
        return max(made), sum(saved)

    (_, small), (_, middle), (largest, large) = map(sizes, (500, 1000, 2000))
    assert largest <= 16 * 2000
    assert large - middle == 2 * (middle - small) > 0


def test_dense_generators_that_cannot_fit_are_refused(monkeypatch):
    monkeypatch.setattr(families, "free_memory", lambda cuda: 8 << 30)
    with pytest.raises(UserError, match=r"needs 26\.8 GiB.*model\.generators=low_rank"):
        specimen("lie2", {"shape": (20_000,)}, generators="dense")
