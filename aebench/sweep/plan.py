"""From a sweep's points to its trials."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from aebench.datamodules import catalog
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.splits import sampling
from aebench.errors import UserError, unknown
from aebench.metrics.catalog import NEED_LABELS
from aebench.spec.config import Config
from aebench.spec.fields import Role
from aebench.spec.flat import Flat, as_list, canonical, digest, text, under
from aebench.spec.trial import DataFacts, Trial
from aebench.sweep.fingerprint import PROTOCOL, fingerprint, forget_if_edited
from aebench.sweep.naming import Source, distinct_name, stored_sources
from aebench.sweep.overrides import Expander, Point, interpolates, refuse_beyond, resolve
from aebench.sweep.resolution import Place, metrics_of, typed_config
from aebench.sweep.search import searchable, settings_to_try
from aebench.sweep.transfer import Origin, Origins
from aebench.tasks.base import task_named

SPLIT_KEYS = ("data.val_fraction", "group_twins", "seed", "fold", "refit")
UNTUNABLE = (*Config.names(Role.PROBLEM), *SPLIT_KEYS, "metric", "threshold")
BUDGETS = {"trainer.max_epochs": "trainer.max_steps", "pretrain.epochs": "pretrain.max_steps"}
MODEL_KEYS = ("model", "net", "optimizer", "pretrain", "trainer")  # no split depends on these


class Draft(NamedTuple):
    """A trial that still lacks its data, with the seeds and folds to repeat it for."""

    trial: Trial
    seeds: list[int]
    folds: list[int | None]


class Planner:
    def __init__(
        self, expander: Expander, most: int, command: str = "", earlier: Collection[Trial] = ()
    ) -> None:
        """`earlier` are the study's trials so far, whose names and ids are kept."""
        self.most, self.command = most, command
        self.descriptions: dict[str, str] = {}  # of each data set that was read
        self._stored = stored_sources(earlier)
        self._usual = {(t.method, t.config.model.target) for t in earlier if not t.config.model.other_class}
        self._earlier = earlier
        self._origins = Origins()
        self._codes: dict[str, str] = {}
        self._metrics = cache(partial(metrics_of, expander))

    def trials(self, points: Iterable[Point]) -> list[Trial]:
        """Every setting is checked before any data is read, and all faulty data sets are named together."""
        drafts: dict[str, list[Draft]] = {}
        count, tuned, ablated, known = 0, set[str](), set[str](), set[str]()
        classes: dict[tuple[str, str, str | None], object] = {}
        for point in points:
            tuned.update(as_list(point.config["tune"]))
            ablated.update(map(str, as_list(point.config["ablate"])))
            known.update(point.config)
            for draft in self._drafts(point):
                count += len(draft.seeds) * len(draft.folds)
                refuse_beyond(count, self.most)
                model = draft.trial.config.model
                if (
                    classes.setdefault((draft.trial.task, model.name, model.other_class), model.target)
                    != model.target
                ):
                    raise UserError(f"Two classes are both named {model.name}. Give each its own model.name.")
                drafts.setdefault(digest(draft.trial.config.data.source), []).append(draft)
        for key in tuned - known:
            raise unknown("key in tune", key, known)
        self._check_ablation(ablated, tuned, known, [d.trial for same in drafts.values() for d in same])

        found, faults = [], []
        for same_data in drafts.values():
            try:
                found.append(list(self._on_data(same_data)))
            except UserError as error:
                faults.append(str(error))
        if faults:
            raise UserError("\n".join(dict.fromkeys(faults)))
        return list({trial.id: trial for trial in self._identified(found)}.values())

    def _check_ablation(self, keys: set[str], tuned: set[str], known: set[str], trials: list[Trial]) -> None:
        configs = {id(trial.config): trial.config for trial in (*trials, *self._earlier) if keys}.values()
        for key in sorted(keys):
            if key not in known:
                raise unknown("key in ablate", key, known)
            if key in tuned:
                raise UserError(
                    f"{key} is in both tune and ablate. Its values are either chosen or compared."
                )
            if under(key, (*UNTUNABLE, *Config.names(Role.RUN_ONLY))):
                raise UserError(f"{key} cannot be ablated: only a setting of the method or its training can.")
            if len({text(flat[key]) for config in configs if key in (flat := config.flat())}) < 2:
                raise UserError(f"ablate names {key}, which has only one value. Give it several: {key}=0,1.")

    def _drafts(self, point: Point) -> Iterator[Draft]:
        seeds = [Place.parse({"seed": canonical(seed)}).seed for seed in point.seeds]
        named = [Place.parse({"fold": canonical(fold)}).fold for fold in point.folds]
        axes = {*searchable(point.config), *Config.names(Role.PER_MEMBER), *as_list(point.config["tune"])}
        for key in (key for key in axes if under(key, UNTUNABLE)):
            raise UserError(f"{key} cannot be tuned: it changes which rows are used, or how they are scored.")
        ablated = set(map(str, as_list(point.config["ablate"])))
        # A task or preset may have a budget in steps, which must not outweigh the epochs that are asked for.
        in_epochs = {
            steps: None
            for epochs, steps in BUDGETS.items()
            if epochs in point.pinned and steps not in point.pinned and steps in point.config
        }
        settings = settings_to_try(point.config, point.pinned, self.most)
        if settings != [{}]:
            config = typed_config(resolve(point.config | settings[0] | {"seed": seeds[0]}), point.defaults)
            settings = settings if task_named(config.task).searches(config) else [{}]
        for setting in settings:
            raw = point.config | setting | in_epochs
            # An interpolation may mention the seed.
            for own in [[seed] for seed in seeds] if interpolates(raw) else [seeds]:
                trial = self._trial(resolve(raw | {"seed": own[0]}), point.defaults, axes - ablated)
                own_keys = ablated & trial.config.flat().keys() if ablated else ()
                trial = replace(trial, ablated=tuple(sorted(own_keys)), network=point.network)
                every_fold = named == [None] and trial.config.folds
                refuse_beyond(every_fold or 1, self.most)
                yield Draft(trial, own, list(range(every_fold)) if every_fold else named)

    def _trial(self, flat: Flat, defaults: Flat, axes: set[str]) -> Trial:
        target = flat.get("model._target_")
        if (
            target != defaults.get("model._target_", target)
            and (flat["model.name"], target) not in self._usual
        ):
            flat = flat | {"model.class": target}
        config = self._origins.resolved(typed_config(flat, defaults))
        task_named(config.task).check_search(config, axes)
        scoring = self._metrics(config.task, (config.metric, *as_list(flat["metrics"])))
        return Trial(
            config=config,
            scoring=scoring,
            tuning=tuple(sorted(axes & config.settings.keys())),
            fingerprint=fingerprint(config, scoring[0], self._codes),
            command=self.command,
        )

    def _on_data(self, drafts: list[Draft]) -> Iterator[Trial]:
        data = drafts[0].trial.config.data
        if data.target:
            forget_if_edited(data.target)
        dataset = catalog.load(data.source, afresh=bool(data.target))
        facts: dict[str, DataFacts] = {}
        for trial, seeds, folds in drafts:
            config = trial.config
            if (version := task_named(trial.task).protocol_version(dataset, config)) > 1:
                trial = replace(trial, fingerprint=f"{trial.fingerprint}{PROTOCOL}{version}")
            rule = {key: value for key, value in config.settings.items() if not under(key, MODEL_KEYS)}
            for seed, fold in product(seeds, folds):
                if (
                    key := digest(trial.task, [m.name for m in trial.scoring], rule, seed, fold)
                ) not in facts:
                    facts[key] = _facts(trial, dataset, seed, fold, self._origins.of(config))
                yield replace(trial, data=dataset.name, seed=seed, fold=fold, dataset=facts[key])
        notes = dict.fromkeys(note for found in facts.values() for note in found.notes)
        self.descriptions[dataset.digest] = replace(dataset, notes=tuple(notes)).describe()

    def _identified(self, by_data: list[list[Trial]]) -> Iterator[Trial]:
        """With their data's final name, and their ids."""
        sources = [Source.of(first.data, first.config.data, first.dataset.digest) for first, *_ in by_data]
        for source, trials in zip(sources, by_data, strict=True):
            named = trials[0].config.data.name is not None  # then it is the study's set of that name
            name = distinct_name(
                source, sources, {s for s in self._stored if not named or s.name != source.name}
            )
            self.descriptions[source.digest] = self.descriptions[source.digest].replace(
                f"{source.name}:", f"{name}:", 1
            )
            settings: dict[int, str] = {}
            for trial in (replace(trial, data=name) for trial in trials):
                if id(trial.config) not in settings:  # seeds and folds share their config
                    settings[id(trial.config)] = trial.setting_id
                yield replace(trial, id=digest(settings[id(trial.config)], trial.seed, trial.fold))


def _facts(trial: Trial, dataset: Dataset, seed: int, fold: int | None, origin: Origin | None) -> DataFacts:
    task = task_named(trial.task)
    task.check(dataset, trial.config)
    for metric in trial.scoring:
        if metric.name in NEED_LABELS and len(dataset.classes) < 2:
            raise UserError(
                f"{metric.name} needs classes, and {dataset.name} has none. For a file, set data.label."
            )
    parts = task.split(dataset, trial.config, seed, fold)
    return DataFacts(
        digest=dataset.digest,
        kind=dataset.kind,
        shape=dataset.shape,
        rows=len(dataset.x),
        features=dataset.x.shape[1],
        notes=(
            *dataset.notes,
            *task.warnings(dataset, trial.metric),
            *task.notes(dataset, trial.config, parts),
            *(origin.warnings(dataset, parts.test) if origin else ()),
        ),
        train=len(parts.train),
        val=len(parts.val),
        test=len(parts.test),
        pretraining=None if parts.pretraining is None else len(parts.pretraining),
        log_values=dataset.log.values.size if dataset.log else None,
        **sampling(dataset, parts.test, trial.config.folds),
    )
