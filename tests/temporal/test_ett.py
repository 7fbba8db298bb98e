"""The ETT logs, under TSI-Bench's protocol."""

import numpy as np
import pandas as pd
import pytest
from temporal.series import plan
from training.trials import train

from aebench import UserError
from aebench.datamodules.benchmarks import ett
from aebench.runner.train import build_datamodule

PROTOCOL = "task=imputation data=ett data.overlap=false data.hidden=0.1 metric=nmae model=interpolation"


@pytest.mark.slow
def test_the_parts_and_the_score_are_those_of_the_protocol(tmp_path):
    values = np.random.default_rng(0).normal(size=(17420, 2)).cumsum(0).round(3) * [1, 50]
    hours = pd.date_range("2016-07-01", periods=len(values), freq="h", name="date")
    (tmp_path / "logs").mkdir()
    pd.DataFrame(values, hours, ["HUFL", "OT"]).to_csv(tmp_path / "logs/ETTh1.csv")
    trials = plan(f"{PROTOCOL} data.root='{tmp_path}'")
    data = build_datamodule(trials)
    (split, _), starts = data.splits[0, None], data.dataset.log.starts
    assert (starts[split.train[0]], starts[split.train[-1]] + 48) == (0, 10248)
    assert starts[split.val].tolist() == list(range(10248, 13920 - 47, 48))
    assert starts[split.test].tolist() == list(range(13920, 17420 - 47, 48))

    gapped = data.dataset.without(split.hidden).x[split.test].reshape(-1, 2, 48)
    errors = []
    for start, window in zip(starts[split.test], gapped, strict=True):
        for channel, cells in enumerate(window):
            line = pd.Series(cells).interpolate(limit_direction="both")
            error = (line - values[start : start + 48, channel]).abs() / values[:10248, channel].std()
            errors += error[np.isnan(cells)].tolist()
    assert len(errors) == pytest.approx(0.1 * gapped.size, rel=0.1)
    assert train(trials)[0][0].test_error == pytest.approx(np.mean(errors), rel=0.01)


def test_an_unknown_log_is_named():
    with pytest.raises(UserError, match="ETTh1"):
        ett.read(name="ETTm1")


@pytest.mark.real_data
@pytest.mark.parametrize("name", ett.names())
def test_the_real_logs(name, real_data):
    data = ett.read(name=name, root=real_data)
    assert (data.shape, len(data.log.values)) == ((7, 48), 17420)
