"""What the results support, in words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from statistics import fmean
from typing import NamedTuple

from aebench.report.breakdown import Breakdown, by_metric, by_setting
from aebench.report.corrupted import corrupted
from aebench.report.findings import Findings, is_network
from aebench.report.numbers import change_text, p_value
from aebench.report.wording import brief, capital, count, listing
from aebench.results.ablation import ablations
from aebench.results.footing import unequal_keys
from aebench.results.paired import ALPHA, MIN_PAIRS, Difference, difference, mean_cost, mean_error
from aebench.results.pairwise import Comparison, compare
from aebench.results.problems import ALL, LABELS
from aebench.results.ranking import TWINS, MethodKey, method_key, sets_needed
from aebench.results.selection import Row
from aebench.spec.metric import Metric

PLAIN = ("ae", "mlp")  # what a regularizer, and any pre-training, has to beat
AT_ODDS = "An interval and its test disagree here"
ORACLE = (
    "Oracle: the epoch and the setting were chosen on test rows. "
    "These scores are too good to report as results."
)


class Verdict(NamedTuple):
    headline: str
    evidence: list[str]


def verdict(findings: Findings) -> Verdict:
    headline, evidence = _overall(findings)
    if breakdown := by_setting(findings):
        evidence = [f"With {own.condition}: {_overall(own).headline}" for own in breakdown.columns.values()]
        headline, evidence = _leaders(breakdown), [*evidence, f"Of all combinations, {headline}"]
    if findings.comparisons:
        answer, reasons = _answer(findings)
        headline, evidence = answer, [*reasons, headline, *_left_out(findings)]
    evidence += _further(findings)
    said = " ".join([headline, *evidence])
    tags = [
        f"{tag} stands for {variant}." for tag, variant in findings.names.legend.items() if f" {tag}" in said
    ]
    return Verdict(
        f"With {findings.condition}: {headline}" if findings.condition else headline, evidence + tags
    )


def breakdown_verdict(breakdown: Breakdown) -> Verdict:
    """One verdict on findings that differ only in their labels or their metric."""
    evidence = []
    for value, findings in breakdown.columns.items():
        said = _answer(findings) if findings.comparisons else _overall(findings)
        under = capital(_under(breakdown, [value]))
        evidence.append(
            " ".join([f"{under}: {said.headline}", *_against_plain(findings), *_further(findings)])
        )
    headline = _leaders(breakdown)
    return Verdict(f"With {breakdown.condition}: {headline}" if breakdown.condition else headline, evidence)


def _under(breakdown: Breakdown, values: list[str]) -> str:
    if breakdown.key == LABELS:
        return f"with {listing(values)} label{'s' * (values != ['1'])}{' a class' * (ALL not in values)}"
    return f"with {listing(values)}" if "=" in values[0] else f"with {breakdown.key}={listing(values)}"


def _leaders(breakdown: Breakdown) -> str:
    """Who comes first in each column."""
    led = defaultdict(list)
    for value, findings in breakdown.columns.items():
        ranks = dict(zip(findings.ranking.methods, findings.ranking.ranks, strict=True))
        first = [findings.name(who) for who, rank in ranks.items() if rank == min(ranks.values())]
        if len(ranks) > 1:
            led[first[0] if len(first) == 1 else f"a tie of {listing(first, 3)}"].append(value)
    if not led:
        ran = listing(own.name(who) for own in breakdown.columns.values() for who in own.methods)
        return f"{ran} ran alone, {_under(breakdown, list(breakdown.columns))}."
    places = "; ".join(f"{name} {_under(breakdown, own)}" for name, own in led.items())
    proven = [value for value, findings in breakdown.columns.items() if _leads_significantly(findings)]
    if len(proven) == len(breakdown.columns):
        return f"First is {places}. Every lead is significant."
    proof = (
        f"The lead is significant only {_under(breakdown, proven)}" if proven else "No lead is significant"
    )
    return f"First is {places}. {proof}."


def _leads_significantly(findings: Findings) -> bool:
    ranking = findings.ranking
    if len(ranking.data) > 1:
        return len(ranking.methods) > 1 and all(ranking.differ(0, j) for j in range(1, len(ranking.methods)))
    others = [s for s in findings.standings if s.best and s.best is not s.row]
    return bool(others) and all(s.behind and not s.marked for s in others)


def _against_plain(findings: Findings) -> list[str]:
    """The focus, or else the first of the other networks, against the one with no pre-training."""
    trained = {method_key(row) for row in findings.rows if is_network(row)}
    networks = [who for who in findings.nontrivial if who in trained]
    plain = [who for name in reversed(PLAIN) for who in networks if who[0] == name][:1]
    others = [who for who in networks if who not in plain][:1]
    pairs = compare(findings.rows, list(zip(others, plain, strict=False)))
    return [_comparison(findings, pair, start=f"{findings.name(pair.ours)} against") for pair in pairs]


def _further(findings: Findings) -> Iterator[str]:
    """On ablations, and on corrupted rows."""
    for ablation in ablations(findings.rows):
        pairs = compare(ablation.rows, ablation.pairs)
        sides = defaultdict(list)
        for pair in (pair for pair in pairs if pair.significant):
            sides["worse" if pair.mean > 0 else "better"].append(brief(pair.ours[1]))
        found = [f"significantly {side} with {'; with '.join(own)}" for side, own in sides.items()]
        full = findings.name(ablation.full)
        if found:
            yield f"Against the full method, {full}, the result is {', and '.join(found)}."
        elif any(pair.p is not None for pair in pairs):
            yield f"No ablation differs significantly from the full method, {full}."
    if (noisy := corrupted(findings)) and len(noisy.ranking.methods) > 1:
        yield f"On corrupted rows, {_overall(noisy).headline}"


def why_at_odds(tests: Sequence[tuple[Difference | None, float | None]], by_rank: bool = False) -> list[str]:
    """A sentence, if any interval seems to say the opposite of its p-value."""
    if not any(own and p is not None and (own.low * own.high > 0) != (p < ALPHA) for own, p in tests):
        return []
    ranks = " and uses only the ranks of the data sets' differences" * by_rank
    return [
        f"{AT_ODDS} because p is adjusted for the number of comparisons{ranks}, "
        "while the interval describes one mean difference on its own."
    ]


def span(metric: Metric, interval: Difference | None) -> str:
    """An interval of costs, as changes in the metric."""
    if not interval:
        return "-"
    start, end = sorted((interval.low, interval.high), reverse=metric.higher_is_better)
    return f"{change_text(metric, start).removesuffix(' pt')} to {change_text(metric, end)}"


def _answer(findings: Findings) -> Verdict:
    """Is the focus better?"""
    comparisons = findings.comparisons
    variants = {method_key(row): row for row in findings.rows if row.method == comparisons[0].ours[0]}
    used = [variants[pair.ours] for pair in comparisons]
    ours = findings.name_of(list(map(method_key, used)))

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
        _comparison(findings, pair) for pair in comparisons[1:] if pair.other in yardsticks(findings)
    ]
    if 1 < len(data) < (needed := sets_needed(len(comparisons))):
        evidence.append(
            "So few data sets cannot give a significant result: "
            f"against {count(len(comparisons), 'method')}, that takes {needed}."
        )
    tests = [(pair.interval, pair.p) for pair in comparisons]
    evidence += why_at_odds(tests, by_rank=len(data) > 1)
    if keys := {key for row in used for key in unequal_keys(row, used[0])}:
        where += f", at equal {listing(sorted(keys))}"
    elif any(unequal_keys(row, used[0]) for row in variants.values()):
        evidence.append(f"{ours} is the variant that was trained most like the other methods.")
    elif len(variants) > 1:
        chosen = "was chosen among its variants on validation rows"
        evidence.append(f"{ours} {chosen if findings.validated else 'is the first of its variants'}.")
    return Verdict(f"{where}, {ours} is {places}, {proof}.", evidence)


def _comparison(findings: Findings, pair: Comparison, aside: str = "", start: str = "Against") -> str:
    wins, ties, losses = pair.tally
    interval = f" ({1 - ALPHA:.0%} interval {span(findings.metric, pair.interval)})" if pair.interval else ""
    return (
        f"{start} {findings.name(pair.other)}{aside}: {change_text(findings.metric, pair.mean)} "
        f"in test {findings.metric.title}{interval}; it wins {wins}, ties {ties} and loses {losses} "
        f"of {count(len(pair.differences), 'data set' if len(pair.data) > 1 else 'split')}."
    )


def yardsticks(findings: Findings) -> list[MethodKey]:
    """The plain networks, and the best of the baselines."""
    networks = {method_key(row) for row in findings.rows if is_network(row)}
    others = [who for who in findings.nontrivial if who != findings.focus]
    plain = [[who for who in others if who[0] == name][:1] for name in PLAIN]
    return [*chain(*plain), *[who for who in others if who not in networks][:1]]


def _score(findings: Findings, row: Row) -> str:
    return findings.formats[row.data].alone(mean_error(row))


def _overall(findings: Findings) -> Verdict:
    ranking = findings.ranking
    if not ranking.methods:
        return Verdict("No trial has finished with a result.", [])
    if len(ranking.methods) == 1:
        return _alone(findings)
    headline, evidence = _within(findings) if len(ranking.data) == 1 else _across(findings)
    return Verdict(headline, evidence + _best_network(findings) + _left_out(findings))


def _alone(findings: Findings) -> Verdict:
    """Where no data set has two methods: what was measured."""
    rows, title = [row for row in findings.rows if row.errors], findings.metric.title
    advice = "No data set has two methods to compare. Name several, as in model=ae,dae."
    if len(rows) > 1:
        shown = [f"{findings.names(row)} on {row.data}: {_score(findings, row)}" for row in rows]
        ran = f"{listing(map(findings.names, rows))} ran on {count(len(findings.data), 'data set')}."
        return Verdict(ran, [f"Test {title} of {listing(shown)}.", advice])
    (row,) = rows
    further = [
        f"{own.metric.title} {_score(own, own.on(row.data)[0])}"
        for own in by_metric(findings).columns.values()
        if own is not findings
    ]
    evidence = [f"By the other metrics: {listing(further)}."] * bool(further)
    floors = [floor for r in row.scored.values() if (floor := r.metrics.get("mean_error")) is not None]
    if floors:
        evidence.append(f"A constant prediction scores {findings.formats[row.data].alone(fmean(floors))}.")
    mean = f"{_score(findings, row)} on {row.data}, over {count(len(row.errors), 'split')}"
    return Verdict(f"{findings.names(row)} has a test {title} of {mean}.", [*evidence, advice])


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
        if method_key(s.row) in yardsticks(findings) and (change := difference(best.row, s.row)):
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
        if place and who in yardsticks(findings):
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
