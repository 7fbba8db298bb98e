"""Users' networks through planning, both tasks, stored weights and the inspection."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
import torch
from methods.oracles import NETWORKS
from methods.test_contract import OPTIONS
from nets.test_own import Impostor
from training.trials import CLASSIFY, TINY, assert_same, clusters, save, train

import aebench
from aebench.inspection.cli import main as inspect
from aebench.results.records import Study
from aebench.runner.footprint import measure
from aebench.sweep.plan import Planner
from aebench.sweep.single import configs_in
from aebench.testing import check_method
from aebench.training.loop import Runtime

FOLDER = Path(__file__).with_name("own")
X, Y = clusters(rows=37)


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    data = save(tmp_path_factory.mktemp("own") / "rows.npz", X.reshape(-1, 2, 4), Y)
    expander = configs_in(FOLDER)

    def trials(overrides):
        tiny = TINY.split()[2:] if "net=" in overrides else TINY.split()
        blocks = expander.blocks(expander.parse([*data.split(), *tiny, *overrides.split()]), [])
        return Planner(expander, 100).trials(expander.points(blocks, 100))

    return trials


@pytest.mark.parametrize("method", [name for name in NETWORKS if name != "mlp"])
def test_every_method_trains_it(plan, method):
    net = "piecewise" if method == "lie2" else "residual"
    ((record, _),) = train(plan(f"net={net} model={method}"))
    assert record.status == "ok" and record.val_error < record.curves["val_error"][0]
    assert record.metrics["jacobian_norm"] > 0 and record.metrics["biorthogonality"] > 0


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(
    "overrides",
    [
        "net=normed model=ddae_sep",
        "net=recurrent model=vae",
        f"{CLASSIFY} net=residual model=cae",
        f"{CLASSIFY} net=normed model=ksparse",
        f"{CLASSIFY} model=dae net.dropout=0.3",
    ],
)
def test_a_trial_is_the_same_alone_in_a_stack_that_sheds_and_after_a_kill(plan, tmp_path, overrides):
    trials = plan(f"{overrides} folds=3 patience=1 optimizer.lr=0.003,0.3")

    def kill(share):
        if share > 0.7:
            raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        train(trials, Runtime(checkpoints=tmp_path, checkpoint_seconds=0, on_progress=kill))
    together = train(trials, Runtime(checkpoints=tmp_path))
    epochs = [record.epochs for record, _ in together]
    assert min(epochs) < max(epochs)
    for member in (epochs.index(min(epochs)), epochs.index(max(epochs))):
        assert_same(together[member], train([trials[member]])[0], 1e-6)


@pytest.mark.parametrize("task", ["anomaly trainer.max_steps=8", "imputation"])
@pytest.mark.parametrize("method", ["cae", "vae", "masked"])
def test_the_other_tasks_take_it(plan, task, method):
    trials = plan(f"task={task} net=normed model={method} seed=0,1")
    (together, _), (alone, _) = train(trials)[1], train(trials[1:])[0]
    assert together.status == "ok" and together.test_error == pytest.approx(alone.test_error)


def test_a_probe_leaves_the_encoder_and_its_statistics_as_pre_training_did(plan):
    trained = train(plan(f"{CLASSIFY} net=normed probe=true seed=0,1,2"))
    record, weights = max(trained, key=lambda pair: pair[0].best_epoch)
    assert record.best_epoch > 0
    torch.testing.assert_close(weights.under("classifier.encoder.0."), weights.under("method.net.encoder."))


@pytest.mark.parametrize(("net", "regions"), [("piecewise", True), ("residual", False)])
def test_its_weights_load_and_are_inspected(plan, tmp_path, net, regions):
    ((record, weights),), study = train(plan(f"net={net}")), Study(tmp_path)
    study.write(record)
    weights.save(study.weights_file(record.id))
    words = ["--only", "curvature,filters", "--out", str(tmp_path / "seen")]
    assert inspect([str(tmp_path), *words]) == 0
    numbers = json.loads((tmp_path / "seen/numbers.json").read_bytes())
    assert numbers["filters"]["count"] == 6
    if not regions:
        assert "layer decoder.1.body.0 (LayerNorm)" in numbers["curvature"]["skipped"]
        return
    assert numbers["curvature"]["neighbours_at_least"]["min"] >= 1
    model, x = aebench.load_model(tmp_path), torch.tensor(X[:1]).double()
    (a,), _ = aebench.geometry.affine_map(model.encode, x)
    torch.testing.assert_close(a, torch.autograd.functional.jacobian(model.encode, x).reshape(a.shape))


@pytest.mark.slow_after_first_case
@pytest.mark.parametrize(("method", "net"), [("cae", "normed"), ("lie2", "piecewise"), ("vae", "residual")])
def test_the_contract_holds_on_it(method, net):
    assert check_method(method, config_dir=FOLDER, networks={net: net}, **OPTIONS.get(method, {})) == [net]


def test_the_transformer_takes_it():
    options = {"overrides": {"net": "residual"}, "config_dir": FOLDER, "latent": 2, "max_epochs": 1}
    assert aebench.AutoencoderTransformer("dae", **options).fit_transform(X).shape == (len(X), 2)


def test_a_method_that_trains_another_module_is_refused_by_the_planner_and_by_the_check(plan):
    with pytest.raises(aebench.UserError, match=r"Only self\.net is scored"):
        measure(plan("model._target_=nets.test_own.Impostor")[0])
    with pytest.raises(AssertionError, match=r"fails the scored network check.*trains self\.mine"):
        check_method(Impostor)
