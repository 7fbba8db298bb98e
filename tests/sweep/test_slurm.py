"""The real submitit, on a simulated cluster."""

import os
import signal

import pytest
from sweep.slurm import Slurm
from sweep.test_faults import epochs, waiting

pytest.importorskip("hydra_plugins.hydra_submitit_launcher")

SLURM = "hydra/launcher=submitit_slurm"


@pytest.fixture
def slurm(aebench):
    cluster = Slurm(aebench.folder)
    yield cluster
    cluster.close()


def submit(aebench, slurm, command):
    return aebench.start(f"{command} {SLURM}", mock="quick_file_system", **slurm.environment)


@pytest.mark.slow
def test_four_jobs_finish_when_two_die(aebench, slurm):
    slurm.on_nodes = {"FAULT": "die", "MOOD": "0,3"}
    run = submit(aebench, slurm, "model=moody model.mood=range(6)").wait()
    assert run.status == 1 and "Traceback" not in run.err, run.err
    assert aebench.table("summary").failed.tolist() == [1, 0, 0, 1, 0, 0]
    assert slurm.arrays == [6, 2]
    reasons = {record["error"] for record in aebench.records().values() if record["status"] == "failed"}
    assert len(reasons) == 2 and all("ended as FAILED" in reason for reason in reasons)


@pytest.mark.slow
def test_a_job_that_dies_once_is_the_only_one_sent_again(aebench, slurm):
    slurm.on_nodes = {"FAULT": "die once"}
    run = submit(aebench, slurm, "model=moody model.mood=range(3)").wait()
    assert run.status == 0, run.err
    assert slurm.arrays == [3, 1]


@pytest.mark.slow
def test_a_job_out_of_requeues_keeps_its_checkpoint(aebench, slurm):
    command = "model=moody seed=0,1 trainer.max_epochs=10 stack.checkpoint_seconds=0"
    aebench(f"{command} output_dir=calm")
    slurm.on_nodes = {"FAULT": "wait", "AT": "0.5"}
    run = submit(aebench, slurm, f"{command} hydra.launcher.max_num_timeout=1 hydra.launcher.timeout_min=5")
    for _ in range(4):  # two attempts, each requeued once
        run.until(lambda: waiting(aebench))
        (job,) = waiting(aebench)
        (aebench.folder / f"waiting-{job}").unlink()
        os.kill(job, signal.SIGUSR2)  # Slurm's warning that the time is up
    assert run.wait().status == 1 and "timed-out too many times" in run.err
    assert list(slurm.starts.values()) == [2, 2]
    (aebench.folder / "epochs").unlink()
    aebench(command)
    assert len(epochs(aebench)) == 5
    aebench.assert_same_results(aebench.records("calm"))
    assert not [*aebench.study.glob("work/checkpoints/*")]


def test_a_refusal_by_sbatch_is_passed_on(aebench, slurm):
    (slurm.spool / "closed").touch()
    run = submit(aebench, slurm, "model=ae,dae").wait()
    assert run.status == 1 and "invalid partition" in run.err and "Traceback" not in run.err


@pytest.mark.slow
def test_baselines_reserve_no_gpu(aebench, slurm):
    run = aebench.start("model=mean,pca,ae hydra/launcher=slurm_gpu", **slurm.environment).wait()
    assert run.status == 0, run.err
    assert (slurm.arrays, slurm.with_gpus) == ([2, 1], [False, True])
