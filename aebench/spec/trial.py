"""A trial: one config on one data set, with one seed and fold."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

from aebench.spec.config import Config
from aebench.spec.flat import Flat, digest, flatten
from aebench.spec.metric import Metric


@dataclass(frozen=True)
class DataFacts:
    """What planning saw of the data, and the sizes of one split's parts."""

    digest: str = ""
    kind: str = "table"
    shape: tuple[int, ...] = ()
    rows: int = 0
    features: int = 0
    notes: tuple[str, ...] = ()
    train: int = 0
    val: int = 0
    test: int = 0
    redrawn: bool | None = None  # whether each seed draws other test rows; None in record format 1
    test_groups: tuple[int, ...] | None = None  # the test rows of each group, where there are few groups
    pretraining: int | None = None  # the rows that are pre-trained on, where they are not the training rows
    log_values: int | None = None  # in a log, whose windows overlap and are not copied

    @property
    def values(self) -> int:
        """How many numbers are held in memory."""
        return self.log_values or self.rows * self.features


class Choice(NamedTuple):
    """What a refit takes over from the trial that it trains again."""

    epoch: int | None
    val_error: float | None
    val_loss: float | None


@dataclass(frozen=True, kw_only=True)
class Trial:
    config: Config
    scoring: tuple[Metric, ...]  # the one that is selected on, then the further ones
    id: str = ""
    data: str = ""  # "ucr/CBF"
    seed: int = 0
    fold: int | None = None
    dataset: DataFacts = DataFacts()
    tuning: tuple[str, ...] = ()  # the keys of `settings` that selection ranges over
    ablated: tuple[str, ...] = ()  # the keys whose values each make a row, even if they are in a grid
    network: str = field(default="", compare=False)  # the name of its file in `net/`
    fingerprint: str = ""  # of the code that its result depends on
    command: str = ""
    attempt: str = ""  # set by retrain=all, so that no earlier record can stand in for this trial
    parent: str | None = None  # on a refit: the id of the chosen trial
    choice: Choice | None = None
    # On a pool: the id of each trial in it, with the settings that set it apart, which `config` lacks.
    members: Mapping[str, Flat] = field(default_factory=dict)

    @property
    def task(self) -> str:
        return self.config.task

    @property
    def method(self) -> str:
        return self.config.model.name

    @property
    def metric(self) -> Metric:
        return self.scoring[0]

    @property
    def settings(self) -> Flat:
        return self.config.settings

    @property
    def is_stressed(self) -> bool:
        """Whether it is tested on corrupted rows. Where winners are refitted, only the refits are."""
        return bool(self.config.robustness) and (self.parent is not None or not self.config.refit)

    @property
    def codes(self) -> dict[str, str]:
        """The version of its method under "code", and of a user's network and metric under their own keys."""
        method, *others = self.fingerprint.split(" ")
        if (target := str(self.config.model.target)).startswith("aebench."):  # ours share version numbers
            method = f"{target.rpartition('.')[2]}-{method}"
        return {"code": method, **dict(other.split("=") for other in others)}

    @property
    def setting_id(self) -> str:
        """Shared by the trials that differ only in seed and fold."""
        return digest(self.task, self.data, self.dataset.digest, self.method, self.settings)

    def plan(self) -> dict[str, Any]:
        """The fields of `Trial`, also when this is a record."""
        return {own.name: getattr(self, own.name) for own in fields(Trial)}

    def member_trials(self) -> list["Trial"]:
        return [
            replace(self, id=member, config=self.config.changed(settings), members={})
            for member, settings in self.members.items()
        ]

    def stored(self) -> dict[str, Any]:
        """As JSON holds it."""
        plain = ("task", "data", "method", "seed", "fold", "settings", "tuning", "parent", "choice")
        return {
            "trial": self.id,
            **{name: getattr(self, name) for name in (*plain, "fingerprint", "command")},
            **{
                name: own
                for name in ("members", "ablated", "network", "attempt")
                if (own := getattr(self, name))
            },
            "scoring": [metric.flat() for metric in self.scoring],
            "dataset": vars(self.dataset),
            "config": self.config.tree | {"seed": self.seed, "fold": self.fold},
        }

    @classmethod
    def from_stored(cls, stored: Mapping[str, Any], **result: Any) -> Self:
        config = {key: value for key, value in stored["config"].items() if key not in ("seed", "fold")}
        described = json.dumps([config, stored["settings"], stored["task"], stored["method"]])
        facts: dict[str, Any] = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in stored["dataset"].items()
        }
        return cls(
            config=_config(described),
            scoring=_scoring(json.dumps(stored["scoring"])),
            id=stored["trial"],
            dataset=DataFacts(**facts),
            tuning=tuple(stored["tuning"]),
            ablated=tuple(stored.get("ablated", ())),
            network=stored.get("network", ""),
            attempt=stored.get("attempt", ""),
            members=stored.get("members", {}),
            choice=stored["choice"] and Choice(*stored["choice"]),
            **{name: stored[name] for name in ("data", "seed", "fold", "fingerprint", "command", "parent")},
            **result,
        )


@lru_cache(maxsize=4096)  # seeds and folds share one
def _config(described: str) -> Config:
    config, settings, task, method = json.loads(described)
    flat = flatten(config)  # which keeps 1.0 apart from 1
    flat |= {key: value for key, value in settings.items() if key not in flat or flat[key] != value}
    return Config.parse(flat | {"task": task, "model.name": method})


@lru_cache(maxsize=64)
def _scoring(described: str) -> tuple[Metric, ...]:
    return tuple(map(Metric.parse, json.loads(described)))
