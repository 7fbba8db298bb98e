"""Pooling a grid into one detector, through the real command."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from alarms.plant import changed, plant
from sklearn.metrics import roc_auc_score
from sweep.harness import ROUNDING
from sweep.test_manual import SMALL, commands
from training.test_anomalies import X, Y, parts_of

from aebench import load_model, make_report, run
from aebench.api.commands import apply
from aebench.inspection.cli import main as inspect
from aebench.report.cli import main as report
from aebench.results.records import Study
from aebench.results.selection import select
from aebench.tasks.anomaly.model import TableDetector
from aebench.training.weights import Weights

TASK = "task=anomaly data=file data.path=x.csv trainer.max_steps=20"
SWEEP = f"{TASK} data.label=state model=dae seed=0,1"


def write(shell, labels=Y):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(state=labels)
    frame.to_csv(shell.folder / "x.csv", index=False)


@pytest.fixture(scope="module")
def whole(shared):
    write(shared)
    shared.printed = shared(f"{SWEEP} model.noise=0.1,0.5,1").out
    return shared


def pools(shell):
    return {trial: record for trial, record in shell.records().items() if record.get("members")}


def assert_same_pools(shell, whole):
    found, expected = pools(shell), pools(whole)
    assert found.keys() == expected.keys()
    for trial, record in found.items():
        assert record["metrics"] == pytest.approx(expected[trial]["metrics"], rel=ROUNDING)


def test_the_row_is_the_geometric_mean_of_its_members(whole, monkeypatch):
    monkeypatch.chdir(whole.folder)
    study = Study(whole.study)
    (row,) = select(study.records().values())
    areas = []
    for pool in row.scored.values():
        rows = parts_of(pool)[0].test
        score, *members = (
            TableDetector(Weights.load(study.weights_file(trial))).detect(X[rows]).score
            for trial in (pool.id, *pool.members)
        )
        np.testing.assert_allclose(score, np.prod(members, 0) ** (1 / 3))
        areas.append(roc_auc_score(Y[rows], score))
    (summary,) = whole.table("summary").itertuples()
    assert (summary.mean, summary.n, summary.setting) == (pytest.approx(np.mean(areas)), 2, "pool of 3")

    alone = whole.table().query("not chosen").groupby("model.noise").test_auroc.mean()
    np.testing.assert_allclose(whole.table("settings")["mean"], alone)
    assert f"{alone[0.5]:.2%}" in whole.printed


def test_inspecting_a_pool_compares_its_members(whole, monkeypatch):
    monkeypatch.chdir(whole.folder)
    assert inspect(["study", "--only", "biorthogonality", "--out", "inspected"]) == 0
    assert (whole.folder / "inspected/numbers.json").read_text().count("dae model.noise=") == 3


def test_a_widened_grid_in_other_stacks_gives_the_same_pool(aebench, whole):
    write(aebench)
    aebench(f"{SWEEP} model.noise=1,0.1 weights=none")
    assert not aebench.files("weights")
    aebench(f"{SWEEP} model.noise=0.5 stack.max_size=1 stack.workers=2")
    assert_same_pools(aebench, whole)
    before = aebench.files()
    aebench(f"{SWEEP} model.noise=0.1,0.5,1")
    assert aebench.files() == before


@pytest.mark.slow
def test_a_sweep_that_was_stopped_before_pooling_shows_no_member_in_its_place(aebench, whole):
    write(aebench)
    shutil.copytree(whole.study, aebench.study)
    for trial in pools(aebench):
        Study(aebench.study).record_file(trial).unlink()
    (row,) = select(Study(aebench.study).records().values())
    assert not row.errors
    assert "6 trials: 6 done" in aebench(f"{SWEEP} model.noise=0.1,0.5,1 hydra/launcher=joblib").err
    assert_same_pools(aebench, whole)


def test_references_pool_too_and_labels_are_named(aebench):
    write(aebench)
    aebench(f"{TASK} data.label=state model=knn model.k=1,9 tune=[model.k] selection=pool,labels")
    summary = aebench.table("summary").set_index("variant").setting
    assert summary["selection=pool"] == "pool of 2" and summary["selection=labels"].startswith("model.k=")
    labelled = [
        record for record in Study(aebench.study).records().values() if record.config.selection == "labels"
    ]
    assert [row.variant for row in select(labelled)] == ["selection=labels"]


def test_with_no_labels_it_trains_and_counts_false_alarms(aebench):
    write(aebench)
    printed = aebench(f"{TASK} data.drop=[state] model=pca,dae search=quick")
    assert "only false alarms are measured" in printed.err and "false-alarm rate" in printed.out
    chosen = aebench.table().query("chosen")
    assert (chosen.status == "ok").all() and chosen.test_error.isna().all() and len(chosen) == 2
    assert chosen.test_false_alarms.between(0, 0.2).all()
    assert "false-alarm rate" in make_report(aebench.study).read_text()


def test_a_users_network_on_rows_in_memory(tmp_path):
    folder = Path(__file__).parents[1] / "nets/own"
    sweep = "task=anomaly net=residual model=dae model.noise=0.1,1 trainer.max_steps=20 wandb.mode=disabled"
    table = run(*sweep.split(), "stack.workers=1", x=X, y=Y, output_dir=tmp_path, config_dir=folder)
    assert table.setting.tolist() == ["pool of 2"]
    assert roc_auc_score(Y, load_model(tmp_path, config_dir=folder).detect(X).score) > 0.7


@pytest.mark.slow
def test_the_manual_goes_from_a_raw_log_to_events_in_a_new_file(aebench, monkeypatch):
    monkeypatch.chdir(aebench.folder)
    rows = changed(plant(10_000), range(9700, 10_000), flow=lambda flow: flow + 70)
    rows["fault"] = (rows.index >= 9700).astype(int)
    rows["time"] = pd.to_datetime(rows.time).dt.strftime("%d.%m.%Y %H:%M")
    unlabelled, parts = rows.drop(columns="fault"), pd.DataFrame(X).add_prefix("x")
    files = {"history": unlabelled[7600:9600], "february": unlabelled[9600:], "labelled": rows}
    for name, frame in (files | {"parts": parts.assign(faulty=Y), "new_parts": parts}).items():
        frame.to_csv(f"{name}.csv", sep=";", decimal=",", index=False)

    applied = []
    for program, *arguments in commands("docs/guides/watch-a-log.md"):
        if program == "aebench":
            aebench([*arguments, *SMALL[1:], "trainer.max_steps=200"], tiny=False)
        else:
            assert apply(arguments) == 0
            applied.append(pd.read_csv("scores.csv"))

    events = pd.read_csv("events.csv")
    (event,) = events[events.reason == "range"].itertuples()
    assert event.start == plant(10_000).time[9700] and event.columns.startswith("flow")
    (scores, of_parts), broken = applied, rows.fault[9600:].to_numpy(bool)
    assert scores.anomaly[broken].all() and scores.anomaly[~broken].mean() < 0.15
    assert scores[broken].filter(like="share_").mean().idxmax() == "share_flow"
    assert Path("events.html").exists() and len(of_parts) == len(X)
    assert report(["multirun_outputs/labelled"]) == 0
    page = Path("multirun_outputs/labelled/report/index.html").read_text(encoding="utf-8")
    assert "Scores over time" in page and "single settings" in page and "chosen on validation" not in page
