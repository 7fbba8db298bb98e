"""The record, `load_model`, `aebench-apply` and the exported file agree on every row, in every task."""

import io
from contextlib import redirect_stdout
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from inference.files import odd_table
from sklearn.metrics import roc_auc_score

from aebench import load_model
from aebench.api.commands import apply, export
from aebench.results.choosing import find_model
from aebench.runner.train import build_datamodule

pytestmark = pytest.mark.slow
TASKS = ["odd codes", "odd quantised", "odd classes", "odd gaps", "odd faults"]
COLORS = ["blue", "green", "red"]


@pytest.fixture(scope="module")
def trained(study, tmp_path_factory):
    """The study, its model, and the model's exported file."""

    @cache
    def load(name):
        file = tmp_path_factory.mktemp("exported") / "model.pt2"
        assert export([str(study(name)), f"--out={file}", *["--code"] * (name in TASKS[:2])]) == 0
        assert b"/aebench/" not in file.read_bytes() and b"site-packages" not in file.read_bytes()
        return study(name), load_model(study(name)).requires_grad_(False), torch.export.load(file).module()

    return load


def features(frame):
    """By hand, with the mark of a missing cell left in."""
    numbers = frame[["load", "starts", "rain", "on"]].astype(float).to_numpy()
    colors = np.where(
        frame.color.isin(COLORS).to_numpy()[:, None], frame.color.to_numpy()[:, None] == COLORS, np.nan
    )
    return torch.tensor(np.c_[numbers, colors, frame.open.astype(float)], dtype=torch.float32)


@st.composite
def odd_rows(draw):
    """Rows with blanks, marks and a new category; and the same rows in other dtypes and another order."""
    frame = (
        odd_table(draw(st.integers(1, 12)), seed=draw(st.integers(1, 99))).drop(columns="kind").astype(object)
    )
    cells = st.tuples(st.sampled_from(list(frame.index)), st.sampled_from(list(frame)))
    for row, column in draw(st.lists(cells, max_size=8)):
        others = {"load": -200.0, "starts": -200, "color": "pink"}
        frame.loc[row, column] = draw(st.sampled_from([np.nan, others.get(column, np.nan)]))
    dtypes = {
        "load": ["float64", "float32", "Float64", "object", "category"],
        "starts": ["float64", "Int64", "object"],
        "rain": ["float64", "Float32"],
        "on": ["float64", "boolean", "Int8", "category"],
        "color": ["object", "category", "string"],
        "open": ["object", "boolean", "float64", "category"],
    }
    odd = frame.astype({name: draw(st.sampled_from(kinds)) for name, kinds in dtypes.items()})
    return frame, odd[draw(st.permutations(list(frame)))].set_axis(frame.index[::-1] * 3)


@pytest.mark.parametrize("name", TASKS)
@settings(max_examples=8, phases=[Phase.generate])
@given(rows=odd_rows(), european=st.booleans())
def test_a_file_a_frame_and_an_array_give_one_answer(name, trained, folder, rows, european):
    (place, model, exported), (frame, odd) = trained(name), rows
    form = {"sep": ";", "decimal": ","} if european else {}
    frame.infer_objects()[odd.columns].to_csv(folder / "new.csv", index=False, **form)
    with redirect_stdout(io.StringIO()) as out:
        assert apply([str(place), str(folder / "new.csv")]) == 0
    written = pd.read_csv(io.StringIO(out.getvalue()), **(form if name == "odd gaps" else {}))
    x, results = features(frame), model.results_for(odd)
    assert len(written) == len(frame) and results.index.equals(odd.index)

    run = model.encode if name in TASKS[:2] else model
    outputs = [
        found if isinstance(found, torch.Tensor) else found[0] for found in (run(odd), run(x), exported(x))
    ]
    if name == "odd gaps":
        new = torch.tensor((frame.color == "pink").to_numpy())[:, None] & (torch.arange(8) // 4 == 1)
        outputs += [features(filled).where(~new, outputs[0]) for filled in (written, results.astype(object))]
        assert (written.color == "pink").equals(frame.color == "pink")
    elif name == "odd classes":
        outputs = [logits.softmax(1) for logits in outputs] + [
            t.filter(like="p_") for t in (written, results)
        ]
        assert written["class"].tolist() == model.predict(odd).tolist()
    else:
        outputs += [t.score if name == "odd faults" else t for t in (written, results)]
    for found in outputs[1:]:
        np.testing.assert_allclose(
            np.asarray(found, float), outputs[0], rtol=1e-3, atol=1e-4, equal_nan=False
        )


@pytest.mark.parametrize("name", [*TASKS, "fleet codes", "fleet gaps", "late gaps"])
def test_the_loaded_model_has_the_records_score(name, study):
    record, model = find_model(study(name))[0], load_model(study(name)).requires_grad_(False)
    data = build_datamodule([record])
    dataset, (split, scaler) = data.dataset, data.splits[0, None]
    truth, shown = dataset.x[split.test], dataset.without(split.hidden).x[split.test]
    if name == "odd classes":
        found = np.mean(model.predict(truth) != np.array(dataset.classes)[dataset.y[split.test]])
    elif name == "odd faults":
        found = roc_auc_score(dataset.y[split.test] == 0, model(truth).score)
    else:
        errors = np.empty(truth.shape)
        for own, windows in (
            model.by_machine(dataset.log, split.test) if dataset.log else [(model, split.test)]
        ):
            rows = np.isin(split.test, windows)
            rebuilt = own.estimate(shown[rows]) if "gaps" in name else own(shown[rows])
            errors[rows] = (rebuilt.numpy() - truth[rows]) / own.scale.numpy() * scaler.scale
        found = np.nanmean(np.square(errors[np.isnan(shown)] if "gaps" in name else errors))
    assert found == pytest.approx(record.test_error, rel=1e-4, abs=1e-7)


def test_a_filled_value_is_one_that_its_column_could_hold(trained):
    _, model, exported = trained("odd gaps")
    x = features(odd_table(300, seed=5)) * torch.tensor([3, 1, 1, 1, 1, 1, 1, 1]) - torch.tensor(
        [100] + [0] * 7
    )
    gaps = torch.rand(300, 6, generator=torch.Generator().manual_seed(0))[:, [0, 1, 2, 3, 4, 4, 4, 5]] < 0.4
    gaps[:, 0] = False
    assert model.estimate(x.masked_fill(gaps, torch.nan))[:, 2].min() < 0
    for filled in (model(x.masked_fill(gaps, torch.nan)), exported(x.masked_fill(gaps, torch.nan))):
        assert filled[~gaps].equal(x[~gaps]) and filled[:, 1:3].min() >= 0 and not (filled[:, 1] % 1).any()
        assert set(filled[:, 3:].flatten().tolist()) == {0, 1} and (filled[:, 4:7].sum(1) == 1).all()
