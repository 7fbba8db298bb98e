"""`ablate` gives each combination a row, and compares it with the full method."""

import pytest
from training.trials import clusters, plan, save, train

from aebench.errors import UserError
from aebench.results.selection import select

GRID = "model=cae_h model.lam=0,1 model.noise=0,0.3"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return save(tmp_path_factory.mktemp("ablation") / "rows.npz", *clusters())


def test_ablated_keys_make_rows_and_change_no_id(data):
    tuned, ablated = plan(data, GRID), plan(data, f"{GRID} ablate=[model.lam,model.noise]")
    assert [trial.id for trial in tuned] == [trial.id for trial in ablated]
    rows = select(record for record, _ in train(ablated))
    assert [row.variant for row in rows] == [
        f"model.lam={lam} model.noise={noise}" for lam in (0, 1) for noise in (0, 0.3)
    ]
    assert all(row.previewed for row in rows)


def test_the_other_keys_are_still_tuned(data):
    (trial, *_) = plan(data, f"{GRID} ablate=[model.lam]")
    assert "model.noise" in trial.tuning and "model.lam" not in trial.tuning


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        ("ablate=[model.lamb]", "model.lam'"),
        ("ablate=[net.latent]", "only one value"),
        ("ablate=[model.lam] tune=[model.lam]", "both"),
        ("ablate=[seed] seed=0,1", "cannot be ablated"),
    ],
)
def test_mistakes_are_named(data, overrides, cause):
    with pytest.raises(UserError, match=cause):
        plan(data, f"{GRID} {overrides}")
