"""Records keep a few test rows and codes, and the report shows them."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from report.drawn import assert_readable, texts
from report.synthetic import record as made_up
from training.trials import CLASSIFY, clusters, loaded, plan, save, train

import aebench
from aebench.bookkeeping.state import StudyState
from aebench.report.figures.codes import code_plots
from aebench.report.figures.examples import example_plots
from aebench.report.figures.style import COLUMN, PAGE
from aebench.report.findings import by_task
from aebench.results.packing import pack
from aebench.results.records import Study
from aebench.results.selection import select
from aebench.spec.preview import CodeMap, Example, read_array, stored_array

X, Y = clusters()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    file = tmp_path_factory.mktemp("table") / "rows.npz"
    np.savez(file, x=X[:40], y=Y[:40], x_test=X[40:], y_test=Y[40:])
    return f"data=file data.path='{file}' data.batch_size=8"


@pytest.fixture(scope="module")
def trained(table):
    return train(plan(table, "model=dae model.noise=0.1,0.5 seed=0,1")) + train(plan(table, "model=pca"))


def examples(record):
    return [Example.from_stored(own) for own in json.loads(record.to_json())["preview"]["examples"]]


@given(arrays(float, (3, 5), elements=st.floats(-1e9, 1e9) | st.just(np.nan)))
def test_an_array_comes_back_within_half_a_level(array):
    stored = json.loads(json.dumps(stored_array(array), allow_nan=False))
    tolerance = (stored["high"] - stored["low"]) / 500 + 1e-300
    np.testing.assert_allclose(read_array(stored), array, atol=tolerance)


def test_only_the_first_splits_choice_has_a_preview(trained):
    records = [record for record, _ in trained]
    assert {r.id for r in records if r.preview} == {row.chosen[0, None].id for row in select(records)}
    assert max(len(json.dumps(r.preview)) for r in records) < 4000


def test_rows_are_the_models_own_in_the_datas_units(trained):
    typical = set()
    for record, weights in ((r, w) for r, w in trained if r.preview):
        with torch.no_grad():
            rebuilt = np.asarray(loaded(weights)(X))
        *shared, worst = examples(record)
        for own in (*shared, worst):
            assert own.given == pytest.approx(X[own.row], rel=1e-5)
            assert own.output == pytest.approx(rebuilt[own.row], rel=1e-4)
        unit = 1 if np.median(worst.scale) > 0.2 * worst.scale.max() else worst.scale
        assert worst.row == 40 + np.square((rebuilt - X) / unit)[40:].sum(1).argmax()
        assert {own.label for own in shared} == {"0", "1"}
        typical.add(tuple(own.row for own in shared))
    assert len(typical) == 1


def test_codes_keep_their_distances_and_classes(table):
    ((record, weights),) = train(plan(table, "net.latent=2"))
    codes, found = (
        loaded(weights).encode(X[40:]).detach().numpy(),
        CodeMap.from_stored(record.preview["codes"]),
    )
    ours, theirs = (np.linalg.norm(points[:, None] - points, axis=-1) for points in (found.points, codes))
    assert ours == pytest.approx(theirs, abs=theirs.max() / 100)
    assert found.labels.tolist() == Y[40:].tolist()
    assert list(train(plan(table, CLASSIFY))[0][0].preview) == ["codes"]


def test_filled_cells_are_marked(tmp_path):
    data = save(tmp_path / "series.npz", X.reshape(-1, 1, 8), Y)
    ((record, _),) = train(plan(data, "task=imputation data.hidden=0.3"))
    for own in examples(record):
        assert own.kind == "series"
        assert own.given == pytest.approx(X[own.row], abs=float(np.ptp(X[own.row])) / 250)
        assert own.hidden.any()
        shown = own.hidden == 0
        assert own.output[shown] == pytest.approx(own.given[shown], abs=float(np.ptp(X)) / 100)


def test_a_logs_channels_keep_their_names(tmp_path):
    pd.DataFrame({"time": range(62), "flow": X[:, 0], "heat": X[:, 1]}).to_csv(
        tmp_path / "log.csv", index=False
    )
    ((record, _),) = train(
        plan(f"data=file data.path={tmp_path}/log.csv data.time=time data.window=3", "model=pca")
    )
    assert [own.names for own in examples(record)[:2]] == [("flow",), ("heat",)]


@pytest.mark.parametrize("encoding", ["one_hot", "scalar"])
def test_dna_is_kept_as_letters(tmp_path, encoding):
    lines = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (40, 12))]
    (tmp_path / "a.fasta").write_text("".join(f">r{i}\n{line}\n" for i, line in enumerate(lines)))
    ((record, _),) = train(
        plan(f"data=splice data.path={tmp_path}/a.fasta data.encoding={encoding}", "model=pca")
    )
    for own in examples(record):
        assert "".join(own.names[round(letter)] for letter in own.given) == lines[own.row]


def test_previews_can_be_switched_off_and_removed(table, trained, tmp_path):
    trials = plan(table, "model=pca preview=false")
    assert not train(trials)[0][0].preview
    study = Study(tmp_path)
    study.write(trained[-1][0])
    state = StudyState(study, [], False)
    state.add(trials)
    state.save()
    assert not state.pending and not study.read(trials[0].id).preview


@pytest.mark.parametrize(("keep_rows", "kept"), [(False, {"codes"}), (True, {"codes", "examples"})])
def test_a_pack_holds_rows_only_on_request(trained, tmp_path, keep_rows, kept):
    pack([record for record, _ in trained], tmp_path, keep_rows)
    assert [set(r.preview) for r in Study(tmp_path).records().values() if r.preview] == [kept, kept]


@pytest.mark.usefixtures("no_drawing")
def test_a_pack_with_no_weights_shows_its_data(trained, tmp_path):
    pack([record for record, _ in trained], tmp_path, keep_rows=True)
    page = aebench.make_report(tmp_path).read_text(encoding="utf-8")
    assert "typical and worst rows" in page and "codes by class" in page


def shown(kind, given, hidden=False, **fields):
    """Findings in which three methods each add their own amount to a row."""
    mask = (np.arange(given.size).reshape(given.shape) % 3 == 0).astype(float) if hidden else None
    codes = CodeMap(X[:, :2], Y, ("<a>", "$b$"), 0.5).stored()
    records = []
    for i, method in enumerate(["ae", "pca", "a_method_with_a_long_name"], 1):
        output = (given + i) % 4 if kind == "letters" else given + i
        own = [
            Example(kind, row, "x", given, output, mask, worst=row == 2, **fields).stored()
            for row in range(3)
        ]
        records.append(replace(made_up(method, i), preview={"examples": own, "codes": codes}))
    return by_task(select(records))[0]


KINDS = {
    "series": ("series", np.linspace(100, 200, 50), {"names": ("flow",)}),
    "alike columns": ("table", np.linspace(100, 200, 50), {"scale": np.full(50, 20.0), "names": ("a",) * 50}),
    "mixed columns": (
        "table",
        np.array([0.25, 5120]),
        {"scale": np.array([0.1, 90]), "names": ("ph", "$a$")},
    ),
    "letters": ("letters", np.arange(60.0) % 4, {"names": tuple("ACGT")}),
    "image": ("image", np.arange(48.0).reshape(3, 4, 4), {}),
}


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize(("width", "hidden"), [(COLUMN, False), (PAGE, True)])
def test_every_kind_of_row_fits_its_figure(name, width, hidden):
    kind, given, fields = KINDS[name]
    assert_readable(*example_plots(shown(kind, given, hidden, **fields)), width)


def test_figures_are_in_the_datas_own_units_and_letters():
    def figure(name):
        kind, given, fields = KINDS[name]
        return next(example_plots(shown(kind, given, **fields))).draw(PAGE)

    data, output = figure("alike columns").axes[0].lines
    assert (data.get_ydata()[-1], output.get_ydata()[-1]) == (200, 201)
    assert {"ph", "0.250", "5120", "5121"} <= texts(figure("mixed columns"))
    assert {"ACGT" * 15, "CGTA" * 15} <= texts(figure("letters"))


def test_codes_are_drawn_by_class():
    (plot,) = code_plots(shown("series", X[0], names=("",)))
    figure = assert_readable(plot, COLUMN)
    assert [len(dots.get_offsets()) for dots in figure.axes[0].collections] == np.bincount(Y).tolist()
