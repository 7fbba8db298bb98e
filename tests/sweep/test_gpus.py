"""The real workers, on simulated cards."""

import json
import re
import shutil

import joblib
import pytest
import torch
from sweep.cuda import ROOMY, events

from aebench import UserError
from aebench.training.machine import device_for
from aebench.training.weights import Weights

AUTO, GPU = "trainer.accelerator=auto", "trainer.accelerator=gpu"
BUSY = 1000  # bytes free


def machine(*cards, **more):
    return {"mock": "gpus", "CARDS": json.dumps(cards), **more}


def devices(aebench):
    return {record["device"] for record in aebench.records().values()}


def cards(aebench, kind):
    return {event["card"] for event in events(aebench.folder, kind)}


def contexts(aebench):
    """The cards that each process has opened."""
    opened = {}
    for event in events(aebench.folder, "context"):
        opened.setdefault(event["process"], set()).add(event["card"])
    return opened


def stacks(run):
    return int(re.search(r"to train in (\d+) stack", run.err)[1])


@pytest.mark.slow
def test_an_ampere_card_trains_in_float32(aebench):
    command = "model=ae,dae net=conv data=ucr trainer.precision=32 trainer.max_epochs=1"
    aebench(
        f"{command} {AUTO} net.latent=2 wandb.mode=disabled output_dir=study stack.workers=1",
        tiny=False,
        **machine(ROOMY),
    )
    assert devices(aebench) == {"Simulated A100"}
    assert aebench.table().status.tolist() == ["ok", "ok"]
    for kind in ("conv", "product"):  # planning, which is on the CPU, comes first
        assert events(aebench.folder, kind)[-1]["precision"] == "ieee"


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    ("gpus", "cause"),
    [
        (machine(ROOMY, ROOMY, OLD_DRIVER="1"), "driver on your system is too old"),
        (machine("no kernels"), "no kernel image"),
    ],
)
def test_a_card_that_cannot_compute_leaves_the_cpu_and_one_line(aebench, gpus, cause):
    assert cause in aebench(f"model=ae {GPU}", status=2, **gpus).err
    run = aebench(f"model=ae,dae {AUTO}", **gpus)
    (line,) = [line for line in run.err.splitlines() if "GPU" in line]
    assert line.startswith("Training on the CPU") and cause in line and "pytorch.org" in line
    assert devices(aebench) == {"cpu"}


@pytest.mark.slow
def test_the_cpu_trains_beside_a_driver_that_is_too_old(aebench):
    assert "GPU" not in aebench("model=ae", **machine(ROOMY, OLD_DRIVER="1")).err
    assert aebench.table().status.tolist() == ["ok"]


@pytest.mark.slow
def test_only_the_named_cards_are_touched_and_each_gets_a_worker(aebench):
    command = f"model=moody model.mood=range(4) trainer.devices=[1,3] stack.workers=auto {AUTO}"
    run = aebench(command, **machine(BUSY, ROOMY, BUSY, ROOMY))
    opened = contexts(aebench)
    assert run.process.pid not in opened
    assert sorted(map(sorted, opened.values())) == [[1], [1, 3], [3]]  # one process only looks at both
    assert devices(aebench) == {"Simulated A100"}


def test_auto_leaves_out_busy_and_unusable_cards(aebench):
    run = aebench(f"model=ae {AUTO}", **machine("no kernels", BUSY, ROOMY))
    assert "GPU 0 cannot be used" in run.err and "GPU 1 is left out" in run.err
    assert events(aebench.folder, "product")[-1]["card"] == 2


@pytest.mark.slow
def test_a_named_card_is_never_left_out(aebench):
    gpus = machine("no kernels", BUSY, ROOMY)
    assert "GPU 0 cannot be used" in aebench(f"model=ae {GPU} trainer.devices=[0,2]", status=2, **gpus).err
    assert "a smaller net" in aebench(f"model=ae {GPU} trainer.devices=[1,2]", status=2, **gpus).err


@pytest.mark.slow
def test_workers_on_one_card_share_its_memory(aebench):
    def plan(workers, *free):
        return stacks(
            aebench(f"model=cae seed=range(64) {GPU} stack.workers={workers} dry_run=true", **machine(*free))
        )

    little = 1 << 21
    assert plan(1, ROOMY) == 1 < plan(2, 2 * little, 2 * little) < plan(1, little)
    assert plan(3, 2 * little, 2 * little) == plan(1, little)


@pytest.mark.slow
def test_more_workers_than_cards(aebench):
    run = aebench(f"model=ae,dae {GPU} stack.workers=2", **machine(ROOMY))
    workers = {event["process"] for event in events(aebench.folder, "product")} - {run.process.pid}
    assert len(workers) == 2 and cards(aebench, "context") == {0}
    assert aebench.table().status.tolist() == ["ok", "ok"]


@pytest.mark.slow
def test_a_roomy_card_takes_several_stacks_at_once(aebench):
    command = f"model=moody model.mood=range(5) stack.workers=auto dry_run=true {GPU}"
    run = aebench(command, OMP_NUM_THREADS="", **machine(80 << 30))
    assert f"for {min(4, joblib.cpu_count())} worker" in run.out


@pytest.mark.slow
def test_an_exclusive_card_gets_one_worker_and_another_after_a_device_side_assert(aebench):
    command = f"model=moody model.mood=range(4) stack.workers=2 {AUTO}"
    run = aebench(command, status=1, FAULT="assert", MOOD="1", **machine(ROOMY, EXCLUSIVE="1"))
    assert aebench.table("summary").failed.tolist() == [0, 1, 0, 0]
    assert "device-side assert" in run.err and "accelerator" not in run.err.replace("AcceleratorError", "")
    assert run.process.pid not in contexts(aebench) and len(contexts(aebench)) == 3


@pytest.mark.slow
def test_the_commands_own_process_hands_over_after_a_device_side_assert(aebench):
    aebench(f"model=moody model.mood=range(3) {AUTO}", status=1, FAULT="assert", MOOD="0", **machine(ROOMY))
    assert aebench.table("summary").failed.tolist() == [1, 0, 0]


@pytest.mark.slow
def test_baselines_take_the_cores_and_no_card(aebench):
    gpus = machine(80 << 30, OMP_NUM_THREADS="")
    command = f"model=pca net.latent=range(1,9) stack.workers=auto {AUTO}"
    assert f"for {min(8, joblib.cpu_count())} worker" in aebench(f"{command} dry_run=true", **gpus).out
    aebench(command, **gpus)
    assert not contexts(aebench) and devices(aebench) == {"cpu"}


@pytest.mark.parametrize(("mps", "advice"), [(False, "pytorch.org"), (True, "Apple")])
def test_a_gpu_that_cuda_does_not_count_is_explained(monkeypatch, capsys, mps, advice):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    monkeypatch.setattr(shutil, "which", lambda name: not mps)
    assert device_for("auto", "auto").type == "cpu" and advice in capsys.readouterr().err
    with pytest.raises(UserError, match=advice):
        device_for("gpu", "auto")


def test_weights_from_a_card_make_a_model_on_the_cpu():
    class OnCard(torch.Tensor):
        def cpu(self):
            return torch.Tensor(self.tolist())

    tensors = {"project.unit": torch.ones(1, 3).as_subclass(OnCard)}
    assert (
        type(Weights("reconstruction", [], [], [], None, tensors).under("project.")["unit"]) is torch.Tensor
    )
