"""Replayed training against eager training."""

import random
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from methods.oracles import NETS, subject
from training.trials import CLASSIFY, assert_same, clusters, plan, save, train

from aebench.engine import library, replay
from aebench.engine.replay import choose
from aebench.methods.base import CPAAutoencoder
from aebench.methods.trainer import Unstackable
from aebench.runner.engines import describe_engines
from aebench.runner.stacking import make_stacks
from aebench.sweep.single import single_trial
from aebench.testing import replaying
from aebench.testing.fixture import Candidate
from aebench.training.loop import Runtime

pytestmark = pytest.mark.skipif(not library.best(), reason="the kernels are not built")
SINGLE = "trainer.precision=32-true"
COVERED = ["ae", "ae_wd", "dae", "ddae_com", "ddae_sep", "orbit", "cae", "cae_h", "lie1", "lie2"]


@pytest.fixture
def data(tmp_path):
    return save(tmp_path / "rows.npz", *clusters())


def interrupt(share):
    if share > 0.6:
        raise RuntimeError("interrupted")


def chosen(of, engine="auto", lightning=None, dtype=torch.float32):
    trio = of.trio(dtype)
    trio.method.use_optimizer([0.01] * 3)
    return choose(trio.method, trio.batch, engine, lightning or {}, cuda=False)


@pytest.mark.parametrize("method", COVERED)
def test_the_main_methods_run_wholly_in_the_kernels(method):
    for net in ("relu", "tied_linear_path", "sigmoid_output"):
        found, words = chosen(subject(method, NETS[net]))
        assert words == f"replayed in {library.best().name} kernels" and not found.recording.runner.in_torch


@pytest.mark.parametrize("net", ["leaky_relu", "abs", "tanh", "one_layer_sigmoid", "gelu", "silu", "wide"])
def test_slopes_replay_on_every_dense_network(net):
    of = subject("cae_h", NETS[net])
    assert not chosen(of)[0].recording.runner.in_torch
    replaying.replay_equals_eager(of)


@pytest.mark.parametrize(
    "overrides",
    [
        "model=dae model.noise=0.1,1 folds=4 fold=0,3 optimizer.schedule=cosine track_test=true",
        "model=cae optimizer.lr=0.003,0.2 seed=0,1 patience=1 trainer.max_epochs=8",
        "model=ksparse +net.dropout=0.2 optimizer.name=adamw optimizer.weight_decay=0.3",
        "model=dae metric=nmse",
        "task=imputation model=dae",
        "task=imputation model=masked seed=0,1",
        "model=orbit data.kind=series trainer.max_steps=24",
        "model=ae optimizer.name=sgd optimizer.lr=0.001,1e30",
        f"{CLASSIFY} model=ddae_sep seed=0,1",
        f"{CLASSIFY} model=cae probe=true",
    ],
)
def test_a_whole_trial_ends_as_it_does_eagerly(data, overrides, monkeypatch):
    trials = plan(data, f"{SINGLE} {overrides}")
    eager = train(trials, Runtime(engine="eager"))
    monkeypatch.setattr(replay, "HELD_VALUES", 1500)  # so that an epoch is replayed in several stretches
    for (found, weights), (wanted, others) in zip(train(trials), eager, strict=True):
        assert (found.status, found.epochs, found.best_epoch) == (
            wanted.status,
            wanted.epochs,
            wanted.best_epoch,
        )
        assert (found.test_error or 0) == pytest.approx(wanted.test_error or 0, rel=1e-3)
        for name, curve in wanted.curves.items():
            assert found.curves[name][1:] == pytest.approx(curve[1:], rel=1e-3)
        torch.testing.assert_close(weights.tensors, others.tensors, rtol=1e-3, atol=1e-3)


def test_a_replayed_member_gets_the_very_same_weights_alone_on_any_threads_and_resumed(data, tmp_path):
    trials = plan(
        data, f"{SINGLE} model=ddae_com model.noise=0.1,1 seed=0,1 optimizer.lr=0.01,0.1 patience=1"
    )
    together = train(trials)

    with pytest.raises(RuntimeError, match="interrupted"):
        train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0, on_progress=interrupt))
    threads = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        resumed = train(trials, Runtime(checkpoints=tmp_path))
    finally:
        torch.set_num_threads(threads)
    for found, wanted in [*zip(resumed, together, strict=True), (train(trials[-1:])[0], together[-1])]:
        assert_same(found, wanted, tolerance=1e-4)
        torch.testing.assert_close(found[1].tensors, wanted[1].tensors, rtol=0, atol=0)


def test_a_lone_trials_metric_is_replayed_alike_after_a_resumption(data, tmp_path):
    trials = plan(data, f"{SINGLE} model=dae")
    with pytest.raises(RuntimeError, match="interrupted"):
        train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0, on_progress=interrupt))
    assert_same(train(trials, Runtime(checkpoints=tmp_path))[0], train(trials)[0], tolerance=0)


@pytest.mark.parametrize("method", ["dae", "cae"])
def test_a_users_network_with_layer_norm_and_dropout_is_replayed(method):
    of = Candidate(
        single_trial(method, {}, {"net": "residual"}, Path(__file__).parents[2] / "benchmarks"), (1, 10)
    )
    assert chosen(of, "replay")[0] and (method == "cae" or not chosen(of)[0].recording.runner.in_torch)
    replaying.replay_equals_eager(of)


def test_the_plan_names_each_methods_engine(data):
    trials = plan(data, f"{SINGLE} model=pca,ae,dae,geometric")
    stacks = make_stacks(trials, {trial.id for trial in trials}, None, 1 << 30, cuda=False)
    eager, replayed = sorted(describe_engines(stacks, "auto", cuda=False), reverse=True)
    assert replayed == f"Engine for ae, dae: replayed in {library.best().name} kernels."
    assert eager.startswith("Engine for geometric: eager, because") and "cholesky" in eager
    assert "as a CUDA graph" in describe_engines(stacks, "auto", cuda=True)[0]


SHARED = {"weight": 1.0}
LEVEL = 1.0


def method(weight, epoch_start=lambda self: None, **members):
    """A method whose penalty has the weight `weight(self)`."""

    class Own(CPAAutoencoder):
        def __init__(self, net):
            super().__init__(net)
            SHARED["weight"], Own.strength = 1.0, 1.0
            self.level, self.calls, self.seen, self.array = 1.0, 0, [], np.ones(1)
            self.average = torch.ones(self.random.members, 1)
            self.register_buffer("common", torch.ones(()), persistent=False)
            for name, make in members.items():
                setattr(self, name, make())

        def penalty(self, x):
            return weight(self) * self.net.encode(x).square().sum(-1)

        def on_train_epoch_start(self):
            epoch_start(self)

    return Own


def count_calls(self):
    self.calls += 1
    return self.calls


def count_globally(self):
    global LEVEL
    LEVEL += 1
    return LEVEL


def rebind(self):
    self.average = 0.9 * self.average
    return self.average


def set_global(self):
    global LEVEL
    LEVEL = 1 + 5 * self.progress


def import_within(self):
    import random

    return random.random()


CHANGING = {
    "progress": method(lambda self: 1 + 5 * self.progress),
    "a branch on progress": method(lambda self: 5.0 if self.progress > 0.5 else 0.0),
    "an attribute": method(lambda self: self.level, lambda self: setattr(self, "level", 5 * self.progress)),
    "a new attribute": method(
        lambda self: getattr(self, "late", 0), lambda s: s.progress < 1 and setattr(s, "late", 4)
    ),
    "a list": method(lambda self: len(self.seen), lambda self: self.seen.append(1)),
    "an array": method(lambda self: float(self.array[0]), lambda self: self.array.fill(5 * self.progress)),
    "a global": method(lambda self: LEVEL, set_global),
    "a shared dict": method(
        lambda self: SHARED["weight"], lambda self: SHARED.update(weight=5 * self.progress)
    ),
    "a class attribute": method(
        lambda self: self.strength, lambda s: setattr(type(s), "strength", 5 * s.progress)
    ),
    "a shared tensor": method(lambda self: self.common, lambda self: self.common.fill_(5 * self.progress)),
    "a new tensor": method(lambda self: self.average, rebind),
    "a tensor in place": method(lambda self: self.average.mul_(0.8).clone()),
    "a layer's mode": method(
        lambda s: 1 + 4 * s.net.decoder.training, lambda s: s.net.decoder.train(s.progress > 0.5)
    ),
    "a count of rows": method(lambda self: (self.average > 0).sum(1, keepdim=True).clamp_min(1) + 1),
    "a late value read": method(
        lambda self: self.average[:1].isnan().item() + 3 if self.progress == 0.3 else 0
    ),
}
UNREPLAYABLE = {
    "changes a Python value": [
        *map(method, (count_calls, count_globally, rebind, lambda s: s.seen.append(1) or 1)),
        method(lambda self: self.tick(), tick=lambda: iter(range(9)).__next__),
        method(lambda self: self.rng.random(), rng=np.random.default_rng),
        method(lambda self: self.common.add_(1)),
    ],
    "a global generator": [
        *map(method, (import_within, lambda self: np.random.rand(), lambda self: torch.rand(()))),
        method(torch.no_grad()(lambda self: random.random())),
    ],
    "uses a file": [method(lambda self: len(Path(__file__).read_bytes()) * 1e-4)],
    "two traces": [method(lambda self: time.time() % 1)],
    "reads a tensor's value": [method(lambda self: self.average[0].item())],
    "in Python": [
        method(lambda self: float(f"{self.average.sum()}")),
        method(lambda self: self.average.tolist()[0][0]),
    ],
    "checks a tensor": [method(lambda self: torch.linalg.cholesky(self.average[..., None])[:, 0])],
    "tracing it raised": [method(lambda self: self.average[2])],
    "depends on values": [method(lambda self: self.average[self.average > 0].mean())],
    "global_step": [method(lambda self: self.global_step)],
    "the optimizer's": [method(lambda self: self.optimizer.steps[:, :1])],
    "float32 only": [method(lambda self: self.average.double().float())],
}


@pytest.mark.parametrize("what", CHANGING)
def test_a_value_that_changes_between_epochs_is_followed(what):
    of = subject(CHANGING[what])
    assert chosen(of)[0]
    found, wanted = replaying.trained(of, "replay"), replaying.trained(of, "eager")
    torch.testing.assert_close(found, wanted, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("reason", UNREPLAYABLE)
def test_a_step_that_a_recording_would_falsify_runs_eagerly_and_is_taken_once(reason):
    for own in UNREPLAYABLE[reason]:
        trio = subject(own).trio(torch.float32)
        found, words = choose(trio.method, trio.batch, "auto", {}, cuda=False)
        assert found is None and reason in words
        assert trio.method.global_step == 1
        assert trio.method.calls + len(trio.method.seen) + trio.method.common <= 2


def test_a_torch_without_the_names_that_tracing_needs_trains_eagerly(monkeypatch):
    monkeypatch.setattr(torch._ops.OpOverload, "_schema", property(lambda self: self.gone), raising=False)
    assert chosen(subject("ae"))[1].startswith("eager, because tracing it raised AttributeError")


def test_a_stretch_is_sized_for_the_card(monkeypatch):
    """40 trials of a denoising autoencoder on batches of 100 images."""
    found = chosen(subject("dae"))[0]
    found.recording.values = 2 * 100 * 784
    loader = SimpleNamespace(device=torch.device("cuda"), member_keys=range(40))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (24 << 30, 24 << 30))
    assert found._steps_ahead(loader, found.recording) == 32


class Hooked(CPAAutoencoder):
    def on_train_batch_end(self, *_):
        pass


class Secretive(CPAAutoencoder):
    def penalty(self, x):
        return len(x) * self.net.encode(x).square().sum(-1)


def test_the_choice_says_why_a_step_is_eager(monkeypatch, caplog):
    plain, conv = subject("ae"), subject("ae", NETS["conv_series"])
    assert chosen(plain, "eager")[1] == "eager, because engine=eager"
    assert "float32" in chosen(plain, dtype=torch.float64)[1]
    assert "limit_train_batches" in chosen(plain, lightning={"limit_train_batches": 2})[1]
    assert "on_train_batch_end" in chosen(subject(Hooked))[1]
    assert not chosen(conv)[0].recording.runner.in_torch
    assert not caplog.text
    monkeypatch.setattr(library, "FOLDER", library.FOLDER / "none")
    monkeypatch.setattr(library, "best", library.best.__wrapped__)
    replay.notify.cache_clear()
    assert "not built" in chosen(plain)[1] and "Training eagerly" in caplog.text


def test_the_contract_notices_a_replay_that_differs():
    with pytest.raises(Unstackable, match="each member takes alone"):
        replaying.replay_equals_eager(subject(Secretive))  # it is recorded in a stack of one
