"""Pipelines that each release pickled. The pickles are our own, and are never written again."""

import gzip
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from release import uses
from sklearn.base import clone

HERE = Path(__file__).parent
ROWS = pd.read_csv(HERE / "user/test.csv").drop(columns="kind")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")


@pytest.fixture(params=["stored", "format2/stored"])
def stored(request):
    pickled, answers = (
        gzip.decompress((HERE / request.param / f"pipelines.{kind}.gz").read_bytes())
        for kind in ("pkl", "json")
    )
    return pickle.loads(pickled), json.loads(answers)


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_pipeline_gives_the_same_answers(stored, saved_again):
    pipelines, answers = stored
    if saved_again:
        pipelines = pickle.loads(pickle.dumps(pipelines))
    assert pipelines.keys() >= uses.TRANSFORMERS.keys()
    for name, pipeline in pipelines.items():
        for key, found in uses.transformer_answers(pipeline, ROWS).items():
            np.testing.assert_allclose(found, answers[name][key], 1e-5, 1e-6, err_msg=f"{key} of {name}")


def test_a_pipeline_can_be_shown_cloned_and_fitted_again(stored):
    pipeline = stored[0]["dense"]
    assert "dae" in repr(pipeline) and len(pipeline.get_feature_names_out()) == 2
    assert pipeline[0].model_(ROWS.to_numpy()).shape == ROWS.shape
    assert clone(pipeline).fit_transform(ROWS).shape == (len(ROWS), 2)
