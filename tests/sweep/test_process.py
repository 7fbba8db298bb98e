"""Training inside a user's program leaves its process as it was, and is not spoilt by its settings."""

import json
from textwrap import dedent

import pytest
from sweep.cuda import ROOMY, events
from sweep.harness import OWN
from sweep.test_faults import epochs
from sweep.test_gpus import machine

PRELUDE = f"""
import numpy as np, torch, aebench
from concurrent.futures import ThreadPoolExecutor
from sweep.state import unchanged

rows = np.random.default_rng(0).normal(size=(40, 5))

def sweep(*overrides):
    small = "data=orbit net.encoder=[8] net.latent=2 trainer.max_epochs=1 wandb.mode=disabled"
    table = aebench.run(*small.split(), *overrides, config_dir={str(OWN)!r}, output_dir="study")
    assert not table.failed.any()

def fit(method="nosy", **options):
    options = dict(latent=2, max_epochs=1, overrides={{"net.encoder": [6]}}) | options
    return aebench.AutoencoderTransformer(method, config_dir={str(OWN)!r}, **options).fit(rows)
"""
USERS_SETTINGS = [
    "",
    "torch.set_float32_matmul_precision('medium')",
    "torch.backends.cuda.matmul.allow_tf32 = True; torch.backends.cudnn.allow_tf32 = False",
    "torch.backends.fp32_precision = 'tf32'",
    "torch.backends.mkldnn.matmul.fp32_precision = 'bf16'; torch.backends.cudnn.conv.fp32_precision = 'ieee'",
]


def script(aebench, text, **options):
    (aebench.folder / "script.py").write_text(PRELUDE + dedent(text))
    return aebench("script.py", tiny=False, **options)


def seen(aebench):
    return json.loads((aebench.folder / "seen.json").read_text())


def test_a_method_may_ask_a_worker_for_its_precision(aebench):
    aebench("model=nosy trainer.precision=32")
    assert seen(aebench)["exact"]


@pytest.mark.parametrize("settings", USERS_SETTINGS)
def test_a_sweep_restores_torch(aebench, settings):
    text = f"""
        torch.set_num_threads(3); {settings}
        with unchanged():
            sweep("model=nosy", "trainer.accelerator=cpu", "+trainer.deterministic=true")
    """
    script(aebench, text, OMP_NUM_THREADS="2")
    assert seen(aebench)["exact"] and seen(aebench)["denormals"] == 0


@pytest.mark.parametrize("settings", USERS_SETTINGS)
def test_the_transformer_keeps_to_float32_on_a_gpu(aebench, settings):
    script(aebench, f"{settings}\nwith unchanged(): fit()", **machine(ROOMY))
    assert seen(aebench)["switches"] == ["highest", False, False]
    assert events(aebench.folder, "product")[-1]["precision"] == "ieee"


def test_a_precision_that_was_inherited_still_is(aebench):
    text = """
        torch.backends.fp32_precision = "tf32"
        fit()
        torch.backends.fp32_precision = "ieee"
        assert torch.backends.cuda.matmul.fp32_precision == torch.backends.cudnn.conv.fp32_precision == "ieee"
    """
    script(aebench, text, **machine(ROOMY))


def test_the_users_autocast_changes_no_result(aebench):
    text = """
        with torch.autocast("cpu"):
            inside = fit("dae", overrides={"trainer.accelerator": "cpu"})
        assert inside.val_error_ == fit("dae", overrides={"trainer.accelerator": "cpu"}).val_error_
    """
    script(aebench, text)


def test_fits_that_overlap_in_threads(aebench):
    """The first to begin is the first to end, which is the order that nested scopes get wrong."""
    text = """
        import threading
        began, second_began, ended = (threading.Event() for _ in range(3))

        class First(aebench.CPAAutoencoder):
            def on_train_epoch_start(self):
                began.set()
                assert second_began.wait(60)

        class Second(aebench.CPAAutoencoder):
            def on_train_epoch_start(self):
                second_began.set()
                assert ended.wait(60)
                assert torch.get_float32_matmul_precision() == "highest"

        torch.set_float32_matmul_precision("high")
        with unchanged(), ThreadPoolExecutor(2) as threads:
            first = threads.submit(fit, First)
            assert began.wait(60)
            second = threads.submit(fit, Second)
            first.result()
            ended.set()
            second.result()
    """
    script(aebench, text)


def test_ctrl_c_in_a_fit_is_a_keyboard_interrupt(aebench):
    text = """
        import pytest, signal

        class Interrupted(aebench.CPAAutoencoder):
            def on_train_epoch_start(self):
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        with unchanged(), pytest.raises(KeyboardInterrupt):
            fit(Interrupted)
    """
    script(aebench, text)


@pytest.mark.slow
def test_workers_for_a_thread_of_an_unguarded_script_that_has_used_torchs_threads(aebench):
    text = """
        print("begun", flush=True)
        torch.set_num_threads(2)
        with unchanged(), ThreadPoolExecutor(1) as thread:
            thread.submit(sweep, "model=moody", "model.mood=0,1", "stack.workers=2").result()
    """
    run = script(aebench, text)
    assert run.out.count("begun") == 1
    assert len({process for _, _, process in epochs(aebench)} - {run.process.pid}) == 2


def test_a_sweep_in_a_forked_worker_of_the_users_own(aebench):
    """Such a worker may start no process, and the OpenMP threads that it believes it has are gone."""
    text = """
        import multiprocessing
        torch.set_num_threads(2)
        torch.ones(1 << 20).sum()

        def work():
            torch.set_num_threads(1)
            sweep("model=moody", "model.mood=0,1", "stack.workers=2", "trainer.accelerator=cpu")

        worker = multiprocessing.get_context("fork").Process(target=work, daemon=True)
        worker.start()
        worker.join(60)
        assert worker.exitcode == 0
    """
    script(aebench, text, OMP_NUM_THREADS="1")


def test_workers_train_after_planning_has_used_openmp(aebench):
    """scikit-learn finds the twins, and its threads do not survive a fork."""
    sweep = "group_twins=true refit=true data.train_size=300 model=ae,dae stack.workers=2"
    aebench(f"{sweep} metrics=[trustworthiness]", OMP_NUM_THREADS="2")
    assert {record["status"] for record in aebench.records().values()} == {"ok"}
