import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from aebench.datamodules.scaling import SCALINGS, Scaler
from aebench.errors import UserError


def sample(seed, rows=30, gaps=0.15):
    rng = np.random.default_rng(seed)
    x = rng.normal([0, 1000, -5], [1, 0.1, 30], size=(rows, 3))
    x[2:][rng.random((rows - 2, 3)) < gaps] = np.nan
    return x


@pytest.mark.parametrize(("how", "oracle"), [("standard", StandardScaler), ("minmax", MinMaxScaler)])
@given(seed=st.integers(0, 1000))
def test_new_rows_match_scikit_learn(how, oracle, seed):
    train, test = sample(seed), sample(seed + 1)
    expected = oracle().fit(train).transform(SimpleImputer().fit(train).transform(test))
    np.testing.assert_allclose(Scaler.fit(train, how, "table").transform(test), expected, atol=1e-8)


def test_global_scaling_has_one_divisor():
    x = sample(0, rows=200_000)  # several blocks
    centred = x - np.nanmean(x, 0)
    expected = np.nan_to_num(centred / np.nanstd(centred))
    np.testing.assert_allclose(Scaler.fit(x, "global", "series").transform(x), expected, atol=1e-8)


@pytest.mark.parametrize(("kind", "how"), [("table", "standard"), ("series", "global"), ("image", "none")])
def test_auto_follows_the_kind(kind, how):
    auto, named = (Scaler.fit(sample(0), choice, kind).transform(sample(1)) for choice in ("auto", how))
    np.testing.assert_array_equal(auto, named)


@pytest.mark.parametrize("how", SCALINGS)
def test_inverse_restores_the_units_and_gaps_hold_the_mean(how):
    x = sample(0)
    scaler = Scaler.fit(x, how, "table")
    np.testing.assert_allclose(scaler.inverse(scaler.transform(x)), SimpleImputer().fit_transform(x))


@pytest.mark.parametrize("how", SCALINGS)
def test_constant_and_empty_features_are_not_divided(how):
    x = np.tile([0.1, np.nan], (7, 1))
    scaler = Scaler.fit(x, how, "table")
    assert scaler.scale.tolist() == [1, 1]
    np.testing.assert_allclose(scaler.transform(x)[0], [0.1 * (how == "none"), 0], atol=1e-15)


def test_a_large_set_is_never_copied_to_float64():
    x = np.random.default_rng(0).random((8000, 784), dtype=np.float32)
    tracemalloc.start()
    scaled = Scaler.fit(x, "standard", "image").transform(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scaled.dtype == np.float32 and peak < 1.4 * x.nbytes


def test_a_misspelt_scaling_gets_a_hint():
    with pytest.raises(UserError, match="Did you mean 'standard'"):
        Scaler.fit(sample(0), "standart", "table")
