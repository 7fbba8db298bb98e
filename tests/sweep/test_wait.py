"""What is said of the wait. The clock is simulated: it counts the rows that a method is given."""

import re
import time

import pytest
from training.trials import CLASSIFY, clusters, plan, save, train

from aebench import CPAAutoencoder
from aebench.runner.estimate import seconds_for
from aebench.runner.job import report_progress
from aebench.runner.preview import far_slower, too_small
from aebench.runner.progress import progress_bar
from aebench.runner.stacking import Stack, make_stacks
from aebench.training.checkpoint import epochs_saved
from aebench.training.loop import Runtime


@pytest.mark.slow_after_first_case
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


def test_the_estimate_is_a_small_part_of_a_short_run(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(CPAAutoencoder, "penalty", lambda _, x: now.__setitem__(0, now[0] + len(x)))
    trials = plan(save(tmp_path / "x.npz", *clusters()), "trainer.max_epochs=40 seed=range(5) net.latent=1,2")
    stacks = make_stacks(trials, {trial.id for trial in trials}, None, 1 << 30, cuda=False)
    now[0] = 0.0
    estimate = sum(seconds_for(stacks, Runtime(engine="eager")))
    assert 0 < now[0] < 0.1 * estimate


def test_a_method_that_is_far_slower_than_the_others_on_its_network_is_named(tmp_path):
    trials = plan(save(tmp_path / "x.npz", *clusters()), "model=pca,ae,dae,cae seed=0,1")
    stacks = make_stacks(trials, {trial.id for trial in trials}, None, 1 << 30, cuda=False)

    def lines(**times):
        return list(far_slower(stacks, [times.get(stack.trials[0].method, 2) for stack in stacks], least=10))

    (line,) = lines(cae=40, pca=0.01)
    assert line.startswith("cae ") and "20 times" in line
    assert not lines(cae=8, pca=90) and not lines(ae=0.1, dae=0.1, cae=9)


@pytest.mark.parametrize(
    ("overrides", "said"),
    [
        ("model=ae,dae seed=0,1", ["within"]),
        ("model=ae,dae folds=3", []),
        ("model=dae search=quick", []),
        ("model=dae net.latent=1,2 data.name=a,b", ["within", "across"]),
        ("model=ae,dae seed=range(3) data.name=a,b,c,d,e", ["across"]),
        ("model=ae,dae seed=range(3) data.name=a,b,c,d,e,f", []),
    ],
)
def test_a_study_that_is_too_small_for_a_test_is_told_so(tmp_path, overrides, said):
    lines = too_small(plan(save(tmp_path / "x.npz", *clusters()), overrides))
    assert [re.search("within|across", line)[0] for line in lines] == said


def test_a_resumed_bar_starts_where_the_work_stopped(tmp_path, capsys):
    trials = plan(save(tmp_path / "x.npz", *clusters()), "seed=0,1")
    train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0))
    assert epochs_saved(tmp_path) == 4
    (job := tmp_path / "0.json").touch()
    with progress_bar({job: Stack(trials, 0, 1000)}, {job: 0.75}, finished=6):
        report_progress(job, 1.0)
    shown = re.findall(r"(\d+)%.*?(\d/8) trials \[.*?, (\S+) left", capsys.readouterr().err)
    assert shown[0] == ("75", "6/8", "?") and shown[-1] == ("100", "8/8", "00:00")


def test_pretraining_on_many_rows_with_few_labels_is_estimated_from_a_few(tmp_path, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    monkeypatch.setattr(CPAAutoencoder, "penalty", lambda _, x: now.__setitem__(0, now[0] + x.shape[1]))
    data = save(tmp_path / "x.npz", *clusters(10_000))
    (trial,) = plan(data, f"{CLASSIFY} data.labels=5 data.batch_size=16 pretrain.epochs=10 net.encoder=[8]")
    stacks = make_stacks([trial], {trial.id}, None, 1 << 30, cuda=False)
    now[0] = 0.0
    (estimate,) = seconds_for(stacks, Runtime(engine="eager"))
    rows = 2 * 10 * trial.dataset.pretraining  # for two layers
    assert estimate == pytest.approx(rows, rel=0.1) and now[0] < 0.1 * estimate
