"""`aebench-apply`, and the model that it and `load_model` choose."""

import csv
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from inference.files import OWN, log, table
from sklearn.decomposition import PCA

from aebench import UserError, load_model, load_study
from aebench.api.commands import apply
from aebench.datamodules.files import file
from aebench.inference.values import as_read
from aebench.results.choosing import find_model

NEW = table(20, seed=1)
FORMAT_1 = Path(__file__).parents[1] / "api/format1"


def frame(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


def cells(text, delimiter=","):
    return np.array(list(csv.reader(io.StringIO(text), delimiter=delimiter)), object)


def test_pca_loads_as_scikit_learns(study):
    from aebench.runner.train import build_datamodule

    record, model = find_model(study("codes"), method="pca")[0], load_model(study("codes"), method="pca")
    data = build_datamodule([record])
    (split, scaler), x = data.splits[0, None], data.dataset.x
    pca = PCA(3).fit(scaler.transform(x[split.train]).astype(float))
    expected = scaler.inverse(pca.inverse_transform(pca.transform(scaler.transform(x))))
    np.testing.assert_allclose(model(x).detach(), expected, atol=1e-4)


def test_the_winner_has_the_best_mean_validation_score_whatever_its_test_score(study, tmp_path):
    copy = shutil.copytree(study("codes"), tmp_path / "copy")
    for winner in ("ksparse", "dae"):
        for path in copy.glob("records/*.json"):
            stored = json.loads(path.read_text())
            wins = stored["method"] == winner
            val = [3, 0][stored["seed"]] if wins else 2
            path.write_text(json.dumps(stored | {"val_error": val, "test_error": 9 if wins else 1}))
        assert load_model(copy)(NEW).equal(load_model(copy, method=winner)(NEW))


def test_a_winner_must_have_weights_and_a_pool_needs_no_score(study):
    record, reason = find_model(study("classes"))
    trials = load_study(study("classes")).set_index("method")
    assert record.method == "ksparse" and ("but for svm" in reason) == (trials.val_error.idxmin() == "svm")
    record, reason = find_model(study("faults"))
    assert (record.method, len(record.members)) == ("dae", 4) and "No validation score" in reason
    with pytest.raises(UserError, match="only pca, interpolation and the knn detector keep them"):
        load_model(study("classes"), method="svm")


def test_scores_on_other_problems_choose_no_winner():
    with pytest.raises(UserError, match="Name the method or variant"):
        load_model(FORMAT_1 / "study", data="file/train")


def test_codes_are_the_models_whatever_the_columns_order(applied, study):
    found = frame(applied("codes", NEW.iloc[:, ::-1].drop(columns="kind"), "--method=dae", "--seed=1"))
    expected = load_model(study("codes"), method="dae", seed=1).encode(NEW).detach()
    assert list(found) == ["code_0", "code_1", "code_2"]
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_classes_come_with_probabilities_and_stay_text(applied, study):
    found = frame(applied("classes", NEW.assign(note="=1+1"), "--keep=note", "--keep=a"))
    expected = [name.replace("-", "'-") for name in load_model(study("classes")).predict(NEW)]
    assert list(found["class"]) == expected and set(found.note) == {"'=1+1"} and found.a.equals(NEW.a)
    np.testing.assert_allclose(found["p_-low"] + found["p_high"], 1, rtol=1e-6)


@pytest.mark.parametrize("method", ["dae", "pca"])
def test_a_fault_is_flagged_and_its_column_blamed(method, applied, study):
    rows = NEW[NEW.kind != "high"].reset_index(drop=True)
    rows.loc[11, "b"] += 900
    found = frame(applied("faults", rows, "--method", method))
    assert len(found) == len(rows) and found.score.idxmax() == 11 and found.anomaly[11] == 1
    assert found.anomaly.sum() < 4 and found.filter(like="share").loc[11].idxmax() == "share_b"
    np.testing.assert_allclose(
        found, load_model(study("faults"), method=method).detect(rows), rtol=1e-3, atol=1e-6
    )
    assert frame(applied("faults", rows, "--method", method, "--false-alarms=0.9")).anomaly.sum() > 8


def test_gaps_are_filled_and_all_else_is_as_it_was_written(applied, study):
    rows = NEW.assign(a=NEW.a.map("{:+.4f}".format), note="a; b", kind="").astype(str)
    rows.loc[5, ["note", "size"]] = "@home", "huge"
    gaps = {(0, "b"): "", (1, "b"): "NA", (2, "a"): "?", (9, "size"): "", (19, "sign"): ""}
    for cell, mark in gaps.items():
        rows.loc[cell] = mark
    text = rows.to_csv(index=False, sep=";").replace(".", ",")
    before, after = cells(text, ";"), cells(applied("gaps", text), ";")
    changed = {
        (row - 1, rows.columns[column]): after[row, column] for row, column in np.argwhere(before != after)
    }
    assert changed.keys() == {*gaps, (-1, "=c"), (5, "note")}
    assert [changed[-1, "=c"], changed[5, "note"]] == ["'=c", "'@home"]
    assert [changed[9, "size"], changed[19, "sign"]] == [NEW["size"][9], NEW.sign[19]]
    expected = load_model(study("gaps"))(rows).detach()
    assert "," in changed[0, "b"] and float(changed[0, "b"].replace(",", ".")) == pytest.approx(
        expected[0, 1]
    )
    assert abs(expected[0, 1] - NEW.b[0]) < 15


def test_a_row_of_gaps_and_a_file_of_numbers_are_filled(applied, study, tmp_path):
    found = frame(applied("gaps", NEW.where(NEW.index.to_series() != 3, axis=0)))
    assert len(found) == 20 and found.drop(columns=["note", "kind"]).notna().all(axis=None)
    NEW.assign(b=NEW.b.mask(NEW.index == 2)).to_parquet(file := tmp_path / "new.parquet")
    assert apply([str(study("gaps")), str(file), f"--out={tmp_path}/out.tsv"]) == 0
    found = pd.read_csv(tmp_path / "out.tsv", sep="\t")
    assert found.b.drop(2).equals(NEW.b.drop(2)) and abs(found.b[2] - NEW.b[2]) < 20


@pytest.mark.parametrize("name", ["log codes", "log gaps", "log faults"])
def test_a_log_comes_back_in_the_files_order(name, applied):
    rows = log(30, 500)
    rows.loc[12, "heat"] = np.nan
    order = [*np.random.default_rng(0).permutation(30), 4]
    untidy = pd.concat([rows.iloc[order], rows[:1].assign(time=pd.NaT)])
    clean, found = frame(applied(name, rows)), frame(applied(name, untidy))
    pd.testing.assert_frame_equal(found[:-1], clean.iloc[order].reset_index(drop=True), rtol=1e-4)
    if name == "log faults":  # an alarm needs a whole window of earlier rows, and only an alarm has a reason
        assert clean.pop("alarm_score").notna().tolist() == [False] * 3 + [True] * 27
        assert clean.pop("reason").notna().equals(clean.anomaly == 1)
    assert clean.notna().all(axis=None)
    assert len(found) == 32 and found.iloc[-1].isna().any()


def test_a_logs_row_has_its_windows_code_and_the_mean_of_its_windows_fills(applied, study):
    rows = log(30, 500)
    rows.loc[12, "heat"] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(rows[["flow", "heat"]].to_numpy(), 4, 0)
    codes = load_model(study("log codes")).encode(windows).detach()
    np.testing.assert_allclose(frame(applied("log codes", rows))[3:], codes, atol=1e-5)
    fills = load_model(study("log gaps"))(windows).detach().numpy().reshape(-1, 2, 4)
    expected = np.mean([fills[12 - step, 1, step] for step in range(4)])
    assert frame(applied("log gaps", rows)).heat[12] == pytest.approx(expected)


def test_studies_without_a_schema_are_applied_too(applied, study, capsys):
    model = load_model(study("plain"))
    x = np.random.default_rng(0).normal(size=(5, len(model.scale)))
    found = frame(applied("plain", pd.DataFrame(x).to_csv(index=False, header=False)))
    np.testing.assert_allclose(found, model.encode(x).detach(), atol=1e-5)
    assert apply([f"{FORMAT_1}/study", f"{FORMAT_1}/test.csv", "--data=file/train", "--method=dae"]) == 0
    old = load_model(FORMAT_1 / "study", data="file/train", method="dae")
    expected = old.encode(pd.read_csv(FORMAT_1 / "test.csv")).detach()
    np.testing.assert_allclose(frame(capsys.readouterr().out), expected, atol=1e-5)


def test_a_users_network_is_found_by_its_folder(study, folder, tmp_path):
    out = tmp_path / "codes.csv"
    assert apply([str(study("own")), f"{folder}/series.npz", f"--config-dir={OWN}", f"--out={out}"]) == 0
    expected = load_model(study("own"), config_dir=OWN).encode(np.load(folder / "series.npz")["x"])
    np.testing.assert_allclose(pd.read_csv(out), expected.detach(), atol=1e-5)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (NEW.rename(columns={"b": "beta"}), [], "needs one column for each of: b. It has: a, beta"),
        (NEW.assign(a=[*NEW.a[:-1], "broken"]), [], "'broken' in column 'a'"),
        (NEW[:0], [], "new.csv"),
        (NEW, ["--method=dea"], "Did you mean 'dae'"),
        (NEW, ["--method=mean"], "not a trained network"),
        (NEW, ["--keep=nte"], "Did you mean 'note'"),
        (NEW, ["--false-alarms=0.1"], "is for task=anomaly"),
        (NEW, ["--out=codes.xlsx"], "ends with .csv"),
        (NEW, ["--trial=a", "--seed=0"], "leave out"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(rows, options, message, applied, tmp_path):
    (out := tmp_path / "earlier.csv").write_text("kept")
    assert message in applied("codes", rows, "--out", out, *options, status=2)
    assert out.read_text() == "kept" and len(list(tmp_path.iterdir())) == 2


def test_gaps_are_pointed_out_unless_they_are_filled(study, tmp_path, capsys):
    NEW.assign(b=NEW.b.mask(NEW.index < 2)).to_csv(tmp_path / "new.csv", index=False)
    for name in ("codes", "faults", "gaps"):
        assert apply([str(study(name)), f"{tmp_path}/new.csv"]) == 0
        assert ("training mean: 2." in capsys.readouterr().err) == (name == "codes")


@pytest.mark.parametrize(
    ("last", "rows"),
    [
        (",,,Zoe,,,", 4),
        ("0.1,0.2,0.3,Sum,,,", 4),
        ("1,2,3,Mean,,,\n,,,,,,", 5),
        ("Source: us,,,,,,", 3),
        ("End", 3),
    ],
)
def test_every_row_that_could_be_data_gets_a_result(applied, last, rows):
    for name in ("codes", "gaps"):
        assert len(frame(applied(name, f"{NEW[:3].to_csv(index=False)}{last}\n"))) == rows


@pytest.mark.parametrize(
    "options",
    [{"gaps": "interpolate"}, {"lengths": "resample"}, {"gaps": "interpolate", "lengths": "resample"}],
)
def test_an_array_of_series_is_treated_as_its_file_is(options, tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2, 9))
    x[np.random.default_rng(1).random(x.shape) < 0.2] = x[5:20, :, 6:] = x[0, 1] = np.nan
    np.save(tmp_path / "x.npy", x)
    data = file.read(path=str(tmp_path / "x.npy"), **options)
    np.testing.assert_allclose(as_read(torch.tensor(x).flatten(1), data.schema), data.x, atol=1e-6)


def test_the_input_is_never_overwritten(applied, tmp_path):
    (tmp_path / "link.csv").symlink_to(tmp_path / "new.csv")
    for name in ("new.csv", "link.csv"):
        assert "would overwrite" in applied("gaps", NEW, "--out", tmp_path / name, status=2)
    assert (tmp_path / "new.csv").read_text() == NEW.to_csv(index=False)
