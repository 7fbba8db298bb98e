"""What the results support, in words."""

import math
from typing import NamedTuple

from aebench.report.findings import Findings
from aebench.report.wording import count, gap, listing, p_value, score
from aebench.results.paired import ALPHA, MIN_PAIRS, difference, mean_error
from aebench.results.ranking import TWINS, Ranking, entrant, sets_needed

YARDSTICKS = ("ae", "pca", "svm")
ORACLE = (
    "Oracle: the epoch and the setting were chosen on test rows. "
    "These errors are too low to report as results."
)


class Verdict(NamedTuple):
    headline: str
    evidence: list[str]


def verdict(findings: Findings) -> Verdict:
    headline, evidence = _verdict(findings)
    return Verdict(f"With {findings.condition}: {headline}" if findings.condition else headline, evidence)


def _verdict(findings: Findings) -> Verdict:
    ranking = findings.ranking
    if not ranking.entrants:
        return Verdict("No trial has finished with a result.", [])
    if len(ranking.entrants) == 1:
        shown = [f"{findings.names(row)} on {row.data}: {score(row)}" for row in findings.rows if row.errors]
        return Verdict("No data set has two methods to compare.", [f"Test error of {listing(shown)}."])
    headline, evidence = _within(findings) if len(ranking.data) == 1 else _across(findings)
    evidence += _best_network(findings) + _left_out(findings)
    said = " ".join([headline, *evidence])
    tags = [
        f"{tag} stands for {variant}." for tag, variant in findings.names.legend.items() if f" {tag}" in said
    ]
    return Verdict(headline, evidence + tags)


def _within(findings: Findings) -> Verdict:
    name, (data,) = findings.names, findings.ranking.data
    here = [s for s in findings.standings if s.row.data == data and s.best]
    best = min((s.row for s in here), key=mean_error)
    rivals = sorted(
        (s for s in here if s.best is best and s.row is not best), key=lambda s: mean_error(s.row)
    )
    level = [name(s.row) for s in rivals if s.behind and s.marked]
    beaten = [name(s.row) for s in rivals if s.behind and not s.marked]
    untested = [name(s.row) for s in rivals if not s.behind]
    evidence = [f"Its test error is {score(best)} over {count(len(best.errors), 'split')}."]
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
        if s.row.method in YARDSTICKS and not s.row.variant and (change := difference(best, s.row)):
            mean, low, high = (gap(best.task, value) for value in (change.mean, change.low, change.high))
            evidence.append(f"Against {name(s.row)}: {mean} ({1 - ALPHA:.0%} interval {low} to {high}).")
    doubt = ", but its lead is not significant" if level else ""
    return Verdict(f"{name(best)} has the lowest error on {data}{doubt}.", evidence)


def _across(findings: Findings) -> Verdict:
    ranking = findings.ranking
    names, sets = [findings.name(who) for who in ranking.entrants], count(len(ranking.data), "data set")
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
    mean = "geometric mean" if findings.task == "reconstruction" else "mean"
    for method in YARDSTICKS:
        place = next((j for j, who in enumerate(ranking.entrants) if who[0] == method), 0)
        if place:
            change = ranking.change(0, place)
            evidence.append(
                f"Its error against {names[place]}: {gap(findings.task, change.mean())} ({mean}), "
                f"lower on {(change < 0).sum()} of {sets}."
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
    rivals = [s for s in findings.standings if s.best and entrant(s.row) in ranking.entrants[1:]]
    if not all(s.behind or s.best is s.row for s in rivals):
        return []
    unclear = {s.row.data for s in rivals if s.marked or not s.best or entrant(s.best) != ranking.entrants[0]}
    wins, sets = len(set(ranking.data) - unclear), count(len(ranking.data), "data set")
    return [f"Over seeds and folds, it is significantly ahead of all the others on {wins} of {sets}."]


def _best_network(findings: Findings) -> list[str]:
    networks = {entrant(row) for row in findings.rows if any(r.epochs for r in row.chosen.values())}
    ranked = [who for who in findings.ranking.entrants if who in networks]
    if len(ranked) < 2 or ranked[0] == findings.ranking.entrants[0]:
        return []
    overall = " by mean rank" if len(findings.ranking.data) > 1 else ""
    return [f"Among the networks, {findings.name(ranked[0])} comes first{overall}."]


def _is(p: float) -> str:
    return p_value(p).replace("<", "< ") if p < 0.001 else f"= {p_value(p)}"


def _left_out(findings: Findings) -> list[str]:
    ranking, notes = findings.ranking, []
    if ranking.repeats:
        notes.append(f"{TWINS[1]} holds the same series as {TWINS[0]}, so only the latter is counted.")
    missing = [findings.name(who) for who in findings.entrants if who not in ranking.entrants]
    missing += [data for data in findings.data if data not in ranking.data + ranking.repeats]
    if missing:
        notes.append(f"Left out of the comparison, for lack of results in common: {listing(missing)}.")
    return notes


def ranking_rules(task: str, ranking: Ranking) -> str:
    """The tests used across data sets, with their tie rule, sidedness and level."""
    rules = ["Rank 1 is the lowest mean error on a data set; ties share the average rank."]
    if not ranking.testable:
        return f"{rules[0]} Nothing is tested on fewer than {sets_needed()} data sets."
    if ranking.friedman:
        statistic, p = ranking.friedman
        rules.append(
            f"Friedman's test, corrected for ties: statistic {statistic:.2f}, permutation p {_is(p)}; "
            "pairs count as different only if it rejects."
        )
    pairs = math.comb(len(ranking.entrants), 2)
    if ranking.adjusted:
        scale = "log ratios" if task == "reconstruction" else "differences"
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
