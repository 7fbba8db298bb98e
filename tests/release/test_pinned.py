"""A method's version says when its stored results are stale, so it must rise whenever its maths changes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

EVERY_VERSION = pd.read_csv(Path(__file__).with_name("pinned.csv")).sort_values("version")
PINNED = EVERY_VERSION.drop_duplicates(["case", "task"], keep="last").set_index(["case", "task"])
FIELDS = ["val_loss", "val_error", "test_error"]
TOLERANCE = 1e-6  # training is in float64, but processors may round the float32 rows and draws differently


@pytest.mark.slow
def test_each_method_gives_the_results_pinned_for_its_version(user, tmp_path):
    user("experiment=pinned", "output_dir=study")
    records = [json.loads(file.read_bytes()) for file in tmp_path.glob("study/records/*.json")]
    results = {(r["method"], r["task"]): np.array([r[field] for field in FIELDS], float) for r in records}
    assert results.keys() >= set(PINNED.index)

    def line(key, version):
        return ",".join([*key, str(version), *(f"{value:.10g}" for value in results[key])])

    moved = [
        line(key, pin.version.astype(int) + 1)
        for key, pin in PINNED.iterrows()
        if not np.allclose(results[key], pin[FIELDS], rtol=TOLERANCE, atol=0, equal_nan=True)
    ]
    advice = "The maths changed: raise the version in aebench/spec/versions.py, and add to pinned.csv:"
    assert not moved, "\n".join([advice, *moved])
    new = [line(key, 1) for key in sorted(results.keys() - set(PINNED.index))]
    assert not new, "\n".join(["Add these lines to pinned.csv.", *new])


def test_the_pins_tell_the_methods_apart():
    """Or a penalty could be lost unnoticed."""
    # A single layer's decoder is linear, which leaves the geometric penalty nothing to do.
    for _, losses in PINNED.val_loss.drop(("geometric", "classification")).dropna().groupby("task"):
        assert losses.sort_values().pct_change().min() > 10 * TOLERANCE, losses
