"""task=imputation: which cells are hidden, that nothing sees them, and how they are scored."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import KNNImputer
from training.trials import assert_same, clusters, loaded, plan, save, train

from aebench import CPAAutoencoder, UserError
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.loader import Batch
from aebench.datamodules.scaling import Scaler
from aebench.methods.imputers import Iterative
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.runner.train import build_datamodule
from aebench.tasks.imputation.filling import Withholding
from aebench.tasks.imputation.masks import Gaps, hidden_cells
from aebench.training.assemble import build_method
from aebench.training.loop import Runtime

TASK = "task=imputation"
NETWORKS = ["dae", "cae_h", "ksparse", "ddae_sep", "lie1", "lie2", "orbit", "isometric", "vae", "masked"]


def parts_of(trial):
    data = build_datamodule([trial])
    return data.dataset, data.splits[trial.seed, trial.fold][0]


def blank(shape, kind):
    return Dataset("blank", np.zeros((400, np.prod(shape)), "f4"), None, kind, shape)


@given(st.floats(0.05, 0.6), st.integers(1, 9), st.integers(0, 99))
def test_runs_have_their_length_and_every_step_the_same_share(share, run, seed):
    hidden = hidden_cells(blank((5, 40), "series"), Gaps(share, run), seed).reshape(-1, 40)
    assert abs(hidden.mean(0) - share).max() < 0.06
    edges = np.diff(hidden.astype(int), prepend=0, append=0)
    starts, stops = np.nonzero(edges == 1)[1], np.nonzero(edges == -1)[1]
    assert set((stops - starts)[(starts > 0) & (stops < 40)] % run) == {0}


def test_a_pixel_is_hidden_in_all_colours_and_a_category_in_all_its_features(tmp_path):
    pixels = hidden_cells(blank((3, 4, 6), "image"), Gaps(0.3, 2), 0).reshape(-1, 3, 24)
    assert pixels.any() and (pixels == pixels[:, :1]).all()
    pd.DataFrame({"a": np.sin(np.arange(61)), "kind": [*"xyz" * 20, "x"]}).to_csv(
        tmp_path / "t.csv", index=False
    )
    hidden = parts_of(plan(f"data=file data.path={tmp_path}/t.csv", TASK)[0])[1].hidden
    assert (hidden[:, 1:] == hidden[:, 1:2]).all() and (hidden[:, 0] != hidden[:, 1]).any()


def test_the_seed_alone_picks_the_cells(data):
    masks = {(t.method, t.seed): parts_of(t)[1].hidden for t in plan(data, f"{TASK} model=knn,dae seed=0,1")}
    assert (masks["knn", 0] == masks["dae", 0]).all() and (masks["knn", 0] != masks["knn", 1]).any()


@pytest.mark.parametrize("method", ["mean", "knn", "iterative", "dae", "orbit net.linear_path=true"])
def test_hidden_cells_reach_nothing_but_their_own_parts_score(method, tmp_path):
    x, y = clusters()
    (trial,) = plan(save(tmp_path / "a.npz", x, y), f"{TASK} model={method} data.scaling=minmax")
    split = parts_of(trial)[1]
    cells = split.hidden.copy()
    cells[split.val] = False
    other = plan(save(tmp_path / "b.npz", x + 50 * cells, y), f"{TASK} model={method} data.scaling=minmax")
    ((record, weights),), ((changed, same),) = train([trial]), train(other)
    assert record.val_error == changed.val_error and changed.test_error > 5 * record.test_error
    if weights:
        torch.testing.assert_close(weights.tensors, same.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("method", ["mean", "knn", "dae"])
def test_scores_are_means_over_the_hidden_cells_that_have_a_value(method, tmp_path):
    x, y = clusters()
    x[np.random.default_rng(1).random(x.shape) < 0.1] = np.nan
    (trial,) = plan(save(tmp_path / "a.npz", x, y), f"{TASK} model={method} metrics=[mse,mae]")
    split, ((record, weights),) = parts_of(trial)[1], train([trial])
    seen = np.where(split.hidden, np.nan, x.astype(float))
    mean, deviation = np.nanmean(seen[split.train], 0), np.nanstd(seen[split.train], 0)
    if method == "knn":
        scaled = (seen - mean) / deviation
        guess = KNNImputer(weights="distance").fit(scaled[split.train]).transform(scaled) * deviation + mean
    else:
        guess = loaded(weights).impute(seen).detach().numpy() if weights else mean
    errors = np.where(split.hidden, guess - x, np.nan)[split.test]
    expected = [np.nanmean(e) for e in ((errors / deviation) ** 2, errors**2, abs(errors))]
    found = [record.test_error, record.metrics["test_mse"], record.metrics["test_mae"]]
    assert found == pytest.approx(expected, rel=1e-5)


def test_interpolation_is_numpys_in_the_series_own_units(tmp_path):
    x = np.random.default_rng(0).normal(size=(30, 2, 20)).cumsum(2) + 9 * np.sin(np.arange(20))
    (trial,) = plan(save(tmp_path / "a.npz", x, np.arange(30) % 2), f"{TASK} model=interpolation metric=mse")
    split = parts_of(trial)[1]
    lines, hidden = x[split.test].reshape(-1, 20), split.hidden[split.test].reshape(-1, 20)
    guess = pd.DataFrame(np.where(hidden, np.nan, lines)).interpolate(axis=1, limit_direction="both")
    assert train([trial])[0][0].test_error == pytest.approx(
        ((guess.to_numpy() - lines)[hidden] ** 2).mean(), 1e-5
    )


class Own(CPAAutoencoder):
    """Joins two views, goes around `net.loss`, and is no sum over cells."""

    def loss(self, x):
        both = torch.cat([x, x], 1)
        errors = (self.net.decoder(self.net.encoder(both)) - both).norm(dim=-1)
        return sum(errors.chunk(2, 1))


def gradients(method, x, gaps, counted):
    found = []
    method.use_optimizer([0.1])
    batch = Batch(x, None, torch.full(x.shape[:2], 0.2), counted.to(x), gaps.to(x), x * ~gaps)
    return method.learn_from(batch, lambda gradients, _: found.extend(gradients)).values, found


@pytest.mark.parametrize("output", ["linear", "sigmoid"])
def test_a_step_descends_the_last_passs_error_on_the_cells_that_count(output):
    method = CPAAutoencoder(net := build_autoencoder(Streams([0]), (6,), latent=3, output=output))
    method.around_step = Withholding(method.net, 2)
    x = torch.rand(1, 5, 6, generator=torch.Generator().manual_seed(0))
    gaps, counted = x < 0.5, x < 0.3
    guess = torch.where(gaps, net(x * ~gaps).detach(), x)
    loss = torch.nn.functional.mse_loss if output == "linear" else torch.nn.functional.binary_cross_entropy
    expected = torch.autograd.grad(loss(net(guess), x, reduction="none")[counted].sum() / 5, net.parameters())
    torch.testing.assert_close(gradients(method, x, gaps, counted)[1], list(expected))


@pytest.mark.parametrize(
    "name", ["own", "ae", "dae", "ddae_com", "ddae_sep", "vae", "wae", "sparse", "masked"]
)
def test_a_missing_cell_moves_no_gradient_whatever_stands_in_it(name, data):
    x = torch.rand(1, 5, 8, generator=torch.Generator().manual_seed(0))
    found = []
    for filler in (0.0, 7.0):
        block = {"shape": (8,), "latent": 3}
        own = Own(build_autoencoder(Streams([0]), **block))
        method = own if name == "own" else build_method(plan(data, f"{TASK} model={name}"), block).float()
        method.around_step = Withholding(method.net, 1)
        found.append(gradients(method, x.where(x > 0.3, filler), x <= 0.3, x > 0.3))
    torch.testing.assert_close(*found)


def test_methods_of_each_sort_train_alike_eagerly_and_replayed(data):
    for name in NETWORKS:
        trials = plan(data, f"{TASK} model={name} trainer.precision=32-true trainer.max_epochs=1")
        (eager, _), (replayed, _) = (train(trials, Runtime(engine=engine))[0] for engine in ("eager", "auto"))
        assert eager.status == "ok", name
        assert replayed.curves["val_error"] == pytest.approx(eager.curves["val_error"], rel=1e-2), name


def test_a_result_does_not_depend_on_stack_mates(data, monkeypatch):
    trials = plan(data, f"{TASK} model=dae model.noise=0.1,0.5 seed=0,1 data.run=2 patience=1 folds=2")
    stacked = train(trials)
    monkeypatch.setattr("aebench.datamodules.loader.CHUNK_VALUES", 1)
    assert_same(stacked[-1], train(trials[-1:])[0])


@pytest.mark.parametrize("kind", ["table", "series", "image", "log"])
def test_it_learns_to_fill_each_kind_of_data(kind, tmp_path):
    rng = np.random.default_rng(0)
    x = np.sin(rng.uniform(0, 7, (150, 1)) + np.arange(16) / 3) / 2 + 0.5
    data = save(
        tmp_path / "a.npz",
        x.reshape({"series": (-1, 2, 8), "image": (-1, 1, 4, 4)}.get(kind, x.shape)),
        rng.integers(2, size=150),
    )
    if kind == "log":
        t = np.arange(400)
        pd.DataFrame({"t": t, "a": np.sin(t / 3), "b": 90 * np.cos(t / 3)}).to_csv(
            tmp_path / "l.csv", index=False
        )
        data = f"data=file data.path={tmp_path}/l.csv data.time=t data.window=8"
    net = "net.encoder=[] net.latent=32 trainer.precision=32-true trainer.max_steps=250 data.run=2"
    ((record, _),) = train(plan(data, f"{TASK} {net}"))
    assert record.dataset.kind == kind.replace("log", "series")
    assert any("metric=mse" in note for note in record.dataset.notes) == (kind == "image")
    assert record.test_error < record.metrics["mean_error"] / 5


def test_iterative_fills_a_constant_column_with_its_value():
    x, imputer = np.random.default_rng(0).normal(size=(30, 3)) * [1, 1, 0], Iterative(2)
    x[0, 2], imputer.seed, imputer.scaler = np.nan, 0, Scaler.fit(x, "none", "table")
    torch.set_flush_denormal(True)  # as in a worker, where the smallest step from zero is zero
    try:
        imputer.fit(x, x[:, 0])
    finally:
        torch.set_flush_denormal(False)
    assert imputer.predict(x)[0, 2] == 0


def test_epochs_that_are_asked_for_replace_the_tasks_steps(data):
    assert train(plan(data, TASK))[0][0].epochs == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.hidden=1", "data.hidden must be above 0 and below 1"),
        ("data.hidden=null", "may be null"),
        ("fill.passes=null", "may be null"),
        ("data.hidden=0.00001", "hides no cell in the validation rows"),
        ("data.run=8", "data.run must be below 8"),
        ("metric=knn", "no metric of task=imputation"),
    ],
)
def test_bad_settings_are_named(data, overrides, message):
    with pytest.raises(UserError, match=message):
        plan(data, f"{TASK} {overrides}")
