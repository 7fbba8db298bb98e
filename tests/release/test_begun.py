"""A study that version 0.1.0 began is continued."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aebench import load_model

STORED = Path(__file__).with_name("stored")
COMMAND = ("experiment=begun", "seed=0,1", "output_dir=study")


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(STORED / "begun", tmp_path / "study")


def seconds(study):
    """By trial. No trial takes the same time twice."""
    return {file.stem: json.loads(file.read_bytes())["seconds"] for file in study.glob("records/*.json")}


def results(file):
    return pd.read_csv(file, dtype={"trial": str, "parent": str}).set_index("trial").sort_index()


@pytest.mark.slow
@pytest.mark.parametrize("retrain", ["false", "true"])
def test_only_what_is_missing_is_trained_and_it_ends_as_it_would_have(user, study, retrain):
    run = user(*COMMAND, f"retrain={retrain}")
    assert "30 trials: 28 done, 2 to train" in run.err and "4 refits: 2 done, 2 to train" in run.err
    assert not re.search("changed|edited", run.out + run.err, re.IGNORECASE)
    assert seconds(STORED / "begun").items() < seconds(study).items()
    for weights in (STORED / "begun/weights").iterdir():
        assert (study / "weights" / weights.name).read_bytes() == weights.read_bytes()

    wanted = results(STORED / "finished.csv")
    pd.testing.assert_frame_equal(results(study / "results.csv")[wanted.columns], wanted, rtol=1e-6)
    summary = pd.read_csv(study / "summary.csv")
    assert summary[["method", "n"]].sort_values("method").to_numpy().tolist() == [
        [method, 2] for method in ("cae", "dae", "damped", "pca", "svm")
    ]


@pytest.mark.slow
def test_a_half_trained_stack_goes_on_from_its_checkpoint(user, study, tmp_path):
    user(*COMMAND)
    assert (tmp_path / "progress.log").read_text().split() == ["0.5", "0.75"]


@pytest.mark.slow
def test_a_method_that_was_edited_since_is_still_noticed(user, study, tmp_path):
    file = tmp_path / "damped.py"
    file.write_text(file.read_text().replace("x + 0.1 *", "x + 0.2 *"))
    assert "30 trials: 26 done, 4 to train" in user(*COMMAND, "retrain=true", "dry_run=true").err


def test_its_weights_open_without_the_users_code():
    rows = pd.read_csv(STORED.with_name("user") / "test.csv")
    wanted = np.loadtxt(STORED / "outputs.txt")
    found = [load_model(STORED / "begun", method=name, seed=0)(rows) for name in ("damped", "cae", "dae")]
    np.testing.assert_allclose(np.hstack([part.detach() for part in found]), wanted, rtol=1e-4, atol=1e-5)
