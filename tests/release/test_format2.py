"""What commit b8d6116 stored still opens, gives the same answers, and is not trained again."""

import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release import uses
from release.studies import assert_nothing_to_train, assert_opens_whole

import aebench

USER, STORED = (Path(__file__).parent / "format2" / name for name in ("user", "stored"))
STUDY = STORED / "models"
ANSWERS = json.loads(gzip.decompress((STORED / "answers.json.gz").read_bytes()))


@pytest.fixture
def folder():
    return USER


@pytest.mark.parametrize("name", ["models", "settings", "families"])
def test_a_study_opens_whole_and_gives_its_summary(name):
    assert_opens_whole(STORED / name)


@pytest.mark.parametrize("name", ["models", "settings", pytest.param("families", marks=pytest.mark.slow)])
def test_every_task_and_key_keeps_its_trial_ids(user, name):
    assert_nothing_to_train(user, STORED / name)


@pytest.mark.parametrize(("name", "method"), uses.MODELS)
def test_a_loaded_model_gives_the_same_answers(name, method):
    found = uses.model_answers(STUDY, USER, name, method)
    for key, wanted in ANSWERS[f"{name} {method}"].items():
        np.testing.assert_allclose(np.asarray(found[key], float), wanted, rtol=1e-4, atol=1e-5, err_msg=key)


@pytest.mark.parametrize(("name", "method"), uses.MODELS)
def test_apply_writes_the_same_columns_and_values(command, name, method):
    choice = f"--data file/{name} --method {method} --config-dir ."
    command(f"aebench-apply {uses.new_file(name)} {choice} --out out.csv", STUDY)
    found, wanted = pd.read_csv("out.csv"), pd.read_csv(STORED / f"applied/{name}_{method}.csv")
    assert list(found)[: len(wanted.columns)] == list(wanted)
    if "anomaly" in wanted:  # an alarm may have further reasons than its score
        assert wanted.anomaly.any() and (found.anomaly >= wanted.pop("anomaly")).all()
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, rtol=1e-4, atol=1e-5)


def test_apply_keeps_a_column_and_moves_the_threshold(command):
    apply = "aebench-apply table_next.csv --data file/detector --seed 0"
    command(f"{apply} --keep shift --false-alarms 0.6 --out out.tsv", STUDY)
    found = pd.read_csv("out.tsv", sep="\t")
    assert found["shift"].tolist() == pd.read_csv("table_next.csv")["shift"].tolist()
    assert found.anomaly.tolist() == ANSWERS["detector dae"]["loose"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "method", "flags", "answer"),
    [("encoder", "vae", "--code", "encode"), ("imputer", "dae", "", "forward")],
)
def test_an_exported_file_takes_flat_rows(command, name, method, flags, answer):
    import torch

    command(f"aebench-export --data file/{name} --method {method} {flags} --out model.pt2", STUDY)
    rows = pd.get_dummies(pd.read_csv("table_next.csv"))[["load", "heat", "flow", "hum", "shift_night"]]
    found = torch.export.load("model.pt2").module()(torch.tensor(rows.to_numpy(np.float32)))
    np.testing.assert_allclose(found.detach(), ANSWERS[f"{name} {method}"][answer], rtol=1e-4, atol=1e-5)


@pytest.mark.slow
def test_a_study_takes_further_seeds_and_keeps_its_weights(user, tmp_path):
    study = shutil.copytree(STUDY, tmp_path / "study")
    user("experiment=models", "output_dir=study", "seed=0,1")
    table = aebench.load_study(study, summary=True)
    watched = table.data == "file/watcher"  # whose corrected thresholds are not mixed with the old ones
    assert set(table.n[~watched]) == {2} and set(table.n[watched]) == {1}
    for weights in (STUDY / "weights").iterdir():
        assert (study / "weights" / weights.name).read_bytes() == weights.read_bytes()


@pytest.mark.slow
def test_the_report_shows_every_task(tmp_path):
    page = aebench.make_report(STUDY, out=tmp_path, focus="dae", names={"dae": "Denoiser"}, select="val")
    assert all(name in page.read_text(encoding="utf-8") for name in ("Denoiser", "watcher", "log_imputer"))


def test_a_sweep_runs_from_python(tmp_path):
    table = pd.read_csv(USER / "table.csv")
    overrides = ("task=anomaly", "model=pca,knn", "stack.workers=1", "wandb.mode=disabled")
    summary = aebench.run(*overrides, x=table.drop(columns="fault"), y=table.fault, output_dir=tmp_path)
    assert set(pd.read_csv(STUDY / "summary.csv")) <= set(summary)
    assert sorted(summary.method) == ["knn", "pca"]
    by_false_alarms = aebench.load_study(tmp_path, summary=True, metric="false_alarms")
    assert set(by_false_alarms.metric) == {"false_alarms"}
