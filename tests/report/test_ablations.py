"""`ablate` gives each combination a row, and compares it with the full method."""

import numpy as np
import pandas as pd
import pytest
from report.synthetic import runs, stored
from scipy import stats
from training.trials import clusters, plan, save, train

import aebench
from aebench.errors import UserError
from aebench.report.tables.terminal import terminal_table
from aebench.results.ablation import ablations
from aebench.results.paired import holm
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


def ablation(errors, data="ucr/CBF"):
    keys = ["model.lam", "model.noise"]
    return [
        record
        for values, own in errors.items()
        for record in runs("own", own, data=data, settings=dict(zip(keys, values, strict=True)), ablated=keys)
    ]


@pytest.mark.usefixtures("no_drawing")
def test_each_combination_is_tested_against_the_full_method(tmp_path):
    rng = np.random.default_rng(0)
    levels = {(1, 0.3): 0.1, (0, 0.3): 0.2, (1, 0): 0.1, (0, 0): 0.3}
    errors = {values: level * rng.lognormal(0, 0.05, 5) for values, level in levels.items()}
    folder = aebench.make_report(stored(tmp_path, ablation(errors))).parent
    found = pd.read_csv(folder / "ablation.csv").set_index(["model.lam", "model.noise"])
    assert found.index[found.full].tolist() == [(1, 0.3)]
    parts = list(levels)[1:]
    ratios = [np.log(errors[values] / errors[1, 0.3]) for values in parts]
    assert found.gap[parts].tolist() == pytest.approx([own.mean() for own in ratios])
    assert found.p_holm[parts].tolist() == pytest.approx(
        holm([stats.ttest_1samp(own, 0).pvalue for own in ratios])
    )
    texts = [(folder / name).read_text(encoding="utf-8") for name in ("index.html", "table.md", "table.tex")]
    for text in (*texts, terminal_table(select(ablation(errors)))):
        assert "Ablation of own" in text and f"+{100 * np.expm1(ratios[0].mean()):.1f}" in text


def test_validation_rows_choose_among_full_combinations():
    (found,) = ablations(select(ablation({(0, 0.3): [0.1], (1, 0.3): [0.3], (10, 0.3): [0.2]})))
    assert (found.full, found.chosen) == (("own", "model.lam=10"), True)


def test_several_data_sets_get_a_table_together():
    records = [r for data in "abcdefgh" for r in ablation({(1, 0.3): [0.1], (0, 0.3): [0.2]}, data)]
    (line,) = (line for line in terminal_table(select(records)).splitlines() if "0/0/8" in line)
    assert "+100.0%" in line and "0.008*" in line
