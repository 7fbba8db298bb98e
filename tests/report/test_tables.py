import csv
import re
import subprocess
import sys

import numpy as np
import pytest
from report.synthetic import GRIDS, record, runs, study

from aebench.metrics.catalog import METRICS
from aebench.report.findings import by_task
from aebench.report.numbers import formats, number
from aebench.report.published import published
from aebench.report.tables.terminal import terminal_table
from aebench.report.verdict import verdict
from aebench.report.warnings import study_warnings
from aebench.results.frames import results_frame, write_csvs
from aebench.results.paired import mean_and_std
from aebench.results.selection import select


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_summary_follows_from_the_chosen_trials(tmp_path):
    records = [*study(), record("ae", seed=3, status="failed"), record("ae", seed=4, status="diverged")]
    write_csvs(tmp_path, records)
    trials, summary = read(tmp_path / "results.csv"), read(tmp_path / "summary.csv")
    assert len(trials) == len(records)
    assert {t["net.latent"] for t in trials} == {"10"}
    assert {t["best_epoch"] for t in trials} == {"10", ""}
    for line in summary:
        own = [t for t in trials if (t["data"], t["method"]) == (line["data"], line["method"])]
        errors = [float(t["test_error"]) for t in own if t["chosen"] == "True"]
        expected = np.mean(errors), np.std(errors, ddof=1), 3
        assert [float(line[key]) for key in ("mean", "std", "n")] == pytest.approx(expected)
    ae, _, lie2, _ = summary[:4]
    assert (ae["failed"], ae["diverged"]) == ("1", "1")
    assert (lie2["setting"], lie2["share"], lie2["settings_tried"]) == (
        "model.lam=1 model.noise=0.1",
        "1.0",
        "9",
    )


def test_a_refit_is_the_trial_that_counts():
    first = record(error=0.2, settings={"refit": True})
    frame = results_frame([first, record(error=0.1, settings={"refit": True}, parent=first.id)])
    assert frame[frame.chosen][["test_error", "parent"]].to_numpy().tolist() == [[0.1, first.id]]


@pytest.mark.parametrize("name", ["=1+1", "+1", "-x", "@SUM(1)", "\t=1"])
def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path, name):
    write_csvs(
        tmp_path, [record(name, data=name, settings={"model.shift": -1, "model.kind": name}), record()]
    )
    line = next(line for line in read(tmp_path / "results.csv") if line["model.shift"])
    assert [line[key] for key in ("data", "method", "model.kind", "model.shift")] == [f"'{name}"] * 3 + ["-1"]


@pytest.mark.parametrize(
    ("value", "spelled"),
    [
        (5.318e-6, "5.32×10⁻⁶"),
        (0.00027806, "0.000278"),
        (0.99999, "1.00"),
        (0, "0"),
        (1234.5, "1230"),
        (np.nan, "-"),
    ],
)
def test_numbers_keep_significant_digits(value, spelled):
    assert number(value) == spelled


@pytest.mark.parametrize(
    ("metric", "means", "spelled"),
    [
        ("mse", [[0.29, 0.4], [3.5]], ["0.290", "3.500"]),
        ("mse", [[0.29, 0.4], [0.0039], [5.318e-6]], ["290.00×10⁻³", "3.90×10⁻³", "5.32×10⁻⁶"]),
        ("mse", [[1e-15, 0.2, 0.3], [2.5e7, 3e7], [0.004]], ["0.00×10⁻³", "2.50×10⁷", "4.00×10⁻³"]),
        ("mse", [[3e9, 0.2, 0.3]], [">9999"]),
        ("auroc", [[0.9871], [0.5]], ["98.71%", "50.00%"]),
        ("mcc", [[-0.0001, 0.002], [0.8]], ["0.000", "0.800"]),
    ],
)
def test_a_table_has_one_format(metric, means, spelled):
    found = formats(METRICS[metric], dict(enumerate(means))).values()
    assert [spell(own[0]) + spell.unit for spell, own in zip(found, means, strict=True)] == spelled


@pytest.mark.parametrize(("sets", "methods", "blocks"), [(12, 6, 1), (3, 17, 1), (40, 17, 2)])
def test_the_terminal_shows_one_matrix(sets, methods, blocks):
    rng = np.random.default_rng(0)
    records = [
        trial
        for i, j in np.ndindex(sets, methods)
        for trial in runs(f"m{j}", rng.uniform(0.1, 0.2, 3), data=f"ucr/Set{i}")
    ]
    lines = terminal_table(select(records)).splitlines()
    assert max(map(len, lines)) <= 100
    assert len(lines) <= blocks * (max(sets, methods) + 4) + 5
    assert (
        sum(len(re.findall(r"\b0\.\d{3}\b(?!\d)", re.sub(r"\+- ?0\.\d+", "", line))) for line in lines)
        == sets * methods
    )


def test_the_terminal_table_fits_with_long_labels():
    grid = {"model.lam": 1e-5, "model.noise": 0.0316, "optimizer.lr": 3e-4, "pretrain.lr": 3e-4}
    records = [record("ae", status="failed"), record("ae", status="diverged", seed=1)]
    for widths in [1000] * 30, [8]:
        settings = grid | {"net.encoder": widths}
        records += runs(
            "a_method_with_a_very_long_name_indeed", [5e-6, 6e-6], settings=settings, tuning=list(grid)
        )
    table = terminal_table(select(records))
    assert max(map(len, table.splitlines())) <= 100
    assert "5.50 +- 0.71" in table
    assert "(x10^-6)" in table
    assert "(v1) net.encoder=[1000," in table
    assert "Nothing is tested with fewer than 3" in " ".join(table.split())


def test_what_a_sweep_calls_loads_nothing_heavy():
    code = """if True:
        import sys
        import aebench.report.tables.terminal
        from aebench.report.dashboard.runs import Dashboard
        dashboard = Dashboard(".", mode="disabled", project="aebench", entity=None)
        dashboard.log_setting([None]), dashboard.progress(0, 1), dashboard.finish([None])
        print(*{"matplotlib", "scipy.stats", "wandb"} & set(sys.modules), dashboard.failed)
        import aebench.report.cli, aebench.report.page, aebench.report.dashboard.publish
        print(*{"torch", "hydra", "pytorch_lightning"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False"]


def grid(errors, values=(0.1, 1, 10)):
    pairs = zip(values, errors, strict=True)
    return [record("cae", error, settings={"model.lam": lam}, tuning=["model.lam"]) for lam, error in pairs]


@pytest.mark.parametrize(
    ("records", "title", "case"),
    [
        (grid([0.3, 0.2, 0.1]), "edge", "model.lam=10, the highest"),
        (grid([0.1, 0.2, 0.3]), "edge", "model.lam=0.1, the lowest"),
        ([record(best_epoch=20)], "the last", "ae on ucr/CBF"),
        ([record(best_epoch=0)], "epoch 0", "ae on ucr/CBF"),
        ([record(error=0.99)], "collapsed", "1 of 1"),
        ([record(error=0.3), record("pca", 0.2)], "loses to PCA", "0.3000 against 0.2000"),
        ([record(status="failed", error=None)], "failed", "1 failed of 1 trial"),
        ([record(), record("dae", dataset={"digest": "other"})], "not comparable", "content differs"),
        ([record(), record(seed=1, fingerprint="new")], "not comparable", "2 versions of its code"),
        ([record(), record("dae", versions={"torch": "3.0"})], "Library versions", "2.11.0 and 3.0"),
        (
            [record("pca", 1e-9, dataset={"features": 10})],
            "Nothing is compressed",
            "latent=10 for 10 features",
        ),
        ([*runs("ae", [0.1, 0.1]), record("dae")], "not comparable", "dae ran on only some"),
        (
            [record(), record("dae", settings={"trainer.max_epochs": 5})],
            "not comparable",
            "trainer.max_epochs",
        ),
        ([record(metric="auroc", error=0.505, metrics={"mean_error": 0.5})], "collapsed", "1 of 1"),
        (
            [record(m, e, metric="knn", metrics={}) for m, e in (("own", 0.7), ("pca", 0.8))],
            "loses to PCA",
            "0.7000",
        ),
        (
            [
                *grid([0.2, 0.1, 0.3]),
                record("dae", settings={"model.noise": 1}, tuning=["model.noise"]),
                record(),
            ],
            "budgets differ",
            "3 for cae; 1 for dae",
        ),
        ([record(settings={"refit": True})], "unfinished", "refit"),
    ],
)
def test_each_fault_raises_its_warning_alone(records, title, case):
    (warning,) = study_warnings(select(records))
    assert title in warning.title
    assert case in " ".join(warning.cases)


@pytest.mark.parametrize(
    "records",
    [
        study(grids={"ae": [{}], "lie2": GRIDS["lie2"]}),
        [
            record(metric="auroc", error=0.9, metrics={"mean_error": 0.5}),
            record("pca", 0.8, metric="auroc", metrics={}),
        ],
        [record(task="classification", dataset={"features": 6})],
        grid([0.1, 0.2, 0.3], values=(0, 1, 10)),
        [record("mean", 1.0), record("pca", 0.2)],
        [
            record(m, e / h, settings={"net.latent": h})
            for h in (2, 10)
            for m, e in (("ae", 0.5), ("pca", 0.6))
        ],
    ],
)
def test_sound_studies_raise_no_warning(records):
    assert study_warnings(select(records)) == []


def test_a_setting_that_changes_the_content_is_one_variant_across_data_sets():
    def encoded(data, encoding, edit=""):
        return record(
            data=data, settings={"data.encoding": encoding}, dataset={"digest": data + encoding + edit}
        )

    records = [encoded(data, encoding) for data in "ab" for encoding in ("one_hot", "scalar")]
    assert {row.variant for row in select(records)} == {"data.encoding=one_hot", "data.encoding=scalar"}
    assert [findings.condition for findings in by_task(select(records))] == [
        *("data.encoding=scalar", "data.encoding=one_hot")
    ]

    rows = select([*records, encoded("a", "scalar", edit="2")])
    assert len({row.variant for row in rows if row.data == "a"}) == 3
    assert [findings.data for findings in by_task(rows)] == [["b"], ["a", "b"], ["a"], ["a"]]


@pytest.mark.parametrize("data", ["a", "abcdefg"])
@pytest.mark.parametrize(
    ("first", "second", "condition"),
    [
        ({}, {}, "data.digest=new"),
        ({"data.scaling": "auto"}, {"data.scaling": "minmax"}, "data.digest=new"),
        ({"data.drop": []}, {"data.drop": ["age"]}, "data.drop=[age]"),
    ],
)
def test_nothing_wins_across_different_data(data, first, second, condition):
    records = []
    for name in data:
        records += runs("ae", [0.5, 0.51, 0.52], data=name, settings=first)
        records += runs("dae", [0.005, 0.0051, 0.0053], data=name, settings=second, dataset={"digest": "new"})
    rows = select(records)
    verdicts = [verdict(findings) for findings in by_task(rows)]
    assert all("two methods to compare" in evidence[-1] for _, evidence in verdicts)
    assert verdicts[1].headline.startswith(f"With {condition}:")
    assert "not comparable: a: the data's content differs" in " ".join(terminal_table(rows).split())


def test_a_leader_on_average_is_not_said_to_lead_everywhere():
    errors = {"a": (1, 2, 3), "b": (1, 2, 3), "c": (1, 3, 2), "d": (3, 2, 1)}
    records = [record(m, e / 10, data=d) for d in errors for m, e in zip("xyz", errors[d], strict=True)]
    headline, evidence = verdict(*by_task(select(records)))
    assert headline == "x has the best mean rank of 3 methods over 4 data sets."
    assert evidence[0].startswith("x is first on 3 of them")


def test_equal_errors_have_no_spread():
    assert mean_and_std(*select(runs("ae", [53 / 990] * 3)))[1] == 0


@pytest.mark.parametrize(
    ("records", "words"),
    [
        ([record(status="failed")], "No trial has finished"),
        ([record()], "No data set has two methods"),
        ([record(), record("dae", 0.05)], "too little data to test it against ae"),
        (runs("ae", [0.1, 0.2, 0.3]) + runs("dae", [0.2, 0.1, 0.2]), "lead is not significant"),
        (study(data=["a"]), "significantly better than dae, ae and pca"),
        (study(data="abc"), "ahead of all the others on 3 of 3 data sets. Too few data sets"),
        ([record("pca", 0.1), record("ae", 0.3), record("dae", 0.2)], "Among the networks, dae comes first"),
        (study(data="abcdefgh", seeds=1), "significantly better than dae, ae and pca"),
        ([*study(data="abc"), record("mine", data="a")], "lack of results in common: mine"),
    ],
)
def test_the_verdict_claims_no_more_than_was_tested(records, words):
    headline, evidence = verdict(*by_task(select(records)))
    assert words in " ".join([headline, *evidence])


@pytest.mark.parametrize(
    ("fields", "errors"),
    [
        ({"data": "ucr/CBF"}, [0.5266]),
        ({"data": "shapes/rect", "task": "classification"}, [0.0199]),
        ({"data": "ucr/CBF", "task": "classification"}, []),
        ({"data": "shapes/rect-generated", "task": "classification"}, []),
        *(({"settings": {key: 10}}, []) for key in ("folds", "data.train_size", "data.test_size")),
        ({"data": "mnist/full", "settings": {"data.digit": 0}}, []),
    ],
)
def test_published_figures_need_the_same_data(fields, errors):
    assert [figure.error for figure in published(*select([record("dae", **fields)]))] == pytest.approx(errors)
