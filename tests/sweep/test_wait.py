"""What is said of the wait. The clock is simulated: it counts the rows that a method is given."""

import re
import time

import pytest
from training.trials import CLASSIFY, clusters, plan, save, train

from aebench import CPAAutoencoder
from aebench.runner.estimate import seconds_for
from aebench.runner.progress import progress_bar, report_progress
from aebench.runner.stacking import Stack, make_stacks
from aebench.training.checkpoint import epochs_saved
from aebench.training.loop import Runtime


@pytest.mark.parametrize(
    "overrides", ["trainer.max_epochs=12", "trainer.max_steps=200", f"{CLASSIFY} pretrain.epochs=8"]
)
def test_the_estimate_is_what_the_stacks_then_take(tmp_path, monkeypatch, overrides):
    now = [0.0]

    def tick(module, inputs):
        now[0] += inputs[0].shape[:2].numel()

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(CPAAutoencoder, "penalty", lambda self, x: tick(self, [x]))
    data = save(tmp_path / "x.npz", *clusters(500))
    trials = plan(data, f"{overrides} seed=0,1 data.train_size=60,120,200,400")
    stacks = make_stacks(trials, {trial.id for trial in trials}, None, 1 << 30, cuda=False)
    estimate, start = sum(seconds_for(stacks, Runtime(engine="eager"))), now[0]
    for stack in stacks:
        train(stack.trials, Runtime(engine="eager"))
    assert estimate == pytest.approx(now[0] - start, rel=0.1)


def test_a_resumed_bar_starts_where_the_work_stopped(tmp_path, capsys):
    trials = plan(save(tmp_path / "x.npz", *clusters()), "seed=0,1")
    train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0))
    assert epochs_saved(tmp_path) == 4
    job = tmp_path / "0.json"
    with progress_bar({job: Stack(trials, 0, 1000)}, {job: 0.75}, finished=6):
        report_progress(job, 1.0)
    shown = re.findall(r"(\d+)%.*?(\d/8) trials \[.*?, (\S+) left", capsys.readouterr().err)
    assert shown[0] == ("75", "6/8", "?") and shown[-1] == ("100", "8/8", "00:00")
