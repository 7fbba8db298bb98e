"""net=temporal in each task: training, scoring, loading, applying, exporting and inspecting."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from methods.oracles import NETWORKS
from temporal.series import SMALL, bumps, plan, twin_sensors
from training.trials import assert_same, train

import aebench
from aebench import UserError, load_model
from aebench.api.commands import apply, export
from aebench.inspection.cli import main as inspect
from aebench.runner.train import build_datamodule
from aebench.training.loop import Runtime

SERIES = "data=file data.path={0}/bumps.npz"
LOG = "data=file data.path={0}/twins.csv data.window=12"
TASKS = {
    "classification": f"{SERIES} pretrain.max_steps=4 net.channels=[6,4]",
    "reconstruction": f"{SERIES} metric=probe metrics=[knn,cluster] last_epoch=true",
    "imputation": f"{LOG} net.dilations=[1,3]",
    "anomaly": LOG,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, (x, y) = tmp_path_factory.mktemp("temporal"), bumps()
    np.savez(folder / "bumps.npz", x=x, y=y)
    twin_sensors(200).to_csv(folder / "twins.csv", index=False)
    return folder


def overrides(task, folder, more=""):
    typed = f"task={task} {SMALL} {TASKS[task].format(folder)} {more}".split()
    return " ".join(map("=".join, dict(override.split("=") for override in typed).items()))


@pytest.fixture(scope="module")
def studies(folder):
    run = "model=dae stack.workers=1 wandb.mode=disabled trainer.accelerator=cpu engine=eager weights=all"
    for task in TASKS:
        aebench.run(*overrides(task, folder, run).split(), output_dir=folder / task)
    return {task: folder / task for task in TASKS}


@pytest.mark.slow
@pytest.mark.parametrize("method", sorted(set(NETWORKS) - {"mlp"}))
def test_every_method_trains_it(method, folder):
    trial = plan(overrides("reconstruction", folder, f"model={method} metric=mse metrics=[]"))[0]
    ((record, _),) = train([trial], Runtime(engine="eager"))
    curve = record.curves["val_error"]
    assert record.status == "ok" and curve[-1] != curve[0]


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("task", TASKS)
def test_a_trial_does_not_depend_on_its_stack(task, folder):
    trials = plan(overrides(task, folder, "model=dae seed=0,1 trainer.precision=64"))[:2]
    assert_same(train(trials)[1], train(trials[1:])[0], 1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classification", "imputation"])
def test_a_replay_trains_as_torch_does(task, folder, capsys):
    trials = plan(overrides(task, folder, "model=masked"))
    eager, replayed = (train(trials, Runtime(engine=engine))[0][0] for engine in ("eager", "replay"))
    assert replayed.curves["train_loss"][1:] == pytest.approx(eager.curves["train_loss"][1:], rel=1e-3)


def test_a_pattern_is_found_wherever_it_lies_and_the_loaded_model_is_the_scored_one(studies, folder):
    (trial,) = plan(overrides("classification", folder, "model=dae"))
    ((record, _),), (x, y) = train([trial], Runtime(engine="eager")), bumps()
    test, model = build_datamodule([trial]).splits[0, None][0].test, load_model(studies["classification"])
    assert (model.predict(x[test]).astype(int) != y[test]).mean() == record.test_error == 0
    x[:, 0] = np.roll(x[:, 0], 3, -1)
    assert (model.predict(x).astype(int) == y).mean() > 0.85


def test_features_are_judged_beside_the_untrained_networks_and_written_by_apply(studies, folder, tmp_path):
    results = pd.read_csv(studies["reconstruction"] / "results.csv").set_index("method")
    assert set(results.index) == {"dae", "untrained"}
    assert (results[["test_probe", "test_knn"]] > 0.8).all(axis=None)
    arguments = [str(studies["reconstruction"]), str(folder / "bumps.npz"), "--method=dae"]
    assert apply([*arguments, f"--out={tmp_path}/features.csv"]) == 0
    model, x = load_model(studies["reconstruction"], method="dae").requires_grad_(False), bumps()[0]
    written = pd.read_csv(tmp_path / "features.csv").filter(like="code_")
    np.testing.assert_allclose(written, model.features(x), atol=1e-3)
    assert written.shape[1] > 100 and model.decode(model.encode(x)).shape == (60, 80)


def test_the_untrained_network_joins_only_studies_of_pooled_features(folder):
    data = SERIES.format(folder)
    for typed in ("net=temporal", "net=conv metric=probe"):
        assert {trial.method for trial in plan(f"{data} {typed}")} == {"ae"}
    trials = plan(f"{data} net=temporal metric=knn model=dae model.noise=0.1,0.2 seed=0,1 net.latent=5")
    added = [
        (t.seed, t.config.net.latent, t.config.trainer.length) for t in trials if t.method == "untrained"
    ]
    assert added == [(0, 5, 0), (1, 5, 0)]


@pytest.mark.parametrize("task", ["classification", "reconstruction"])
def test_with_no_validation_rows_it_trains_as_a_refit_would(task, folder):
    (trial, *_), usual = (plan(overrides(task, folder, more)) for more in ("data.val_fraction=0", ""))
    assert trial.dataset.train == usual[0].dataset.train + usual[0].dataset.val
    ((record, _),) = train([trial], Runtime(engine="eager"))
    assert (record.status, record.val_error, record.best_epoch) == ("ok", None, 4)
    with pytest.raises(UserError, match=r"net\.form=pyramid"):
        plan(overrides(task, folder, "net.form=dilated"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("classification", "model.onnx"),
        ("reconstruction", "code.pt2"),
        ("imputation", "model.onnx"),
        ("anomaly", "model.pt2"),
    ],
)
def test_it_exports(task, name, studies, tmp_path):
    """The command itself compares the file with the model, and keeps none that differs."""
    code = ["--code"] * name.startswith("code")
    assert export([str(studies[task]), "--method=dae", f"--out={tmp_path / name}", *code]) == 0
    assert (tmp_path / name).exists()


def test_a_loaded_imputer_fills_as_the_scored_one_did(studies, folder):
    (trial,) = plan(overrides("imputation", folder, "model=dae metric=mae"))
    data, ((record, _),) = build_datamodule([trial]), train([trial], Runtime(engine="eager"))
    split = data.splits[0, None][0]
    truth, gapped = data.dataset.x[split.test], data.dataset.without(split.hidden).x[split.test]
    with torch.no_grad():
        errors = abs(load_model(studies["imputation"]).impute(gapped).numpy() - truth)
    assert errors[np.isnan(gapped)].mean() == pytest.approx(record.test_error, rel=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["reconstruction", "imputation"])
def test_inspect_measures_its_jacobians_and_regions(task, studies, tmp_path):
    sections = ["filters", "spectrum", "curvature"]
    assert (
        inspect([str(studies[task]), "--method=dae", f"--out={tmp_path}", "--only", ",".join(sections)]) == 0
    )
    numbers = json.loads((tmp_path / "numbers.json").read_text())
    assert not any("skipped" in numbers[section] for section in sections)
