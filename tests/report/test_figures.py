from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from report.drawn import assert_readable
from report.synthetic import record, study

from aebench.report.dashboard.payloads import history
from aebench.report.figures.learning import learning_curves, logged_curves
from aebench.report.figures.overview import critical_difference, focus, overview
from aebench.report.figures.profiles import budget_plots, key_plots
from aebench.report.figures.sensitivity import heat_maps
from aebench.report.figures.style import COLUMN, PAGE, colour, looks
from aebench.report.findings import by_task
from aebench.report.wording import choice
from aebench.results.budget import expected_best, expected_curves
from aebench.results.selection import select


def drawn(plot, method):
    return next(
        line for line in plot.draw(PAGE).axes[0].lines if line.get_color() == colour(method)
    ).get_ydata()


def test_figures_show_the_recorded_numbers():
    records = study(data=["a"], seeds=1)
    (findings,) = by_task(select(records))
    lie2 = {(r.settings["model.lam"], r.settings["model.noise"]): r for r in records if r.method == "lie2"}
    assert drawn(*learning_curves(findings), "lie2") == pytest.approx(lie2[1, 0.1].curves["test_error"])
    by_lam, _ = key_plots(findings)
    assert list(drawn(by_lam, "lie2")) == pytest.approx([lie2[lam, 0.1].test_error for lam in (0.1, 1, 10)])
    expected = drawn(*budget_plots(findings), "lie2")
    assert (len(expected), expected[0]) == (9, pytest.approx(np.mean([r.val_error for r in lie2.values()])))
    (heat,) = heat_maps(findings)
    cells = [float(text.get_text()) for text in heat.draw(PAGE).axes[0].texts]
    assert cells[2] == round(100 * (lie2[10, 0.03].val_error / lie2[1, 0.1].val_error - 1))


def test_a_heat_map_outlines_the_setting_in_the_table():
    # Two seeds choose lam=1 narrowly, and the third finds it so bad that lam=10 has the better mean.
    errors = {
        (1, 0.1): [0.1, 0.1, 0.9],
        (10, 0.1): [0.11, 0.11, 0.11],
        (1, 0.3): [0.5] * 3,
        (10, 0.3): [0.5] * 3,
    }
    keys = ["model.lam", "model.noise"]
    rows = select(
        record("lie2", error, seed=seed, settings=dict(zip(keys, cell, strict=True)), tuning=keys)
        for cell in errors
        for seed, error in enumerate(errors[cell])
    )
    (heat,) = heat_maps(*by_task(rows))
    ax, _ = heat.draw(PAGE).axes
    assert choice(*rows) == "lam=1 noise=0.1 (67%)"
    assert (ax.patches[0].get_xy().min(0).tolist(), ax.texts[1].get_text()) == ([0, 0], "0")
    assert "need not be the cell with the best mean" in heat.caption


@pytest.mark.parametrize("draws", [1, 2, 3, 4])
def test_the_expected_best_equals_counting_every_draw(draws):
    scores = np.array([0.9, 0.5, 0.5, 0.2])
    counted = np.mean([min(drawn) for drawn in product(scores, repeat=draws)])
    assert expected_best(scores, 4)[draws - 1] == pytest.approx(counted)


def test_a_diverged_trial_uses_up_a_draw():
    fields = {"tuning": ["model.lam"], "metric": "auroc"}
    records = [record("cae", score, settings={"model.lam": score}, **fields) for score in (0.6, 0.9)]
    (row,) = select([*records, record("cae", status="diverged", settings={"model.lam": 5}, **fields)])
    assert expected_curves(row)[0, :2] == pytest.approx([0.7, 0.6 + 0.3 * 5 / 9])


def test_a_variant_key_is_plotted_in_numeric_order():
    records = [record("ae", 1 / h, settings={"net.latent": h}) for h in (2, 10, 100)]
    (plot,) = key_plots(*by_task(select(records)))
    assert [tick.get_text() for tick in plot.draw(PAGE).axes[0].get_xticklabels()] == ["2", "10", "100"]
    assert list(drawn(plot, "ae")) == [0.5, 0.1, 0.01]


def test_random_draws_make_no_heat_map_and_keep_their_distances():
    keys, draws = ["model.lam", "model.noise"], np.random.default_rng(0).lognormal(0, 2, (12, 2)).round(4)
    rows = select(
        record("lie2", settings=dict(zip(keys, own, strict=True)), tuning=keys) for own in draws.tolist()
    )
    (findings,) = by_task(rows)
    (ax,) = next(key_plots(findings)).draw(PAGE).axes
    assert not list(heat_maps(findings))
    assert (ax.get_xscale(), list(ax.lines[0].get_xdata())) == ("log", sorted(draws[:, 0]))


def test_many_panels_are_averaged_over_data_sets():
    (findings,) = by_task(select(study(data=map(str, range(25)), seeds=1, epochs=2)))
    plots = [*heat_maps(findings), *key_plots(findings), *budget_plots(findings)]
    assert [len(plot.draw(PAGE).axes) for plot in plots] == [2, 1, 1, 1]  # the heat map has a colour bar


@pytest.mark.parametrize("width", [COLUMN, PAGE])
def test_all_type_is_readable_and_inside_the_figure(width):
    records = study(
        data=["ItalyPowerDemand", "DistalPhalanxOutlineCorrect", "$a_b$", *"bcd"], seeds=2, epochs=4
    )
    (findings,) = by_task(select(records), focus="dae", shown={"dae": "Denoising autoencoder, masking noise"})
    kinds = overview, focus, critical_difference, learning_curves, budget_plots, heat_maps
    for plot in (plot for kind in kinds for plot in kind(findings)):
        assert_readable(plot, width)


def test_the_overview_averages_all_methods_over_the_same_data_sets():
    errors = {
        ("own", "a"): 2,
        ("own", "b"): 2,
        ("ae", "a"): 1,
        ("ae", "b"): 1,
        ("ae", "c"): 9,
        ("pca", "c"): 1,
    }
    rows = select(record(method, error, data=data) for (method, data), error in errors.items())
    (plot,) = overview(*by_task(rows, focus="own"))
    dots = next(line for line in plot.draw(PAGE).axes[0].lines if line.get_color() == colour("ae"))
    assert list(dots.get_xdata()) == [1, 1]


def test_a_heat_map_has_a_bar_on_which_a_trifle_stays_pale():
    keys = ["model.lam", "model.noise"]
    records = [
        record(
            "lie2",
            0.1 + 0.0003 * i,
            task="classification",
            settings=dict(zip(keys, cell, strict=True)),
            tuning=keys,
        )
        for i, cell in enumerate(product((1, 10), (0.1, 0.3)))
    ]
    ax, bar = next(heat_maps(*by_task(select(records)))).draw(PAGE).axes
    (mesh,) = ax.collections
    assert "percentage points" in bar.get_xlabel()
    assert mesh.get_array().max() == pytest.approx(0.09) and mesh.norm(0.09) < 0.1


@pytest.mark.parametrize(
    "methods",
    [("ae", "vae", "mine", "yours", "own"), ("knn", "pca", "lof"), ("dae", "masked", "logistic", "wae")],
)
def test_lines_differ_in_colour_and_in_grey(methods):
    for a, b in combinations(looks((method, "") for method in methods).values(), 2):
        assert a["marker"] != b["marker"]
        apart = np.linalg.norm(np.subtract(to_rgb(a["color"]), to_rgb(b["color"])))
        assert apart > 0.25 or a["linestyle"] != b["linestyle"]


def test_a_curve_over_lambda_has_the_plain_autoencoder_as_a_level():
    records = study(data=["a"], seeds=1)
    by_lam, _ = key_plots(*by_task(select(records)))
    assert set(drawn(by_lam, "ae")) == {next(r.test_error for r in records if r.method == "ae")}


def test_the_ranges_of_five_learning_curves_do_not_hide_each_other():
    (plot,) = learning_curves(
        *by_task(select(study(data=["a"], grids={m: [{}] for m in "vwxyz"}, epochs=100)))
    )
    epochs = [bar[0, 0] for bars in plot.draw(PAGE).axes[0].collections for bar in bars.get_segments()]
    assert len(epochs) == len(set(epochs)) == 15


def test_logged_curves_reach_the_report_and_the_dashboard():
    logged = {"penalty": [None, 0, 0], "$critic$": [None, 0.5, 0.7]}
    records = [
        replace(r, curves=r.curves | logged)
        for r in study(data=["a"], seeds=1, grids={"ae": [{}]})
        if r.curves
    ]
    figure = assert_readable(*logged_curves(*by_task(select(records))), COLUMN)
    assert [ax.get_title() for ax in figure.axes] == ["train_loss", "$critic$"]
    assert list(figure.axes[1].lines[0].get_ydata()[1:]) == [0.5, 0.7]
    assert list(history(records))[2]["curves/$critic$"] == 0.7
