"""What a method sees of a batch, and how its steps are damped, in every engine."""

from dataclasses import replace

import pytest
import torch
from methods.by_hand import RATE, ROWS, batch, member, rows, stack, trained
from torch import nn
from torch.nn import functional
from training.trials import assert_same, clusters, plan, save, train

from aebench import CPAAutoencoder, UserError
from aebench.engine import library
from aebench.methods.aae import Adversarial
from aebench.methods.sparse import Sparse
from aebench.methods.wae import Wasserstein
from aebench.runner.stacking import make_stacks
from aebench.training.loop import Runtime

needs_kernels = pytest.mark.skipif(not library.best(), reason="the kernels are not built")
ENGINES = ["eager", pytest.param("replay", marks=needs_kernels)]
FLOAT32 = "trainer.precision=32-true"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    file = tmp_path_factory.mktemp("rows") / "rows.npz"
    return save(file, *clusters()).replace("batch_size=8", "batch_size=7")  # the last batch is padded


def mine(kind):
    return f"model=ae model._target_={__name__}.{kind.__name__}"


class Counting(CPAAutoencoder):
    """Adds up the rows and the labels that it is shown."""

    def __init__(self, net):
        super().__init__(net)
        self.seen = torch.zeros(self.random.members, 2)

    def penalty(self, x):
        self.seen += torch.stack([torch.ones_like(x[..., 0]), self.labels.to(x)], -1).sum(1)


@pytest.mark.parametrize("engine", ENGINES)
def test_a_users_method_sees_each_training_row_and_its_label_once_an_epoch(data, engine):
    trials = plan(data, f"{mine(Counting)} {FLOAT32} last_epoch=true seed=0,1")
    for record, weights in train(trials, Runtime(engine=engine)):
        count, ones = weights.tensors["method.seen"][0].tolist()
        assert record.dataset.train % 7 and count == 4 * record.dataset.train
        assert ones == pytest.approx(count / 2, abs=2)


def test_labels_that_do_not_exist_are_an_error():
    method = stack(Counting)
    method.use_optimizer([RATE])
    with pytest.raises(UserError, match=r"data\.label"):
        method.training_step(batch()._replace(y=None))


def test_prepare_is_given_the_training_rows_alone(data):
    given = []

    class Curious(CPAAutoencoder):
        def prepare(self, rows):
            given.extend([rows, rows.sample(1000)[0].unique(dim=0)])

    (trial,) = plan(data)
    train([replace(trial, config=trial.config.changed({"model._target_": Curious}))])
    assert not hasattr(given[0], "part") and not hasattr(given[0], "dataset")
    assert len(given[1]) == trial.dataset.train


@pytest.mark.parametrize(
    ("kind", "settings"), [(Wasserstein, {"lam": 3}), (Sparse, {"lam": 3, "form": "kl", "rate": 0.1})]
)
def test_our_terms_over_a_batch_are_those_of_its_real_rows(kind, settings):
    method, short = stack(kind, **settings), stack(kind, **settings)
    method.use_optimizer([RATE])
    with short.random.cut(4, ROWS):
        wanted = short.loss(rows()[:, :4]).mean()
    found = method.learn_from(batch(real=4), method.optimizer.descend, 4)
    torch.testing.assert_close(found.values[:, 0].sum(), wanted.detach())
    assert all(tensor.isfinite().all() for tensor in trained(method).values())


@pytest.mark.parametrize(("method", "sizes"), [("model=dae", 1), ("model=wae", 2), (mine(Counting), 2)])
def test_only_folds_of_one_size_share_a_stack_that_mixes_rows(data, method, sizes):
    trials = plan(data, f"{method} folds=3")
    assert len({trial.dataset.train for trial in trials}) == 2
    assert len(make_stacks(trials, {trial.id for trial in trials}, None, 2**32, False)) == sizes


class Noisy(CPAAutoencoder):
    def corrupt(self, x):
        return x + self.random.normal("noise", x.shape[1:])


class Padded(Noisy):
    mixes_rows = False


def test_leaving_out_the_padding_changes_no_draw_of_a_real_row(data):
    (cut,), (padded,) = (train(plan(data, f"{mine(kind)} net.dropout=0.2")) for kind in (Noisy, Padded))
    torch.testing.assert_close(cut[1].tensors, padded[1].tensors)


def test_warm_up_and_clipping_are_torchs_own_for_each_member():
    method, net = stack(Padded, [0, 1]), stack(Padded, [1])
    optimizer = torch.optim.SGD(net.parameters(), RATE, 0.9)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 2.5))
    for step in range(4):
        optimizer.zero_grad()
        net.loss(rows(step)).mean().backward()
        assert nn.utils.clip_grad_norm_(net.parameters(), 0.5) > 0.5
        optimizer.step(), schedule.step()
    found = trained(method, [ROWS] * 4, name="sgd", warmup=[0, 2.5], clip=[None, 0.5])
    torch.testing.assert_close(member(found, 1), member(net.state_dict(), 0))
    torch.testing.assert_close(member(found, 0), member(trained(stack(Padded), [ROWS] * 4, name="sgd"), 0))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("method", ["aae", "vq"])
def test_damped_members_share_a_stack_and_train_as_they_do_alone_and_eagerly(data, method, engine, caplog):
    keys = "optimizer.name=sgd optimizer.warmup=0,0.5 optimizer.clip=null,0.3"
    keys += " model.entries=16" * (method == "vq")  # more entries than rows would start as ties
    trials = plan(data, f"model={method} {FLOAT32} {keys}")
    assert len(make_stacks(trials, {trial.id for trial in trials}, None, 2**32, False)) == 1
    together = train(trials, Runtime(engine=engine))
    assert len({record.val_error for record, _ in together}) == 4 and "eager" not in caplog.text
    assert_same(together[3], train(trials[3:], Runtime(engine="eager"))[0], 1e-3)


def test_aae_is_the_game_of_two_optimizers():
    method = stack(Adversarial, [0, 1], lam=[0.1, 2], critic_rate=[1, 3], width=4)
    own = stack(Adversarial, [1], lam=2, critic_rate=3, width=4)
    layers = [(layer.weight, layer.bias) for layer in own.critic if isinstance(layer, nn.Linear)]

    def cross_entropy(z, is_draw):
        for weight, bias in layers:
            z = (logits := functional.linear(z, weight[0], bias[0])).relu()
        return functional.binary_cross_entropy(logits.sigmoid(), torch.full_like(logits, is_draw))

    players = (
        torch.optim.Adam(own.net.parameters(), RATE),
        torch.optim.Adam(own.critic.parameters(), 3 * RATE),
    )
    for step in range(3):
        code, draws = own.net.encode(x := rows(step)), own.random.normal("prior", (ROWS, own.net.latent))
        players[0].zero_grad()
        (own.net.loss(code, x).mean() + 2 * cross_entropy(code, 1)).backward()
        players[0].step(), players[1].zero_grad()
        (cross_entropy(code.detach(), 0) + cross_entropy(draws, 1)).backward()
        players[1].step()
    torch.testing.assert_close(member(trained(method, [ROWS] * 3), 1), member(own.state_dict(), 0))


@pytest.mark.parametrize("engine", ENGINES)
def test_aae_with_no_weight_is_ae(data, engine):
    ((_, aae),), ((_, ae),) = (
        train(plan(data, f"{model} {FLOAT32} net.dropout=0.1"), Runtime(engine=engine))
        for model in ("model=aae model.lam=0", "model=ae")
    )
    torch.testing.assert_close(aae.under("method.net."), ae.under("method.net."), rtol=1e-4, atol=1e-5)
