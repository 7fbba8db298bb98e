"""search=random: equal budgets, drawn from each method's ranges."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aebench.errors import UserError
from aebench.spec.flat import flatten
from aebench.sweep.search import settings_to_try
from aebench.sweep.single import shipped_configs


def draws(budget, pinned=(), **grids):
    model = {"name": "mine", "lam": 0.1, "k": 3, "kind": "a", "grid": grids}
    config = {"task": "reconstruction", "search": "random", "budget": budget, "model": model}
    return settings_to_try(flatten(config), pinned, 10_000)


RANGES = {"lam": {"low": 0.001, "high": 1000, "log": True}, "k": {"low": 1, "high": 9, "whole": True}}


@given(st.integers(1, 40), st.integers(0, 40))
def test_a_larger_budget_only_adds_settings(budget, more):
    found = draws(budget + more, random=RANGES | {"kind": ["a", "b"]})
    assert found[:budget] == draws(budget, random=RANGES | {"kind": ["a", "b"]})
    assert len({repr(setting) for setting in found}) == budget + more


def test_draws_follow_their_ranges():
    found = draws(500, random=RANGES)
    assert stats.kstest(np.log10([s["model.lam"] for s in found]), "uniform", (-3, 6)).pvalue > 0.01
    assert {s["model.k"] for s in found} == set(range(1, 10))


def test_a_method_without_ranges_is_drawn_from_the_span_of_its_grid():
    found = draws(100, full={"lam": [1, 10, 100], "k": [2, 4]})
    assert all(1 <= s["model.lam"] <= 100 for s in found) and len({s["model.lam"] for s in found}) > 50
    assert {s["model.k"] for s in found} == {2, 3, 4}


def test_pinned_axes_and_small_spaces():
    assert len(draws(12, pinned=["model.lam"], random=RANGES)) == 9
    assert draws(12) == [{}]


@pytest.mark.parametrize(
    ("lam", "message"),
    [
        ({"low": 0, "high": 1, "log": True}, "above 0"),
        ({"low": 1}, "high"),
        ({"low": 2, "high": 1}, "low to high"),
    ],
)
def test_a_wrong_range_is_named(lam, message):
    with pytest.raises(UserError, match=f"range of model.lam.*{message}"):
        draws(3, random={"lam": lam})


@pytest.mark.parametrize("name", shipped_configs().loader.get_group_options("model"))
def test_every_method_with_a_grid_gets_the_whole_budget(name):
    config = shipped_configs().compose({"model": name}) | {"search": "random", "budget": 7}
    assert len(settings_to_try(config, (), 100)) == (7 if any(".grid.q" in key for key in config) else 1)


def test_draws_stack_like_a_grid(aebench):
    assert "14 to train in 3 stacks" in aebench("model=pca,dae,cae_h search=random budget=3 seed=0,1").err
    assert "14 done, 4 to train" in aebench("model=pca,dae,cae_h search=random budget=4 seed=0,1").err
    assert aebench.table("summary").settings_tried.tolist() == [4, 4, 1]
