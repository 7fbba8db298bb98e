"""Loading studies. `format1/` was written by version 0.1.0 from made-up rows: never write it again."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from aebench import UserError, load_model, load_study

FOLDER = Path(__file__).parent / "format1"
STUDY = FOLDER / "study"
ROWS = pd.read_csv(FOLDER / "test.csv")
SERIES = ROWS[list("abcdef")].to_numpy()
COLOURS = pd.get_dummies(ROWS.colour).astype(float).where(ROWS.colour.notna())
FEATURES = np.hstack([SERIES, COLOURS])
TRIALS = load_study(STUDY)


def stored_error(method):
    return TRIALS.query("chosen and method == @method").test_error.item()


def table_model(method="dae"):
    return load_model(STUDY, data="file/train", method=method)


def test_the_records_give_the_summary_that_was_written_then():
    wanted = pd.read_csv(STUDY / "summary.csv").fillna({"variant": "", "setting": ""})
    found = load_study(str(STUDY), STUDY, summary=True)
    pd.testing.assert_frame_equal(found[wanted.columns], wanted, check_dtype=False)
    dae = TRIALS.query("method == 'dae'")
    assert sorted(dae["model.noise"]) == [0.1, 0.3, 0.6, 1]
    assert dae.chosen.tolist() == (dae.val_error == dae.val_error.min()).tolist()


@pytest.mark.parametrize("method", ["dae", "ksparse", "lie2", "orbit"])
def test_a_loaded_autoencoder_has_its_recorded_test_error(method):
    model = table_model(method)
    for rebuilt in (model(ROWS), model.reconstruct(FEATURES), model.decode(model.encode(ROWS))):
        assert np.nanmean((rebuilt.detach().numpy() - FEATURES) ** 2) == pytest.approx(
            stored_error(method), 1e-4
        )


def test_a_convolutional_one_takes_flat_or_shaped_rows():
    model = load_model(STUDY, data="file/series")
    for rows in (SERIES, SERIES[:, None], torch.tensor(SERIES), SERIES.tolist(), pd.DataFrame(SERIES)):
        assert np.nanmean((model(rows).detach().numpy() - SERIES) ** 2) == pytest.approx(
            stored_error("cae"), 1e-4
        )


def test_a_refitted_classifier_has_its_recorded_test_error():
    model = table_model("ddae_com")
    assert np.mean(model.predict(ROWS) != ROWS.kind) == stored_error("ddae_com") < 0.5
    assert model(ROWS).shape == model.encode(ROWS).shape == (10, 2) and model.classes == ["early", "late"]
    assert model.reconstruct(ROWS).shape == FEATURES.shape
    seen = pd.read_csv(FOLDER / "train.csv")[list("abcdef")]
    np.testing.assert_allclose(model.shift[:6], seen.mean(), rtol=1e-6)


def test_columns_are_found_by_name_and_categories_as_they_were_read():
    model = table_model()
    untidy = ROWS.assign(colour=" " + ROWS.colour.str.upper().fillna("?")).iloc[:, ::-1].convert_dtypes()
    coded = pd.DataFrame(FEATURES, columns=model.columns)
    assert all(torch.equal(model(rows), model(FEATURES)) for rows in (untidy, coded))
    assert torch.equal(
        model(ROWS.assign(colour="pink")), model(np.hstack([SERIES, np.full((10, 3), np.nan)]))
    )


@pytest.mark.parametrize("method", ["dae", "lie2"])
def test_it_is_an_ordinary_module(method):
    model, x = table_model(method), torch.tensor(np.nan_to_num(FEATURES), requires_grad=True)
    twin, before = copy.deepcopy(model).double(), model(x)
    assert not model.training and torch.autograd.gradcheck(twin.encode, x)
    optimizer = torch.optim.SGD(twin.parameters(), 1e-4)
    (loss := (twin(x) - x).square().mean()).backward()
    optimizer.step()
    assert (twin(x) - x).square().mean() < loss and torch.equal(model(x), before)
    model.load_state_dict(twin.state_dict())
    torch.testing.assert_close(model(x), twin(x).float())


def test_a_trial_is_found_by_the_start_of_its_id():
    trial = TRIALS.query("chosen and method == 'dae'").trial.item()
    assert torch.equal(load_model(STUDY, trial[:6])(ROWS), table_model()(ROWS))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: load_study(FOLDER), "No trial records"),
        (lambda: load_model(STUDY), "Name the data: one of file/series, file/train"),
        (lambda: table_model("dea"), "Did you mean 'dae'"),
        (lambda: table_model("pca"), "not a trained network"),
        (lambda: load_model(STUDY, data="file/series", seed=3), "no finished trial for that seed"),
        (lambda: load_model(STUDY, "zz"), "Unknown trial"),
        (lambda: load_model(STUDY, TRIALS.query("~chosen and method == 'dae'").trial.iloc[0]), "weights=all"),
        (lambda: table_model()(SERIES), r"9 numbers, not the shape \(10, 6\)"),
        (lambda: table_model()(FEATURES[0]), r"not the shape \(9,\)"),
        (lambda: table_model()(ROWS.drop(columns="b")), "needs one column for each of: b"),
        (lambda: table_model()(ROWS.assign(b="tall")), "'tall'"),
        (lambda: table_model().decode(SERIES), "rows of 2 numbers"),
        (lambda: table_model().predict(ROWS), "task=classification"),
        (lambda: table_model("ddae_com").decode(SERIES[:, :2]), "without a decoder"),
    ],
)
def test_mistakes_are_explained(call, cause):
    with pytest.raises(UserError, match=cause):
        call()


def test_cut_or_newer_files_are_explained(tmp_path):
    study, trial = shutil.copytree(STUDY, tmp_path / "study"), TRIALS.query("method == 'cae'").trial.item()
    file, record = study / f"weights/{trial}.npz", study / f"records/{trial}.json"
    whole, arrays = file.read_bytes(), dict(np.load(file))
    for length in (0, 3, len(whole) // 2):
        file.write_bytes(whole[:length])
        with pytest.raises(UserError, match="damaged"):
            load_model(study, trial)
    np.savez(file, **arrays | {"header": json.dumps({"format": 1000})})
    with pytest.raises(UserError, match="weight format 1000; upgrade"):
        load_model(study, trial)
    record.write_text(json.dumps({"format": 1000}))
    with pytest.raises(UserError, match="record format 1000; upgrade"):
        load_study(study)
