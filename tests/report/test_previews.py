"""Records keep a few test rows and codes, and the report shows them."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from training.trials import CLASSIFY, clusters, loaded, plan, save, train

from aebench.bookkeeping.state import StudyState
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
        assert worst.row == 40 + np.square((rebuilt - X) / weights.scaler.scale)[40:].sum(1).argmax()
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
        assert own.given == pytest.approx(X[own.row], abs=np.ptp(X[own.row]) / 250)
        assert own.hidden.any()
        shown = own.hidden == 0
        assert own.output[shown] == pytest.approx(own.given[shown], abs=np.ptp(X) / 100)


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
