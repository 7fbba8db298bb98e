"""A trial's result is that of a plain training loop, whatever its stack-mates do."""

import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from training.trials import CLASSIFY, assert_same, clusters, plan, save, train

from aebench.runner.train import build_datamodule
from aebench.training.assemble import build_method
from aebench.training.loop import Runtime


def plain_copy(weights, *prefixes):
    """The dense layers under these prefixes, as torch's own."""
    tensors = [tensor[0] for prefix in prefixes for tensor in weights.under(prefix).values()]
    layers = [nn.Linear(*weight.shape).double() for weight in tensors[::2]]
    for layer, weight, bias in zip(layers, tensors[::2], tensors[1::2], strict=True):
        layer.load_state_dict({"weight": weight.T, "bias": bias})
    return layers


def real_batches(trial, phase, epoch):
    loader = build_datamodule([trial]).place(torch.device("cpu"), torch.float64)
    loader.phase, loader.epoch = phase, epoch
    return [(batch.x[batch.weight > 0], batch.y[batch.weight > 0]) for batch in loader]


@pytest.mark.parametrize("schedule", ["constant", "cosine"])
@pytest.mark.parametrize("name", ["adam", "sgd"])
def test_reconstruction_is_a_plain_loop_scored_on_observed_cells_in_own_units(tmp_path, name, schedule):
    x, y = clusters()
    x[::3, 2] = np.nan
    data = save(tmp_path / "gaps.npz", x, y)
    (trial,) = plan(data, f"optimizer.name={name} optimizer.schedule={schedule} track_test=true")
    ((record, _),), ((_, start),) = train([trial]), train(plan(data, "trainer.max_epochs=0"))

    a, b, c, d = plain_copy(start, "method.net.")
    net = nn.Sequential(a, nn.ReLU(), b, c, nn.ReLU(), d)
    optimizer = torch.optim.Adam(net.parameters(), 0.01)
    if name == "sgd":
        optimizer = torch.optim.SGD(net.parameters(), 0.01, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 4, 0 if schedule == "cosine" else 0.01)
    split, x = build_datamodule([trial]).splits[0, None][0], x.astype(float)
    mean, deviation = np.nanmean(x[split.train], 0), np.nanstd(x[split.train], 0)
    scaled = torch.tensor(np.nan_to_num((x - mean) / deviation))

    def errors():
        squares = (net(scaled).detach().numpy() * deviation + mean - x) ** 2
        return np.nanmean(squares[split.val]), np.nanmean(squares[split.test])

    curve = [errors()]
    for epoch in range(4):
        batches = [rows for rows, _ in real_batches(trial, "train", epoch)]
        torch.testing.assert_close(torch.cat(batches).sort(0).values, scaled[split.train].sort(0).values)
        for rows in batches:
            optimizer.zero_grad()
            ((net(rows) - rows) ** 2).sum(1).mean().backward()
            optimizer.step()
        scheduler.step()
        curve.append(errors())

    val, test = np.transpose(curve)
    assert record.curves["val_error"] == pytest.approx(val, rel=1e-5)
    assert record.curves["test_error"] == pytest.approx(test, rel=1e-5)
    assert (record.best_epoch, record.test_error) == (val.argmin(), pytest.approx(test[val.argmin()]))
    assert record.metrics["mean_error"] == pytest.approx(np.nanmean((x[split.test] - mean) ** 2), rel=1e-5)


def test_classification_is_greedy_pretraining_then_fine_tuning(data):
    overrides = f"{CLASSIFY} net.tied=false net.output=linear optimizer.lr=0.03 pretrain.lr=0.02"
    (trial,), module = plan(data, overrides), build_datamodule(plan(data, overrides))
    ((record, weights),) = train([trial])

    def fit(network, loss, phase, epochs, rate):
        optimizer = torch.optim.Adam(network.parameters(), rate)
        for epoch in range(epochs):
            for x, y in real_batches(trial, phase, epoch):
                optimizer.zero_grad()
                loss(network, x, y).backward()
                optimizer.step()

    def rebuilding(network, x, _):
        x = below(x).detach()
        output = network(x)
        if not len(below):
            return ((output - x) ** 2).sum(1).mean()
        return nn.functional.binary_cross_entropy(output.sigmoid(), x, reduction="sum") / len(x)

    below = nn.Sequential()
    for index, block in enumerate(weights.blocks):
        start = replace(weights, tensors=build_method([trial], block, index).state_dict())
        down, up = plain_copy(start, "net.")
        fit(nn.Sequential(down, nn.Sigmoid(), up), rebuilding, f"pretrain-{index}", 2, 0.02)
        below.extend([down, nn.Sigmoid()])
    head = nn.Linear(3, 2).double()
    nn.init.zeros_(head.weight), nn.init.zeros_(head.bias)
    network = below.append(head)
    fit(
        network, lambda net, x, y: nn.functional.cross_entropy(net(x), y), "finetune", record.best_epoch, 0.03
    )

    assert record.best_epoch > 0
    found = nn.Sequential(*plain_copy(weights, "classifier."))
    torch.testing.assert_close(list(found.parameters()), list(network.parameters()), rtol=1e-6, atol=1e-7)
    (split, scaler), dataset = module.splits[0, None], module.dataset
    guesses = network(torch.tensor(scaler.transform(dataset.x[split.test].astype(float)))).argmax(1)
    assert record.test_error == np.mean(guesses.numpy() != dataset.y[split.test])


STOPPING = "patience=1 trainer.max_epochs=8"
STACKS = {
    "dae": f"model=dae model.noise=0.1,2 optimizer.lr=0.01,0.3 folds=4 fold=0,3 {STOPPING}",
    "lie2": f"model=lie2 net.linear_path=true seed=0,1 optimizer.lr=0.003,0.3 {STOPPING}",
    "orbit": f"model=orbit data.kind=series net=conv seed=0,1 optimizer.lr=0.003,0.1 {STOPPING}",
    "ddae_sep": f"{CLASSIFY} model=ddae_sep pretrain.lr=0.01,0.1 optimizer.lr=0.01,1 seed=0,1 {STOPPING}",
    "ksparse": f"{CLASSIFY} model=ksparse model.k=0.3,0.7 optimizer.lr=0.01,1 optimizer.name=sgd {STOPPING}",
}


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("overrides", STACKS.values(), ids=STACKS)
def test_members_stop_on_their_own_and_equal_the_same_trials_alone(data, overrides):
    trials = plan(data, overrides)
    together = train(trials)
    assert len({record.epochs for record, _ in together}) > 1
    for trial, (record, weights) in zip(trials, together, strict=True):
        assert record.epochs == min(8, record.best_epoch + 1) == len(record.curves["val_error"]) - 1
        assert record.val_error == pytest.approx(min(record.curves["val_error"]), rel=1e-5)
        assert_same((record, weights), train([trial])[0])


@pytest.mark.parametrize(
    "overrides",
    [
        "model=geometric optimizer.name=sgd optimizer.lr=0.01,1e30,0.02",
        f"{CLASSIFY} model=orbit net.activation=relu net.linear_path=true pretrain.optimizer=sgd "
        "pretrain.lr=0.001,1e30,0.002",
    ],
)
def test_a_diverging_member_is_recorded_and_leaves_the_others_untouched(data, overrides):
    trials = plan(data, overrides)
    first, (lost, _), last = train(trials)
    assert (lost.status, lost.val_error, lost.test_error) == ("diverged", None, None) and lost.to_json()
    for found, wanted in zip((first, last), train(trials[::2]), strict=True):
        assert found[0].status == "ok"
        assert_same(found, wanted)


def test_the_untrained_model_is_a_candidate(data):
    ((record, weights),) = train(plan(data, "net.linear_path=true optimizer.lr=1"))
    ((pca, _),) = train(plan(data.replace(" data.batch_size=8", ""), "model=pca"))
    assert (record.best_epoch, record.epochs) == (0, 4)
    assert record.test_error == pytest.approx(pca.test_error, rel=1e-5)
    assert not weights.tensors["method.net.decoder.steps.2.weight"].any()


class Interrupted(BaseException):
    pass


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("overrides", STACKS.values(), ids=STACKS)
def test_a_stack_that_is_stopped_after_every_epoch_resumes_to_the_same_result(
    data, overrides, tmp_path, monkeypatch
):
    trials = plan(data, f"{overrides} optimizer.schedule=cosine track_test=true")
    wanted, replace_file, stops = train(trials), Path.replace, 0

    def save_and_stop(draft, file):
        replace_file(draft, file)
        raise Interrupted

    monkeypatch.setattr(Path, "replace", save_and_stop)
    for stops in range(20):  # noqa: B007
        with suppress(Interrupted):
            found = train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0))
            break
    assert stops == max(record.epochs for record, _ in wanted) + 4 * (CLASSIFY in overrides)
    for pair in zip(found, wanted, strict=True):
        assert_same(*pair, tolerance=1e-12)


def test_float32_members_stay_close_to_their_trials_alone(data):
    trials = plan(data, "model=cae_h model.lam=0.1,1 seed=0,1 trainer.precision=32-true")
    for trial, (record, _) in zip(trials, train(trials), strict=True):
        assert math.isclose(record.test_error, train([trial])[0][0].test_error, rel_tol=1e-3)
