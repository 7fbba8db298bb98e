"""`preset=strong` and its parts: budgets in steps, twins kept together, and moved rows in fine-tuning."""

import numpy as np
import pytest
from training.trials import assert_same, plan, save, train

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import split
from aebench.sweep.plan import Planner
from aebench.sweep.single import shipped_configs

MOVED = "task=classification model=orbit pretrain.epochs=0 net.encoder=[] net.activation=relu patience=null"


def planned(overrides):
    expander = shipped_configs()
    blocks = expander.blocks(expander.parse(overrides.split()), [])
    return Planner(expander, 1000).trials(expander.points(blocks, 1000))


@pytest.mark.parametrize("task", ["reconstruction", "classification"])
def test_every_method_gets_the_same_recipe_and_four_settings(task):
    names = "ae_wd,dae,cae,ddae_com,lie1,orbit,vae"
    trials = planned(f"preset=strong task={task} model={names} data.name=GunPoint")
    recipes = [{k: v for k, v in trial.settings.items() if not k.startswith("model.")} for trial in trials]
    assert sorted(trial.method for trial in trials) == sorted(names.split(",") * 4)
    assert all(recipe == recipes[0] for recipe in recipes) and recipes[0]["trainer.max_steps"]


def test_what_is_typed_outweighs_the_preset():
    typed = "task=classification search=none trainer.max_epochs=3 pretrain.epochs=2 net.latent=5"
    (config,) = (trial.config for trial in planned(f"preset=strong {typed}"))
    assert (config.trainer.max_steps, config.pretrain.max_steps, config.net.latent) == (None, None, 5)


def test_the_preset_is_no_part_of_a_trials_id():
    assert [t.id for t in planned("preset=strong task=imputation model=dae")] == [
        t.id for t in planned("search=quick task=imputation model=dae")
    ]


def test_a_budget_of_whole_passes_is_that_many_epochs(tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 4))
    data = f"{save(tmp_path / 'x.npz', x, np.arange(50) % 2)} data.batch_size=32 task=classification"
    data = data.replace("data.batch_size=8 ", "")  # one step is one pass over the 32 training rows
    (steps,), (epochs,) = (train(plan(data, f"pretrain.{budget}=3")) for budget in ("max_steps", "epochs"))
    assert steps[0].val_loss == pytest.approx(epochs[0].val_loss, rel=1e-9)


def test_the_last_epoch_is_kept_although_an_earlier_one_did_better(tmp_path):
    x = np.random.default_rng(0).normal(size=(50, 4))
    data = f"{save(tmp_path / 'x.npz', x, np.arange(50) % 2)} task=classification model=mlp track_test=true"
    best, last = (train(plan(data, f"last_epoch={last}"))[0][0] for last in ("false", "true"))
    assert best.best_epoch < last.best_epoch == 4 and best.curves == last.curves
    wanted = last.curves["val_error"][-1], last.curves["test_error"][-1]
    assert (last.val_error, last.test_error) == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_repeated_measurements_stay_on_one_side_of_every_drawn_split(seed):
    rng = np.random.default_rng(seed)
    sample = rng.permutation(np.repeat(np.arange(20), 3))
    x = rng.normal(size=(20, 30))[sample] + 0.05 * rng.normal(size=(60, 30))
    data = Dataset("triplicates", x.astype("f4"), None, "series", (1, 30))
    apart, together = (split(data, seed=seed, twins=twins) for twins in (False, True))
    assert set(sample[apart.train]) & set(sample[apart.val])
    assert not set(sample[together.train]) & set(sample[together.val])
    assert not set(sample[together.train]) & set(sample[together.test])

    def with_new_test_rows(twins=True):
        rows = np.vstack([x, rng.normal(size=(15, 30))]).astype("f4")
        return split(Dataset("given", rows, None, "series", (1, 30), test_start=60), seed=seed, twins=twins)

    assert with_new_test_rows().test.tolist() == with_new_test_rows(twins=False).test.tolist()
    assert with_new_test_rows().val.tolist() == with_new_test_rows().val.tolist()


def test_rows_without_twins_are_split_as_before():
    x = np.random.default_rng(0).normal(size=(60, 200)).astype("f4")
    data = Dataset("noise", x, np.arange(60) % 2, "table", (200,))
    assert split(data, seed=0, twins=True).val.tolist() == split(data, seed=0).val.tolist()


@pytest.fixture(scope="module")
def bumps(tmp_path_factory):
    """One bump or two at any place, with few rows to learn from."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("bumps")
    y = np.arange(320) % 2
    offsets = (np.arange(48) - rng.uniform(14, 34, (320, 1))) / 2
    x = np.where(y[:, None], 2.7 * offsets**2, 1) * np.exp(-(offsets**2))
    x = x[:, None]
    np.savez(folder / "test.npz", x=x[20:], y=y[20:])
    return f"{save(folder / 'x.npz', x[:20], y[:20])} data.test_path='{folder}/test.npz'"


@pytest.mark.slow
def test_moved_rows_help_a_classifier_and_no_distance_changes_nothing(bumps):
    moves = ("true model.lam=0", "false model.lam=0", "true model.lam=1")
    longer = f"{MOVED} net.latent=32 trainer.max_epochs=100"
    still, plain, moved = (train(plan(bumps, f"{longer} model.moves_in_finetuning={m}"))[0][0] for m in moves)
    assert still.val_loss == pytest.approx(plain.val_loss, rel=1e-6)
    assert moved.test_error < plain.test_error


def test_moved_rows_are_the_same_in_a_stack_and_alone(bumps):
    trials = plan(bumps, f"{MOVED} model.moves_in_finetuning=true model.lam=0.5,1 seed=0,1")
    assert_same(train(trials)[3], train(trials[3:])[0])
