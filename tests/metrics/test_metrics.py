"""Each metric against a plain computation on the stored model, and what selecting on one does."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics as sk
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.manifold import trustworthiness
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from training.trials import CLASSIFY, assert_same, clusters, loaded, plan, save, train

from aebench.errors import UserError
from aebench.metrics import predictions
from aebench.results.selection import select
from aebench.runner.train import build_datamodule


def split_of(trial):
    return build_datamodule([trial]).splits[trial.seed, trial.fold][0]


def test_errors_of_rows_with_gaps_and_a_constant_column(tmp_path):
    x, y = clusters()
    x[::3, 2], x[:, 4] = np.nan, 7
    trials = plan(save(tmp_path / "x.npz", x, y), "metrics=[nmse,mae] folds=4 data.scaling=minmax")
    for record, weights in train(trials):
        split, gaps = split_of(record), loaded(weights)(x).detach().numpy() - x
        variance = np.nanvar(x[split.train].astype(float), 0)
        for part in ("val", "test"):
            rows = gaps[getattr(split, part)]
            wanted = {"mse": rows**2, "mae": abs(rows), "nmse": rows**2 / np.where(variance > 0, variance, 1)}
            for name, cells in wanted.items():
                assert record.metrics[f"{part}_{name}"] == pytest.approx(np.nanmean(cells))


def area(positive, scores):
    """The share of pairs that are in the right order."""
    gaps = scores[positive][:, None] - scores[~positive]
    return np.mean((gaps > 0) + (gaps == 0) / 2)


@pytest.mark.parametrize("classes", [2, 3])
def test_metrics_of_classes(tmp_path, classes):
    x, y = clusters(150)
    y = y + (classes == 3) * (y * (np.arange(150) % 4 == 1))
    overrides = f"{CLASSIFY} optimizer.lr=0.2 metrics=[auroc,f1,mcc,balanced_error] folds=4 fold=0,3"
    for record, weights in train(plan(save(tmp_path / "x.npz", x, y), overrides)):
        test = split_of(record).test
        truth, p = y[test], loaded(weights)(x[test]).detach().softmax(1).numpy()
        counts = sk.confusion_matrix(truth, p.argmax(1))
        f1 = 2 * counts.diagonal() / (counts.sum(0) + counts.sum(1))
        wanted = {
            "error": 1 - counts.trace() / counts.sum(),
            "balanced_error": 1 - np.mean(counts.diagonal() / counts.sum(1)),
            "f1": f1[1] if classes == 2 else f1.mean(),
            "mcc": sk.matthews_corrcoef(truth, p.argmax(1)),
            "auroc": np.mean([area(truth == k, p[:, k]) for k in range(classes)]),
        }
        assert {name: record.metrics[f"test_{name}"] for name in wanted} == pytest.approx(wanted)


def test_a_references_auroc_comes_from_its_decision_values(tmp_path):
    x, y = clusters(200)
    ((record, _),) = train(plan(save(tmp_path / "x.npz", x, y), f"{CLASSIFY} model=svm metric=auroc"))
    split = split_of(record)
    rows = StandardScaler().fit(x[split.train]).transform(x)
    scores = SVC(gamma=1 / 8).fit(rows[split.train], y[split.train]).decision_function(rows[split.test])
    assert record.test_error == pytest.approx(area(y[split.test] == 1, scores))
    assert record.metrics["mean_error"] == 0.5


@pytest.mark.parametrize("method", ["pca", "dae"])
def test_metrics_of_the_code(tmp_path, method):
    x, y = clusters(120)
    overrides = f"model={method} metrics=[knn,probe,cluster,trustworthiness]"
    ((record, weights),) = train(plan(save(tmp_path / "x.npz", x, y), overrides))
    seen, test = split_of(record).train, split_of(record).test
    rows = StandardScaler().fit(x[seen]).transform(x)
    codes = loaded(weights).encode(x).detach().numpy() if weights else PCA(3).fit(rows[seen]).transform(rows)

    distances = cdist(codes[test], codes[seen])
    nearest = distances.argsort(1)[:, :5]
    votes = ((2 * y[seen][nearest] - 1) / np.take_along_axis(distances, nearest, 1)).sum(1)
    standard = StandardScaler().fit(codes[seen]).transform(codes)
    clustered = KMeans(2, n_init=4, random_state=0).fit(codes[seen]).predict(codes[test])
    wanted = {
        "knn": np.mean((votes > 0) == y[test]),
        "probe": LogisticRegression().fit(standard[seen], y[seen]).score(standard[test], y[test]),
        "cluster": sk.normalized_mutual_info_score(y[test], clustered),
        "trustworthiness": trustworthiness(rows[test], codes[test]),
    }
    assert {name: record.metrics[f"test_{name}"] for name in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize("overrides", ["metric=knn", f"{CLASSIFY} metric=mcc", "metric=trustworthiness"])
def test_where_higher_is_better_the_highest_epoch_and_setting_are_chosen(tmp_path, overrides, monkeypatch):
    data = save(tmp_path / "x.npz", *clusters(100))
    trials = plan(data, f"{overrides} model=dae optimizer.lr=1e-6,0.03,0.3 folds=3 fold=0 track_test=true")
    found = train(trials)
    records = [record for record, _ in found]
    for record in records:
        assert record.val_error == pytest.approx(max(record.curves["val_error"]), rel=1e-5)
        assert record.test_error == pytest.approx(record.curves["test_error"][record.best_epoch], rel=1e-5)
    ((winner,),) = (row.chosen.values() for row in select(records))
    assert winner.val_error == max(r.val_error for r in records) > min(r.val_error for r in records)

    monkeypatch.setattr(predictions, "HELD_VALUES", 1)  # so that members are gathered one at a time
    for pair in zip(train(trials), found, strict=True):
        assert_same(*pair)


def test_a_further_metric_changes_no_id_and_no_result(tmp_path):
    data = save(tmp_path / "x.npz", *clusters())
    ((plain, _),), ((more, _),) = train(plan(data)), train(plan(data, "metric=mse metrics=[mae,knn]"))
    assert (plain.id, plain.test_error) == (more.id, more.test_error) and plan(data, "metric=mae")[
        0
    ].id != plain.id


def test_a_column_that_makes_up_the_mse_is_named(tmp_path):
    x, y = clusters()
    (even,) = plan(save(tmp_path / "even.npz", x / x.std(0), y))
    x[:, 3] *= 1000
    (uneven,), (fair,) = (plan(save(tmp_path / "x.npz", x, y), metric) for metric in ("", "metric=nmse"))
    assert "column 3. metric=nmse" in uneven.dataset.notes[-1].replace("#", "")
    assert not any("nmse" in note for note in even.dataset.notes + fair.dataset.notes)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("metric=nsme", "Did you mean"),
        ("metric=auroc", "no metric of task=reconstruction"),
        (f"{CLASSIFY} metrics=[mae]", "no metric of task=classification"),
        ("metric=mse,mae tune=[metric]", "cannot be tuned"),
        ("metric=knn data=orbit", "needs classes"),
    ],
)
def test_mistakes_are_named(tmp_path, overrides, message):
    data = "" if "data=" in overrides else save(tmp_path / "x.npz", *clusters())
    with pytest.raises(UserError, match=message):
        plan(data, overrides)
