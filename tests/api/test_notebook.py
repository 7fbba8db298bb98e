"""Classes from a cell, the winner as a pipeline step, a split's rows, and retrain=all."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from training.trials import clusters

import aebench

SMALL = ["trainer.max_epochs=3", "net.latent=3", "stack.workers=1", "wandb.mode=disabled"]
CELL = """
import torch
from torch import nn
from aebench import CPAAutoencoder, PerMember

POWER = 2

def size(code):
    return code.abs().pow(POWER).sum(-1)

class Small(CPAAutoencoder):
    grid = {"quick": {"lam": [0.1, 1]}}

    def __init__(self, net, lam: PerMember = 0.5):
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def penalty(self, x):
        return self.lam * size(self.net.encode(x))

class Narrow(nn.Module):
    def __init__(self, shape, latent, width=5):
        super().__init__()
        self.encoder = nn.Sequential(nn.Linear(shape[0], width), nn.ReLU(), nn.Linear(width, latent))
        self.decoder = nn.Linear(latent, shape[0])
"""
X, Y = clusters()


def cell(text, name="<cell 1>"):
    variables = {"__name__": "__main__"}
    exec(compile(text, name, "exec"), variables)
    return variables


def test_an_edited_cell_is_noticed_and_one_that_is_run_again_is_not(tmp_path, capsys):
    def run(variables, *overrides):
        aebench.run(
            "model=ae",
            "search=quick",
            *SMALL,
            *overrides,
            x=X,
            methods=[variables["Small"]],
            output_dir=tmp_path,
        )
        return capsys.readouterr().err, aebench.load_study(tmp_path).query(
            "method == 'Small'"
        ).test_error.tolist()

    _, first = run(variables := cell(CELL))
    assert len(set(first)) == 2
    said, _ = run(
        cell(
            "# a remark\n"
            + CELL.replace("    def penalty(self, x):", '    def penalty(self, x):\n        """Doc."""'),
            "<cell 7>",
        )
    )
    assert "3 done, 0 to train" in said and "has changed" not in said
    variables["POWER"] = 1  # in another cell
    said, kept = run(variables)
    assert "The code of Small has changed" in said and kept == first
    _, edited = run(variables, "retrain=true")
    assert edited != first


@pytest.mark.slow
def test_a_cells_classes_reach_fresh_workers_and_load_later(tmp_path):
    variables = cell(CELL)
    classes = {"methods": [variables["Small"]], "networks": [variables["Narrow"]]}
    table = aebench.run(
        "model=dae", *SMALL, "stack.workers=2", "net.width=4", x=X, output_dir=tmp_path, **classes
    )
    assert set(table.method) == {"Small", "dae"} and table["mean"].notna().all()
    sys.modules.pop("aebench_Narrow", None)
    with pytest.raises(aebench.UserError, match="config_dir"):
        aebench.load_model(tmp_path, method="Small")
    model = aebench.load_model(tmp_path, method="Small", config_dir=tmp_path / "code")
    test = aebench.load_split(tmp_path).test.x
    assert np.mean((model(test).detach().numpy() - test) ** 2) == pytest.approx(
        table.set_index("method")["mean"]["Small"], rel=1e-4
    )


def test_retrain_all_trains_what_no_fingerprint_can_see(tmp_path, capsys):
    weight = tmp_path / "weight.txt"
    variables = cell(CELL.replace('"lam")', f'"lam") * float(open({str(weight)!r}).read())'))
    errors = []
    for text, retrain in (("1", "false"), ("50", "true"), ("50", "all"), ("1", "false")):
        weight.write_text(text)
        table = aebench.run(
            *SMALL, f"retrain={retrain}", x=X, methods=[variables["Small"]], output_dir=tmp_path / "s"
        )
        errors += table["mean"].tolist()
    assert errors[0] == errors[1] != errors[2] == errors[3]


@pytest.fixture(scope="module")
def frame_study(tmp_path_factory):
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.where(X[:, 0] > 5, "north", "south"))
    study = tmp_path_factory.mktemp("frame")
    aebench.run("model=ae,dae", "folds=3", *SMALL, x=frame, y=np.where(Y, "ill", "well"), output_dir=study)
    return frame, study


def test_the_winner_is_a_step_that_fitting_and_cloning_leave_alone(frame_study):
    frame, study = frame_study
    step, model = (
        aebench.AutoencoderTransformer.from_study(study, method="dae"),
        aebench.load_model(study, method="dae"),
    )
    codes = model.encode(frame).detach().numpy()
    pipeline = make_pipeline(clone(step), LogisticRegression()).fit(frame.iloc[:20], Y[:20])
    np.testing.assert_allclose(pipeline[0].transform(frame[frame.columns[::-1]]), codes, atol=1e-5)
    scores = cross_val_score(pipeline, frame, Y, cv=2)
    np.testing.assert_allclose(scores, cross_val_score(LogisticRegression(), codes, Y, cv=2))
    direct = make_pipeline(model, LogisticRegression()).fit(frame.iloc[:20], Y[:20])
    np.testing.assert_allclose(direct.predict_proba(frame), pipeline.predict_proba(frame), atol=1e-3)
    assert step.set_output(transform="pandas").transform(frame).shape == (62, 3)
    assert step.inverse_transform(codes).shape == (62, 9) and step.score(frame) < 0


def test_a_folds_rows_give_the_records_score(frame_study):
    _, study = frame_study
    trials, tested = aebench.load_study(study).query("method == 'ae'").set_index("fold"), []
    for fold in range(3):
        parts, model = aebench.load_split(study, fold=fold), aebench.load_model(study, method="ae", fold=fold)
        assert sorted(np.concatenate([part.index for part in parts])) == list(range(62))
        assert parts.val.y.tolist() == np.where(Y, "ill", "well")[parts.val.index].tolist()
        error = np.mean((model(parts.test.x).detach().numpy() - parts.test.x) ** 2)
        assert error == pytest.approx(trials.test_error[fold], rel=1e-4)
        tested += parts.test.index.tolist()
    assert sorted(tested) == list(range(62))
