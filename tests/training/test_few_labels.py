"""data.labels: the draw, what hidden labels can change, and pre-training that is done once."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from training.trials import CLASSIFY, assert_same, clusters, plan, save, train

import aebench
from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError
from aebench.runner.train import build_datamodule, train_stack
from aebench.spec.config import Config
from aebench.tasks.base import task_named
from aebench.training.loop import Runtime


def split(dataset, budget, seed=0, refit=False):
    config = Config.parse({"task": "classification", "data.labels": budget})
    return task_named("classification").split(dataset, config, seed, None, refit)


def table(y, test_start, groups=None):
    x = np.arange(2.0 * len(y)).reshape(-1, 2)
    return Dataset("t", x, np.array(y), "table", (2,), ("a", "b", "c"), test_start, groups=groups)


@given(
    st.lists(st.integers(6, 30), min_size=3, max_size=3),
    st.integers(1, 25),
    st.integers(1, 9),
    st.integers(0, 99),
)
def test_budgets_are_kept_and_nested(sizes, budget, more, seed):
    y = np.repeat([0, 1, 2, 0], [*sizes, 4])
    dataset = table(y, sum(sizes))
    small, large = split(dataset, budget, seed), split(dataset, budget + more, seed)
    labelled = np.union1d(small.train, small.val)
    assert np.bincount(y[labelled]).tolist() == [min(size, budget) for size in sizes]
    assert set(labelled) <= {*large.train, *large.val} and set(small.train) <= set(large.train)
    assert small.seen.tolist() == list(range(sum(sizes))) and small.test.tolist() == large.test.tolist()
    if budget >= 5:
        assert np.bincount(y[small.val]).tolist() == [min(size, budget) // 5 for size in sizes]
        assert not set(small.val) & set(small.train)
        assert split(dataset, budget, seed, refit=True).train.tolist() == labelled.tolist()


def test_classes_that_are_too_small_to_validate_on_are_named():
    with pytest.raises(UserError, match="below 5"):
        split(table([0, 1, 2] * 4, 9), 10)


def test_a_validation_row_has_no_copy_among_the_labelled_training_rows():
    groups = np.arange(120) // 2
    parts = split(table(groups % 3, 108, groups), 15)
    assert len(parts.val) and not set(groups[parts.val]) & set(groups[parts.train])


@pytest.mark.parametrize("method", ["dae", "mlp", "logistic"])
@pytest.mark.parametrize("budget", [2, 10])
def test_a_hidden_label_changes_nothing_but_the_draw(method, budget, data):
    """Every label that was not drawn is flipped, while the draw stays as it was."""
    trials = plan(data, f"{CLASSIFY} model={method} data.labels={budget} metrics=[knn,probe]")
    module = build_datamodule(trials)
    parts, y = module.splits[0, None][0], module.dataset.y
    known = np.isin(np.arange(len(y)), [*parts.train, *parts.val, *parts.test])
    assert (~known).sum() > 20
    module.dataset = replace(module.dataset, y=np.where(known, y, 1 - y))
    (flipped,), weights_of = train_stack(trials, Runtime(), module)
    ((record, weights),) = train(trials)
    assert replace(flipped, seconds=0) == replace(record, seconds=0) and record.status == "ok"
    if weights:
        assert_same((flipped, weights_of(0)), (record, weights), 0)


def test_with_too_few_labels_nothing_is_chosen_and_a_note_says_so(data):
    trials = plan(data, f"{CLASSIFY} model=dae search=quick data.labels=2,10")
    few, enough = ([t for t in trials if t.config.data.labels == n] for n in (2, 10))
    assert [t.settings["model.noise"] for t in few] == [0.3] and len(enough) == 4
    assert any("no label is left to choose on" in note for note in few[0].dataset.notes)
    ((record, _),) = train(few)
    assert record.val_error is None and record.best_epoch == record.epochs == 4


def test_all_budgets_share_one_pretraining_and_end_as_they_would_alone(tmp_path):
    rows = save(tmp_path / "rows.npz", *clusters())
    overrides = f"{CLASSIFY} model=dae data.labels=1,5,10 seed=0,1 net.encoder=[6] net.latent=3"
    overrides += " trainer.max_epochs=4 trainer.precision=64 stack.workers=1 wandb.mode=disabled"
    aebench.run(*rows.split(), *overrides.split(), output_dir=tmp_path / "study")
    assert len(list(tmp_path.glob("study/work/shared/pretrain-0-*.pt"))) == 2  # one a seed
    found = aebench.load_study(tmp_path / "study").set_index("trial")
    for trial in plan(rows, overrides + " optimizer.lr=0.01"):
        ((alone, _),) = train([trial])
        assert found.test_error[trial.id] == alone.test_error
        assert found.jacobian_norm[trial.id] == pytest.approx(alone.metrics["jacobian_norm"], rel=1e-5)
