"""task=anomaly: its split, scores, threshold and baselines, against independent oracles."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import fractional_matrix_power
from sklearn.decomposition import PCA
from sklearn.metrics import average_precision_score, f1_score, roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor
from training.trials import assert_same, loaded, plan, save, train

from aebench.errors import UserError
from aebench.inference import reading
from aebench.methods.neighbours import Neighbours
from aebench.metrics.anomalies import threshold_for
from aebench.nets.whitening import Whitening
from aebench.runner.train import build_datamodule
from aebench.spec.config import Threshold
from aebench.tasks.anomaly.model import TableDetector

TASK = "task=anomaly trainer.max_steps=40"


def faulty(rows=400, seed=0):
    """Five readings of two causes, in different units. In every tenth row the third reading is off."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, 2)) @ np.array([[1, 1, 1, 0, -1], [0, 1, -1, 1, 1]])
    y = (np.arange(rows) % 10 == 3).astype(int)
    x += rng.normal(size=x.shape) / 5 + np.outer(y * rng.uniform(0.5, 4, rows), np.eye(5)[2])
    return (x * [1, 10, 100, 0.1, 1] + 7).astype(np.float32), y


X, Y = faulty()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return f"{TASK} {save(tmp_path_factory.mktemp('table') / 'x.npz', X, Y)}"


def csv(folder, labels=Y, **columns):
    frame = pd.DataFrame(X, columns=list("abcde")).assign(state=labels, **columns)
    frame.to_csv(folder / "x.csv", index=False)
    return f"{TASK} data=file data.path='{folder / 'x.csv'}' data.label=state"


def parts_of(trial):
    return build_datamodule([trial]).splits[trial.seed, trial.fold]


@pytest.mark.parametrize("published", [False, True])
def test_the_halves_are_scikit_learns_and_on_adbench_the_published_ones(table, tmp_path, published):
    (tmp_path / "adbench").mkdir()
    np.savez(tmp_path / "adbench/45_wine.npz", X=X[:-1], y=Y[:-1])  # an odd number of normal rows
    normal = np.flatnonzero(Y[: -1 if published else None] == 0)
    data = f"{TASK} data=adbench data.name=wine data.root='{tmp_path}'" if published else table
    for trial in plan(data, "seed=0,4"):
        parts, _ = parts_of(trial)
        stratify = Y[normal] if published else None
        trains, tests = train_test_split(normal, test_size=0.5, random_state=trial.seed, stratify=stratify)
        assert ("data.stratify" in trial.settings) == published
        assert "data.stratify" not in plan(data, "folds=2")[0].settings
        assert {*parts.train, *parts.val} == set(trains) and not set(parts.train) & set(parts.val)
        assert set(parts.test) == {*tests, *np.flatnonzero(Y)}


@pytest.mark.parametrize("more", ["", "folds=3 fold=1"])
def test_labelled_anomalies_validate_and_neither_train_nor_test(table, more):
    (pooled,), (labelled,) = plan(table, more), plan(table, f"{more} selection=labels")
    usual, parts = parts_of(pooled)[0], parts_of(labelled)[0]
    assert not Y[usual.train].any() and not Y[usual.val].any()
    assert np.array_equal(parts.train, usual.train) and not set(parts.val) & set(parts.test)
    assert Y[parts.val].sum() + Y[parts.test].sum() == Y.sum() and Y[parts.val].any() and Y[parts.test].any()


def test_a_subject_stays_on_one_side(tmp_path):
    subjects = np.arange(len(X)) // 20
    (trial,) = plan(csv(tmp_path, subject=subjects), "data.group=subject")
    parts, _ = parts_of(trial)
    assert not set(subjects[parts.test]) & {*subjects[parts.train], *subjects[parts.val]}


def test_the_anomalies_change_nothing_that_is_learned(table, tmp_path):
    moved = np.where(Y[:, None], X + 50, X)
    other = f"{TASK} {save(tmp_path / 'x.npz', moved, Y)}"
    ((first, weights),), ((second, others),) = (
        train(plan(table, "model=dae")),
        train(plan(other, "model=dae")),
    )
    assert first.test_error < second.test_error and first.best_epoch == first.epochs
    assert first.val_error is None
    torch.testing.assert_close(weights.tensors, others.tensors, rtol=0, atol=0)


@pytest.mark.parametrize("selection", ["pool", "labels"])
def test_a_member_does_not_depend_on_its_stack(table, selection):
    trials = plan(table, f"model=dae model.noise=0.1,1 folds=3 selection={selection}")
    for trial, found in list(zip(trials, train(trials), strict=True))[::5]:
        assert_same(found, train([trial])[0])


def test_labels_choose_the_epoch_with_the_best_validation_auroc(table):
    ((record, _),) = train(plan(table, "selection=labels optimizer.lr=0.1"))
    curve = record.curves["val_error"]
    assert len(set(curve)) > 3 and curve[record.best_epoch] == max(curve)
    assert record.val_error == pytest.approx(max(curve), rel=1e-5)


@pytest.mark.parametrize("model", ["dae", "ksparse", "pca"])
def test_the_detector_gives_the_recorded_figures(table, model):
    (trial,) = plan(table, f"model={model} threshold.false_alarms=0.2")
    ((record, weights),), (parts, _) = train([trial]), parts_of(trial)
    found, y = TableDetector(weights).detect(X[parts.test]), Y[parts.test]
    assert record.test_error == pytest.approx(roc_auc_score(y, found.score))
    assert record.metrics["test_average_precision"] == pytest.approx(average_precision_score(y, found.score))
    assert record.metrics["test_f1"] == pytest.approx(f1_score(y, found.anomaly))
    assert record.metrics["test_false_alarms"] == pytest.approx(found.anomaly[y == 0].mean())
    assert record.metrics["true_positives"] == found.anomaly[y == 1].sum()
    assert record.metrics["mean_error"] == 0.5
    np.testing.assert_allclose(found.filter(like="share").sum(axis=1), 1)


def test_the_threshold_keeps_its_rate_and_the_broken_sensor_is_blamed(tmp_path):
    x, y = faulty(4000)
    settings = "model=dae trainer.max_steps=200 data.val_fraction=0.5 threshold.false_alarms=0.05"
    ((_, weights),) = train(plan(f"task=anomaly {save(tmp_path / 'x.npz', x, y)}", settings))
    detector, (x, y) = TableDetector(weights), faulty(20000, seed=1)
    found = detector.detect(x)
    assert found.anomaly[y == 0].mean() == pytest.approx(0.05, abs=0.02)
    assert found[y == 1].filter(like="share").mean().argmax() == 2
    assert detector.at_rate(0.2).detect(x).anomaly[y == 0].mean() == pytest.approx(0.2, abs=0.04)


@given(st.integers(1, 300), st.floats(0.001, 0.999))
def test_the_threshold_is_the_lowest_that_keeps_the_rate(count, rate):
    """A new score falls into each of the count + 1 gaps with equal chance."""
    above = count + 1 - threshold_for(np.arange(1.0, count + 1), Threshold(false_alarms=rate))
    assert above == 1 or above / (count + 1) <= rate + 1e-9
    assert above == count or (above + 1) / (count + 1) > rate


@given(st.integers(0, 99), st.integers(3, 30), st.integers(1, 8))
def test_whitening_is_the_inverse_root_of_the_covariance(seed, rows, features):
    rng = np.random.default_rng(seed)
    x, new = (
        rng.normal(size=(rows, features)) @ rng.normal(size=(features, features)),
        rng.normal(size=features),
    )
    covariance = np.atleast_2d(np.cov(x.T, bias=True))
    covariance += 0.1 * covariance.trace() / features * np.eye(features)
    expected = (fractional_matrix_power(covariance, -0.5).real @ (new - x.mean(0))) ** 2 / features
    found = Whitening.fit([torch.tensor(x)], 128, 0.1)(torch.tensor(new)[None, None])
    np.testing.assert_allclose(found[0, 0], expected, rtol=1e-6, atol=1e-10)


@given(st.integers(0, 99), st.integers(0, 6))
def test_gaps_take_their_conditional_mean(seed, count):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(50, 8)) @ rng.normal(size=(8, 8))
    gaps, row, mean, covariance = rng.permutation(8) < count, rng.normal(size=8), x.mean(0), np.cov(x.T)
    covariance += 0.1 * covariance.trace() / 8 * np.eye(8)
    known = np.linalg.solve(covariance[~gaps][:, ~gaps], (row - mean)[~gaps])
    expected = np.where(gaps, mean + covariance[:, ~gaps] @ known, row)
    given_row = torch.tensor(row)[None, None], torch.tensor(gaps)[None, None]
    found = Whitening.fit([torch.tensor(x)], 128, 0.1).filled(*given_row)
    np.testing.assert_allclose(found[0, 0], expected, atol=1e-6)


def test_a_missing_cell_raises_no_alarm(tmp_path):
    (trial,) = plan(f"{TASK} {save(tmp_path / 'x.npz', X, Y)}")
    test, gappy = parts_of(trial)[0].test, X.copy()
    gappy[test[::2], 1] = np.nan
    data = f"task=anomaly {save(tmp_path / 'gappy.npz', gappy, Y)}"
    ((record, weights),) = train(plan(data, "model=dae trainer.max_steps=200"))
    found = TableDetector(weights).detect(gappy[test])
    assert record.test_error == pytest.approx(roc_auc_score(Y[test], found.score))
    assert found.anomaly[::2][Y[test[::2]] == 0].mean() < 0.05


def test_references_score_as_scikit_learn_does(table):
    oracles = {
        "pca": lambda fit, new: -PCA(3).fit(fit).score_samples(new),
        "knn": lambda fit, new: np.sort(np.linalg.norm(new[:, None] - fit, axis=2))[:, 4],
        "lof": lambda fit, new: -LocalOutlierFactor(novelty=True).fit(fit).score_samples(new),
    }
    for model, oracle in oracles.items():
        (trial,) = plan(table, f"model={model}")
        parts, scaler = parts_of(trial)
        scores = oracle(scaler.transform(X[parts.train]), scaler.transform(X[parts.test]))
        assert train([trial])[0][0].test_error == pytest.approx(
            roc_auc_score(Y[parts.test], scores), abs=1e-3
        )
    first, again = (train(plan(table, "model=iforest"))[0][0].test_error for _ in range(2))
    assert first == again > 0.6


def test_repeated_rows_count_as_neighbours():
    baseline = Neighbours(3)
    baseline.fit(np.array([[0.0]] * 7 + [[10.0]] * 2), np.zeros(9))
    assert baseline.score(np.array([[1.0], [9.0]])).tolist() == [1, 9]


@pytest.mark.parametrize(
    ("names", "normal"),
    [(["ok", "leak"], "data.normal=OK"), ([1, -1], "data.normal=1.0"), ([False, True], ""), ([0.0, 2.0], "")],
)
def test_normal_rows_are_named_as_the_file_has_them(tmp_path, names, normal):
    (trial,) = plan(csv(tmp_path, np.array(names)[Y]), normal)
    assert not Y[parts_of(trial)[0].train].any() and trial.dataset.test == 220


def test_several_labels_may_be_normal(tmp_path):
    labels = np.where(Y, "leak", np.where(np.arange(len(Y)) % 2, "idle", "busy"))
    assert plan(csv(tmp_path, labels), "data.normal=[idle,busy]")[0].dataset.test == 220


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("data.normal=fine", "data.normal=fine must name the normal rows .* 0, 1"),
        ("refit=true", "threshold"),
        ("threshold.false_alarms=5", "above 0 and below 1"),
        ("tune=[data.scaling] data.scaling=none,standard", "cannot be pooled"),
        ("selection=labels data.normal=[0,1]", "both kinds"),
    ],
)
def test_refusals(table, overrides, message):
    with pytest.raises(UserError, match=message):
        plan(table, overrides)


def test_a_log_is_scored_row_by_row(tmp_path):
    labels = np.isin(np.arange(len(X)), [*range(180, 200), *range(300, 330)]).astype(int)
    times = pd.date_range("2024-03-01", periods=len(X), freq="min")
    data = csv(tmp_path, labels, time=times)
    (trial,) = plan(data, "data.time=time data.window=6 data.train_rows=200 threshold.margin=0.9")
    ((record, weights),), module = train([trial]), build_datamodule([trial])
    parts, log, detector = module.splits[0, None][0], module.dataset.log, loaded(weights)
    assert not labels[log.covered(np.r_[parts.train, parts.val])].any()
    assert "Anomalies in the training part, which are left out: 20." in trial.dataset.notes

    later_rows = pd.read_csv(tmp_path / "x.csv")[200:]
    found = detector.detect(later_rows.sample(frac=1, random_state=0)).sort_index()
    windows = detector(torch.tensor(reading.read(later_rows, weights.schema).x[:])).score.detach().numpy()
    np.testing.assert_allclose(found.score, [windows[max(0, i - 5) : i + 1].mean() for i in range(200)])
    assert list(found) == [
        "score",
        "anomaly",
        *(f"share_{name}" for name in "abcde"),
        "alarm_score",
        "threshold",
        "reason",
    ]
    assert record.test_error == pytest.approx(roc_auc_score(labels[200:], found.score))
    assert record.metrics["false_positives"] == found.anomaly[labels[200:] == 0].sum()
    assert record.timeline["label"] == labels[200:].tolist()
    assert record.timeline["unix_time"][0] == times[200].timestamp()
    np.testing.assert_allclose(record.timeline["score"], found.score, rtol=6e-3)
