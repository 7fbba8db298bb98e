import math
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from report.synthetic import record, runs
from scipy import stats

from aebench.errors import UserError
from aebench.results.curves import band
from aebench.results.oracle import select_on_test
from aebench.results.paired import difference, holm, standings, t_test
from aebench.results.ranking import friedman, rank, sets_needed, wilcoxon
from aebench.results.regression import changes
from aebench.results.resampling import overlap
from aebench.results.selection import select

# Demšar (JMLR 7, 2006), Table 6: AUC x 1000 of C4.5, +m, +cf and +m+cf on 14 sets. The paper
# ranks unrounded values, which break the printed tie in the last row but one.
DEMSAR = np.array(
    [
        *([763, 768, 771, 798], [599, 591, 590, 569], [954, 971, 968, 967], [628, 661, 654, 657]),
        *([882, 888, 886, 898], [936, 931, 916, 931], [661, 668, 609, 685], [583, 583, 563, 625]),
        *([775, 838, 866, 875], [1000, 1000, 1000, 1000], [940, 962, 965, 962], [619, 666, 614, 669]),
        *([972, 981, 975.1, 975], [957, 978, 946, 970]),
    ]
)


def ranked(errors, task="classification", data=None):
    records = [
        record(f"m{j}", error, data=data[i] if data else f"set{i:02}", task=task)
        for (i, j), error in np.ndenumerate(errors)
        if not np.isnan(error)
    ]
    return rank(select(records))


def test_ranks_and_friedman_match_demsar():
    ranking = ranked(1 - DEMSAR / 1000)
    assert [method for method, _ in ranking.methods] == ["m3", "m1", "m2", "m0"]
    assert ranking.ranks == pytest.approx([1.964, 2.000, 2.893, 3.143], abs=5e-4)
    # The paper's 9.28 has no correction for ties: there are three tied pairs and one tied four.
    correction = 1 - (3 * (2**3 - 2) + (4**3 - 4)) / (14 * (4**3 - 4))
    assert ranking.friedman[0] * correction == pytest.approx(9.28, abs=0.01)
    assert ranking.critical_difference == pytest.approx(1.25, abs=0.005)


def test_wilcoxon_matches_demsar():
    statistic, p = wilcoxon((DEMSAR[:, 1] - DEMSAR[:, 0]) / 1000)
    assert statistic == 12
    assert p < 0.05


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=10))
def test_wilcoxon_equals_counting_every_sign_pattern(steps):
    signed = np.sign(steps) * stats.rankdata(np.abs(steps))
    sums = np.array(list(product([-1, 1], repeat=len(steps)))) @ signed
    differences = (np.array(steps) + np.arange(len(steps))) / 30 - np.arange(len(steps)) / 30
    assert wilcoxon(differences)[1] == pytest.approx((abs(sums) >= abs(signed.sum())).mean())


def test_five_wins_and_three_ties_are_not_significant():
    ranking = ranked(np.array([[0.1, 0.1 + gain / 30] for gain in (1, 2, 3, 4, 5, 0, 0, 0)]))
    assert (ranking.adjusted[0, 1], ranking.differ(0, 1)) == (0.0625, False)


@pytest.mark.parametrize("seed", range(6))
def test_friedman_equals_counting_every_order(seed):
    scores = np.random.default_rng(seed + 1).integers([2, 2, 2 + seed % 3], size=(5, 3))
    sums = np.zeros((1, 3))
    for ranks in stats.rankdata(scores, axis=1):
        sums = (sums[:, None] + list(permutations(ranks))).reshape(-1, 3)
    exact = ((sums**2).sum(1) >= (stats.rankdata(scores, axis=1).sum(0) ** 2).sum()).mean()
    statistic, p = friedman(scores.astype(float))
    assert statistic == pytest.approx(stats.friedmanchisquare(*scores.T).statistic)
    assert p == pytest.approx(exact, rel=0.03, abs=0.003)


def test_two_wins_among_ties_do_not_reject():
    errors = np.full((12, 10), 0.2)
    errors[:2, 0] = 0.1  # chi-squared would give 0.035
    assert ranked(errors).friedman[1] == pytest.approx(1 / 10, abs=0.006)


@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.5))
def test_holm_rejects_what_the_step_down_does(p_values, level):
    rejected = []
    for step, p in enumerate(sorted(p_values)):
        if p * (len(p_values) - step) >= level:
            break
        rejected.append(p)
    assert sorted(p for p, q in zip(p_values, holm(p_values), strict=True) if q < level) == rejected


@pytest.mark.parametrize("pairs", [1, 3, 6, 45, 190])
def test_sets_needed_is_the_first_size_that_can_reject(pairs):
    n = sets_needed(pairs)
    assert wilcoxon(np.arange(1.0, n + 1))[1] * pairs < 0.05 <= wilcoxon(np.arange(1.0, n))[1] * pairs


def test_too_few_data_sets_are_not_tested():
    ranking = ranked(np.tile([0.1, 0.2, 0.3], (5, 1)))
    assert (ranking.friedman, ranking.adjusted, ranking.differ(0, 2)) == (None, {}, False)


def test_nemenyi_judges_where_wilcoxon_has_no_power():
    ranking = ranked(np.tile([0.1, 0.2, 0.3, 0.4], (6, 1)))
    assert not ranking.adjusted
    assert ranking.cliques() == [(0, 1), (1, 2), (2, 3)]  # the critical difference is 1.91


def test_all_ties_give_one_clique():
    ranking = ranked(np.full((8, 3), 0.2))
    assert (ranking.friedman[1], ranking.cliques()) == (1, [(0, 2)])


def test_reconstruction_is_tested_on_log_ratios():
    # m0 is better by a third on seven small-scale sets, and worse by 1% on three large-scale ones.
    base = np.array([1e-5 * (1 + i) for i in range(7)] + [0.5, 0.7, 0.9])
    errors = np.column_stack([base * ([0.6 + i / 100 for i in range(7)] + [1.01, 1.011, 1.012]), base])
    assert ranked(errors, "reconstruction").differ(0, 1)
    assert not ranked(errors, "classification").differ(0, 1)


@pytest.mark.parametrize(("task", "counted"), [("reconstruction", 2), ("classification", 3)])
def test_twin_sets_count_once_for_reconstruction(task, counted):
    data = ["ucr/CBF", "ucr/FiftyWords", "ucr/WordSynonyms"]
    assert len(ranked(np.tile([0.1, 0.2], (3, 1)), task, data).data) == counted


def test_gaps_leave_the_largest_complete_block():
    errors = np.tile([0.1, 0.2, 0.3, 0.05], (6, 1))
    errors[1:, 3] = errors[5, 2] = np.nan
    ranking = ranked(errors)
    assert (len(ranking.data), [method for method, _ in ranking.methods]) == (5, ["m0", "m1", "m2"])


@given(st.integers(0, 1000), st.integers(3, 12))
def test_paired_interval_equals_scipy(seed, n):
    first, second = np.random.default_rng(seed).uniform(0.1, 0.2, (2, n))
    ours = difference(*select(runs("a", first) + runs("b", second)))
    theirs = stats.ttest_rel(np.log(first), np.log(second))
    assert (ours.low, ours.high, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_overlapping_folds_widen_the_interval():
    differences = np.random.default_rng(0).normal(0.02, 0.02, 10)
    records = [
        record(method, 0.2 + gap * weight, fold=fold, settings={"folds": 10}, task="classification")
        for fold, gap in enumerate(differences)
        for method, weight in (("a", 1), ("b", 0))
    ]
    t = differences.mean() / math.sqrt((1 / 10 + 1 / 9) * differences.var(ddof=1))  # Nadeau and Bengio (2003)
    assert difference(*select(records)).p == pytest.approx(2 * stats.t.sf(abs(t), 9))
    assert difference(*select(records)).p > t_test(differences).p


@pytest.mark.parametrize(
    ("facts", "fields", "ratio"),
    [
        ({"test": 30, "redrawn": True}, {}, 0.25),
        ({"test": 70, "redrawn": True}, {}, 0.5),
        ({"test": 42, "redrawn": False}, {}, 0),
        # Format 1 does not say.
        ({"test": 42}, {}, 0.25),
        ({"test": 30}, {"settings": {"data.group": "subject"}}, 0.25),
        ({"test": 105}, {"settings": {"data.group": "subject"}}, 1),
        ({"test": 105}, {}, 0),
        ({"test": 42}, {"config": {"data": {"family": "ucr"}}}, 0),
        ({"test": 42}, {"config": {"data": {"family": "file", "test_path": "test.csv"}}}, 0),
    ],
)
def test_a_test_part_drawn_by_the_seed_overlaps_too(facts, fields, ratio):
    (row,) = select([record(dataset={"rows": 210} | facts, **fields)])
    assert overlap(row) == pytest.approx(ratio)


def marked(records):
    return {(s.row.method, s.row.variant) for s in standings(select(records)) if s.marked}


def test_the_best_and_those_not_worse_are_marked():
    records = runs("a", [0.10, 0.11, 0.12]) + runs("b", [0.12, 0.10, 0.12]) + runs("c", [0.2, 0.221, 0.24])
    assert marked(records + runs("d", [0.5, 0.5]) + runs("e", [0.10, 0.11, 0.12])) == set(
        product("abe", [""])
    )


def test_each_training_size_has_its_own_best():
    records = [
        record(method, error / size, settings={"data.train_size": size})
        for size in (10, 20)
        for method, error in (("a", 1), ("b", 2))
    ]
    assert marked(records) == {("a", "data.train_size=10"), ("a", "data.train_size=20")}


def test_the_oracle_takes_the_lowest_test_error_of_any_epoch_and_setting():
    def trial(lam, val, curve):
        fields = {"test_error": curve[1], "best_epoch": 1, "curves": {"test_error": curve}}
        return record("cae", val, settings={"model.lam": lam}, tuning=["model.lam"], **fields)

    honest = select(
        [trial(1, 0.1, [0.9, 0.3, 0.25]), trial(2, 0.2, [0.9, 0.4, 0.15, None]), record("pca", 0.5)]
    )
    cae, pca = select_on_test(honest)
    assert (cae.errors, cae.usual_setting()[0], cae.chosen[0, None].best_epoch) == (
        {(0, None): 0.15},
        "model.lam=2",
        2,
    )
    assert (honest[0].errors, pca.errors) == ({(0, None): 0.3}, {(0, None): 0.5})


def test_the_oracle_needs_test_curves():
    with pytest.raises(UserError, match="track_test=true"):
        select_on_test(select([record("ae"), record("pca")]))


def test_a_stopped_curve_keeps_its_last_value():
    records = [record(curves={"loss": curve}) for curve in ([None, 4, 2], [None, 2, 1, 0])]
    np.testing.assert_equal(
        band(records, "loss"), [[np.nan, 3, 1.5, 1], [np.nan, 2, 1, 0], [np.nan, 4, 2, 2]]
    )


STORED = runs("ae", [0.100, 0.102, 0.104])


@pytest.mark.parametrize(
    ("now", "worse"),
    [
        (STORED, False),
        (runs("ae", [0.103, 0.105, 0.107]), False),
        (runs("ae", [0.05, 0.05, 0.05]), False),
        (runs("ae", [0.110, 0.112, 0.114]), True),
        (runs("ae", [0.01, 0.1, 5.0]), True),
        (runs("ae", [0.2], settings={"optimizer.lr": 1}), True),
        ([*STORED[:2], record(seed=2, status="diverged")], True),
        ([record(seed=7, status="failed")], True),
    ],
)
def test_a_regression_is_a_rise_beyond_the_stored_noise(now, worse):
    assert [change.worse for change in changes(select(now), select(STORED))] == [worse]


def test_variants_are_compared_with_their_own_kind():
    small, large = (runs("ae", [1 / h] * 3, settings={"net.latent": h}) for h in (2, 10))
    (change,) = changes(select(small), select(small + large))
    assert (change.stored, change.worse) == (0.5, False)
