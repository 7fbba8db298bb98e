"""A user's method gives the results of its own eager code, whatever its engine and its stack-mates."""

import os
import time
from dataclasses import replace

import numpy as np
import pytest
import pytorch_lightning as lightning
import torch
from engine import researchers as own
from engine.researchers import L1
from pytorch_lightning.callbacks import EarlyStopping
from training.trials import CLASSIFY, clusters, plan, save, train

from aebench import UserError
from aebench.engine import library, replay
from aebench.methods import hooks
from aebench.runner import footprint
from aebench.runner.train import begin, build_datamodule
from aebench.spec.config import OwnNet
from aebench.training.loop import Runtime

pytestmark = pytest.mark.skipif(not library.best(), reason="the kernels are not built")
EAGER = Runtime(engine="eager")
SMALL = "trainer.precision=32-true trainer.max_epochs=5 data.batch_size=12 last_epoch=true"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return save(tmp_path_factory.mktemp("rows") / "rows.npz", *clusters()).replace(" data.batch_size=8", "")


@pytest.fixture(scope="module")
def grid(data):
    """Three trials, which is also the size of their code. No two have the same weight."""
    first, second = plan(data, f"{SMALL} model=cae seed=0,1")
    return [changed(trial, {"model.lam": lam}) for trial, lam in ((first, 0.1), (first, 2), (second, 0.5))]


@pytest.fixture
def notices(caplog):
    replay.notify.cache_clear()
    return caplog


@pytest.fixture
def replayed(monkeypatch):
    """Whether each epoch was replayed."""
    epochs, train_epoch = [], replay.Replay.train_epoch

    def noted(self, loader):
        epochs.append((taken := train_epoch(self, loader)) == len(loader))
        return taken

    monkeypatch.setattr(replay.Replay, "train_epoch", noted)
    return epochs


def changed(trial, changes):
    return replace(trial, config=trial.config.changed(changes))


def using(method, trials, **changes):
    return [changed(trial, {"model._target_": method, **changes}) for trial in trials]


def assert_alike(found, wanted):
    for (record, weights), (other, others) in zip(found, wanted, strict=True):
        assert (record.status, record.best_epoch) == ("ok", other.best_epoch)
        assert record.test_error == pytest.approx(other.test_error, rel=1e-3)
        curves = [{name: np.array(c, float) for name, c in r.curves.items()} for r in (record, other)]
        torch.testing.assert_close(*curves, rtol=1e-3, atol=1e-5, equal_nan=True)
        torch.testing.assert_close(
            weights.under("method.net"), others.under("method.net"), rtol=1e-3, atol=1e-3
        )


REPLAYED = """L1 SharedIdentity DecayByEpoch LateStart AnnealedInHook GlobalSetInHook ReboundInHook Freezes
    Thaws GradientHook UnitColumns RunningMean TorchNoise OwnError Logs WithCallback ProjectionHead
    Environment"""
STACKED = """WarmUpBySteps CountsCalls CountsGlobally CountsInClosure CountsInBuffer Schedule ReboundInStep
    Stashes BatchHook ClipsValues"""
ALONE = """SettingsInList FirstSetting MeanOfAll LateMixing RareHook LengthOfStack Adapts LogsAMean NumPyNoise
    CoinToss Shuffles SharedParameter ClipsNorm WeightInFile"""


@pytest.mark.parametrize("name", [*REPLAYED.split(), *STACKED.split(), *ALONE.split()])
def test_a_method_gives_its_eager_results_alone_and_in_any_stack(name, grid, notices, replayed, monkeypatch):
    monkeypatch.setenv("AEBENCH_TEST_WEIGHT", "1")
    trials = using(getattr(own, name), grid)
    if name == "RareHook":
        trials = using(own.RareHook, grid, **{"trainer.max_epochs": 15})  # so that epoch 3 is not tried
    wanted = [train([trial], EAGER)[0] for trial in trials[1:]]
    replayed.clear()
    for size, engine in ((3, "replay"), (2, "auto"), (1, "replay")):
        assert_alike(train(trials[-size:], Runtime(engine=engine))[-2:], wanted[-size:])
    assert ("one at a time" in notices.text) == (name in ALONE.split()), notices.text
    assert name in ALONE.split() or set(replayed[:5] + replayed[-5:]) == {name in REPLAYED.split()}


@pytest.mark.parametrize("net", ["Plain", "Normed", "NoisyInTraining"])
def test_a_network_gives_its_eager_results_alone_and_in_any_stack(net, data, tmp_path, replayed):
    trials = [
        replace(trial, config=trial.config.model_copy(update={"net": own_net(net)}))
        for trial in plan(data, f"{SMALL} model=dae model.noise=0.1,1 seed=0,1")[:3]
    ]
    wanted = [train([trial], EAGER)[0] for trial in trials]
    replayed.clear()
    for members in ([0, 1, 2], [2]):
        assert_alike(train([trials[i] for i in members]), [wanted[i] for i in members])
    assert set(replayed) == {net != "NoisyInTraining"}


def own_net(name):
    return OwnNet.model_validate({"_target_": f"engine.researchers.{name}", "latent": 3})


def test_a_list_of_settings_and_a_shared_constant_mean_what_they_say(grid):
    class MadeAnew(L1):
        def term(self, x):
            return (self.encoder_slope(x).gram() - torch.eye(3)).square().sum((-2, -1))

    for careless, tidy in ((own.SettingsInList, L1), (own.SharedIdentity, MadeAnew)):
        assert_alike(train(using(careless, grid)), train(using(tidy, grid), EAGER))


def test_a_frozen_part_stays_and_a_thawed_one_moves(grid):
    def decoder(method, epochs):
        return train(using(method, grid[:1], **{"trainer.max_epochs": epochs}))[0][1].under(
            "method.net.decoder"
        )

    torch.testing.assert_close(decoder(own.Freezes, 5), decoder(L1, 2), rtol=0, atol=0)
    torch.testing.assert_close(decoder(own.Thaws, 2), decoder(L1, 0), rtol=0, atol=0)
    assert not any(map(torch.equal, decoder(own.Thaws, 3).values(), decoder(L1, 0).values()))


@pytest.mark.parametrize("name", ["TorchNoise", "NumPyNoise", "CoinToss", "Shuffles"])
def test_global_generators_follow_the_seed_and_are_left_alone(name, grid):
    class Shows(getattr(own, name)):
        def penalty(self, x):
            self.log("draw", torch.rand(len(x)) + np.random.rand() + own.random.random())
            return super().penalty(x)

    before = torch.get_rng_state(), np.random.get_state()[1], own.random.getstate()
    first, twin, other = (record.curves["draw"] for record, _ in train(using(Shows, grid)))
    assert first == twin != other and len(set(first)) == len(first)
    assert torch.equal(before[0], torch.get_rng_state()) and before[2] == own.random.getstate()
    assert (before[1] == np.random.get_state()[1]).all()


def interrupt(share):
    if share > 0.7:
        raise RuntimeError("interrupted")


class SavesItsOwn(L1):
    def build(self, lam):
        self.seen = []

    def weight(self):
        return len(self.seen)

    def on_train_epoch_end(self):
        self.seen.append(self.global_step)

    def on_save_checkpoint(self, checkpoint):
        checkpoint["seen"] = self.seen

    def on_load_checkpoint(self, checkpoint):
        self.seen = checkpoint["seen"]


@pytest.mark.parametrize(
    ("method", "first_epoch"),
    [
        *((method, 4) for method in (own.DecayByEpoch, own.WarmUpBySteps, own.CountsCalls, own.Logs)),
        *((method, 4) for method in (own.UnitColumns, own.NumPyNoise, SavesItsOwn)),
        (own.GradientHook, 3),  # no checkpoint could hold its hook
        (own.Schedule, 1),
    ],
)
def test_a_killed_run_ends_as_it_would_have(method, first_epoch, grid, tmp_path):
    trials, shares = using(method, grid[: 1 if method is own.NumPyNoise else 2]), []
    with pytest.raises(RuntimeError, match="interrupted"):
        train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0, on_progress=interrupt))
    assert_alike(train(trials, Runtime(checkpoints=tmp_path, on_progress=shares.append)), train(trials))
    assert shares[0] == first_epoch / 5


def test_a_change_that_nothing_announced_fails_the_trial(grid, tmp_path):
    class Unannounced(L1):
        def weight(self):
            return 1 + os.path.exists(flag)

    flag = str(tmp_path / "flag")
    runtime = Runtime(on_progress=lambda share: (tmp_path / "flag").touch())
    with pytest.raises(UserError, match="engine=eager"):
        train(using(Unannounced, grid[:1]), runtime)


def test_a_clock_and_a_print_are_not_replayed(grid, notices, capsys):
    class Clock(L1):
        def weight(self):
            return 1 + 1e-9 * time.perf_counter()

    class Prints(L1):
        def weight(self):
            return print("step") or 1

    train(using(Clock, grid[:1]), Runtime(engine="replay"))
    train(using(Prints, grid), Runtime(engine="replay"))
    assert "two traces" in notices.text and "prints" in notices.text
    assert capsys.readouterr().out.split() == ["step"] * 5 * len(build(grid).loader)


def test_a_replay_that_differs_gives_way_to_eager_steps(grid, notices):
    class Forgiving(L1):
        def weight(self):
            try:
                return self.lam.item()
            except Exception:  # as when it is traced
                return 50

    trials = using(Forgiving, grid[:1])
    assert_alike(train(trials, Runtime(engine="replay")), train(trials, EAGER))
    assert "differs from the eager one" in notices.text


def build(trials):
    return begin(trials, build_datamodule(trials), EAGER)


def test_hooks_and_counters_are_those_of_lightnings_own_trainer(grid):
    seen = []

    def note(self, name):
        trainer = self.trainer
        seen.append((name, self.current_epoch, self.global_step, trainer.max_epochs, self.training))
        if "batch" in name or "epoch" in name:
            seen.append((trainer.num_training_batches, trainer.estimated_stepping_batches))

    def hook(name):
        return lambda self, *arguments, **_: (
            (note(self, name), *arguments)[1] if "transfer" in name else note(self, name)
        )

    names = {*hooks.HONOURED} - {*hooks.CHECKPOINTS, "training_step", "configure_callbacks"}
    noting = {name: hook(name) for name in names}

    class Bare(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch, _):
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    train(using(type("Noting", (L1,), noting), grid[:1], **{"trainer.max_epochs": 2}))
    ours, batches = seen[:], [torch.ones(1)] * len(build(grid).loader)
    seen.clear()
    trainer = lightning.Trainer(accelerator="cpu", max_epochs=2, barebones=True)
    trainer.fit(type("Noting", (Bare,), noting)(), torch.utils.data.DataLoader(batches))
    assert ours == seen


def test_a_method_trains_under_lightnings_own_trainer_too(grid):
    trials = using(L1, grid, **{"trainer.max_epochs": 1})
    training = build(trials)
    method, training.loader.phase = training.start().train(), "train"
    method.use_optimizer([0.01] * 3)
    lightning.Trainer(accelerator="cpu", max_epochs=1, barebones=True).fit(method, training.data)
    for member, (_, weights) in enumerate(train(trials, EAGER)):
        found = {name: tensor[[member]] for name, tensor in method.state_dict().items()}
        torch.testing.assert_close(found, weights.under("method."))


def test_should_stop_and_a_layer_in_eval_mode_are_kept_to(grid):
    class Stops(own.ProjectionHead):
        def build(self, lam):
            super().build(lam)
            self.head.eval()

        def on_train_epoch_end(self):
            assert self.training and not self.head.training
            self.trainer.should_stop = self.current_epoch == 1

    assert {(record.epochs, record.best_epoch) for record, _ in train(using(Stops, grid))} == {(2, 2)}


def anything(self, *_):
    pass


UNHONOURED = sorted(
    name
    for name in dir(lightning.LightningModule)
    if any(word in name for word in ("valid", "val_", "test", "predict", "configure_g", "sharded"))
    and name[0] != "_"
)
UNHONOURED += [
    "configure_optimizers",
    "optimizer_step",
    "optimizer_zero_grad",
    "lr_scheduler_step",
    "backward",
]
UNHONOURED += ["train_dataloader", "transfer_batch_to_device", "training_epoch_end", "training_step"]
REFUSED = {name: {name: anything} for name in UNHONOURED} | {
    "self.optimizers": {"on_train_epoch_end": lambda self: self.progress > 0.9 and self.optimizers()},
    "self.manual_backward": {"term": lambda self, x: self.manual_backward(x)},
    "trainer.callback_metrics": {"on_train_epoch_end": lambda self: self.trainer.callback_metrics},
    "trainer.datamodule": {"on_fit_start": lambda self: self.trainer.datamodule},
    "on_train_end logs": {"on_train_end": lambda self: self.log("late", 1)},
    "EarlyStopping": {"configure_callbacks": lambda self: [EarlyStopping("loss")]},
}


def test_the_rest_of_lightning_is_refused_by_name_while_the_sweep_is_planned(grid):
    for name, members in REFUSED.items():
        trials = using(type("Mine", (L1,), members), grid[:1])
        with pytest.raises(UserError, match=name):
            footprint.measure(trials[0])


@pytest.mark.parametrize(
    ("message", "action"),
    [
        ("in the constructor", lambda self: setattr(self, "late", torch.nn.Parameter(torch.ones(1, 1)))),
        ("never run", lambda self: self.net.encoder.layers[0].register_forward_hook(anything)),
        ("register_hook", lambda self: self.net.matrices()[0].register_post_accumulate_grad_hook(anything)),
        ("reduce_fx", lambda self: self.log("most", 1, reduce_fx="max")),
        ("has the shape", lambda self: self.log("units", torch.ones(7))),
        ("trainer.fit_loop", lambda self: getattr(self.trainer, "fit_" + "loop")),
    ],
)
def test_what_would_be_passed_over_is_refused(message, action, grid):
    with pytest.raises(UserError, match=message):
        train(using(type("Mine", (L1,), {"on_train_start": action}), grid[:1]))


@pytest.mark.parametrize("engine", ["eager", "replay"])
def test_logged_values_become_curves_and_survive_shedding(engine, grid):
    rates = [changed(trial, {"optimizer.lr": lr}) for trial, lr in zip(grid, (3, 0.01, 0.01), strict=True)]
    trials = using(own.Logs, rates, patience=1, last_epoch=False)
    records = [record for record, _ in train(trials, Runtime(engine=engine))]
    assert records[0].epochs < 4 < records[2].epochs
    for record in records:
        curves, lam = record.curves, record.settings["model.lam"]
        assert {len(curve) for curve in curves.values()} == {record.epochs + 1}
        assert curves["two"] == [None] + [2] * record.epochs and curves["lam"][1:] == [lam] * record.epochs
        size, reconstruction, penalty = (
            np.array(curves[name][1:]) for name in ("size", "reconstruction", "penalty")
        )
        assert penalty == pytest.approx(lam * size, rel=1e-3, abs=1e-6 * reconstruction.max())
        assert reconstruction + penalty == pytest.approx(curves["train_loss"][1:], rel=1e-4)
    record, weights = train(using(own.Logs, grid[:1]), Runtime(engine=engine))[0]
    assert record.curves["logged_train_loss"] == [None, None, 7, None, None, None]
    first = weights.tensors["method.net.encoder.steps.0.weight"]
    assert record.curves["norm"][-1] == pytest.approx(first.norm().item(), rel=1e-5)


def test_a_loss_of_ones_own_is_told_apart_too(grid):
    class Logged(own.OwnError):
        def loss(self, x):
            self.log("wanted", self.penalty(x))
            return super().loss(x)

    curves = train(using(Logged, grid[:1]))[0][0].curves
    assert curves["penalty"][1:] == pytest.approx(curves["wanted"][1:], rel=1e-4)


@pytest.mark.parametrize("method", ["masked", "vae", "sparse", "ddae_sep", "orbit"])
def test_the_two_parts_of_our_losses_are_those_of_the_untrained_network(method, data):
    (trial,) = plan(data, f"model={method} data.batch_size=64 trainer.max_epochs=1")
    curves = train([trial])[0][0].curves
    assert curves["reconstruction"][1] + curves["penalty"][1] == pytest.approx(
        curves["train_loss"][1], rel=1e-5
    )
    assert (curves["penalty"][1] == 0) == (method in ("masked", "orbit"))
    if method == "sparse":
        plain = train(plan(data, "model=ae data.batch_size=64 trainer.max_epochs=1"))[0][0].curves
        assert curves["reconstruction"] == plain["train_loss"]


def test_pretraining_logs_its_layers_end_to_end(data, tmp_path):
    trials = using(own.Logs, plan(data, f"{CLASSIFY} data.batch_size=12 model=cae seed=0,1"))
    wanted = train(trials)
    curves = wanted[0][0].curves
    assert curves["two"] == [None, 2, 2, 2, 2] and curves["logged_train_loss"] == [None, None, 7, None, 7]
    assert len(curves["pretrain_loss"]) == len(curves["penalty"]) == 5
    with pytest.raises(RuntimeError, match="interrupted"):
        train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0, on_progress=interrupt))
    assert_alike(train(trials, Runtime(checkpoints=tmp_path)), wanted)


@pytest.mark.parametrize("profiler", ["simple", "advanced", "pytorch"])
def test_the_trainers_own_options(profiler, grid, capsys):
    class Counts(L1):
        def on_train_epoch_end(self):
            self.log_dict({"steps": self.global_step, "anomalies": torch.is_anomaly_enabled()})

    options = {"limit_train_batches": 2, "detect_anomaly": True, "profiler": profiler, "max_epochs": 2}
    trials = using(Counts, grid[:1], **{f"trainer.{key}": value for key, value in options.items()})
    curves = train(trials)[0][0].curves
    assert (curves["steps"], curves["anomalies"]) == ([None, 2, 4], [None, 1, 1])
    assert "Profiler Report" in capsys.readouterr().err and not torch.is_anomaly_enabled()
