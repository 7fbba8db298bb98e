"""The code on three pages of the manual, run as written from a folder outside the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import aebench
from aebench.inspection.cli import main as inspect

CHECKOUT = Path(__file__).parents[2]
REFERENCE = CHECKOUT / "multirun_outputs/reference/demo"


def follow(page):
    """Save each block that starts with a file's name, and run the others. Gives the output and variables."""
    text, output, variables = (CHECKOUT / "docs" / page).read_text(encoding="utf-8"), "", {}
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "CHECKOUT": str(CHECKOUT)}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if named := re.match(r"# (\S+)\n", code):
            Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, variables)
        else:
            run = subprocess.run(["sh", "-ec", code], env=environment, capture_output=True, text=True)
            assert run.returncode == 0, run.stderr
            output += run.stdout + run.stderr
    return output, variables


@pytest.mark.slow
def test_own_method(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    output, _ = follow("guides/add-a-method.md")
    assert "['mlp', 'tied', 'linear_path', 'conv', 'sigmoid']" in output
    assert int(re.search(r"12 to train in (\d+) stack", output)[1]) < 12
    trials = aebench.load_study("multirun_outputs/mine")
    assert set(zip(trials.method, trials.status, strict=True)) == {("orthogonal", "ok")}
    assert trials.val_error.nunique() == 12

    table = aebench.load_study("multirun_outputs/mine", REFERENCE, summary=True).query(
        "data == 'ucr/GunPoint'"
    )
    assert set(table.variant) == {""} and set(table.n) == {3}  # comparable with the stored baselines
    report = Path("multirun_outputs/mine/report/table.md").read_text(encoding="utf-8")
    assert all(method in report for method in ("Orthogonal AE", "PCA", "DAE", "CAE"))

    assert list(Path("multirun_outputs/mine/inspect").glob("*/spectrum.png"))
    assert inspect(["multirun_outputs/mine"]) == 2 and "--config-dir" in capsys.readouterr().err

    assert aebench.load_model("multirun_outputs/mine").encode(np.zeros((1, 150))).shape == (1, 10)
    assert "orthogonal" not in sys.modules
    mine = aebench.AutoencoderTransformer("orthogonal", config_dir="my_method", max_epochs=1)
    assert mine.fit_transform(np.eye(12)).shape == (12, 10)
    del sys.modules["orthogonal"]


@pytest.mark.slow
def test_own_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output, _ = follow("guides/own-network.md")
    assert int(re.search(r"16 to train in (\d+) stack", output)[1]) < 16
    table = aebench.load_study("multirun_outputs/turbines", summary=True).set_index("method")
    assert set(table.index) == {"ae_wd", "dae", "cae", "orbit"} and set(table.metric) == {"peak"}
    assert list(Path("multirun_outputs/turbines/inspect").glob("*/codes.png"))

    with pytest.raises(aebench.UserError, match="config_dir"):
        aebench.load_model("multirun_outputs/turbines", method="dae")
    model = aebench.load_model("multirun_outputs/turbines", method="dae", config_dir="mine")
    with torch.random.fork_rng():
        torch.manual_seed(0)
        rows = sys.modules.pop("turbines").Vibrations(240).test.flatten(1)
    peak = (model(rows) - rows).abs().amax(1).mean().item()
    assert peak == pytest.approx(table["mean"]["dae"], rel=1e-4) and peak < 0.8 * rows.abs().amax(1).mean()


def test_python_api(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, found = follow("reference/python-api.md")
    error = np.mean((found["rebuilt"].detach().numpy() - found["x"]) ** 2)
    assert error == pytest.approx(found["table"].set_index("method")["mean"]["dae"], rel=1e-4)
    assert found["search"].best_score_ > 0.7
    rotation = found["rotation"]
    np.testing.assert_allclose(rotation / rotation[1, 0], [[0, -1], [1, 0]], atol=1e-3)
