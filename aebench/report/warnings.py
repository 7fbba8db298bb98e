"""Reasons to doubt a result."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import combinations, groupby
from statistics import fmean
from typing import NamedTuple

from aebench.report.findings import is_network, is_trivial
from aebench.report.numbers import number
from aebench.report.wording import Names, count, listing
from aebench.results.footing import with_network_names
from aebench.results.frames import settings_tried
from aebench.results.problems import content_keys, problem
from aebench.results.records import Record
from aebench.results.regression import disagreements
from aebench.results.selection import CODE, DIGEST, Row, in_several_versions, text
from aebench.tasks.base import reported_task

COLLAPSED = 0.02  # the least gain on the score of a constant prediction, as a share of that


class Case(NamedTuple):
    text: str
    rows: list[Row]  # those that it concerns


class StudyWarning(NamedTuple):
    title: str
    advice: str
    found: list[Case]
    grave: bool = False  # then it travels with every table

    @property
    def cases(self) -> list[str]:
        return [case.text for case in self.found]

    def concerns(self, row: Row) -> bool:
        return any(row.trials is other.trials for case in self.found for other in case.rows)

    def line(self, limit: int = 1) -> str:
        """The title and the first cases, as a sentence."""
        more = len(self.found) - limit
        return f"Warning: {self.title}: {'; '.join(self.cases[:limit])}{f' (and {more} more)' * (more > 0)}."


def table_warnings(warnings: list[StudyWarning], rows: list[Row]) -> list[str]:
    """The grave warnings that a table of `rows` must carry."""
    shown = {id(row.trials) for row in rows}
    kept = [
        warning._replace(found=[c for c in warning.found if any(id(row.trials) in shown for row in c.rows)])
        for warning in warnings
        if warning.grave
    ]
    return [warning.line(3) for warning in kept if warning.found]


def _often(row: Row, holds: Callable[[Record], bool], least: float = 0.5) -> str:
    """How many of the chosen trials it holds for, or "" unless that is more than the share `least`."""
    n = sum(map(holds, row.chosen.values()))
    return f"in {n} of {count(len(row.chosen), 'split')}" if n > least * len(row.chosen) else ""


def _is_at(key: str, value: float, record: Record) -> bool:
    return record.settings.get(key) == value


def _on_edge(row: Row) -> Iterator[str]:
    for key in row.tuning:
        values = {r.settings[key] for r in row.trials if type(r.settings.get(key)) in (int, float)}
        for side, edge in (("lowest", min(values)), ("highest", max(values))) if len(values) > 1 else ():
            # Nothing lies beyond zero.
            if edge and (often := _often(row, partial(_is_at, key, edge))):
                yield f"{key}={text(edge)}, the {side} of {len(values)} values, won {often}"


def _still_improving(row: Row) -> Iterator[str]:
    if row.chooses_epoch and (often := _often(row, lambda r: bool(r.epochs) and r.best_epoch == r.epochs)):
        yield often


def _untrained(row: Row) -> Iterator[str]:
    if often := _often(row, lambda r: bool(r.epochs) and r.best_epoch == 0):
        yield often


def _collapsed(row: Row) -> Iterator[str]:
    def constant(record: Record) -> bool:
        floor, score = record.metrics.get("mean_error"), record.test_error
        return (
            floor is not None
            and score is not None
            and row.metric.sign * (floor - score) <= COLLAPSED * abs(floor)
        )

    if not is_trivial(row) and (often := _often(row, constant, least=0)):
        yield often


def _uncompressed(row: Row) -> Iterator[str]:
    sizes = {(r.settings.get("net.latent", 0), r.dataset.features) for r in row.chosen.values()}
    wide = [(latent, features) for latent, features in sizes if features and latent >= features]
    pooled = row.metric.takes == "codes" and row.records[0].settings.get("net.form")  # no code is judged
    if wide and not pooled and reported_task(row.task).compresses:
        latent, features = max(wide)
        yield f"net.latent={latent} for {count(features, 'feature')}"


def _lost_trials(row: Row) -> Iterator[str]:
    lost = [f"{n} {status}" for status in ("diverged", "failed") if (n := row.count(status))]
    if lost:
        reason = next((e.splitlines()[-1] for r in row.records if (e := (r.error or "").strip())), "")
        total = count(len(row.records), "trial")
        yield f"{listing(lost)} of {total}" + (f" ({reason[:160]})" if reason else "")


def _unfinished(row: Row) -> Iterator[str]:
    sizes = Counter((r.seed, r.fold) for r in row.trials).values()
    if len(set(sizes)) > 1:
        yield f"its splits chose among {min(sizes)} to {max(sizes)} settings"
    if waiting := len(row.chosen) - len(row.scored):
        yield f"no finished refit for {count(waiting, 'split')}"
    if waiting := len(row.finished) - len(row.chosen):
        yield f"no finished pool for {count(waiting, 'split')}"


def _behind_pca(row: Row, rows: list[Row]) -> Iterator[str]:
    for pca in rows if is_network(row) else ():
        if pca.method == "pca" and problem(pca) == problem(row):
            shared = row.errors.keys() & pca.errors.keys()
            if shared and not disagreements(row, pca):
                ours, theirs = (fmean(map(r.errors.__getitem__, shared)) for r in (row, pca))
                # A network that starts at PCA may differ by rounding.
                if row.metric.sign * (ours - theirs) > 1e-4 * abs(theirs):
                    yield f"{number(ours, 4)} against {number(theirs, 4)}"
                return


def _budgets(rows: list[Row], names: Names) -> Iterator[Case]:
    """A method with nothing to tune has had all the search that it can use."""
    contests = defaultdict(list)
    patterns: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.errors and (settings_tried(row) > 1 or any(key.startswith("model.") for key in row.tuning)):
            contests[problem(row)].append(row)
    for contest in contests.values():
        budgets = defaultdict(list)
        for row in contest:
            budgets[settings_tried(row)].append(names.of(row.method, ""))
        if len(budgets) > 1:
            pattern = "; ".join(f"{n} for {listing(budgets[n], 4)}" for n in sorted(budgets, reverse=True))
            patterns[pattern] += contest
    for pattern, own in patterns.items():
        yield Case(f"settings tried on {listing((row.data for row in own), 3)}: {pattern}", own)


def _incomparable(rows: list[Row], names: Names) -> Iterator[Case]:
    for (_, data), part in groupby(rows, key=lambda row: (row.task, row.data)):
        same = list(part)
        yield from (Case(f"{data}: {case}", same) for case in _incomparable_on_one_set(same, names))
    methods = defaultdict(list)
    for row in in_several_versions(rows):
        methods[row.task, row.method].append(row)
    for (_, method), own in methods.items():
        yield Case(
            f"{method} was trained with {len({row.fixed[CODE] for row in own})} versions of its code", own
        )
    for code, what in (("net.code", "network"), ("metric.code", "metric")):
        if own := in_several_versions(rows, code):
            yield Case(f"the {what}'s code differs between rows", own)


def _mixed_libraries(rows: list[Row]) -> Iterator[Case]:
    versions = defaultdict(set)
    for record in (r for row in rows for r in row.trials if r.status == "ok"):
        for library, version in record.versions.items():
            versions[library].add(version)
    for library, seen in versions.items():
        if len(seen) > 1:
            yield Case(f"{library} {listing(sorted(seen))}", rows)


def _incomparable_on_one_set(rows: list[Row], names: Names) -> Iterator[str]:
    if len({row.fixed[DIGEST] for row in rows} - {""}) > 1:
        cause = f", as does {listing(sorted(keys))}" if (keys := content_keys(rows)) else ""
        yield f"the data's content differs between trials{cause}, so each version is ranked apart"
    if len({text(row.fixed.get("folds")) for row in rows}) > 1:
        yield "the number of folds differs between rows"
    splits = [(row, {(r.seed, r.fold) for r in row.trials}) for row in rows]
    every = set().union(*(tried for _, tried in splits))
    if short := [names(row) for row, tried in splits if tried != every]:
        yield f"{listing(short)} ran on only some of the {len(every)} seeds and folds"

    # Variants are meant to differ. Two methods are at odds only if no variants of theirs agree.
    def shared_differences(a: Row, b: Row) -> list[str]:
        return [key for key in disagreements(a, b) if not key.startswith(("model.", DIGEST))]

    methods = [list(variants) for _, variants in groupby(rows, key=lambda row: row.method)]
    odds: dict[str, list[str]] = defaultdict(list)
    for first, second in combinations(methods, 2):
        if apart := min((shared_differences(a, b) for a in first for b in second), key=len):
            odds[listing(apart)].append(f"{first[0].method} from {second[0].method}")
    for listed, pairs in odds.items():
        yield f"different {listed} set apart {listing(pairs, 4)}"


def study_warnings(rows: list[Row], shown: Mapping[str, str] | None = None) -> list[StudyWarning]:
    """Each kind of warning that applies, gravest first, with its cases."""
    rows = with_network_names(rows)
    names = Names(rows, shown)

    def each(check: Callable[[Row], Iterator[str]]) -> list[Case]:
        return [Case(f"{names(row)} on {row.data}: {case}", [row]) for row in rows for case in check(row)]

    kinds = [
        StudyWarning(
            "Results are not comparable",
            "Run the methods on the same data, splits, settings and code.",
            list(_incomparable(rows, names)),
            grave=True,
        ),
        StudyWarning(
            "Nothing is compressed",
            "A code as wide as the data can copy it, and PCA does so exactly. Lower net.latent.",
            each(_uncompressed),
            grave=True,
        ),
        StudyWarning(
            "Search budgets differ",
            "More settings favour a method. search=random budget=N gives each the same number.",
            list(_budgets(rows, names)),
            grave=True,
        ),
        StudyWarning(
            "Trials diverged or failed",
            "They took no part in selection. A failed trial's record holds its traceback.",
            each(_lost_trials),
        ),
        StudyWarning("The search is unfinished", "Run the sweep again to fill it in.", each(_unfinished)),
        StudyWarning(
            "A model collapsed to the mean",
            "It does no better than a constant prediction. Try a weaker penalty or another learning rate.",
            each(_collapsed),
            grave=True,
        ),
        StudyWarning(
            "An autoencoder loses to PCA",
            "A linear code of the same size does better on the test rows.",
            each(lambda row: _behind_pca(row, rows)),
        ),
        StudyWarning(
            "The best epoch is the last",
            "The model was still improving. Raise trainer.max_epochs.",
            each(_still_improving),
        ),
        StudyWarning(
            "The best epoch is epoch 0", "Training did not help on validation rows.", each(_untrained)
        ),
        StudyWarning(
            "A winner is on the edge of its grid",
            "A better value may lie beyond. Widen that axis: only the new trials are trained.",
            each(_on_edge),
        ),
        StudyWarning(
            "Library versions differ",
            "That usually moves a result by no more than rounding does.",
            list(_mixed_libraries(rows)),
        ),
    ]
    return [kind for kind in kinds if kind.found]
