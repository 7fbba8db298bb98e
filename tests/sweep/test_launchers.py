"""Where stacks train changes no result."""

import socket
from importlib.util import find_spec

import pytest
import yaml

SWEEP = "model=pca,moody search=quick seed=0,1 optimizer.lr=0.05"


@pytest.fixture(scope="module")
def expected(shared):
    shared(SWEEP)
    return shared.records()


@pytest.mark.slow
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


@pytest.mark.slow
def test_workers_train_a_method_that_differentiates_while_it_is_planned(aebench):
    aebench("model=ae,steep stack.workers=2")
    assert aebench.table().status.tolist() == ["ok", "ok"]


@pytest.mark.slow
def test_a_job_that_kills_joblibs_workers_fails_alone(aebench):
    command = "model=moody model.mood=0,1,2 hydra/launcher=joblib hydra.launcher.n_jobs=2"
    run = aebench(command, status=1, FAULT="die", MOOD="0")
    assert "Its job failed twice: TerminatedWorkerError" in run.err
    assert aebench.table("summary").failed.tolist() == [1, 0, 0]


def test_the_slurm_config_composes_and_plans_for_gpus_elsewhere(aebench):
    command = "hydra/launcher=slurm_gpu hydra.launcher.partition=short trainer.accelerator=gpu"
    launcher = yaml.safe_load(aebench(f"{command} --cfg hydra -p hydra.launcher").out)
    assert launcher["_target_"].endswith("SlurmLauncher") and launcher["gpus_per_node"] == 1
    assert "300 to train in 1 stack" in aebench(f"{command} seed=range(300) dry_run=true").err


@pytest.mark.gpu
def test_a_gpu_gives_the_results_of_the_cpu(aebench):
    command = "model=pca,ae,cae search=quick seed=0,1 trainer.precision=64"  # these draw no noise
    aebench(f"{command} output_dir=cpu")
    aebench(f"{command} trainer.accelerator=gpu stack.workers=2")
    aebench.assert_same_results(aebench.records("cpu"), tolerance=1e-6)
    assert {r["method"] for r in aebench.records().values() if r["device"] == "cpu"} == {"pca"}
