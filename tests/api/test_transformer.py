import logging
import pickle

import numpy as np
import pytest
import torch
from methods.oracles import NETWORKS
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from training.trials import clusters

from aebench import AutoencoderTransformer, CPAAutoencoder, PerMember, UserError

X = clusters()[0]


def small(method="ae", overrides=None, **options):
    options = {"latent": 2, "max_epochs": 2} | options
    return AutoencoderTransformer(method, overrides={"net.encoder": (6,)} | (overrides or {}), **options)


@parametrize_with_checks([small("dae", max_epochs=1)])
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("method", NETWORKS)
def test_every_method_learns_and_survives_pickling(method):
    fitted = small(method, {"optimizer.lr": 0.01}, shape=(1, 8)).fit(X)
    assert fitted.score(X) > small(method, max_epochs=0, shape=(1, 8)).fit(X).score(X)
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.transform(X), fitted.transform(X))
    assert fitted.score(X) == pytest.approx(-np.mean((again.inverse_transform(again.transform(X)) - X) ** 2))


def test_an_untrained_linear_path_is_pca_in_the_datas_own_units():
    plane = PCA(2).fit(X)
    flat = plane.inverse_transform(plane.transform(X))
    fitted = small(overrides={"net.linear_path": True}, max_epochs=0).fit(flat[:40])
    np.testing.assert_allclose(fitted.inverse_transform(fitted.transform(flat)), flat, atol=1e-3)


def test_a_grid_search_takes_numpys_numbers_and_finds_the_better_setting():
    estimator = small("cae", {"net.linear_path": True, "net.channels": [2]}, shape=(2, 4))
    grid = {"latent": np.array([1, 5]), "lam": np.array([0.01], np.float32)}
    assert GridSearchCV(estimator, grid, cv=2, error_score="raise").fit(X).best_params_["latent"] == 5


def test_a_class_of_ones_own_needs_no_config():
    class Shrunk(CPAAutoencoder):
        def __init__(self, net, lam: PerMember, power):
            super().__init__(net)
            self.lam, self.power = self.per_member(lam), power

        def penalty(self, x):
            return self.lam * self.net.encode(x).pow(self.power).sum(-1)

    plain = small(Shrunk, {"model.power": 2}, lam=0)
    np.testing.assert_array_equal(plain.fit_transform(X), small().fit_transform(X))
    fitted = clone(plain).set_params(lam=5).fit(X)
    assert not np.allclose(fitted.transform(X), plain.transform(X))


def test_fitting_leaves_the_process_and_the_folder_as_they_were(tmp_path, monkeypatch, capfd):
    def state():
        level = logging.getLogger("pytorch_lightning").level
        return level, torch.get_rng_state().tolist(), torch.get_num_threads(), torch.is_grad_enabled()

    monkeypatch.chdir(tmp_path)
    with torch.no_grad():
        before = state()
        assert small("dae").fit(X).best_epoch_ == 2
        assert state() == before
    assert not list(tmp_path.iterdir()) and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (small("pca"), "not an autoencoder"),
        (small("ae", lam=1), "Unknown setting 'model.lam'"),
        (small(latent=0), "net.latent must be"),
        (small(overrides={"net.tide": True}), "Did you mean 'net.tied'"),
        (small(overrides={"folds": 3}), "key in overrides"),
        (small(overrides={"net.output": "sigmoid"}), "minmax"),
        (small(overrides={"net.output": "sigmoid"}, shape=(1, 2, 4)), "needs rows in"),
        (small(overrides={"optimizer.name": "sgd", "optimizer.lr": 1e20}), "diverged in epoch 1"),
        (small(shape=(3, 3)), "a row of 8 features"),
        (small(config_dir="nowhere"), "must be a folder"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_explained(estimator, cause):
    with pytest.raises(UserError, match=cause):
        estimator.fit(X)
