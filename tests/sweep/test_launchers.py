"""Where stacks train changes no result."""

import socket
from collections import defaultdict
from importlib.util import find_spec

import pytest
import yaml

SWEEP = "model=pca,moody search=quick seed=0,1 optimizer.lr=0.05"


@pytest.fixture(scope="module")
def expected(shared):
    shared(SWEEP)
    return shared.records()


@pytest.mark.parametrize("launcher", ["joblib hydra.launcher.n_jobs=2", "submitit_local", "ray_local"])
def test_a_launcher_gives_the_basic_launchers_results(aebench, expected, launcher, tmp_path_factory):
    if not find_spec(f"hydra_plugins.hydra_{launcher.split()[0].partition('_')[0]}_launcher"):
        pytest.skip("its extra is not installed")
    if launcher == "ray_local" and [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ray probes the network, so it is tested only where there is nothing but loopback")
    arguments = [*f"{SWEEP} hydra/launcher={launcher}".split(), "output_dir='my study, (1)'"]
    run = aebench(arguments, RAY_USAGE_STATS_ENABLED="0", HOME=str(tmp_path_factory.mktemp("home")))
    aebench.assert_same_results(expected, "my study, (1)")
    assert str(run.process.pid) not in (aebench.folder / "epochs").read_text().split()
    assert {path.name for path in aebench.folder.iterdir() if path.is_dir()} == {"my study, (1)"}


def test_jobs_that_a_launcher_gives_up_on_are_launched_again(aebench, expected):
    run = aebench(f"{SWEEP} hydra/launcher=joblib", status=1, mock="fragile_launcher", FAILURES="2")
    assert "The launcher failed: RuntimeError: a job died" in run.err
    assert aebench.table("summary").failed.tolist() == [4, 0]  # the other stack was not held up
    (aebench.folder / "failures").unlink()
    aebench(f"{SWEEP} hydra/launcher=joblib", mock="fragile_launcher", FAILURES="1")
    aebench.assert_same_results(expected)


def test_the_slurm_config_composes_and_plans_for_gpus_elsewhere(aebench):
    command = "hydra/launcher=slurm_gpu hydra.launcher.partition=short trainer.accelerator=gpu"
    launcher = yaml.safe_load(aebench(f"{command} --cfg hydra -p hydra.launcher").out)
    assert launcher["_target_"].endswith("SlurmLauncher") and launcher["gpus_per_node"] == 1
    assert "300 to train in 1 stack" in aebench(f"{command} seed=range(300) dry_run=true").err


@pytest.mark.parametrize(("devices", "cards"), [("auto", {0, 1, 2}), ("[0,2]", {0, 2})])
def test_each_gpu_gets_a_worker(aebench, devices, cards):
    automatic = "trainer.accelerator=auto stack.workers=auto"
    aebench(f"model=moody model.mood=range(4) trainer.devices={devices} {automatic}", mock="three_gpus")
    used = defaultdict(set)
    for process, device, _ in map(str.split, (aebench.folder / "devices").read_text().splitlines()):
        used[process].add(device)
    assert sorted(map(tuple, used.values())) == [(f"cuda:{card}",) for card in sorted(cards)]


def test_stacks_shrink_with_the_free_gpu_memory(aebench):
    command = "model=cae seed=range(64) trainer.accelerator=gpu dry_run=true"
    stacks = [
        int(aebench(command, mock="three_gpus", FREE=str(free)).err.split()[-2])
        for free in (1 << 30, 1 << 20)
    ]
    assert stacks[0] == 1 < stacks[1]


@pytest.mark.gpu
def test_a_gpu_gives_the_results_of_the_cpu(aebench, expected):
    aebench(f"{SWEEP} trainer.accelerator=gpu stack.workers=2")
    for trial, record in aebench.records().items():
        assert record["test_error"] == pytest.approx(expected[trial]["test_error"], rel=1e-6)
        assert record["device"] != "cpu"
