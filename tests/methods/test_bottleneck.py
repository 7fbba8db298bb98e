"""A method's bottleneck is part of the model in training, in scoring and once it is loaded."""

import pickle
import sys
from argparse import Namespace

import numpy as np
import pytest
import torch
from methods.by_hand import LATENT, batch, member, rows, stack, trained
from torch import nn
from training.trials import CLASSIFY, assert_same, clusters, loaded, plan, save, train

from aebench import AutoencoderTransformer, CPAAutoencoder, UserError
from aebench.inference.export import export
from aebench.methods.unscored import unscored_change
from aebench.methods.vae import Variational
from aebench.methods.vq import Quantised
from aebench.methods.wae import Wasserstein
from aebench.nets.step import steady
from aebench.training.assemble import load_method
from aebench.training.weights import Weights

X, Y = clusters()
VQ = "model=vq model.entries=4"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return save(tmp_path_factory.mktemp("rows") / "rows.npz", X, Y)


class Squashed(CPAAutoencoder):
    """Its bottleneck has a module and state, and applying it twice would show."""

    def __init__(self, net):
        super().__init__(net)
        self.mix, self.calls = nn.Linear(net.latent, net.latent), torch.zeros(self.random.members)
        self.alias = net.encoder

    def bottleneck(self, code):
        if self.training:
            self.calls += 1
        return self.mix(code).tanh()


class Explicit(Squashed):
    def loss(self, x):
        return self.net.loss(self.bottleneck(self.net.encode(x)), x)


class Implicit(Squashed):
    def loss(self, x):
        return (self.net.decode(self.net.encode(x)) - x).square().sum(-1)


@pytest.mark.parametrize("kind", [Squashed, Explicit, Implicit])
def test_the_decoder_gets_it_once_however_the_loss_is_written(kind):
    method, plain, x = stack(kind), stack(CPAAutoencoder).net, rows()
    code = (plain.encode(x) @ method.mix.weight.mT + method.mix.bias).tanh()
    torch.testing.assert_close(method.loss(x), plain.loss(code, x))
    assert method.calls == 1
    with steady(method.net):
        torch.testing.assert_close((method.net(x), method.net.code(x)), (plain.decode(code), code))
    assert method.calls == 1 and method.training
    used = method.as_used().eval()
    torch.testing.assert_close((used.encode(x), used.decode(code.clone())), (code, plain.decode(code)))


def test_vq_against_the_papers_equations():
    method = stack(Quantised, [0, 1], lam=[0.1, 0.7], decay=[0.5, 0.9], entries=4, parts=1)
    method.book.copy_(rows(9, 2, 4)[..., :LATENT] / 3)
    net, book = stack(CPAAutoencoder, [1]).net, method.book[1].clone()
    optimizer, counts, sums = torch.optim.SGD(net.parameters(), 0.02, 0.9), torch.zeros(4).double(), 0 * book
    for step, real in enumerate((6, 6, 4)):
        code = net.encode(x := rows(step)[:, :real])
        picks = torch.cdist(code[0], book).argmin(1)
        nearest = book[picks].unsqueeze(0).requires_grad_()
        (passed_on,) = torch.autograd.grad(error := net.loss(nearest, x).mean(), nearest, retain_graph=True)
        optimizer.zero_grad()
        (
            error + (passed_on * code).sum() + 0.7 * (code - nearest.detach()).square().sum(-1).mean()
        ).backward()
        optimizer.step()
        counts = 0.9 * counts + 0.1 * picks.bincount(minlength=4)
        sums = (0.9 * sums).index_add(0, picks, 0.1 * code[0].detach())
        book = torch.where(counts[:, None] > 0, sums / counts[:, None], book)
    trained(method, name="sgd")
    assert len(picks.unique()) > 1
    torch.testing.assert_close(method.book[1], book)
    torch.testing.assert_close(member(method.net.state_dict(), 1), member(net.state_dict(), 0))


@pytest.mark.slow
def test_what_is_loaded_and_exported_is_what_was_scored(data, tmp_path):
    (trial,) = plan(data, f"{VQ} data.test_path={data.split()[1].partition('=')[2]} metrics=[knn]")
    ((record, weights),) = train([trial])
    weights.save(tmp_path / "weights.npz")
    model = loaded(weights := Weights.load(tmp_path / "weights.npz")).requires_grad_(False)
    assert ((model(X).numpy() - X) ** 2).mean() == pytest.approx(record.test_error)
    book = load_method(record, weights).book[0]
    assert 1 < len(model.encode(X).unique(dim=0)) <= 4
    assert (model.encode(X).unsqueeze(1) == book).all(2).any(1).all()
    torch.testing.assert_close(model.decode(model.encode(X)), model(X))
    wanted = model(X)
    export(model, tmp_path / "vq.pt2", Namespace(code=False, unprojected=False))
    found = torch.export.load(tmp_path / "vq.pt2").module()(torch.from_numpy(X))
    torch.testing.assert_close(found, wanted)


@pytest.mark.parametrize(
    "task",
    [CLASSIFY, "task=imputation trainer.max_steps=4", "task=anomaly trainer.max_steps=4 data.normal=0"],
)
def test_every_task_uses_it_and_no_member_depends_on_another(data, task):
    trials = plan(data, f"{VQ} {task} model.decay=0.5,0.9")
    together = train(trials)
    assert_same(together[1], train(trials[1:])[0])
    model = loaded(together[1][1])
    net = model.members[0].net if "anomaly" in task else model.net
    assert len(net(rows(count=40).repeat(1, 1, 2)[..., :8])[0].round(decimals=9).unique(dim=0)) <= 4
    if task == CLASSIFY:
        assert len(model.encode(X).unique(dim=0)) <= 4


@pytest.mark.slow
def test_a_users_bottleneck_is_saved_and_needs_its_code(data, tmp_path, monkeypatch):
    ((_, weights),) = train(plan(data, f"model=ae model._target_={__name__}.Squashed"))
    weights.save(tmp_path / "weights.npz")
    model = loaded(Weights.load(tmp_path / "weights.npz")).requires_grad_(False)
    assert model.encode(X).abs().max() < 1
    torch.testing.assert_close(model(X), model.decode(model.encode(X)))
    assert "Wrote" in export(model, tmp_path / "mine.pt2", Namespace(code=True, unprojected=False))
    monkeypatch.delattr(sys.modules[__name__], "Squashed")
    with pytest.raises(UserError, match=r"Squashed, whose bottleneck .* config_dir"):
        loaded(weights)


def test_a_transformer_with_one_can_be_pickled():
    transformer = AutoencoderTransformer(Squashed, latent=2, max_epochs=1).fit(X)
    codes = transformer.transform(X)
    assert abs(codes).max() < 1
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(transformer)).transform(X), codes)


def changing(change):
    class Mine(CPAAutoencoder):
        def loss(self, x):
            return self.net.loss(change(self, self.net.encode(x)), x)

    return Mine


def noise(method, code):
    return method.random.normal("noise", code.shape[1:])


@pytest.mark.parametrize(
    ("kind", "settings", "warned"),
    [
        (changing(lambda _, z: z + (z.round() - z).detach()), {}, True),
        (changing(lambda _, z: z / z.norm(dim=-1, keepdim=True)), {}, True),
        (changing(lambda m, z: torch.eye(LATENT).double()[(z + noise(m, z)).argmax(-1)]), {}, True),
        (changing(lambda m, z: z + noise(m, z)), {}, False),
        (changing(lambda _, z: z.clone()), {}, False),
        (type("Mine", (Variational,), {"__module__": __name__}), {"beta": 1}, False),
        (type("Mine", (Wasserstein,), {"__module__": __name__}), {"lam": 1}, False),
        (Squashed, {}, False),
    ],
)
def test_a_change_of_the_code_that_only_the_loss_makes_is_warned_of(kind, settings, warned):
    assert ("bottleneck" in (unscored_change(stack(kind, **settings), batch()) or "")) == warned


class Pair(CPAAutoencoder):
    def bottleneck(self, code):
        return code, code.sum()


class Assigned(CPAAutoencoder):
    def __init__(self, net):
        super().__init__(net)
        self.bottleneck = nn.Tanh()


@pytest.mark.parametrize(("kind", "message"), [(Pair, "gives a tuple"), (Assigned, "another name")])
def test_a_wrong_bottleneck_is_refused(kind, message):
    with pytest.raises(UserError, match=message):
        trained(stack(kind))


def test_projected_codes_are_refused(data):
    with pytest.raises(UserError, match="off the bottleneck"):
        train(plan(data, f"{VQ} net.project=2"))
