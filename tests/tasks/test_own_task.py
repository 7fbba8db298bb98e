"""A task from outside the package goes through sweep, report, load_model, apply and export."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import aebench
from aebench.api.commands import apply, export
from aebench.sweep.own_code import importable

OWN = Path(__file__).with_name("own")


@pytest.mark.slow
def test_a_forecasting_task_needs_no_change_to_the_package(tmp_path):
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (120, 1))
    pd.DataFrame(np.sin(phases + np.arange(16) / 2)).add_prefix("t").to_csv(
        file := tmp_path / "waves.csv", index=False
    )
    overrides = "task=forecasting model=ae,dae model.noise=0.01,0.1 data=file net.encoder=[16] net.latent=3"
    overrides += " trainer.max_epochs=30 optimizer.lr=0.01 stack.workers=1 wandb.mode=disabled"
    study = tmp_path / "study"
    table = aebench.run(*overrides.split(), f"data.path={file}", output_dir=study, config_dir=OWN).set_index(
        "method"
    )
    trials = aebench.load_study(study)
    assert set(trials.task) == {"forecasting"} and (trials.test_error < trials.mean_error / 10).all()

    with importable(OWN):
        page = aebench.make_report(study)
    assert "How many steps each method forecasts." in page.read_text(encoding="utf-8")
    del sys.modules["forecasting"]
    assert "DAE" in aebench.make_report(study, out=tmp_path / "plain").read_text(encoding="utf-8")
    with pytest.raises(aebench.UserError, match="config-dir"):
        aebench.load_model(study)

    model, test = (
        aebench.load_model(study, method="dae", config_dir=OWN),
        aebench.load_split(study, config_dir=OWN).test,
    )
    forecast = model(test.x).detach().numpy()
    assert np.square(forecast - test.x[:, -4:]).sum() / test.x.size == pytest.approx(
        table["mean"]["dae"], rel=1e-3
    )

    choice = [str(study), "--method=dae", f"--config-dir={OWN}"]
    assert apply([*choice, str(file), f"--out={tmp_path / 'next.csv'}"]) == 0
    written = pd.read_csv(tmp_path / "next.csv")
    assert list(written) == ["ahead_0", "ahead_1", "ahead_2", "ahead_3"]
    np.testing.assert_allclose(written.iloc[test.index], forecast, atol=1e-5)
    assert export([*choice, f"--out={tmp_path / 'model.pt2'}"]) == 0
    exported = torch.export.load(tmp_path / "model.pt2").module()
    np.testing.assert_allclose(exported(torch.tensor(test.x).float()), forecast, atol=1e-5)
