"""A user's module in a stack, against the same module run by plain torch."""

import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from methods.oracles import jacobian
from nets import own_networks as own
from torch import nn
from torch.utils.checkpoint import checkpoint

from aebench import CPAAutoencoder, UserError
from aebench.cpa.jacobians import jacobian as jacobian_of
from aebench.cpa.jacobians import jacobian_in
from aebench.cpa.partition import Plane, partition
from aebench.cpa.regions import cross
from aebench.cpa.unroll import with_regions
from aebench.datamodules.loader import Batch
from aebench.methods.cae import Contractive
from aebench.methods.untouched import require_trained
from aebench.nets.build import build_autoencoder
from aebench.nets.own_checks import check_calls
from aebench.nets.step import training_on
from aebench.nets.streams import Streams

SHAPE, CPU = (2, 4), torch.device("cpu")
STACKED = [own.Residual, own.Normed, own.Piecewise, own.Convolutional, own.Tied]
ONE_BY_ONE = [own.Recurrent, own.Jittery, own.Spectral, own.Attending]
each_network = pytest.mark.parametrize("kind", STACKED + ONE_BY_ONE)


def build(kind, keys=(0,), **options):
    streams = Streams(keys)
    net = build_autoencoder(streams, SHAPE, _target_=kind, **{"latent": 3} | options)
    streams.to(CPU, torch.float64)
    return net.double()


def rows(members=1, count=5, width=8):
    draw = torch.randn(count, width, generator=torch.Generator().manual_seed(1), dtype=torch.float64)
    return draw.repeat(members, 1, 1)


def halves(net):
    return [net.encoder.layers[0], net.decoder.layers[0]]


def plain(kind, net, member):
    """The user's own module, with one member's weights."""
    module = kind(SHAPE, 3).double().eval()
    state = {name.partition(".module.")[2]: tensor[member] for name, tensor in net.state_dict().items()}
    module.load_state_dict(state)
    return module


def trained(net, real):
    """The state after steps on batches with so many `real` rows a member."""
    method = Contractive(net, [0.1] * len(real))
    method.place(CPU, torch.float64)
    method.use_optimizer([0.01] * len(real), "sgd")
    weight = (torch.arange(5) < torch.tensor(real)[:, None]).double()
    for _ in range(2):
        method.train().training_step(Batch(rows(len(real)), None, weight / weight.sum(1, keepdim=True)))
    return net.state_dict()


@each_network
def test_what_can_be_stacked_is(kind):
    assert all(half.vectorised == (kind in STACKED) for half in halves(build(kind)))


@pytest.mark.parametrize("kind", [own.Residual, own.Normed, own.Spectral, own.Attending])
def test_a_member_is_the_users_module(kind):
    net = build(kind, [0, 1])
    trained(net, [5, 3])
    for member in (0, 1):
        module = plain(kind, net, member)
        wanted = module.decoder(module.encoder(rows()[0].view(-1, *SHAPE))).flatten(1)
        torch.testing.assert_close(net.eval()(rows(2))[member], wanted)


@each_network
def test_training_depends_neither_on_mates_nor_on_stacking_and_leaves_global_randomness_alone(kind):
    torch.manual_seed(5), random.seed(5), np.random.seed(5)
    together = trained(build(kind, [0, 1, 0]), [5, 3, 1])
    after = torch.rand(1), random.random(), np.random.rand()
    torch.manual_seed(5), random.seed(5), np.random.seed(5)
    assert after == (torch.rand(1), random.random(), np.random.rand())
    for member, (key, real) in enumerate([(0, 5), (1, 3), (0, 1)]):
        alone = build(kind, [key])
        for half in halves(alone):
            half.vectorised = False
        wanted = trained(alone, [real])
        torch.testing.assert_close({name: t[member, None] for name, t in together.items()}, wanted)
    assert not any(torch.equal(t[0], t[1]) for t in together.values() if t.ndim > 2)


@pytest.mark.parametrize("kind", [own.Residual, own.Jittery, own.Recurrent])
def test_noise_follows_the_seed_and_the_step(kind):
    net = build(kind, [0, 0, 1])
    net.load_state_dict({name: t[[0, 0, 0]] for name, t in net.state_dict().items()})
    first, second = net.encode(rows(3, 50)), net.encode(rows(3, 50))
    torch.testing.assert_close(first[0], first[1])
    assert not torch.allclose(first[0], first[2]) and not torch.allclose(first, second)


def test_dropout_has_its_rate_and_keeps_the_mean():
    class Dropping(own.Around):
        def __init__(self, shape, latent):
            super().__init__(shape, latent)
            self.encoder = nn.Sequential(nn.Flatten(), nn.Dropout(0.25, inplace=True))

        def middle(self, width):
            return nn.Identity()

    x = torch.ones(1, 2000, 8).double()
    code = build(Dropping, latent=8).encode(x)
    assert code.unique().tolist() == pytest.approx([0, 4 / 3]) and x.eq(1).all()
    assert code.mean().item() == pytest.approx(1, abs=0.02)


def test_batch_norm_sees_each_real_row_once():
    net = build(own.Normed)
    module, x = plain(own.Normed, net, 0).train(), rows()
    with training_on(torch.tensor([[1, 1, 1, 0, 0]]).double() / 3):
        jacobian_of(net.encoder, x + 9), jacobian_of(net.decoder, x[..., :3])
        found = net(x)[0, :3]
        net(x * 100)
    wanted = module.decoder(module.encoder(x[0, :3].view(-1, *SHAPE))).flatten(1)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(plain(own.Normed, net, 0).state_dict(), module.state_dict())
    gradient = torch.autograd.grad(found.sin().sum(), list(net.parameters()))
    oracle = torch.autograd.grad(wanted.sin().sum(), list(module.parameters()))
    torch.testing.assert_close([g[0] for g in gradient], list(oracle))


@each_network
@pytest.mark.parametrize("half", ["encoder", "decoder"])
def test_slopes_and_their_gradients(kind, half):
    chain = getattr(build(kind), half)
    x = rows(count=2, width=chain.inputs)
    found = jacobian_of(chain, x).matrix()  # in training mode, and yet of the network that is scored
    chain.eval()
    steps = 1e-6 * torch.eye(chain.inputs).double()
    wanted = torch.stack([chain(x + step) - chain(x - step) for step in steps], -1) / 2e-6
    torch.testing.assert_close(found, wanted.mT if half == "decoder" else wanted, atol=1e-7, rtol=1e-6)
    with torch.inference_mode():
        torch.testing.assert_close(jacobian_of(chain, x.clone()).matrix(), found)

    weights = list(chain.parameters())
    gradient = torch.autograd.grad(found.square().sum(), weights, materialize_grads=True)
    ends = []
    for size in (1e-7, -2e-7):
        for weight, part in zip(weights, gradient, strict=True):
            weight.data += size * part.sign()
        ends.append(jacobian_of(chain, x).norm2().sum().item())
    assert (ends[0] - ends[1]) / 2e-7 == pytest.approx(sum(g.abs().sum() for g in gradient).item(), rel=1e-5)


class Pooled(nn.Module):
    def __init__(self, shape, latent):
        super().__init__()
        self.gain = nn.Parameter(torch.randn(latent))
        self.down = nn.Sequential(
            nn.Conv1d(2, 3, 3, padding=2, dilation=2),
            nn.ReLU(),
            nn.MaxPool1d(2),
            nn.Flatten(),
            nn.Linear(6, latent),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(latent, 8), nn.Unflatten(1, (2, 4)), nn.LeakyReLU(0.2, inplace=True)),
            *(nn.AvgPool1d(2), nn.ConvTranspose1d(2, 2, 2, 2)),
        )

    def encoder(self, x):
        return self.down(x * self.gain.abs().mean()).abs()


@pytest.mark.parametrize("kind", [own.Piecewise, own.Normed, Pooled])
@pytest.mark.parametrize("half", ["encoder", "decoder"])
def test_regions_of_a_piecewise_affine_module(kind, half):
    whole = getattr(build(kind).eval(), half)
    chain, x = with_regions(whole, "This"), rows(count=3, width=whole.inputs)
    torch.testing.assert_close(chain(x), whole(x))
    direction = x.roll(1, 1) - x
    crossing = cross(chain, x, direction)
    here = torch.stack([jacobian(whole, row) for row in x[0]])
    torch.testing.assert_close(jacobian_in(chain, crossing.here, x).matrix()[0].mT, here)
    assert crossing.distance.isfinite().all()
    before, after = (x + share * crossing.distance[..., None] * direction for share in (0.999999, 1.000001))
    torch.testing.assert_close(torch.stack([jacobian(whole, row) for row in before[0]]), here)
    beyond = torch.stack([jacobian(whole, row) for row in after[0]])
    if kind is not Pooled:  # where a ReLU that wakes also wins its window
        torch.testing.assert_close(jacobian_in(chain, crossing.beyond, x).matrix()[0].mT, beyond)

    regions = partition([chain], Plane.through(x[0]), ((-2, 2), (-2, 2)))
    a, b = regions.affine_maps()
    assert len(regions) > 5 and regions.areas.sum() == pytest.approx(16)
    for polygon, slopes, offset in zip(regions.polygons, a, b, strict=True):
        torch.testing.assert_close(polygon @ slopes.T + offset, whole(regions.lift(polygon)[None])[0])


class Clamped(own.Around):
    def middle(self, width):
        return nn.ReLU6()


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (own.Residual, r"layer encoder.2.body.0 \(LayerNorm\)"),
        (own.Recurrent, r"layer read \(GRU\)"),
        (own.Jittery, r"tanh in layer encoder.2 \(Jitter\)"),
        (Clamped, r"layer encoder.2 \(ReLU6\)"),
    ],
)
def test_other_modules_have_no_regions_and_the_layer_is_named(kind, name):
    with pytest.raises(UserError, match=f"This needs a piecewise-affine network, but .*{name}"):
        with_regions(build(kind).encoder, "This")


def test_a_copy_has_weights_of_its_own():
    net = build(own.Tied)
    copy, wanted = deepcopy(net).float(), net(rows())
    for parameter in net.parameters():
        parameter.data.zero_()
    torch.testing.assert_close(copy(rows().float()), wanted.float())


class Recomputed(own.Residual):
    def middle(self, width):
        layer = nn.Sequential(nn.Linear(width, width), nn.Tanh())
        outer = nn.Sequential(layer)
        outer.forward = lambda x: checkpoint(layer, x, use_reentrant=False)
        return outer


def spoilt(**parts):
    def make(shape, latent):
        module = own.Residual(shape, latent)
        for name, part in parts.items():
            delattr(module, name)
            if part is not None:
                setattr(module, name, part)
        return module

    return make


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (spoilt(encoder=None), {}, "has no encoder"),
        (spoilt(decoder=None), {}, "has no decoder"),
        (spoilt(encoder=nn.Flatten()), {}, r"encoder .* \(7, 3\), as net.latent is 3.* gives \(7, 8\)"),
        (spoilt(encoder=nn.Linear(8, 3)), {}, r"encoder .* fails on 7 rows, of the shape \(7, 2, 4\)"),
        (spoilt(encoder=nn.GRU(4, 3)), {}, "It gives a tuple"),
        (spoilt(decoder=nn.Sequential(nn.Linear(3, 8), nn.Unflatten(1, (4, 2)))), {}, r"gives \(7, 4, 2\)"),
        (spoilt(encoder=lambda x: x[:, 0, :3].cumsum(0)), {}, "mixes the rows"),
        (spoilt(encoder=lambda x: nn.functional.dropout(x[:, 0, :3])), {}, "another result each time"),
        (spoilt(encoder=lambda x: x[:, 0, :3], decoder=lambda z: z), {}, "no parameter to train"),
        (Recomputed, {}, "runs again in the backward pass"),
        (own.Residual, {"depth": 2}, "cannot be built.*depth"),
        (own.Residual, {"latent": 0}, "net.latent must be"),
        ("nowhere.Net", {}, "Cannot import nowhere.Net"),
        ("builtins.dict", {}, "must be a subclass of nn.Module"),
    ],
)
def test_a_wrong_module_is_refused_before_training(target, options, message):
    with pytest.raises(UserError, match=message):
        build(target, **options)


class Impostor(CPAAutoencoder):
    def __init__(self, net):
        super().__init__(net)
        self.mine = deepcopy(net)

    def loss(self, x):
        return self.mine.loss(self.mine.encode(x), x)


class OwnDecoder(Impostor):
    def loss(self, x):
        return self.mine.loss(self.net.encode(x), x)


class Teacher(Impostor):
    def on_train_epoch_end(self):
        self.net.load_state_dict(self.mine.state_dict())


def test_a_method_must_train_what_is_scored():
    batch = Batch(rows(), None, torch.ones(1, 5).double())
    with pytest.raises(UserError, match=r"trains self\.mine, and leaves the encoder and the decoder of"):
        require_trained(Impostor(build(own.Residual)), batch)
    with pytest.raises(UserError, match="leaves the decoder of"):
        require_trained(OwnDecoder(build(own.Residual)), batch)
    require_trained(OwnDecoder(build(own.Residual)), batch, ["encoder"])
    require_trained(Teacher(build(own.Residual)), batch)


class Shuffled(own.Residual):
    def __init__(self, shape, latent):
        super().__init__(shape, latent)
        self.order = list(np.random.permutation(4))
        self.encoder.register_forward_pre_hook(lambda _, rows: rows[0][..., self.order])


class Annealed(nn.Module):
    def __init__(self, effect):
        super().__init__()
        self.effect, self.calls = effect, 0

    def forward(self, x):
        self.calls += self.training
        return x * self.effect(self.calls, self.training)


def annealed(effect):
    return type("Annealing", (own.Around,), {"middle": lambda self, width: Annealed(effect)})


def test_a_random_python_value_is_refused_by_name():
    with pytest.raises(UserError, match=r"Shuffled depends on a random Python value \(order\)"):
        build(Shuffled)


@pytest.mark.parametrize(
    "effect", [lambda n, _: 0.999**n, lambda n, _: 1 + (n > 5000), lambda n, training: 1 + training / (n + 1)]
)
def test_a_python_value_that_is_annealed_is_refused_by_name(effect):
    with pytest.raises(UserError, match=r"changes a Python value as it runs \(encoder.2.calls"):
        check_calls(build(annealed(effect)))


def test_a_count_with_no_effect_and_the_state_in_buffers_are_let_be():
    for kind in (annealed(lambda *_: 2), own.Normed, own.Spectral, own.Jittery, own.Tied):
        check_calls(build(kind))


def test_tensors_that_a_module_makes_are_on_the_stacks_device():
    net = build(own.Recurrent).to("meta").eval()
    assert net(rows().to("meta")).is_meta
