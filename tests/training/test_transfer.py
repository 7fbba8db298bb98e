"""init_from: a trial starts from another study's chosen network."""

import shutil

import pytest
import torch
from training.trials import TINY, clusters, loaded, plan, save, train

import aebench
from aebench.errors import UserError
from aebench.runner.footprint import check

QUIET = ["stack.workers=1", "wandb.mode=disabled"]


@pytest.fixture(scope="module")
def source(data, tmp_path_factory):
    study = tmp_path_factory.mktemp("source") / "study"
    aebench.run(*data.split(), *TINY.split(), "model=pca,ae,dae", *QUIET, output_dir=study)
    return study


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    return save(tmp_path_factory.mktemp("target") / "other.npz", *clusters(seed=1))


def network(study, method):
    return aebench.load_model(study, method=method).net.state_dict()


def test_every_member_starts_from_the_network_that_validation_chose(source, target):
    table = aebench.load_study(source).query("method != 'pca'")
    best = table.method[table.val_error.idxmin()]
    for record, weights in train(plan(target, f"model=cae init_from={source} trainer.max_epochs=0 seed=0,1")):
        torch.testing.assert_close(loaded(weights).net.state_dict(), network(source, best))
        assert record.settings["init"].startswith(f"{best}@file/clusters:")
        assert not any("init_from" in note for note in record.dataset.notes)


def test_each_method_can_probe_its_own_network(source, target):
    overrides = (
        f"task=classification net=mlp init_from={source} init_method=same probe=true pretrain.epochs=0"
    )
    for trial in plan(target, f"model=ae,dae {overrides}"):
        ((_, weights),) = train([trial])
        encoder = {f"encoder.{name}": t for name, t in weights.under("classifier.encoder.0.").items()}
        torch.testing.assert_close(
            encoder, {k: v for k, v in network(source, trial.method).items() if k in encoder}
        )
        assert len(encoder) == 4 and weights.tensors["classifier.head.weight"].any()


def test_the_id_follows_the_weights_and_not_their_place(source, target, tmp_path):
    shutil.copytree(source, tmp_path / "moved")
    here, moved, ae, dae, fresh = (
        plan(target, overrides)[0].id
        for overrides in (
            f"init_from={source}",
            f"init_from={tmp_path / 'moved'}",
            f"init_from={source} init_method=ae",
            f"init_from={source} init_method=dae",
            "",
        )
    )
    assert here == moved and here in (ae, dae) and len({ae, dae, fresh}) == 3
    assert plan(target, f"model=pca init_from={source}")[0].id == plan(target, "model=pca")[0].id


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("net.latent=4", r"shape \(6, 4\) here and \(6, 3\) there"),
        ("net.activation=tanh", "net.activation is relu"),
        ("net.decoder=[5]", "in the decoder"),
        ("init_method=pca", "Unknown method 'pca'"),
    ],
)
def test_a_network_that_does_not_fit_is_refused_before_training(overrides, message, source, target):
    with pytest.raises(UserError, match=message):
        check(plan(target, f"init_from={source} {overrides}")[0])


def test_a_source_that_saw_the_test_rows_is_pointed_out(source, data, tmp_path):
    def warned(rows, overrides):
        return [
            note
            for note in plan(rows, f"init_from={source} {overrides}")[0].dataset.notes
            if "test rows" in note
        ]

    x, y = clusters()
    assert not warned(data, "seed=0")
    assert warned(data, "seed=1") and warned(save(tmp_path / "renamed.npz", x[::-1], y[::-1]), "seed=0")
