"""Programs written against either release. `test_pinned` trains a method that uses every hook."""

import inspect
from operator import attrgetter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import aebench

USER = Path(__file__).with_name("user")
STUDY = Path(__file__).parent / "stored/begun"
TABLE = pd.read_csv(USER / "train.csv")
ROWS = TABLE.drop(columns="kind").to_numpy()

# fmt: off
SIGNATURES = {
    "load_study": lambda study, *others, summary=False, metric=None: ...,
    "run": lambda *overrides, x=None, y=None, output_dir=None, config_dir=None: ...,
    "make_report": lambda study, *others, out=None, focus=None, data=(), methods=(), names=None,
        metric=None, select="val": ...,
    "load_model": lambda study, trial=None, *, data=None, method=None, variant=None, seed=None,
        fold=None, config_dir=None: ...,
    "learn_generators": lambda x, count=1, *, neighbours=2, rounds=100: ...,
    "CPAAutoencoder": lambda net: ...,
    "AutoencoderTransformer": lambda method="ae", *, latent=None, lam=None, noise=None, max_epochs=None,
        overrides=None, shape=None, config_dir=None, random_state=0: ...,
    "testing.check_method": lambda method, settings=None, *, config_dir=None, reference=None,
        alternatives=None, idle=(), detached=(), networks=None, shape=(1, 10), gpu=True: ...,
    "geometry.affine_map": lambda network, x: ...,
    "geometry.neighbour": lambda network, x, direction: ...,
    "geometry.partition": lambda network, window=None, *, through=None, limit=50000: ...,
}
# fmt: on


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_only_gains_optional_parameters(name):
    then = inspect.signature(SIGNATURES[name]).parameters
    now = inspect.signature(attrgetter(name)(aebench)).parameters
    positional = [key for key, old in then.items() if old.kind != old.KEYWORD_ONLY]
    assert list(now)[: len(positional)] == positional
    for key, old in then.items():
        assert (now[key].kind, now[key].default) == (old.kind, old.default), key
    assert all(new.default is not new.empty for key, new in now.items() if key not in then)


def test_the_names_are_exported():
    assert {name.partition(".")[0] for name in SIGNATURES} | {"PerMember", "UserError"} <= {*aebench.__all__}
    assert issubclass(aebench.UserError, ValueError)
    with pytest.raises(aebench.UserError):
        aebench.load_model(STUDY, method="absent")


def test_a_loaded_model_has_its_members():
    model = aebench.load_model(STUDY, data="file/train", method="cae", variant="", seed=0)
    assert isinstance(model, nn.Module) and list(model.columns) == list("abcdefgh")
    torch.testing.assert_close(model.decode(model.encode(TABLE)), model.reconstruct(ROWS))
    classifier = aebench.load_model(STUDY, method="dae")
    assert classifier.predict(TABLE).tolist() == [classifier.classes[i] for i in classifier(ROWS).argmax(1)]


def test_the_transformer_gives_the_same_model():
    overrides = {"net.encoder": [4], "optimizer.lr": 0.02, "data.batch_size": 8}
    fitted = aebench.AutoencoderTransformer("cae", latent=2, lam=0.01, max_epochs=3, overrides=overrides)
    rebuilt = fitted.inverse_transform(fitted.fit_transform(ROWS))
    assert fitted.score(ROWS) == pytest.approx(-np.mean((rebuilt - ROWS) ** 2), 1e-4)
    assert isinstance(fitted.model_, nn.Module)
    assert (fitted.best_epoch_, fitted.val_error_) == (3, pytest.approx(0.64749, 1e-3))


def test_a_users_method_passes_the_check(monkeypatch, tmp_path):
    def reference(method, x):
        return method.lam * method.net.encode(x).norm(dim=-1) ** 2

    monkeypatch.chdir(tmp_path)
    networks = {"deep": {"encoder": [5, 4]}}
    passed = aebench.testing.check_method("damped", config_dir=USER, reference=reference, networks=networks)
    assert passed == ["deep"]


def test_the_geometry_of_two_units():
    x = torch.tensor([[0.5, -0.25]])
    net = nn.Sequential(nn.ReLU())
    a, b = aebench.geometry.affine_map(net, x)
    assert a.tolist() == [[[1, 0], [0, 0]]] and b.tolist() == [[0, 0]]
    step = aebench.geometry.neighbour(net, x, direction=torch.tensor([[0.0, 1.0]]))
    assert step.distance.tolist() == [0.25] and step.a.tolist() == [[[1, 0], [0, 1]]] and not step.b.any()
    regions = aebench.geometry.partition(net, window=((-1, 1), (-1, 1)))
    assert len(regions) == len(regions.polygons) == 4 and regions.areas.tolist() == pytest.approx([1] * 4)
    assert regions.affine_maps()[0].shape == (4, 2, 2) and np.shape(regions.window) == (2, 2)
    torch.testing.assert_close(regions.project(regions.lift(regions.centres)), regions.centres)


def test_a_circle_gives_the_generator_of_rotations():
    angles = torch.linspace(0, 6, 200)
    (generator,) = aebench.learn_generators(torch.stack([angles.cos(), angles.sin()], 1))
    np.testing.assert_allclose(generator / generator[1, 0], [[0, -1], [1, 0]], atol=0.02)
