"""Pooling a grid into one detector, through the real command."""

import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from training.test_anomalies import X, Y, parts_of

from aebench import make_report
from aebench.results.records import Study
from aebench.results.selection import select
from aebench.training.detector import Detector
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
        assert record["metrics"] == pytest.approx(expected[trial]["metrics"], rel=1e-9)


def test_the_row_is_the_geometric_mean_of_its_members(whole, monkeypatch):
    monkeypatch.chdir(whole.folder)
    study = Study(whole.study)
    (row,) = select(study.records().values())
    areas = []
    for pool in row.scored.values():
        rows = parts_of(pool)[0].test
        score, *members = (
            Detector(Weights.load(study.weights_file(trial))).detect(X[rows]).score
            for trial in (pool.id, *pool.members)
        )
        np.testing.assert_allclose(score, np.prod(members, 0) ** (1 / 3))
        areas.append(roc_auc_score(Y[rows], score))
    (summary,) = whole.table("summary").itertuples()
    assert (summary.mean, summary.n, summary.setting) == (pytest.approx(np.mean(areas)), 2, "pool of 3")

    alone = whole.table().query("not chosen").groupby("model.noise").test_auroc.mean()
    np.testing.assert_allclose(whole.table("settings")["mean"], alone)
    assert f"{alone[0.5]:.2%}" in whole.printed


def test_a_widened_grid_in_other_stacks_gives_the_same_pool(aebench, whole):
    write(aebench)
    aebench(f"{SWEEP} model.noise=1,0.1 weights=none")
    assert not aebench.files("weights")
    aebench(f"{SWEEP} model.noise=0.5 stack.max_size=1 stack.workers=2")
    assert_same_pools(aebench, whole)
    before = aebench.files()
    aebench(f"{SWEEP} model.noise=0.1,0.5,1")
    assert aebench.files() == before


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
    labelled = [record for record in Study(aebench.study).records().values() if not record.config.pooled]
    assert [row.variant for row in select(labelled)] == ["selection=labels"]


def test_with_no_labels_it_trains_and_counts_false_alarms(aebench):
    write(aebench)
    run = aebench(f"{TASK} data.drop=[state] model=pca,dae search=quick", tiny=True)
    assert "only false alarms are measured" in run.err and "false-alarm rate" in run.out
    chosen = aebench.table().query("chosen")
    assert (chosen.status == "ok").all() and chosen.test_error.isna().all() and len(chosen) == 2
    assert chosen.test_false_alarms.between(0, 0.2).all()
    assert "false-alarm rate" in make_report(aebench.study).read_text()


def test_the_report_draws_a_log_against_its_labels(aebench):
    write(aebench, (np.arange(len(Y)) > 370).astype(int))
    aebench(f"{TASK} data.label=state data.window=4 model=pca,ddae_com search=quick")
    page = make_report(aebench.study)
    assert (page.parent / "figures/anomaly-timeline-1.png").exists()
    assert "Pools and their single settings" in page.read_text()
    assert "chosen on validation" not in page.read_text()
