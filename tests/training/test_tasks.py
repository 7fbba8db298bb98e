"""The probe, refits, the baselines, and that nothing leaks from test rows."""

import numpy as np
import pytest
import torch
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from training.trials import CLASSIFY, clusters, plan, save, train

from aebench.datamodules.loader import Batch
from aebench.nets.build import build_autoencoder
from aebench.nets.streams import Streams
from aebench.results.follow_ups import refits
from aebench.results.selection import select
from aebench.runner.train import build_datamodule
from aebench.tasks.classification.network import Classifier
from aebench.testing.device import OnDevice


def split_of(trial):
    return build_datamodule([trial]).splits[trial.seed, trial.fold][0]


@pytest.mark.parametrize("probe", [True, False])
def test_a_probe_trains_only_the_softmax_layer(data, probe):
    ((record, weights),) = train(plan(data, f"{CLASSIFY} model=dae probe={probe} optimizer.lr=0.1"))
    before, after = weights.under("method.net.encoder."), weights.under("classifier.encoder.0.")
    assert [torch.equal(before[name], after[name]) for name in before] == [probe, probe]
    assert record.best_epoch > 0 and weights.tensors["classifier.head.weight"].all()


def test_mlp_is_the_same_network_without_pretraining(data):
    variants = "model=mlp", "model=dae pretrain.epochs=0", "model=dae"
    mlp, untrained, pretrained = (train(plan(data, f"{CLASSIFY} {v}"))[0][0].val_loss for v in variants)
    assert mlp == untrained != pretrained


@pytest.mark.parametrize("task", ["", CLASSIFY])
def test_a_refit_trains_the_winner_on_more_rows_for_its_best_epochs(data, task):
    trials = plan(data, f"{task} model=dae model.noise=0.1,1 optimizer.lr=0.1 seed=0,1 refit=true")
    records = [record for record, _ in train(trials)]
    again = sorted(refits(trials, records), key=lambda trial: trial.seed)
    found = train(again)
    (row,) = select(records + [record for record, _ in found])
    for (record, weights), winner in zip(found, row.chosen.values(), strict=True):
        assert (record.parent, record.settings) == (winner.id, winner.settings)
        assert record.epochs == record.best_epoch == winner.best_epoch > 0
        assert record.val_error == winner.val_error and "val_error" not in record.curves
        assert row.errors[record.seed, None] == record.test_error
        seen = np.delete(clusters()[0], split_of(winner).test, 0)
        np.testing.assert_allclose(weights.scaler.shift, seen.mean(0), rtol=1e-6)


@pytest.mark.parametrize(
    ("overrides", "estimator"),
    [
        ("model=pca", PCA(3)),
        (f"{CLASSIFY} model=majority", DummyClassifier()),
        (f"{CLASSIFY} model=logistic model.C=0.1", LogisticRegression(C=0.1)),
        (f"{CLASSIFY} model=svm model.C=3 model.gamma=2", SVC(C=3, gamma=2 / 8)),
    ],
)
def test_references_are_scikit_learns_on_the_networks_rows(tmp_path, overrides, estimator):
    x, y = clusters(301)
    (trial,) = plan(save(tmp_path / "rows.npz", x, y), overrides)
    ((record, _),), split = train([trial]), split_of(trial)
    model = make_pipeline(StandardScaler(), estimator).fit(x[split.train], y[split.train])
    faults = (
        (model.inverse_transform(model.transform(x)) - x) ** 2
        if isinstance(estimator, PCA)
        else model.predict(x) != y
    )
    wanted = faults[split.val].mean(), faults[split.test].mean()
    assert (record.val_error, record.test_error) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    "overrides",
    [
        "model=dae model.corruption=salt_pepper model.noise=0.1,0.3,0.6 data.scaling=minmax net.output=auto",
        "model=orbit search=quick net.linear_path=true data.kind=series",
        "model=lie1 search=quick patience=1",
        f"{CLASSIFY} model=ddae_com search=quick optimizer.lr=0.1",
        f"{CLASSIFY} model=svm search=quick",
    ],
)
def test_a_folds_test_rows_change_neither_its_weights_nor_its_chosen_setting(tmp_path, overrides):
    def run(name):
        trials = plan(save(tmp_path / name, x, y), f"{overrides} folds=3 fold=1 refit=true track_test=true")
        found = train(trials)
        return found + train(refits(trials, [record for record, _ in found]))

    x, y = clusters()
    x[::5, 1] = np.nan
    before = run("before.npz")
    test = split_of(before[0][0]).test
    x[test] = 50 + 20 * np.roll(x[test], 1, axis=0) * (1 - 2 * y[test, None])
    after = run("after.npz")

    assert after[-1][0].parent and after[-1][0].settings == before[-1][0].settings
    assert any(new.test_error != old.test_error for (new, _), (old, _) in zip(after, before, strict=True))
    for (new, new_weights), (old, old_weights) in zip(after, before, strict=True):
        assert (new.val_error, new.val_loss, new.best_epoch) == (old.val_error, old.val_loss, old.best_epoch)
        if old_weights:
            torch.testing.assert_close(new_weights.tensors, old_weights.tensors, rtol=0, atol=0)
            np.testing.assert_equal(vars(new_weights.scaler), vars(old_weights.scaler))


@pytest.mark.parametrize("method", ["ddae_com", "svm"])
def test_shuffled_labels_give_chance_error_where_true_ones_do_not(tmp_path, method):
    x, y = clusters(400, 40)
    overrides = f"{CLASSIFY} model={method} search=quick folds=5 net.encoder=[] net.latent=30"
    errors = {}
    for name, labels in (("true", y), ("shuffled", np.random.default_rng(0).permutation(y))):
        data = save(tmp_path / f"{name}.npz", x, labels)
        trials = plan(data, f"{overrides} data.batch_size=64 optimizer.lr=0.05 trainer.max_epochs=20")
        (row,) = select(record for record, _ in train(trials))
        errors[name] = np.mean(list(row.errors.values()))
    assert errors["true"] < 0.1
    assert errors["shuffled"] == pytest.approx(0.5, abs=3 * 0.5 / 400**0.5)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_a_classifiers_step_stays_on_the_device(optimizer):
    streams, meta = Streams([0, 1]), torch.device("meta")
    classifier = Classifier([build_autoencoder(streams, (5,), latent=3).encoder], 2, streams)
    classifier.place(meta, torch.float32)
    classifier.use_optimizer([0.1, 0.2], optimizer)
    weight = torch.ones(2, 4, device=meta)
    batch = Batch(torch.ones(2, 4, 5, device=meta), weight.long(), weight)
    with OnDevice():
        classifier.training_step(batch)
    assert [sums.device for sums in classifier.epoch_log.sums.values()] == [meta]
