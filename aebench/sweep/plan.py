"""From a sweep's points to its trials, each a record whose status is "planned"."""

import hashlib
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from aebench.datamodules import catalog
from aebench.datamodules.splits import sampling, split
from aebench.errors import UserError, one_of, unknown
from aebench.results.records import Record
from aebench.results.selection import select
from aebench.sweep import rules
from aebench.sweep.config import (
    LEARNING_RATES,
    NETWORK_KEYS,
    OTHER_KEYS,
    PLANNING_KEYS,
    RUN_KEYS,
    Flat,
    as_list,
    canonical,
    nest,
    under,
)
from aebench.sweep.fingerprint import fingerprint
from aebench.sweep.overrides import Point, interpolates, refuse_beyond, resolve

SPLIT_KEYS = ("folds", "data.val_fraction", "data.train_size")


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


class Planner:
    def __init__(self, most: int, command: str = "") -> None:
        self.most, self.command = most, command
        self.descriptions: dict[str, str] = {}  # of each data set that was read

    def trials(self, points: Iterable[Point]) -> list[Record]:
        """Every setting is checked before any data is read, and all faulty data sets are named together."""
        drafts: dict[str, list[tuple[Record, list[int], list[int | None]]]] = {}
        count, tuned, known = 0, set[str](), set[str]()
        targets: dict[str, str] = {}
        for point in points:
            for config, seeds, folds in self._configs(point):
                count += len(seeds) * len(folds)
                refuse_beyond(count, self.most)
                tuned.update(as_list(config["tune"]))
                known.update(config)
                draft = self._draft(config)
                if targets.setdefault(draft.method, config["model._target_"]) != config["model._target_"]:
                    raise UserError(
                        f"Two classes are both named {draft.method}. Give each its own model.name."
                    )
                options = {k: v for k, v in draft.config["data"].items() if k not in catalog.NOT_FOR_READERS}
                drafts.setdefault(digest(options), []).append((draft, seeds, folds))
        for key in tuned - known:
            raise unknown("key in tune", key, known)

        trials: dict[str, Record] = {}
        faults = []
        for same_data in drafts.values():
            try:
                trials |= {trial.trial: trial for trial in self._on_data(same_data)}
            except UserError as error:
                faults.append(str(error))
        if faults:
            raise UserError("\n".join(dict.fromkeys(faults)))
        return list(trials.values())

    def _configs(self, point: Point) -> Iterator[tuple[Flat, list[int], list[int | None]]]:
        """Expand the method's grid, except along the axes that an override pins."""
        base = point.config
        search = base["search"]
        rules.check({"search": search}, {})
        grid = {key: values for key, values in _grid(base, search).items() if key not in point.pinned}
        refuse_beyond(math.prod(map(len, grid.values())), self.most)
        seeds = [canonical(seed) for seed in point.seeds]
        named_folds = [canonical(fold) for fold in point.folds]
        for key, values in (("seed", seeds), ("fold", named_folds)):
            for value in values:
                rules.RULES[key](key, value)
        for place in product(*grid.values()):
            raw = base | dict(zip(grid, place, strict=True))
            # An interpolation may mention the seed.
            for own in [[seed] for seed in seeds] if interpolates(raw) else [seeds]:
                config = {key: canonical(value) for key, value in resolve(raw | {"seed": own[0]}).items()}
                if config["trainer.precision"] in (32, 64):
                    config["trainer.precision"] = f"{config['trainer.precision']}-true"
                rules.check(config, point.defaults)
                every_fold = named_folds == [None] and config["folds"]
                refuse_beyond(config["folds"] if every_fold else 1, self.most)
                yield config, own, list(range(config["folds"])) if every_fold else named_folds

    def _draft(self, config: Flat) -> Record:
        """A trial that still lacks its data, seed and fold."""
        task, method = config["task"], config["model.name"]
        if task not in config.get("model.tasks", [task]):
            raise UserError(f"model={method} needs task={config['model.tasks'][0]}.")
        if "model._target_" not in config:
            raise UserError(f"The config of model={method} needs a _target_, such as my_file.MyMethod.")
        if config["net.decoder"] is None:
            config["net.decoder"] = config["net.encoder"][::-1]
        uses = tuple(config.get("model.uses", NETWORK_KEYS))
        kept = {
            key: value
            for key, value in config.items()
            if not under(key, RUN_KEYS + PLANNING_KEYS) and (under(key, uses) or not under(key, NETWORK_KEYS))
        }
        settings = {key: value for key, value in kept.items() if key not in OTHER_KEYS}
        axes = {*_grid(config, "quick"), *_grid(config, "full"), *LEARNING_RATES, *as_list(config["tune"])}
        for key in axes & {*SPLIT_KEYS, "seed", "fold", "refit"}:
            raise UserError(f"{key} cannot be tuned: it changes which rows are used.")
        return Record(
            trial="",
            task=task,
            data="",
            method=method,
            seed=0,
            fold=None,
            status="planned",
            settings=settings,
            tuning=sorted(axes & set(settings)),
            config=nest(kept) | {"weights": config["weights"]},
            fingerprint=fingerprint(config["model._target_"]),
            command=self.command,
        )

    def _on_data(self, drafts: list[tuple[Record, list[int], list[int | None]]]) -> Iterator[Record]:
        dataset = catalog.load(drafts[0][0].config["data"])
        self.descriptions[dataset.digest] = dataset.describe()
        info = {"digest": dataset.digest, "kind": dataset.kind, "shape": list(dataset.shape)}
        facts = info | {"rows": len(dataset.x), "features": dataset.x.shape[1], "notes": list(dataset.notes)}
        sizes: dict[tuple[Any, ...], dict[str, Any]] = {}
        for draft, seeds, folds in drafts:
            if draft.task == "classification" and (dataset.y is None or len(dataset.classes) < 2):
                raise UserError(f"{dataset.name} has no classes to tell apart. For a file, set data.label.")
            rule = {key.removeprefix("data."): draft.settings[key] for key in SPLIT_KEYS}
            setting = digest(draft.task, dataset.name, dataset.digest, draft.method, draft.settings)
            for seed, fold in product(seeds, folds):
                if (key := (seed, fold, *map(str, rule.values()))) not in sizes:
                    parts = vars(split(dataset, seed=seed, fold=fold, **rule))
                    sizes[key] = facts | {part: len(rows) for part, rows in parts.items()}
                    sizes[key] |= sampling(dataset, parts["test"], rule["folds"])
                where = {"seed": seed, "fold": fold}
                yield replace(
                    draft,
                    trial=digest(setting, seed, fold),
                    data=dataset.name,
                    seed=seed,
                    fold=fold,
                    dataset=sizes[key],
                    config=draft.config | where,
                )


def refits(planned: list[Record], records: Iterable[Record]) -> list[Record]:
    """For each split of a planned row with `refit`: its winner again, on training plus validation rows."""
    by_id = {trial.trial: trial for trial in planned if trial.settings["refit"]}
    trials = []
    for row in select(records) if by_id else []:
        asked = {(r.seed, r.fold): by_id[r.trial] for r in row.trials if r.trial in by_id}
        for where in asked.keys() & row.chosen.keys():
            winner, own = row.chosen[where], asked[where]
            rows = winner.dataset["train"] + winner.dataset["val"]
            # The winner may come from an earlier command, whose data lay somewhere else.
            current = {key: own.config[key] for key in ("weights", "track_test")}
            data = winner.config["data"] | {
                k: v for k, v in own.config["data"].items() if f"data.{k}" in OTHER_KEYS
            }
            trials.append(
                replace(
                    winner,
                    trial=digest("refit", winner.trial, winner.best_epoch),
                    parent=winner.trial,
                    status="planned",
                    test_error=None,
                    curves={},
                    metrics={},
                    dataset=winner.dataset | {"train": rows},
                    config=winner.config | current | {"data": data},
                    fingerprint=own.fingerprint,
                )
            )
    return sorted(trials, key=lambda trial: trial.trial)


def _grid(config: Flat, search: str) -> dict[str, list[Any]]:
    """The method's grid for this task, or else its general one. A bare name is a setting of its own."""
    for prefix in (f"model.grid.{config['task']}.{search}.", f"model.grid.{search}."):
        axes = {key.removeprefix(prefix): values for key, values in config.items() if key.startswith(prefix)}
        if axes:
            axes = {key if "." in key else f"model.{key}": as_list(values) for key, values in axes.items()}
            return {
                one_of(f"key in the grid of {config['model.name']}", k, config): v for k, v in axes.items()
            }
    return {}
