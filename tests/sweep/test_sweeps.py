"""Whole sweeps: what they train, choose, print and leave behind."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sweep.harness import OWN, ROUNDING
from sweep.smoke_data import write_all

from aebench.datamodules import catalog
from aebench.datamodules.splits import split

GRID = "-m model=pca,ae,dae,cae search=quick seed=0,1,2 optimizer.lr=0.05 trainer.max_epochs=8"


@pytest.fixture(scope="module")
def grid(shared):
    return shared(GRID)


def test_the_csv_files(shared, grid):
    results, summary = shared.table(), shared.table("summary")
    columns = "trial task data method seed fold status val_error test_error best_epoch seconds model.lam"
    assert set(columns.split()) <= set(results)
    assert {"task", "data", "method", "variant", "mean", "std", "n", "failed", "setting", "share"} <= {
        *summary
    }
    assert results.method.value_counts().to_dict() == {"cae": 12, "dae": 12, "ae": 3, "pca": 3}
    assert (set(results.status), set(results.data)) == ({"ok"}, {"orbit/rotation"})

    # The setting is chosen on validation rows, for each seed by itself.
    winners = results.loc[results.groupby(["method", "seed"]).val_error.idxmin()]
    expected = winners.groupby("method").test_error.agg(["mean", "std"])
    pd.testing.assert_frame_equal(summary.set_index("method")[["mean", "std"]], expected)
    assert (set(summary.n), set(summary.failed)) == ({3}, {0})


def test_the_terminal_shows_one_bar_and_the_table(grid):
    lines = [line for line in grid.err.replace("\r", "\n").splitlines() if line]
    assert [line.split()[0] for line in lines if "%|" not in line] == ["orbit/rotation:", "30", "Results"]
    assert all("/30 trials" in line and "left" in line for line in lines if "%|" in line)
    assert lines[-2].startswith("100%") and "30/30" in lines[-2]
    assert {"pca", "ae", "dae", "cae"} <= {line.partition(" ")[0] for line in grid.out.splitlines()}


def test_a_record_says_how_it_was_made(shared, grid):
    record = next(r for r in shared.records().values() if r["method"] == "dae")
    assert record["command"].startswith(f"aebench {GRID}")
    assert record["config"]["optimizer"]["lr"] == 0.05
    assert {"torch", "aebench"} <= record["versions"].keys()
    assert record["val_error"] == pytest.approx(min(record["curves"]["val_error"]), rel=1e-5)
    assert len(record["curves"]["val_error"]) == 9 and "test_error" not in record["curves"]


def test_pca_is_fitted_on_the_training_rows(shared, grid):
    record = next(r for r in shared.records().values() if r["method"] == "pca")
    data = catalog.load(record["config"]["data"])
    rows = split(data, seed=record["seed"], fold=None, folds=None, val_fraction=0.25, train_size=16)
    pca, test = PCA(2).fit(data.x[rows.train]), data.x[rows.test]
    expected = np.square(pca.inverse_transform(pca.transform(test)) - test).mean()
    assert record["test_error"] == pytest.approx(expected, rel=1e-3)


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize("way", ["stack.max_size=1", "stack.max_size=5 stack.workers=2"])
def test_stacking_changes_no_result_and_only_the_chosen_keep_weights(shared, grid, aebench, way):
    aebench(f"{GRID} {way}")
    aebench.assert_same_results(shared.records(), tolerance=ROUNDING)
    assert aebench.files("weights").keys() == {*aebench.table().query("chosen").trial}


def test_the_same_command_again_trains_nothing_and_needs_no_torch(shared, grid):
    before = shared.files(), shared.files("weights"), shared.table()
    command = next(iter(shared.records().values()))["command"]
    again = subprocess.run(
        f"{sys.executable} -X importtime -m {command}", shell=True, cwd=shared.folder, capture_output=True
    )
    assert b"30 trials: 30 done, 0 to train" in again.stderr
    assert b" torch\n" not in again.stderr
    assert again.stdout.decode() == grid.out
    assert (shared.files(), shared.files("weights")) == before[:2]
    pd.testing.assert_frame_equal(shared.table(), before[2])


@pytest.mark.slow
def test_a_wider_grid_trains_only_what_is_new(aebench, shared, grid):
    aebench(GRID.replace("pca,ae,dae,cae", "cae") + " model.lam=10")
    before = aebench.files()
    assert "30 trials: 3 done, 27 to train" in aebench(GRID).err
    assert before.items() <= aebench.files().items()
    aebench.assert_same_results(shared.records(), tolerance=ROUNDING)
    assert aebench.files("weights").keys() == shared.files("weights").keys()


def test_trials_of_another_study_are_reused(aebench, shared, grid):
    assert "30 done, 0 to train" in aebench(f"{GRID} reuse=[{shared.study}]").err
    assert aebench.records() == shared.records()


@pytest.mark.slow
def test_a_key_outside_the_grid_makes_variants_unless_it_is_tuned(aebench):
    command = "model=ae,cae net.latent=2,10 model.lam=0.1,1"
    aebench(command)
    summary = aebench.table("summary")
    assert summary.variant.tolist() == ["net.latent=10", "net.latent=2"] * 2
    assert summary.settings_tried.tolist() == [1, 1, 2, 2]
    assert "0 to train" in aebench(f"{command} tune=[net.latent]").err
    assert aebench.table("summary").settings_tried.tolist() == [2, 4]
    assert len(aebench.files("weights")) == 2


@pytest.mark.slow
def test_an_experiment_runs_whole_without_m(aebench):
    aebench(["experiment=mixed", "+tweak=narrow", "trainer.max_epochs=1", "-cd", str(OWN)], tiny=False)
    results = aebench.table(study="multirun_outputs/mixed")
    assert results.groupby(["data", "method", "net.latent"]).size().to_dict() == {
        ("orbit/rotation", "dae", 2): 2,
        ("orbit/rotation", "pca", 2): 1,
        ("ucr/GunPoint", "cae", 3): 2,
    }
    networks = results.query("method != 'pca'")
    assert (set(networks.epochs), set(networks["optimizer.lr"])) == ({1}, {0.05})


@pytest.mark.slow
def test_track_test_and_all_weights_train_again_what_lacks_them(aebench):
    command = "model=cae search=quick"
    aebench(f"{command} weights=none")
    before = aebench.records()
    assert not aebench.files("weights")
    assert "4 to train" in aebench(f"{command} track_test=true").err
    aebench.assert_same_results(before, tolerance=ROUNDING)
    for record in aebench.records().values():
        assert record["curves"]["test_error"][record["best_epoch"]] == pytest.approx(
            record["test_error"], 1e-5
        )
    assert "3 to train" in aebench(f"{command} weights=all").err
    aebench("model=cae model.lam=0")
    assert before.keys() <= aebench.files("weights").keys()


def test_a_name_is_printed_although_the_outputs_encoding_lacks_its_letters(aebench):
    script = "import sys, aebench.cli; sys.stdout.reconfigure(encoding='cp1252'); del sys.argv[1:2]"
    (aebench.folder / "windows.py").write_text(f"{script}; aebench.cli.main()")
    assert "u03bb" in aebench(["windows.py", "model=mean", "model.name='λ'"]).out


def test_folds_and_refits(aebench):
    write_all(aebench.folder / "root")
    command = (
        "task=classification model=logistic,dae search=quick data=uci data.name=banknote data.root=root "
        "folds=3 refit=true track_test=true pretrain.epochs=1 stack.workers=2"
    )
    aebench(command)
    results, records = aebench.table(), aebench.records()
    refits = results[results.parent.notna()]
    assert (len(results), len(refits)) == (2 * 4 * 3 + 6, 6)
    assert set(results[results.chosen].trial) == set(refits.trial)
    for refit, parent in ((records[r.trial], records[r.parent]) for r in refits.itertuples()):
        assert refit["dataset"]["train"] == parent["dataset"]["train"] + parent["dataset"]["val"]
        assert (refit["settings"], refit["best_epoch"]) == (parent["settings"], parent["best_epoch"])
    assert aebench.table("summary")["mean"].tolist() == pytest.approx(
        refits.groupby("method").test_error.mean().tolist()
    )
    assert "6 refits: 6 done" in aebench(command).err


@pytest.mark.slow
def test_a_member_that_diverges_leaves_its_stack_mates_untouched(aebench):
    command = "model=cae optimizer.name=sgd trainer.max_epochs=30 seed=0,1"
    aebench(f"{command} optimizer.lr=0.01 output_dir=alone")
    run = aebench(f"{command} optimizer.lr=0.01,1e9")
    assert "in 1 stack" in run.err and "2 trials diverged" in run.err
    statuses = aebench.table().groupby("optimizer.lr").status.agg(set).tolist()
    assert statuses == [{"ok"}, {"diverged"}]
    for trial, alone in aebench.records("alone").items():
        assert aebench.records()[trial]["test_error"] == pytest.approx(alone["test_error"], rel=ROUNDING)
    assert "0 to train" in aebench(f"{command} optimizer.lr=0.01,1e9").err


def test_a_failed_stack_keeps_its_traceback_and_the_rest_go_on(aebench):
    command = "model=moody model.mood=0,1,2 seed=0,1"
    run = aebench(command, status=1, FAULT="raise", MOOD="1")
    assert "RuntimeError: in a bad mood" in run.err and "2 trials failed" in run.err
    assert aebench.table("summary").failed.tolist() == [0, 2, 0]
    errors = [record["error"] for record in aebench.records().values() if record["status"] == "failed"]
    assert len(errors) == 2 and all("moody.py" in error for error in errors)
    assert "4 done, 2 to train" in aebench(command).err
    assert set(aebench.table().status) == {"ok"}


class TestChangedCode:
    COMMAND = (
        "model=moody data=orbit search=quick refit=true stack.max_size=1 stack.workers=1 "
        "trainer.max_epochs=3 trainer.accelerator=cpu wandb.mode=disabled output_dir=study --config-dir own"
    )

    @pytest.fixture
    def edit(self, aebench):
        file = shutil.copytree(OWN, aebench.folder / "own") / "moody.py"
        aebench(self.COMMAND, tiny=False)
        return lambda old, new: file.write_text(file.read_text().replace(old, new))

    def test_it_is_reported_and_trained_again_on_request(self, aebench, edit):
        before = aebench.files()
        edit("A user's method", "Another docstring")
        assert "changed" not in aebench(self.COMMAND, tiny=False).err
        edit("return x + ", "return -x + ")
        edit("return self.lam * ", "return -1e6 * self.lam * ")
        assert aebench(self.COMMAND, tiny=False).err.count("The code of moody has changed") == 1
        assert aebench.files() == before

        assert "2 to train" in aebench(f"retrain=true {self.COMMAND}", tiny=False).err
        results = aebench.table()
        assert len(aebench.files()) == len(results) == 3
        assert not before.items() & aebench.files().items()
        assert aebench.files("weights").keys() == {*results[results.chosen].iloc[0][["trial", "parent"]]}

    def test_a_failure_to_train_again_is_reported_and_loses_nothing(self, aebench, edit):
        before = aebench.files()
        edit("return x + ", "return missing + ")
        run = aebench(f"retrain=true {self.COMMAND}", status=1, tiny=False)
        assert "NameError" in run.err
        assert aebench.files() == before


def test_odd_names_stay_text(aebench):
    np.save(aebench.folder / "a b.npy", np.random.default_rng(0).normal(size=(30, 4)))
    aebench(["data=file", "data.path='a b.npy'", "data.name='../=1+1'", "output_dir='my (own) 50%'"])
    assert aebench.table(study="my (own) 50%").data.tolist() == ["file/../=1+1"]


@pytest.mark.real_data
def test_pca_matches_the_published_errors(aebench, real_data):
    command = "-m model=pca seed=0,1,2 data=ucr data.name=CBF,ECG5000 net.latent=10"
    aebench(command, AEBENCH_DATA=str(real_data))
    assert aebench.table("summary")["mean"].tolist() == pytest.approx([0.2781, 0.0256], rel=0.1)
