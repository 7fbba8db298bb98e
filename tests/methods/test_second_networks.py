"""A method's second networks, against the same modules under plain torch."""

import pickle
import random
from copy import deepcopy

import numpy as np
import pytest
import torch
from methods.by_hand import LATENT, RATE, ROWS, member, rows, stack, trained
from torch import nn
from torch.nn import functional

from aebench import CPAAutoencoder, Objective, PerMember, UserError


class Moving(nn.Module):
    """A quantiser as it is often written: it assigns to its state, and leaves its loss in an attribute."""

    def __init__(self):
        super().__init__()
        self.book, self.usage = nn.Embedding(4, LATENT), torch.ones(4)
        self.book.weight.data.uniform_(-1, 1)
        self.gain = nn.Parameter(torch.rand(LATENT))

    def forward(self, z):
        hot = functional.one_hot(torch.cdist(z, self.book.weight).argmin(1), 4).to(z.dtype)
        chosen = hot @ self.book.weight.detach() * self.gain
        self.usage = 0.9 * self.usage + 0.1 * hot.sum(0)
        self.book.weight.data = self.book.weight.data + 0.1 * hot.T @ z.detach() / self.usage.unsqueeze(1)
        self.loss = (z - chosen).square().sum(1)
        return {"code": chosen, "nothing": None}


class Queue(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("keys", torch.randn(16, LATENT))
        self.register_buffer("end", torch.zeros((), dtype=torch.long))
        self.temperature = nn.Parameter(torch.tensor(1.0))

    def forward(self, z):
        logits = z @ self.unit_keys.T / self.temperature
        self.push(z)
        return logits.logsumexp(1)

    @property
    def unit_keys(self):
        return functional.normalize(self.keys, dim=1)

    @torch.no_grad()
    def push(self, z):
        self.keys[int(self.end) : int(self.end) + len(z)] = z
        self.end += len(z)


class Noise(nn.Linear):
    def forward(self, z):
        return super().forward(z) + torch.randn(len(z), 1) + random.random() + np.random.rand()


def mlp(*middle):
    return nn.Sequential(nn.Linear(LATENT, 4), *middle, nn.Linear(4, 2))


def tied():
    first, second = nn.Linear(LATENT, LATENT), nn.Linear(LATENT, LATENT)
    second.weight = first.weight
    return nn.Sequential(first, nn.Tanh(), second)


def size(values):
    return values.square().sum(-1)


def whole(module, z):
    return size(module(z))


def gradient_penalty(module, z):
    return size(torch.autograd.grad(module(z).sum(), z, create_graph=True)[0])


# How a module is made, and a term that can be computed with or without a member axis.
EXACT = {
    "mlp": (lambda: mlp(nn.LeakyReLU(0.2, inplace=True)), whole),
    "batch norm, twice": (lambda: mlp(nn.BatchNorm1d(4)), lambda m, z: size(m(z) - m(z.sin()))),
    "spectral norm": (lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(LATENT, 2)), whole),
    "a slice and an index": (lambda: mlp(nn.Tanh()), lambda m, z: size(m[2](m[:2](z)))),
    "a dictionary": (lambda: nn.ModuleDict({"a": mlp(), "b": mlp()}), lambda m, z: size(m.a(z) - m["b"](z))),
    "two inputs": (lambda: nn.Bilinear(LATENT, LATENT, 2), lambda m, z: size(m(z, input2=z.cos()))),
    "recurrent": (lambda: nn.GRU(1, 2, batch_first=True), lambda m, z: size(m(z[..., None])[0][..., -1, :])),
    "tied": (tied, whole),
    "a gradient penalty": (lambda: mlp(nn.Tanh()), gradient_penalty),
    "an embedding": (lambda: nn.Embedding(LATENT, LATENT), lambda m, z: size(m(z.argmax(-1)) - z)),
    "its weight": (lambda: nn.Embedding(4, LATENT), lambda m, z: size(z @ m.weight.mT)),
    "no tensors": (nn.CosineSimilarity, lambda m, z: m(z, z.exp())),
    "moving averages": (Moving, lambda m, z: size(m(z)["code"]) + m.loss),
    "a queue": (Queue, lambda m, z: m(z)),
}
RANDOM = {"dropout": (lambda: mlp(nn.Dropout(0.3)), whole), "noise": (lambda: Noise(LATENT, 2), whole)}


def method_with(make, term):
    class Mine(CPAAutoencoder):
        def __init__(self, net, lam: PerMember):
            super().__init__(net)
            self.lam, self.second = self.per_member(lam), make()

        def penalty(self, x):
            return self.lam * term(self.second, self.net.encode(x))

    return Mine


def plain(make, module, number):
    own = make().double()
    for name, tensor in module.state_dict().items():
        path, _, last = name.rpartition(".")
        getattr(own.get_submodule(path), last).data = tensor[number].clone()
    return own


@pytest.mark.parametrize("case", EXACT)
def test_each_member_trains_as_plain_torch_would(case):
    make, term = EXACT[case]
    method = stack(method_with(make, term), [0, 1], lam=[0.5, 2])
    net, second = stack(CPAAutoencoder, [1]).net, plain(make, method.second, 1)
    optimizer = torch.optim.Adam([*net.parameters(), *second.parameters()], RATE)
    for step, real in enumerate((ROWS, 4)):
        optimizer.zero_grad()
        code = net.encode(x := rows(step)[:, :real])
        (net.loss(code, x).mean() + 2 * term(second, code[0]).mean()).backward()
        optimizer.step()
    trained(method, (ROWS, 4))
    found = member(method.second.state_dict(), 1)
    torch.testing.assert_close({name: found[name] for name in second.state_dict()}, dict(second.state_dict()))
    torch.testing.assert_close(member(method.net.state_dict(), 1), member(net.state_dict(), 0))


@pytest.mark.parametrize("case", [*RANDOM, "moving averages"])
def test_a_member_has_its_own_seed_and_leaves_the_global_generators_alone(case):
    kind = method_with(*(EXACT | RANDOM)[case])
    torch.manual_seed(3)
    together = trained(stack(kind, [0, 1, 0], lam=[1, 1, 3]))
    assert torch.rand(1) == torch.rand(1, generator=torch.Generator().manual_seed(3))
    for number, (seed, lam) in enumerate([(0, 1), (1, 1), (0, 3)]):
        torch.testing.assert_close(member(together, number), member(trained(stack(kind, [seed], lam=lam)), 0))
    first, second, third = next(stack(kind, [0, 1, 0], lam=1).second.parameters())
    assert torch.equal(first, third) and not torch.equal(first, second)


class ByHand(nn.Module):
    def __init__(self, streams):
        super().__init__()
        self.weight, self.squash = nn.Parameter(streams.initial("w", (LATENT, 2), 1)), nn.Softmax(dim=2)

    def forward(self, z):
        return self.squash(z @ self.weight)


class Assorted(CPAAutoencoder):
    def __init__(self, net):
        super().__init__(net)
        self.heads = nn.ModuleList()
        self.heads.append(nn.Linear(net.latent, 1))
        nn.init.constant_(self.heads[0].bias, 7)
        self.teacher = deepcopy(self.heads[0]).requires_grad_(False)
        self.around = nn.Sequential(deepcopy(net.encoder), nn.Linear(net.latent, 2))
        self.by_hand, self.squash = ByHand(self.random), nn.Softmax(dim=2)
        self.drawn = torch.randn(self.random.members, 1, 2)

    def penalty(self, x):
        z = self.squash(self.net.encode(x))
        return size(self.heads[0](z) - self.teacher(2 * z) + self.by_hand(z) * self.drawn + self.around(x))


def test_what_a_constructor_does_to_its_modules_holds_and_those_stacked_by_hand_stay_so():
    method = stack(Assorted, [0, 1])
    assert method.heads[0].bias.tolist() == [[7], [7]] and isinstance(method.heads[0], nn.Linear)
    assert method.by_hand.weight.shape == (2, LATENT, 2)
    start = method.heads[0].weight.clone()
    together = trained(method)
    assert torch.equal(method.teacher.weight, start) and not torch.equal(method.heads[0].weight, start)
    torch.testing.assert_close(member(together, 1), member(trained(stack(Assorted, [1])), 0))


def test_a_copy_and_a_pickle_have_tensors_of_their_own():
    second, z = stack(method_with(mlp, whole), [0, 1], lam=1).second, rows(members=2)[..., :LATENT]
    wanted, copies = second(z), [deepcopy(second), pickle.loads(pickle.dumps(second))]
    nn.init.zeros_(second[1].weight)
    for copy in copies:
        torch.testing.assert_close(copy(z), wanted)


class Game(CPAAutoencoder):
    def __init__(self, net, ratio: PerMember, as_number):
        super().__init__(net)
        self.critic, self.ratio = mlp(), ratio[0] if as_number else self.per_member(ratio)

    def fool(self, batch):
        return self.loss(batch.x) - whole(self.critic, self.net.encode(batch.x))

    def judge(self, batch):
        return whole(self.critic, self.net.encode(batch.x))

    def objectives(self):
        return Objective(self.fool, self.net), Objective(self.judge, [self.critic], self.ratio)


@pytest.mark.parametrize("as_number", [True, False])
def test_each_objective_is_an_optimizer_of_its_own_modules_at_its_own_rate(as_number):
    method = stack(Game, [0, 1], ratio=[5, 5] if as_number else [0.1, 5], as_number=as_number)
    net, critic = stack(CPAAutoencoder, [1]).net, plain(mlp, method.critic, 1)
    players = torch.optim.Adam(net.parameters(), RATE), torch.optim.Adam(critic.parameters(), 5 * RATE)
    for step in range(3):
        x = rows(step)
        for optimizer in players:
            optimizer.zero_grad()
            score = whole(critic, (code := net.encode(x))[0])
            (net.loss(code, x) - score if optimizer is players[0] else score).mean().backward()
            optimizer.step()
    trained(method, [ROWS] * 3)
    torch.testing.assert_close(member(method.critic.state_dict(), 1), dict(critic.state_dict()))
    torch.testing.assert_close(member(method.net.state_dict(), 1), member(net.state_dict(), 0))


class Shuffling(nn.Linear):
    def __init__(self):
        super().__init__(LATENT, 2)
        self.signs = np.random.normal(size=LATENT).tolist()

    def forward(self, z):
        return super().forward(z * z.new_tensor(self.signs))


class Annealing(nn.Linear):
    calls = 0

    def forward(self, z):
        self.calls += 1
        return super().forward(z) * (self.calls > 500)


class Opaque(nn.Linear):
    def forward(self, z):
        return torch.distributions.Normal(super().forward(z), 1.0)


@pytest.mark.parametrize("seeds", [[0], [0, 1]])
@pytest.mark.parametrize(
    ("make", "term", "message"),
    [
        (Shuffling, whole, r"self.second depends on a random Python value \(signs\)"),
        (lambda: Annealing(LATENT, 2), whole, "self.second changes a Python value"),
        (lambda: nn.LazyLinear(2), whole, "lazy layer"),
        (lambda: Opaque(LATENT, 2), whole, "must give tensors"),
        (mlp, lambda m, z: m(z[0]), "member axis first"),
        (lambda: nn.Linear(9, 1), whole, "self.second fails on one member's part"),
    ],
)
def test_what_cannot_be_stacked_is_refused_by_name(seeds, make, term, message):
    with pytest.raises(UserError, match=message):
        trained(stack(method_with(make, term), seeds, lam=1))


class Late(CPAAutoencoder):
    def grow(self):
        self.twin = deepcopy(self.net)
        self.critic = mlp()


def test_a_plain_module_that_is_made_after_the_constructor_is_refused():
    with pytest.raises(UserError, match=r"self\.critic .* constructor"):
        stack(Late).grow()


@pytest.mark.parametrize("options", [{"trains": nn.ReLU()}, {"trains": "net"}, {"lr_scale": -1}])
def test_an_objective_refuses_what_it_cannot_use(options):
    with pytest.raises(UserError, match="Objective"):
        Objective(lambda batch: batch.x, **options)
