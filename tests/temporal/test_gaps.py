"""Filling gaps: the straight line that the network starts from, what it learns, and its training masks."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from temporal.series import bumps, network, plan, rows, twin_sensors
from training.trials import train

from aebench.runner.train import build_datamodule
from aebench.tasks.imputation.filling import Filler, interpolated
from aebench.tasks.imputation.masks import Gaps

TASK = "task=imputation net=temporal net.channels=[8] net.dilations=[1,2] metric=nmae"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    file = tmp_path_factory.mktemp("log") / "twins.csv"
    twin_sensors().to_csv(file, index=False)
    return f"{TASK} data=file data.path={file} data.window=12"


@given(st.lists(st.booleans(), min_size=1, max_size=70))
def test_the_line_is_numpys(gaps):
    missing, x = np.array(gaps), rows(len(gaps))
    steps = np.arange(len(gaps))
    wanted = x.numpy() if missing.all() else np.interp(steps, steps[~missing], x.numpy()[~missing])
    np.testing.assert_allclose(interpolated(x, torch.tensor(missing)), wanted, atol=1e-12)


def test_an_untrained_network_is_interpolation(log, tmp_path):
    np.savez(tmp_path / "series.npz", x=bumps()[0])
    for data in (log, f"{TASK} data=file data.path={tmp_path}/series.npz data.scaling=standard"):
        trials = plan(f"{data} model=interpolation,ae trainer.max_epochs=0")
        line, untrained = (train([trial])[0][0].test_error for trial in trials)
        assert untrained == pytest.approx(line, rel=1e-4)


@pytest.mark.slow
def test_it_learns_what_a_line_cannot_know(log):
    trials = plan(f"{log} model=interpolation,ae trainer.max_steps=150 optimizer.lr=0.02")
    line, learned = (train([trial])[0][0].test_error for trial in trials)
    assert learned < 0.6 * line


@torch.no_grad()
def test_it_reads_where_the_gaps_are_and_never_what_is_in_them():
    filler, x = Filler(network("dilated", (2, 12)), 1), rows(1, 4, 24)
    missing = (torch.arange(24) % 5 == 2).expand_as(x)
    filled = filler(x, missing)
    torch.testing.assert_close(filler(x + 9 * missing, missing), filled)
    assert torch.equal(filled[~missing], x[~missing])
    assert not torch.allclose(filler.net(filler.guess(x, missing))[missing], filled[missing])


def test_scored_windows_can_be_kept_apart_while_training_takes_every_offset(log):
    data = build_datamodule(plan(f"{log} data.overlap=false"))
    (split, _), starts = data.splits[0, None], data.dataset.log.starts
    assert set(np.diff(starts[split.train])) == {1}
    assert set(np.diff(starts[split.val])) == set(np.diff(starts[split.test])) == {12}


@pytest.mark.parametrize("borrows", [False, True])
def test_training_can_practise_on_the_logs_own_outages(borrows, tmp_path):
    frame = twin_sensors()
    frame.loc[np.arange(len(frame)) % 50 < 8, "b"] = np.nan
    frame.to_csv(tmp_path / "outages.csv", index=False)
    trials = plan(f"{TASK} data=file data.path={tmp_path}/outages.csv data.window=12 data.hidden=0.02")
    loader = build_datamodule(trials).place(torch.device("cpu"), torch.float32)
    loader.further, loader.borrows = Gaps(0.02), borrows
    counted = torch.cat([batch.observed[0] for batch in loader]).unflatten(1, (2, 12))
    runs = counted.unfold(2, 5, 1).amin(-1).sum((0, 2))
    assert runs[0] == 0 and (runs[1] > 0) == borrows
