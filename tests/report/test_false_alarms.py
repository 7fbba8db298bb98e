"""With no real difference between methods, at most about one comparison in twenty is called significant."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from report.synthetic import record

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import sampling, split
from aebench.results import ranking
from aebench.results.paired import standings
from aebench.results.selection import select

REPEATS = 300
ALLOWED = 0.05 + 2 * (0.05 * 0.95 / REPEATS) ** 0.5


def alarms(sizes, seeds, folds=None, own=False, methods=2, effect=0.0):
    """The share of studies in which some method is called worse than the best.

    Each method errs more on some groups than on others, by chance, and a little more under some seeds.
    """
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    x = np.zeros((len(groups), 1), np.float32)
    grouped = groups if max(sizes) > 1 else None
    data = Dataset("x", x, None, "table", (1,), test_start=len(x) // 2 if own else None, groups=grouped)
    splits = list(product(range(10 * seeds), range(folds) if folds else [None]))
    tests = {(seed, fold): split(data, seed=seed, folds=folds, fold=fold).test for seed, fold in splits}
    draws = [[] for _ in range(10)]
    for ((seed, fold), test), method in product(tests.items(), range(methods)):
        facts = {"rows": len(x), "test": len(test)} | sampling(data, test, folds)
        draws[seed % 10].append(
            record(f"m{method}", seed=seed, fold=fold, settings={"folds": folds}, dataset=facts)
        )
    studies, found = [select(records) for records in draws], 0
    for repeat in range(REPEATS):
        for place, row in enumerate(rows := studies[repeat % 10]):
            # On a data set's own split the claim is about those very test rows.
            luck = rng.normal(0, 0 if own else 0.1, len(sizes))[groups]
            for where, trial in row.chosen.items():
                error = np.exp(luck[tests[where]].mean() + rng.normal(effect * place, 0.005))
                row.chosen[where] = replace(trial, test_error=error)
        found += any(s.behind and not s.marked for s in standings(rows))
    return found / REPEATS


@pytest.mark.parametrize(
    ("sizes", "options"),
    [
        ([1] * 60, {"seeds": 5, "own": True}),
        ([1] * 60, {"seeds": 5, "own": True, "methods": 8}),
        ([1] * 60, {"seeds": 10}),
        ([1] * 60, {"seeds": 2, "folds": 5}),
        ([10] * 7, {"seeds": 3}),
        ([10] * 7, {"seeds": 15}),
        ([10] * 7, {"seeds": 3, "folds": 7}),
        ([5, 8, 12, 20, 30, 45, 60], {"seeds": 10}),
        ([5, 8, 12, 20, 30, 45, 60], {"seeds": 5, "folds": 3}),
    ],
)
def test_equal_methods_on_one_data_set(sizes, options):
    assert alarms(sizes, **options) <= ALLOWED


def test_a_real_difference_between_subjects_is_still_found():
    assert alarms([10] * 7, seeds=10, effect=0.3) > 0.8


def redraw(rows, draw):
    for row in rows:
        row.chosen = {where: replace(trial, test_error=draw()) for where, trial in row.chosen.items()}


def test_error_rates_that_move_in_steps():
    rng, found = np.random.default_rng(0), 0
    rows = select(record(method, seed=seed, task="classification") for method in "abcde" for seed in range(3))
    for _ in range(REPEATS):
        redraw(rows, lambda: rng.binomial(50, 0.02) / 50)
        found += any(not s.marked for s in standings(rows))
    assert found / REPEATS <= ALLOWED


@pytest.mark.parametrize(("sets", "methods", "levels"), [(8, 2, 3), (6, 5, 2), (6, 4, 1000), (12, 4, 3)])
def test_equal_methods_across_data_sets(monkeypatch, sets, methods, levels):
    monkeypatch.setattr(ranking, "SHUFFLES", 500)
    rng, found = np.random.default_rng(0), 0
    rows = select(record(f"m{j}", data=f"d{i}") for i in range(sets) for j in range(methods))
    for _ in range(REPEATS):
        redraw(rows, lambda: 1 + rng.integers(levels) / levels)
        ranked = ranking.rank(rows)
        found += any(ranked.differ(i, j) for i, j in ranked.pairs)
    assert found / REPEATS <= ALLOWED
