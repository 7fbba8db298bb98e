"""What the results support, in words."""

import math
from typing import NamedTuple

from aebench.report.findings import Findings, is_network
from aebench.report.numbers import change_text, p_value
from aebench.report.wording import count, listing
from aebench.results.paired import ALPHA, MIN_PAIRS, Difference, difference, mean_cost, mean_error
from aebench.results.pairwise import Comparison
from aebench.results.ranking import TWINS, MethodKey, method_key, sets_needed
from aebench.results.selection import Row
from aebench.spec.metric import Metric

PLAIN = "ae"  # what a regularizer has to beat
ORACLE = (
    "Oracle: the epoch and the setting were chosen on test rows. "
    "These scores are too good to report as results."
)


class Verdict(NamedTuple):
    headline: str
    evidence: list[str]


def verdict(findings: Findings) -> Verdict:
    headline, evidence = _overall(findings)
    if findings.focus and findings.comparisons:
        answer, reasons = _answer(findings, findings.focus)
        headline, evidence = answer, [*reasons, headline, *_left_out(findings)]
    said = " ".join([headline, *evidence])
    tags = [
        f"{tag} stands for {variant}." for tag, variant in findings.names.legend.items() if f" {tag}" in said
    ]
    return Verdict(
        f"With {findings.condition}: {headline}" if findings.condition else headline, evidence + tags
    )


def span(metric: Metric, interval: Difference | None) -> str:
    """An interval of costs, as changes in the metric."""
    if not interval:
        return "-"
    start, end = sorted((interval.low, interval.high), reverse=metric.higher_is_better)
    return f"{change_text(metric, start).removesuffix(' pt')} to {change_text(metric, end)}"


def _answer(findings: Findings, focus: MethodKey) -> Verdict:
    """Is the focus better?"""
    comparisons, ours = findings.comparisons, findings.name(focus)

    def rivals(chosen: list[Comparison]) -> str:
        if len(chosen) == len(comparisons) > 2:
            return f"all {len(comparisons)} other methods"
        return listing((findings.name(pair.other) for pair in chosen), 4)

    sides = {
        "ahead of": [pair for pair in comparisons if pair.mean < 0],
        "level with": [pair for pair in comparisons if pair.mean == 0],
        "behind": [pair for pair in comparisons if pair.mean > 0],
    }
    places = ", and ".join(f"{side} {rivals(chosen)}" for side, chosen in sides.items() if chosen)
    proven = [pair for pair in comparisons if pair.significant]
    if all(pair.p is None for pair in comparisons):
        proof = "but there is too little data to test that"
    elif not proven:
        proof = "but no difference is significant" if len(comparisons) > 1 else "but not significantly"
    elif len(proven) == len(comparisons):
        proof = "and every difference is significant" if len(comparisons) > 1 else "and significantly so"
    else:
        proof = f"but significantly so only against {rivals(proven)}"
    data = sorted({name for pair in comparisons for name in pair.data})
    where = f"On {data[0]}" if len(data) == 1 else f"On average over {len(data)} data sets"

    evidence = [
        _comparison(findings, comparisons[0], ", the strongest of the others" * (len(comparisons) > 1))
    ]
    evidence += [
        _comparison(findings, pair) for pair in comparisons[1:] if pair.other in _baselines(findings)
    ]
    if 1 < len(data) < (needed := sets_needed(len(comparisons))):
        evidence.append(
            "So few data sets cannot give a significant result: "
            f"against {count(len(comparisons), 'method')}, that takes {needed}."
        )
    if len({row.variant for row in findings.rows if row.method == focus[0]}) > 1:
        how = (
            "was chosen among its variants on validation rows"
            if findings.validated
            else "is the first of its variants"
        )
        evidence.append(f"{ours} {how}.")
    return Verdict(f"{where}, {ours} is {places}, {proof}.", evidence)


def _comparison(findings: Findings, pair: Comparison, aside: str = "") -> str:
    wins, ties, losses = pair.tally
    interval = f" ({1 - ALPHA:.0%} interval {span(findings.metric, pair.interval)})" if pair.interval else ""
    return (
        f"Against {findings.name(pair.other)}{aside}: {change_text(findings.metric, pair.mean)} "
        f"in test {findings.metric.title}{interval}; it wins {wins}, ties {ties} and loses {losses} "
        f"of {count(len(pair.differences), 'data set' if len(pair.data) > 1 else 'split')}."
    )


def _baselines(findings: Findings) -> list[MethodKey]:
    """The plain autoencoder, and the best of the baselines."""
    networks = {method_key(row) for row in findings.rows if is_network(row)}
    others = [who for who in findings.nontrivial if who != findings.focus]
    return [who for who in others if who[0] == PLAIN][:1] + [who for who in others if who not in networks][:1]


def _score(findings: Findings, row: Row) -> str:
    return findings.formats[row.data].alone(mean_error(row))


def _overall(findings: Findings) -> Verdict:
    ranking = findings.ranking
    if not ranking.methods:
        return Verdict("No trial has finished with a result.", [])
    if len(ranking.methods) == 1:
        shown = [
            f"{findings.names(row)} on {row.data}: {_score(findings, row)}"
            for row in findings.rows
            if row.errors
        ]
        return Verdict(
            "No data set has two methods to compare.", [f"Test {findings.metric.title} of {listing(shown)}."]
        )
    headline, evidence = _within(findings) if len(ranking.data) == 1 else _across(findings)
    return Verdict(headline, evidence + _best_network(findings) + _left_out(findings))


def _within(findings: Findings) -> Verdict:
    name, metric, (data,) = findings.names, findings.metric, findings.ranking.data
    best, *rivals = sorted(
        (s for s in findings.standings if s.row.data == data and s.best), key=lambda s: mean_cost(s.row)
    )
    level = [name(s.row) for s in rivals if s.behind and s.marked]
    beaten = [name(s.row) for s in rivals if s.behind and not s.marked]
    untested = [name(s.row) for s in rivals if not s.behind]
    evidence = [f"Its mean is {_score(findings, best.row)} over {count(len(best.row.errors), 'split')}."]
    if beaten:
        evidence.append(f"It is significantly better than {listing(beaten)}.")
    if level:
        evidence.append(f"It cannot be told apart from {listing(level)}.")
    if untested:
        evidence.append(
            f"There is too little data to test it against {listing(untested)}: "
            f"that takes {MIN_PAIRS} distinct splits in common."
        )
    for s in rivals:
        if method_key(s.row) in _baselines(findings) and (change := difference(best.row, s.row)):
            interval = f"{1 - ALPHA:.0%} interval {span(metric, change)}, not adjusted"
            evidence.append(f"Against {name(s.row)}: {change_text(metric, change.mean)} ({interval}).")
    prize = f"the {'highest' if metric.higher_is_better else 'lowest'} test {metric.title} on {data}"
    if equals := [name(s.row) for s in rivals if s.first]:
        return Verdict(f"{listing([name(best.row), *equals])} share {prize}.", evidence)
    doubt = ", but its lead is not significant" if level else ""
    return Verdict(f"{name(best.row)} has {prize}{doubt}.", evidence)


def _across(findings: Findings) -> Verdict:
    ranking, metric = findings.ranking, findings.metric
    names, sets = [findings.name(who) for who in ranking.methods], count(len(ranking.data), "data set")
    leaders = [name for name, rank in zip(names, ranking.ranks, strict=True) if rank == ranking.ranks[0]]
    level = [names[j] for j in range(1, len(names)) if not ranking.differ(0, j)]
    beaten = [name for name in names[1:] if name not in level]
    doubt = ", but its lead is not significant" if ranking.testable and level else ""
    field = f"the best mean rank of {len(names)} methods over {sets}"
    headline = f"{listing(leaders)} share {field}." if len(leaders) > 1 else f"{names[0]} has {field}{doubt}."
    evidence = [
        f"{names[0]} is first on {ranking.sets_won(0)} of them, and its mean rank is {ranking.ranks[0]:.2f}, "
        f"against {ranking.ranks[1]:.2f} for the next."
    ]
    mean = "geometric mean" if metric.scale == "log" else "mean"
    for place, who in enumerate(ranking.methods):
        if place and who in _baselines(findings):
            change = ranking.change(0, place)
            evidence.append(
                f"Against {names[place]}: {change_text(metric, change.mean())} in test {metric.title} "
                f"({mean}), and better on {(change < 0).sum()} of {sets}."
            )
    if not ranking.testable:
        evidence += _clear_wins(findings)
        evidence.append(f"Too few data sets to test this order: that takes at least {sets_needed()}.")
    elif ranking.friedman and ranking.friedman[1] >= ALPHA:
        evidence.append(f"Friedman's test finds no difference in rank (p {_is(ranking.friedman[1])}).")
    else:
        evidence += [f"It is significantly better than {listing(beaten)}."] if beaten else []
        evidence += [f"It cannot be told apart from {listing(level)}."] if level else []
    return Verdict(headline, evidence)


def _clear_wins(findings: Findings) -> list[str]:
    """What the tests within each data set say of the leader, where there are any."""
    ranking = findings.ranking
    rivals = [s for s in findings.standings if s.best and method_key(s.row) in ranking.methods[1:]]
    if not all(s.behind or s.best is s.row for s in rivals):
        return []
    unclear = {
        s.row.data for s in rivals if s.marked or not s.best or method_key(s.best) != ranking.methods[0]
    }
    wins, sets = len(set(ranking.data) - unclear), count(len(ranking.data), "data set")
    return [f"Over seeds and folds, it is significantly ahead of all the others on {wins} of {sets}."]


def _best_network(findings: Findings) -> list[str]:
    networks = {method_key(row) for row in findings.rows if is_network(row)}
    ranked = [who for who in findings.ranking.methods if who in networks]
    if len(ranked) < 2 or ranked[0] == findings.ranking.methods[0]:
        return []
    overall = " by mean rank" if len(findings.ranking.data) > 1 else ""
    return [f"Among the networks, {findings.name(ranked[0])} comes first{overall}."]


def _is(p: float) -> str:
    return p_value(p).replace("<", "< ") if p < 0.001 else f"= {p_value(p)}"


def _left_out(findings: Findings) -> list[str]:
    ranking, notes = findings.ranking, []
    if ranking.repeats:
        notes.append(f"{TWINS[1]} holds the same series as {TWINS[0]}, so only the latter is counted.")
    missing = [findings.name(who) for who in findings.methods if who not in ranking.methods]
    missing += [data for data in findings.data if data not in ranking.data + ranking.repeats]
    if missing:
        notes.append(f"Left out of the ranking, for lack of results in common: {listing(missing)}.")
    return notes


def ranking_rules(findings: Findings) -> str:
    """The tests used across data sets, with their tie rule, sidedness and level."""
    ranking, rules = findings.ranking, ["Rank 1 is the best mean on a data set; ties share the average rank."]
    if not ranking.testable:
        return f"{rules[0]} Nothing is tested on fewer than {sets_needed()} data sets."
    if ranking.friedman:
        statistic, p = ranking.friedman
        rules.append(
            f"Friedman's test, corrected for ties: statistic {statistic:.2f}, permutation p {_is(p)}; "
            "pairs count as different only if it rejects."
        )
    pairs = math.comb(len(ranking.methods), 2)
    if ranking.adjusted:
        scale = "log ratios" if findings.metric.scale == "log" else "differences"
        rules.append(
            f"Pairs: exact two-sided Wilcoxon signed-rank tests on {scale}, zeros split between the signs, "
            f"with Holm's step-down over {count(pairs, 'pair')}, at level {ALPHA}."
        )
    else:
        rules.append(
            f"Wilcoxon's test with Holm's step-down over {pairs} pairs would need {sets_needed(pairs)} "
            f"data sets, so pairs are judged by Nemenyi's two-sided test at level {ALPHA}: the critical "
            f"difference in mean rank is {ranking.critical_difference:.2f}."
        )
    return " ".join(rules)
