"""Methods are compared at equal size, and results by network, labels or metric stand in one table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report.drawn import assert_readable, texts
from report.synthetic import record, runs, stored
from scipy import stats
from training.trials import clusters, plan, save

import aebench
from aebench.report.breakdown import by_problem, by_setting
from aebench.report.figures.labels import label_plots
from aebench.report.figures.robustness import robustness_plots
from aebench.report.figures.style import COLUMN, PAGE, colour
from aebench.report.findings import by_task
from aebench.report.tables.comparisons import focus_tables
from aebench.report.tables.cost import cost_tables
from aebench.report.tables.crossed import crossed_table
from aebench.report.tables.robustness import robustness_tables
from aebench.report.tables.terminal import terminal_table
from aebench.report.verdict import breakdown_verdict, verdict
from aebench.report.wording import Names, choice
from aebench.results.frames import write_csvs
from aebench.results.selection import select

pytestmark = pytest.mark.usefixtures("no_drawing")
JITTER = np.array([1, 1.01, 0.99, 1.02])


def words(table):
    return [[cell.text for cell in line] for line in (table.headers, *table.lines)]


@pytest.mark.parametrize(
    ("key", "values"), [("net.latent", (1, 2, 16)), ("trainer.max_epochs", (5, 20, 100))]
)
def test_the_focus_meets_others_at_equal_settings(key, values):
    """dae is worse at every value, though its best beats most of ae's."""
    records = [
        trial
        for method, factor in (("ae", JITTER), ("dae", 1.2 * JITTER[::-1]))
        for value in values
        for trial in runs(method, factor / value / 10, settings={key: value})
    ]
    (findings,) = by_task(select(records), focus="dae")
    assert sorted((pair.ours[1], pair.other[1], pair.tally) for pair in findings.comparisons) == sorted(
        (f"{key}={value}", f"{key}={value}", (0, 0, 4)) for value in values
    )
    assert f"at equal {key}, dae is behind" in verdict(findings).headline
    table = crossed_table(by_setting(findings))
    assert words(table)[0] == ["Method", *map(str, values)]
    assert {line[0].text: {cell.mark for cell in line[1:]} for line in table.lines} == {
        "ae": {"best"},
        "dae": {""},
    }


def test_a_variant_with_no_equal_is_left_out_of_the_comparison():
    records = [record("dae", 1 / h, settings={"net.latent": h}) for h in (2, 8)]
    (findings,) = by_task(select([*records, record("ae", 0.4, settings={"net.latent": 2})]), focus="dae")
    assert [(pair.ours[1], pair.tally) for pair in findings.comparisons] == [("net.latent=2", (0, 0, 1))]


def test_networks_go_by_the_names_of_their_configs(tmp_path):
    nets = {
        "myconv": {"net._target_": "seq.Conv", "net.width": 8},
        "gru": {"net._target_": "seq.Gru"},
        "mlp": {},
    }
    records = [
        record(method, 0.1 * i + j / 100, settings=own | {"optimizer.name": "adam"}, network=name)
        for i, (name, own) in enumerate(nets.items(), 1)
        for j, method in enumerate(("ae", "cae"))
    ]
    folder = aebench.make_report(stored(tmp_path, [*records, record("pca", 0.5)])).parent
    for text in terminal_table(select(records)), (folder / "table.md").read_text(encoding="utf-8"):
        assert "target" not in text and "cae net=myconv" in text
    table = crossed_table(by_setting(*by_task(select([*records, record("pca", 0.5)]))))
    assert words(table) == [
        ["Method", "gru", "mlp", "myconv"],
        ["ae", "0.200", "0.300", "0.100"],
        ["cae", "0.210", "0.310", "0.110"],
        ["pca", "0.500", "0.500", "0.500"],
    ]
    trials = plan(save(tmp_path / "rows.npz", *clusters()), "net=mlp,wide net.dropout=0")
    assert {trial.network for trial in trials} <= {"mlp", "wide"} and trials[0].network


@pytest.mark.parametrize(
    ("winners", "said"),
    [
        ([(10, 0), (0.1, 0), (2, 0)], "tie: lam=0.1,2,10 noise=0"),
        ([(1, 0), (2, 0.5)], "tie of 2, such as lam=1 noise=0"),
        ([(1, 0), (1, 0), (2, 0)], "lam=1 noise=0 (67%)"),
    ],
)
def test_settings_that_tie_are_said_to(winners, said):
    keys = ["model.lam", "model.noise"]
    records = [
        record("cae", 0.1 + (own != best), seed=seed, settings=dict(zip(keys, own, strict=True)), tuning=keys)
        for seed, best in enumerate(winners)
        for own in set(winners)
    ]
    assert choice(*select(records)) == said


@pytest.mark.parametrize(("sets", "at_odds"), [(6, True), (12, False)])
def test_an_interval_at_odds_with_its_test_is_explained(sets, at_odds):
    records = [
        record(method, error * (1 + j * i / 100), data=f"s{i}")
        for j, (method, error) in enumerate({"own": 0.1, "ae": 0.2, "dae": 0.3}.items())
        for i in range(sets)
    ]
    (findings,) = by_task(select(records), focus="own")
    assert all(pair.interval.high < 0 and pair.significant != at_odds for pair in findings.comparisons)
    for notes in focus_tables(findings, [])[0].notes, verdict(findings).evidence:
        assert any("disagree" in note for note in notes) == at_odds


FURTHER = {"mae": (0.3, 0.31), "nmse": (0.5, 0.52), "knn": (0.9, 0.88)}


@pytest.mark.parametrize(
    "records",
    [
        runs("dae", 0.1 * JITTER, further=FURTHER),
        [
            *runs("dae", 0.1 * JITTER),
            *(r for m, (_, e) in FURTHER.items() for r in runs("dae", [e] * 4, metric=m)),
        ],
    ],
    ids=["recorded", "swept"],
)
def test_four_metrics_on_one_data_set_make_one_table(tmp_path, records):
    page = aebench.make_report(stored(tmp_path, records))
    (headline,) = re.findall(r'class="headline">(.*?)<', page.read_text(encoding="utf-8"))
    assert headline.startswith("dae ")
    for text in page.with_name("table.md").read_text(encoding="utf-8"), terminal_table(select(records)):
        line = next(line for line in text.splitlines() if "88.00" in line)
        assert "0.310" in line and "0.520" in line


def test_time_is_given_for_a_trial_and_for_a_search():
    grid = [
        record("cae", 0.1, seed=seed, seconds=2, settings={"model.lam": lam}, tuning=["model.lam"])
        for seed in (0, 1)
        for lam in (1, 2, 3)
    ]
    (table,) = cost_tables(*by_task(select([*grid, *runs("ae", [0.2, 0.2], seconds=0.5)])))
    assert words(table)[1:] == [
        ["cae", "3", "2.00", "6.00", "12.0", "+0.0%"],
        ["ae", "1", "0.500", "0.500", "1.00", "+100.0%"],
    ]


def few_labels():
    """Pre-training helps with few labels, and not with all."""
    errors = {"mlp": (0.6, 0.3, 0.2, 0.1), "dae": (0.4, 0.2, 0.15, 0.12), "svm": (0.5, 0.35, 0.25, 0.11)}
    return [
        trial
        for method, own in errors.items()
        for labels, error in zip((1, 10, 100, None), own, strict=True)
        for trial in runs(method, error * JITTER, task="classification", settings={"data.labels": labels})
    ]


@pytest.mark.parametrize("width", [COLUMN, PAGE])
def test_error_is_drawn_against_labels(width):
    (breakdown,) = by_problem(by_task(select(few_labels())))
    (ax,) = assert_readable(*label_plots(breakdown), width).axes
    lines = {line.get_color(): line for line in ax.lines}
    assert (ax.get_xscale(), len(lines)) == ("log", 3)
    assert list(lines[colour("dae")].get_xdata())[:3] == [1, 10, 100]
    assert lines[colour("mlp")].get_ydata() == pytest.approx(JITTER.mean() * np.array([0.6, 0.3, 0.2, 0.1]))


def test_budgets_of_labels_share_a_table_and_a_verdict(tmp_path):
    (breakdown,) = by_problem(by_task(select(few_labels())))
    assert words(crossed_table(breakdown))[0] == ["Method", "1", "10", "100", "all"]
    headline, evidence = breakdown_verdict(breakdown)
    assert "dae with 1, 10 and 100 labels a class; mlp with all labels" in headline
    assert "dae against mlp: -20.10 pt" in evidence[0]
    page = aebench.make_report(stored(tmp_path, few_labels())).read_text(encoding="utf-8")
    assert page.count('class="headline"') == 1 and "against labels a class" in page


def stressed(method, clean, slope, trained_on=()):
    found = []
    for own, jitter in zip(
        runs(method, clean * JITTER, task="classification"), np.roll(JITTER, len(method)), strict=True
    ):
        scores = [own.test_error + slope * jitter * strength for strength in (0.5, 1)]
        kinds = ("noise", "masking", "adversarial")[: 2 if method == "svm" else 3]
        robustness = {"curves": {kind: {"strengths": [0.5, 1], "scores": scores} for kind in kinds}}
        robustness |= {
            "trained_on": list(trained_on),
            "distances": {"either": [0, *np.linspace(0.1, 2, 19), None]},
        }
        found.append(replace(own, robustness=robustness, metrics={"test_corrupted": float(np.mean(scores))}))
    return found


STRESSED = [*stressed("mlp", 0.1, 0.4), *stressed("orbit", 0.12, 0.1, ["noise"]), *stressed("svm", 0.2, 0.2)]


@pytest.mark.parametrize("width", [COLUMN, PAGE])
def test_each_corruption_has_a_panel_that_marks_who_trained_on_it(width):
    curves, _ = (assert_readable(plot, width) for plot in robustness_plots(*by_task(select(STRESSED))))
    assert [ax.get_title() for ax in curves.axes] == ["noise", "masking", "adversarial"]
    rings = [
        [line.get_color() for line in ax.lines if line.get_markerfacecolor() == "none"] for ax in curves.axes
    ]
    assert rings == [[colour("orbit")], [], []] and "trained on this kind" in texts(curves)
    plain = next(line for line in curves.axes[0].lines if line.get_color() == colour("mlp"))
    assert plain.get_ydata() == pytest.approx(JITTER.mean() * np.array([0.1, 0.3, 0.5]))


def test_corrupted_scores_are_tested_and_written(tmp_path):
    (findings,) = by_task(select(STRESSED))
    scores, tests = robustness_tables(findings)
    assert {line[0].text: (line[1].mark, line[2].mark) for line in scores.lines}["orbit"] == ("", "best")
    ours, theirs = (
        [r.metrics["test_corrupted"] for r in STRESSED if r.method == m] for m in ("orbit", "mlp")
    )
    low, high = 100 * np.array(stats.ttest_rel(ours, theirs).confidence_interval())
    assert words(tests)[1][:3] == ["orbit", "noise", "4/0/0"]
    assert words(tests)[1][4] == f"{low:+.2f} to {high:+.2f} pt"
    write_csvs(tmp_path, STRESSED)
    summary = pd.read_csv(tmp_path / "summary.csv").set_index("method")
    assert summary.test_corrupted["orbit"] == pytest.approx(np.mean(ours))
    assert pd.read_csv(tmp_path / "results.csv").test_corrupted.notna().all()


def test_a_metric_with_no_unit_is_ranked_over_data_sets(tmp_path):
    records = [
        record(method, score + number / 100, data=f"ucr/Set{number}", metric="vus_pr")
        for method, score in (("ae", 0.5), ("dae", 0.75))
        for number in range(6)
    ]
    page = aebench.make_report(stored(tmp_path, records))
    assert re.search("[-−]0.25", page.read_text(encoding="utf-8"))


def test_a_pretraining_that_all_share_is_no_part_of_their_names():
    def names(*budgets):
        records = [record("mlp", task="classification")]
        for method, steps in zip(("ae", "dae"), budgets, strict=True):
            settings = {"pretrain.epochs": 30, "pretrain.max_steps": steps}
            records.append(record(method, task="classification", settings=settings))
        rows = select(records)
        return list(map(Names(rows), rows))

    assert names(400, 400) == ["ae", "dae", "mlp"]
    assert names(400, 800)[0].endswith("pretrain.max_steps=400")
