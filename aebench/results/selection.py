"""From records to table rows: variants, and the choice of a setting on validation rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any, ClassVar

from aebench.results.records import Record
from aebench.spec.config import Config
from aebench.spec.fields import Role
from aebench.spec.flat import text, under
from aebench.spec.metric import Metric

SplitKey = tuple[int, int | None]  # seed, fold
DIGEST = "data.digest"  # stands among the settings, so that an edited data file makes a variant
CODE = "code"  # and so does other code
SAME_CONTENT = ("data.batch_size", "data.val_fraction", "data.scaling")  # cannot explain another digest
ALWAYS_NAMED = "selection", "labels"  # such a row has had help that others of its task do without
# For each kind of code, the settings that say which program it is a version of.
PROGRAMS = {
    CODE: ("method", "model.class"),
    "net.code": ("net._target_",),
    "metric.code": ("metric",),
    "task.code": (),
    "protocol.code": (),
}


@dataclass
class Row:
    """One method and variant on one data set. Validation rows choose a setting in each split."""

    chosen_by: ClassVar[str] = "validation"  # as `table.csv` says it
    task: str
    data: str
    method: str
    metric: Metric
    variant: str  # "net.latent=2", or "" where nothing else differs
    tuning: list[str]
    fixed: dict[str, Any]  # the settings that all its trials share by definition
    trials: list[Record] = field(default_factory=list)  # every candidate, of any status
    chosen: dict[SplitKey, Record] = field(default_factory=dict)  # the winner on validation, or the ensemble
    refits: dict[str, Record] = field(default_factory=dict)  # by the id of the trial refitted
    ensembles: list[Record] = field(default_factory=list)
    ablated: list[str] = field(default_factory=list)  # keys that set it apart from its method's other rows

    @property
    def records(self) -> list[Record]:
        return [*self.trials, *self.refits.values(), *self.ensembles]

    @property
    def tuned(self) -> list[str]:
        """The keys that validation rows choose."""
        return self.tuning

    @property
    def chooses_epoch(self) -> bool:
        return self.validated and not self.fixed.get("last_epoch")

    @property
    def validated(self) -> bool:
        """Whether its results have a score on validation rows."""
        return any(record.val_error is not None for record in self.chosen.values())

    @property
    def rule(self) -> str:
        """How its results were chosen, as a sentence."""
        if self.chosen and not self.validated:
            return "Nothing was chosen: with no validation score, each method keeps its last epoch."
        what = "epoch and setting were" if self.chooses_epoch else "setting was"
        return f"Each split's {what} chosen on validation rows."

    @property
    def finished(self) -> dict[SplitKey, list[Record]]:
        """The candidates that have a result."""
        found = defaultdict(list)
        for record in sorted(self.trials, key=lambda r: label(r.settings)):
            if record.status == "ok":
                found[record.seed, record.fold].append(record)
        return dict(found)

    @property
    def scored(self) -> dict[SplitKey, Record]:
        """The record whose test error counts in each split: the winner or, with `refit`, its refit."""
        if not self.fixed.get("refit"):
            return self.chosen
        refits = {split: self.refits.get(winner.id) for split, winner in self.chosen.items()}
        return {split: refit for split, refit in refits.items() if refit and refit.status == "ok"}

    @property
    def errors(self) -> dict[SplitKey, float]:
        return {split: r.test_error for split, r in self.scored.items() if r.test_error is not None}

    @property
    def previewed(self) -> Record | None:
        """The first of the scored trials that has a preview."""
        return next((record for record in self.scored.values() if record.preview), None)

    def count(self, status: str) -> int:
        return sum(record.status == status for record in self.records)

    def setting(self, record: Record) -> str:
        """A trial's place on the tuning axes that were searched, or on the method's own if none was."""
        if record.members:
            return f"pool of {len(record.members)}"
        return label({key: record.settings[key] for key in self.tuning if key in record.settings})

    def usual_settings(self) -> tuple[list[str], float]:
        """The settings that were chosen most often, and the share of splits that chose each."""
        counts = Counter(sorted(self.setting(record) for record in self.chosen.values()))
        most = max(counts.values(), default=0)
        return [setting for setting, n in counts.items() if n == most], most / (counts.total() or 1)

    def usual_setting(self) -> tuple[str, float]:
        """The first of them."""
        settings, share = self.usual_settings()
        return "".join(settings[:1]), share

    def choices(self) -> Iterator[tuple[SplitKey, Record]]:
        for split, candidates in self.finished.items():
            yield split, min(candidates, key=preference)

    def spare_weights(self) -> Iterator[Record]:
        """The records whose weights need not be kept."""
        winners = {record.id for record in self.chosen.values()}
        for record in self.records:
            beaten = record.status != "failed" and (record.parent or record.id) not in winners
            if beaten and record.config.weights == "chosen":
                yield record

    def needed_weights(self) -> Iterator[Record]:
        """Of the trials of one stack, those that may be needed when more trials have finished."""
        spare = {record.id for record in self.spare_weights() if not record.parent}
        return (r for r in self.records if r.id not in spare and r.config.weights != "none")


class EnsembleRow(Row):
    """Nothing is chosen: all settings of a split act as one model, which is a trial of its own."""

    chosen_by = "pool"

    @property
    def rule(self) -> str:
        return "Nothing was chosen: each method pools its settings, as they were after the last epoch."

    @property
    def chooses_epoch(self) -> bool:
        return False

    @property
    def tuned(self) -> list[str]:
        return []

    def choices(self) -> Iterator[tuple[SplitKey, Record]]:
        """An ensemble counts only while it holds all the finished trials of its split."""
        ensembles = {frozenset(found.members): found for found in self.ensembles if found.status == "ok"}
        for split, candidates in self.finished.items():
            if len(candidates) == 1:
                yield split, candidates[0]
            elif ensemble := ensembles.get(frozenset(record.id for record in candidates)):
                yield split, ensemble

    def spare_weights(self) -> Iterator[Record]:
        """A wider grid will make its ensemble from the same members."""
        return (record for record in self.records if record.config.weights == "none")

    def needed_weights(self) -> Iterator[Record]:
        return iter(self.records)


def row_type(config: Config) -> type[Row]:
    return EnsembleRow if config.selection == "pool" else Row


def label(settings: Mapping[str, Any]) -> str:
    return " ".join(f"{key}={text(value)}" for key, value in sorted(settings.items()))


def preference(record: Record) -> tuple[Any, ...]:
    """Sorts finished candidates, best first. No test figure enters."""
    return record.metric.sign * (record.val_error or 0.0), record.val_loss or 0.0, label(record.settings)


def select(records: Iterable[Record]) -> list[Row]:
    """Group records into rows, and choose a setting for each seed and fold."""
    records = list(records)
    tuning: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    ablated: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for r in records:
        tuning[r.task, r.data, r.method].update(r.tuning)
        ablated[r.task, r.data, r.method].update(r.ablated)

    rows: dict[tuple[str, ...], Row] = {}
    for r in records:
        axes = tuning[r.task, r.data, r.method] - ablated[r.task, r.data, r.method]
        fixed = {key: value for key, value in r.settings.items() if key not in axes}
        fixed |= {DIGEST: r.dataset.digest} | r.codes
        key = (r.task, r.data, r.method, json.dumps(fixed, sort_keys=True))
        row = rows.setdefault(
            key, row_type(r.config)(r.task, r.data, r.method, r.metric, "", sorted(axes), fixed)
        )
        if r.parent:
            row.refits[r.parent] = r
        else:
            (row.ensembles if r.members else row.trials).append(r)

    _name_variants(list(rows.values()))
    for row in rows.values():
        row.ablated = sorted(ablated[row.task, row.data, row.method])
        row.chosen = dict(sorted(row.choices(), key=lambda item: (item[0][0], item[0][1] or 0)))
    return sorted(rows.values(), key=lambda row: (row.task, row.data, row.method, row.variant))


def edited(rows: Iterable[Row]) -> bool:
    """Whether a data set's content differs between rows where no setting, such as an encoding, says why."""
    seen: dict[tuple[str, str], set[tuple[tuple[str, str], ...]]] = defaultdict(set)
    for row in (row for row in rows if row.fixed[DIGEST]):
        seen[row.task, row.data].add(
            tuple(
                (key, text(value))
                for key, value in row.fixed.items()
                if key.startswith("data.") and key not in SAME_CONTENT
            )
        )
    pairs = (pair for versions in seen.values() for pair in combinations(map(dict, versions), 2))
    return any({key for key in a.keys() & b.keys() if a[key] != b[key]} == {DIGEST} for a, b in pairs)


def in_several_versions(rows: list[Row], code: str = CODE) -> list[Row]:
    """The rows whose method, network or metric has more than one version among `rows`, on any data sets."""

    def program(row: Row) -> tuple[str, ...]:
        settings = row.records[0].settings | {"method": row.method}
        return row.task, *(text(settings.get(key)) for key in PROGRAMS[code])

    versions: dict[tuple[str, ...], set[str]] = defaultdict(set)
    rows = [row for row in rows if code in row.fixed]
    for row in rows:
        versions[program(row)].add(row.fixed[code])
    return [row for row in rows if len(versions[program(row)]) > 1]


def _name_variants(rows: list[Row]) -> None:
    """Name a row by the keys that differ within a data set, in the same way on every data set."""

    def owner(row: Row, key: str) -> str:
        return row.method if key.startswith("model.") else ""

    values: dict[tuple[str, str, str, str], set[str]] = defaultdict(set)
    keys: dict[tuple[str, str, str], list[set[str]]] = defaultdict(list)
    sets: dict[tuple[str, str], list[Row]] = defaultdict(list)
    for row in rows:
        keys[row.task, row.data, row.method].append(set(row.fixed))
        sets[row.task, row.data].append(row)
        for key, value in row.fixed.items():
            values[row.task, row.data, owner(row, key), key].add(text(value))
    telling = {(task, who, key) for (task, _, who, key), seen in values.items() if len(seen) > 1}
    telling |= {(task, "", key) for (task, _), same in sets.items() for key in _left_at_default(same)}
    if not edited(rows):
        telling = {found for found in telling if found[2] != DIGEST}
    versioned = {(id(row), code) for code in PROGRAMS for row in in_several_versions(rows, code)}

    def is_named(row: Row, key: str) -> bool:
        if key in PROGRAMS:
            return (id(row), key) in versioned
        shared = all(key in own for own in keys[row.task, row.data, row.method])
        return (
            not shared or (row.task, owner(row, key), key) in telling or (key, row.fixed[key]) == ALWAYS_NAMED
        )

    for row in rows:
        row.variant = label({key: value for key, value in row.fixed.items() if is_named(row, key)})


def _left_at_default(rows: list[Row]) -> Iterator[str]:
    """The keys that only some of the rows have, because a setting at its default is not recorded."""
    settings = [row.records[0].settings for row in rows]
    networks = [own for own in settings if "optimizer.name" in own]
    for key in {
        key for own in settings for key in own if not under(key, ("model", *Config.names(Role.ALWAYS)))
    }:
        peers = networks if under(key, Config.names(Role.NETWORK)) else settings
        if not all(key in own for own in peers):
            yield key
