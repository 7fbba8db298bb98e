"""A method whose pinned results have moved has a higher version."""

from pathlib import Path

import pandas as pd
import pytest
import yaml

from aebench.spec.versions import version_of

ROOT = Path(__file__).parents[2]
PINS = pd.read_csv(ROOT / "tests/release/pinned.csv")
PINNED = PINS.groupby(PINS.case.str.partition(".")[0]).version.max().drop("hooked")


@pytest.mark.parametrize(("method", "pinned"), list(PINNED.items()))
def test_a_new_pin_comes_with_a_new_version(method, pinned):
    target = yaml.safe_load((ROOT / f"conf/model/{method}.yaml").read_text(encoding="utf-8"))["_target_"]
    assert version_of(target.rpartition(".")[0]) >= pinned, "Raise it in aebench/spec/versions.py."
