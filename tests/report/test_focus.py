"""A report about one method, by any metric."""

import numpy as np
import pandas as pd
import pytest
from report.synthetic import record, runs, stored
from scipy import stats

import aebench
from aebench.report.cli import main
from aebench.report.findings import by_task
from aebench.report.tables.comparisons import ordering_tables
from aebench.report.tables.scores import further_tables, matrix
from aebench.report.verdict import verdict
from aebench.results.oracle import select_on_test
from aebench.results.regression import changes
from aebench.results.rescoring import rescore
from aebench.results.selection import select

pytestmark = pytest.mark.usefixtures("no_drawing")


def on_sets(scores, **fields):
    """A score for each method on the data sets ucr/S0, ucr/S1, ..."""
    return [
        record(method, score, data=f"ucr/S{i}", **fields)
        for method, own in scores.items()
        for i, score in enumerate(own)
    ]


def test_the_focus_against_each_other_method():
    ours = np.linspace(0.1, 0.8, 8)
    ratios = np.array([1.3, 1.2, 1.25, 1.1, 1.4, 1.35, 1.15, 1.05])
    scores = {
        "own": ours,
        "ae": ours * ratios,
        "dae": ours * [1, 1, 0.9, 0.8, 0.7, 1.1, 1.2, 0.95],
        "mean": [1] * 8,
    }
    (findings,) = by_task(select(on_sets(scores)), focus="own")
    dae, ae = findings.comparisons
    assert (dae.tally, dae.significant, ae.tally, ae.significant) == ((2, 2, 4), False, (8, 0, 0), True)
    assert ae.p == pytest.approx(2 * 2 / 2**8)
    interval = stats.ttest_1samp(-np.log(ratios), 0).confidence_interval()
    assert (ae.interval.low, ae.interval.high) == pytest.approx(interval)
    assert verdict(findings).headline == (
        "On average over 8 data sets, own is ahead of ae, and behind dae, "
        "but significantly so only against ae."
    )
    assert [cell.text for cell in matrix(findings).headers[1:]] == ["own", "dae", "ae", "mean"]


def test_on_one_data_set_the_splits_are_counted():
    records = runs("own", [0.1, 0.2, 0.31, 0.4]) + runs("ae", [0.2, 0.41, 0.6, 0.82])
    (findings,) = by_task(select(records), focus="own")
    assert findings.comparisons[0].tally == (4, 0, 0)
    assert verdict(findings).headline == "On ucr/CBF, own is ahead of ae, and significantly so."


def test_a_variant_of_the_focus_is_chosen_on_validation_rows():
    records = [record("own", val, test_error=1 - val, settings={"model.kind": val}) for val in (0.2, 0.7)]
    (findings,) = by_task(select([*records, record()]), focus="own")
    assert findings.focus == ("own", "model.kind=0.2")


@pytest.fixture
def studies(tmp_path):
    config = {"model": {"_target_": "my_file.Own", "display_name": "Our β-AE"}}
    baselines = on_sets({"ae": [0.3] * 12, "dae": [0.2] * 12})
    baselines += on_sets(
        {"pca": [0.4] * 12}, config={"model": {"_target_": "aebench.methods.references.PCA"}}
    )
    return stored(tmp_path / "mine", on_sets({"own": [0.1] * 6}, config=config)), stored(
        tmp_path / "old", baselines
    )


def test_ones_own_method_is_the_focus_and_is_ranked(studies):
    page = aebench.make_report(*studies)
    text = page.with_name("table.md").read_text(encoding="utf-8")
    assert "over 6 data sets, Our β-AE is ahead of all 3 other methods" in text
    assert "Our β-AE has the best mean rank of 4 methods over 6 data sets" in text
    assert "Against PCA" in text
    comparisons = pd.read_csv(page.with_name("focus.csv"))
    assert comparisons[["method", "wins"]].to_numpy().tolist() == [["dae", 6], ["ae", 6], ["pca", 6]]
    assert list(comparisons.gap) == pytest.approx(np.log([1 / 2, 1 / 3, 1 / 4]))

    aebench.make_report(*studies, focus="")
    assert not [*page.parent.glob("**/*focus*")]


def test_filters_and_names(studies, tmp_path, capsys):
    options = ["--data", "S1,ucr/S2", "--data", "S9", "--methods", "pca", "--focus", "dae"]
    assert main([*studies, *options, "--names", "dae=Noisy, deep,S1=First", "--out", str(tmp_path)]) == 0
    lines = pd.read_csv(tmp_path / "table.csv")
    assert (set(lines.data), set(lines.method)) == ({"ucr/S1", "ucr/S2", "ucr/S9"}, {"dae", "pca"})
    for text in capsys.readouterr().out, (tmp_path / "tables" / "reconstruction-main.tex").read_text():
        assert "First" in text
        assert "Noisy," in text


def test_only_the_best_is_bold():
    records = runs("a", [0.10, 0.11, 0.12]) + runs("b", [0.12, 0.10, 0.12]) + runs("c", [0.2, 0.221, 0.24])
    (line,) = matrix(*by_task(select(records))).lines
    assert [cell.mark for cell in line[1:]] == ["best", "tied", ""]


def test_an_unknown_scale_is_compared_by_order_alone(tmp_path):
    # The paper has lie1, then dae, then ae on CBF.
    records = [record("ae", 0.2), record("dae", 0.3), record("lie1", 0.1)]
    (table,) = ordering_tables(*by_task(select(records)))
    assert [cell.text for cell in table.lines[0]] == ["ucr/CBF", "1 / 1", "3 / 2", "2 / 3", "2 of 3"]
    records.append(record("dae", 0.03, data="shapes/rect", task="classification"))
    folder = aebench.make_report(stored(tmp_path, records)).parent
    for name in "index.html", "table.md", "table.tex", "table.csv":
        assert "5266" not in (folder / name).read_text(encoding="utf-8").replace(".", "")
    assert "SDAE-3 1.99" in (folder / "table.md").read_text(encoding="utf-8")


def test_a_higher_is_better_metric_mirrors_an_error():
    rng = np.random.default_rng(0)
    errors = {(m, d): rng.normal(0.1 * (1 + j), 0.02, 4) for j, m in enumerate("xyz") for d in "abcdefgh"}

    def found(metric, turn):
        fields = {"task": "classification", "metric": metric}
        records = [r for (m, d), own in errors.items() for r in runs(m, turn(own), data=d, **fields)]
        return by_task(select(records), focus="y")[0]

    low, high = found("balanced_error", lambda e: e), found("auroc", lambda e: 1 - e)
    assert high.ranking.methods == low.ranking.methods == [("x", ""), ("y", ""), ("z", "")]
    assert [(s.first, s.marked) for s in high.standings] == [(s.first, s.marked) for s in low.standings]
    assert [(d.tally, d.p) for d in high.comparisons] == [(d.tally, d.p) for d in low.comparisons]
    assert verdict(high).headline == verdict(low).headline
    assert verdict(low).evidence[0].startswith("Against x, the strongest of the others: +")
    assert verdict(high).evidence[0].startswith("Against x, the strongest of the others: -")


def test_the_oracle_and_regressions_follow_the_direction():
    rows = select([record(error=0.7, metric="auroc", curves={"test_error": [0.5, 0.9, 0.7]})])
    assert select_on_test(rows)[0].errors == {(0, None): 0.9}
    worse = [changes(select([record(error=now, metric="auroc")]), rows)[0].worse for now in (0.6, 0.7, 0.8)]
    assert worse == [True, False, False]


def test_two_metrics_are_never_ranked_together():
    records = [record("ae", 0.1), record("dae", 0.9, metric="knn", data="other")]
    assert [(f.metric.name, f.stem) for f in by_task(select(records))] == [
        *(("mse", "reconstruction"), ("knn", "reconstruction2"))
    ]


def test_another_metric_is_chosen_on_its_validation_scores(tmp_path):
    scores = {1: (0.1, (0.6, 0.7)), 2: (0.2, (0.9, 0.8)), 3: (0.3, (0.7, 0.99))}
    records = [
        record("cae", mse, settings={"model.lam": lam}, tuning=["model.lam"], further={"knn": knn})
        for lam, (mse, knn) in scores.items()
    ]
    (table,) = further_tables(*by_task(select(records)))
    assert table.lines[0][1].text == "70.00"
    assert [row.errors for row in rescore(select([*records, record()]), "knn")] == [{(0, None): 0.8}]
    folder = stored(tmp_path, records)
    summary = aebench.load_study(folder, summary=True, metric="knn")
    assert summary[["metric", "mean", "setting"]].to_numpy().tolist() == [["knn", 0.8, "model.lam=2"]]
    assert main([folder, "--metric", "knn"]) == 0
    assert pd.read_csv(tmp_path / "report" / "table.csv")["mean"].tolist() == [0.8]


@pytest.mark.parametrize("task", ["reconstruction", "classification"])
@pytest.mark.parametrize("sets", [1, 12])
@pytest.mark.parametrize(("share", "wins"), [(3e-7, False), (1e-3, True)])
def test_float32_rounding_is_no_win(task, sets, share, wins):
    errors = np.random.default_rng(0).uniform(0.1, 0.11, (sets, 8))
    records = [
        trial
        for i, own in enumerate(errors)
        for method, factor in (("own", 1 - share), ("ae", 1))
        for trial in runs(method, own * factor, data=f"ucr/S{i}", task=task)
    ]
    (findings,) = by_task(select(records), focus="own")
    (pair,), count = findings.comparisons, 8 if sets == 1 else sets
    assert (pair.tally, pair.significant) == ((count, 0, 0) if wins else (0, count, 0), wins)
    assert findings.ranking.ranks.tolist() == ([1, 2] if wins else [1.5, 1.5])
    assert sum(standing.first for standing in findings.standings) == sets * (1 if wins else 2)
