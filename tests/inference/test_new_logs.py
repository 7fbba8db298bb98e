"""Models of logs on later files: machines, long format, counters, strides, and the way back from codes."""

import io

import numpy as np
import pandas as pd
import pytest
import torch
from inference.files import fleet, log, long_log, table

from aebench import UserError, load_model
from aebench.api.commands import export


def frame(text):
    return pd.read_csv(io.StringIO(text))


def test_each_machine_is_applied_with_its_own_scales(applied, study):
    rows, model = fleet(12, 500).sample(frac=1, random_state=0), load_model(study("fleet codes"))
    found = frame(applied("fleet codes", rows)).set_axis(rows.index)
    assert found.machine.equals(rows.unit)
    for name, own in rows.sort_index().groupby("unit"):
        expected = model.for_machine(name).encode(rows).detach()
        np.testing.assert_allclose(found.loc[own.index].filter(like="code")[3:], expected, atol=1e-5)
        alone = frame(applied("fleet codes", own.drop(columns="unit"), "--machine", name))
        np.testing.assert_allclose(alone.filter(like="code")[3:], expected, atol=1e-5)
    np.testing.assert_allclose(*(found.sort_index().code_0.to_numpy().reshape(2, -1)), atol=1e-3)
    with pytest.raises(UserError, match="for_machine"):
        model.encode(np.zeros((1, 8)))


@pytest.mark.slow
def test_a_machine_is_exported_by_name(study, tmp_path, capsys):
    arguments = [str(study("fleet codes")), f"--out={tmp_path}/b.pt2"]
    assert export(arguments) == 2 and "--machine" in capsys.readouterr().err
    assert export([*arguments, "--machine=B"]) == 0
    x = torch.full((2, 8), 100.0)
    expected = load_model(study("fleet codes")).for_machine("B")(x)
    torch.testing.assert_close(torch.export.load(tmp_path / "b.pt2").module()(x), expected)


def test_a_long_file_is_filled_in_its_own_form_or_by_step(applied):
    whole = long_log(30, 500)
    lost = whole.index.isin([12, 40, 70, 71, 72])
    text = (
        whole.assign(value=whole.value.astype(object).mask(lost, "unavailable")).drop(20).to_csv(index=False)
    )
    found = frame(applied("long gaps", text)).set_axis(whole.index.drop(20))
    assert found.value[~lost[found.index]].equals(whole.value[~lost].drop(20)) and found.value.dtype == float
    used = found.value[found.tag == "used"]
    assert used.is_monotonic_increasing and not (used % 1).any()
    steps = frame(applied("long gaps", text, "--by-step"))
    assert (
        list(steps) == ["time", "flow", "heat", "used"] and len(steps) == 30 and steps.notna().all(axis=None)
    )
    assert steps.flow[12] == pytest.approx(found.value[12]) and steps.used.tolist() == used.tolist()


def test_a_filling_uses_every_window_whatever_the_stride(applied, study):
    rows = log(30, 500)
    rows.loc[13, "flow"] = np.nan
    windows = np.lib.stride_tricks.sliding_window_view(rows[["flow", "heat"]].to_numpy(), 4, 0)
    fills = load_model(study("strided gaps"))(windows).detach().numpy().reshape(-1, 2, 4)
    expected = np.mean([fills[13 - step, 0, step] for step in range(4)])
    assert frame(applied("strided gaps", rows)).flow[13] == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("column", ["late", "later"])
def test_a_column_with_no_training_value_stays_empty_and_is_named(applied, column):
    rows = log(30, 500).assign(late=102.0, later=7.5)
    clean = frame(applied("late gaps", rows.assign(flow=rows.flow.mask(rows.index == 9))))
    rows.loc[9, [column, "flow"]] = np.nan
    out, err = applied("late gaps", rows, both=True)
    assert np.isnan(frame(out)[column][9]) and "no value of: later, late" in err
    assert frame(out).flow[9] == clean.flow[9] and frame(out).late[10] == 102


def test_both_steps_are_named(applied, study):
    assert "step is 6 s here, but was 1 s" in applied("log codes", log(60)[::6], both=True).err
    with pytest.warns(UserWarning, match="6 s here"):
        load_model(study("log codes")).encode(log(60)[::6].set_index("time"))


def test_another_spelling_of_the_times_can_be_given(applied):
    rows = log(30).assign(time=lambda own: own.time.dt.strftime("%y-%m-%d %H:%M:%S"))
    assert "--time-format" in applied("log codes", rows, status=2)
    assert applied("log codes", rows, "--time-format=%y-%m-%d %H:%M:%S") == applied("log codes", log(30))


@pytest.mark.parametrize("name", ["strided codes", "fleet codes"])
def test_codes_keep_the_stride_and_are_decoded(applied, name):
    rows = log(30, 500) if name == "strided codes" else fleet(15, 500)
    codes = applied(name, rows)
    assert len(frame(codes)) == (8 if name == "strided codes" else 30)
    found = frame(applied(name, codes, "--decode"))
    np.testing.assert_allclose(found[["flow", "heat"]], rows[["flow", "heat"]], atol=0.2)
    if name == "strided codes":
        assert found.time.tolist() == rows.time.astype(str).tolist()


def test_a_tables_codes_are_decoded_into_its_columns(applied, study):
    rows, model = table(20, seed=1), load_model(study("codes"), method="pca")
    found = frame(
        applied("codes", applied("codes", rows, "--method=pca", "--keep=a"), "--method=pca", "--decode")
    )
    assert list(found) == ["file_a", "a", "b", "'=c", "size", "sign"] and found.sign.equals(rows.sign)
    np.testing.assert_allclose(found[["a", "b"]], model(rows).detach()[:, :2], rtol=1e-4, atol=1e-5)
    assert "code_0 to code_2" in applied("codes", rows, "--decode", status=2)
    assert "task=reconstruction" in applied("gaps", rows, "--decode", status=2)
