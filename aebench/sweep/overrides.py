"""From Hydra overrides to flat configs, one for each point of a sweep."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import OmegaConfBaseException

from aebench.errors import UserError, one_of, unknown
from aebench.metrics.catalog import OF_CODES
from aebench.spec.flat import Flat, as_list, flatten, nest, under
from aebench.sweep import quoting
from aebench.sweep.namesakes import prefer_users_namesakes

LONGEST_AXIS = 1_000_000
GROUPS = ("model", "data", "net", "task", "preset", "experiment")  # a user's further groups are appended
OWN_DATA = {"data.batch_size": 32, "data.val_fraction": None, "data.train_size": None, "data.scaling": "auto"}


@dataclass(frozen=True)
class Axis:
    key: str
    values: list[Any]
    group: bool  # it chooses a config file
    adds: bool  # written with +, so the key need not exist
    optional: bool = False  # no method need have it


@dataclass(frozen=True)
class Point:
    config: Flat
    defaults: Flat  # before any value was overridden
    pinned: frozenset[str]  # the keys that an override sets
    seeds: list[Any]
    folds: list[Any]

    @property
    def judges_pooled_features(self) -> bool:
        metrics = [self.config["metric"], *as_list(self.config["metrics"])]
        return self.config.get("net.form") == "pyramid" and any(name in OF_CODES for name in metrics)

    network: str = ""  # the name of its file in `net/`


class Expander:
    """Composes once for each choice of config groups, and applies values to plain copies of that."""

    def __init__(self, loader: ConfigLoader, config_name: str) -> None:
        prefer_users_namesakes(loader)
        self.loader, self.config_name = loader, config_name
        self.parser = OverridesParser.create(config_loader=loader)
        self._composed: dict[tuple[str, ...], Flat] = {}
        self._networks: dict[tuple[str, ...], str] = {}

    def parse(self, overrides: Sequence[str]) -> dict[str, Axis]:
        """By key. The last override of a key holds."""
        return {axis.key: axis for axis in map(self._axis, self.read(map(self.as_typed, overrides)))}

    def as_typed(self, override: str) -> str:
        return quoting.as_typed(override, self.parser, bool(self._options(override.partition("=")[0])))

    def read(self, overrides: Iterable[str]) -> list[Override]:
        try:
            return self.parser.parse_overrides(list(overrides))
        except OverrideParseException as error:
            reason = str(error).splitlines()[0]
            raise UserError(
                f"Cannot read the override {error.override}: {reason}. Write key=value, and put text with "
                "commas in inner quotes: key=\"'a, b'\"."
            ) from None

    def _options(self, key: str) -> list[str]:
        """The files of a config group; none for any other key. A metric is a name, which may have a file."""
        is_group = re.fullmatch(r"\+*\w[\w/-]*", key) and key.lstrip("+") != "metric"
        return self.loader.get_group_options(key.lstrip("+")) if is_group else []

    def _axis(self, override: Override) -> Axis:
        key = override.key_or_group
        if override.is_delete() or override.is_interval_sweep():
            raise UserError(f"{override.input_line}: give a value, a list of values or a range().")
        values = [override.value()]
        if override.is_sweep_override():
            found = islice(override.sweep_iterator(), LONGEST_AXIS + 1)
            values = [Override._convert_value(value) for value in found]
        if not 0 < len(values) <= LONGEST_AXIS:
            raise UserError(f"{override.input_line} must give from 1 to {LONGEST_AXIS:,} values.")
        options = self._options(key)
        if options:
            values = [one_of(key, str(value), options) for value in values if value is not None] or [None]
        return Axis(key, values, bool(options), override.is_add() or override.is_force_add())

    def compose(self, choices: Mapping[str, Any]) -> Flat:
        overrides = tuple(group_overrides(choices))
        if overrides not in self._composed:
            config = self.load(choices)
            self._networks[overrides] = config.hydra.runtime.choices.get("net") or ""
            with open_dict(config):
                del config["hydra"]
            tree: Any = OmegaConf.to_container(config)
            flat = {"model.name": choices.get("model")} | flatten(tree)
            if "data._target_" in flat:  # a user's file need not repeat our keys
                ours = {"data.name": choices.get("data") or "data"} | OWN_DATA
                flat = ours | flat | {"data.family": "own"}
            self._composed[overrides] = {"net.project": 0} | flat
        return self._composed[overrides]

    def load(self, choices: Mapping[str, Any]) -> DictConfig:
        """As Hydra composes it, with Hydra's own settings."""
        try:
            return self.loader.load_configuration(
                self.config_name, group_overrides(choices), RunMode.MULTIRUN
            )
        except Exception as error:  # Hydra, OmegaConf and PyYAML each have their own for a faulty file
            named = " ".join(f"{key}={value}" for key, value in choices.items())
            raise UserError(f"Cannot compose the config for {named}: {error}") from None

    def blocks(self, typed: dict[str, Axis], written: Iterable[Sequence[str]]) -> list[dict[str, Axis]]:
        """Each block of an experiment, with the command line's overrides laid over it."""
        blocks = []
        for overrides in written:
            block = self.parse([str(override) for override in overrides])
            for key, axis in block.items():
                if key.startswith(("hydra.", "hydra/")):
                    raise UserError(f"{key} holds for the whole command. Set it outside the blocks.")
                if key.partition(".")[0] in typed:  # the command line has replaced its group
                    block[key] = replace(axis, optional=True)
            if "data" in typed and typed["data"] != block.get("data", typed["data"]):
                block.pop("data.name", None)
            blocks.append(block | typed)
        return blocks or [typed]

    def points(self, blocks: list[dict[str, Axis]], most: int) -> Iterator[Point]:
        """Random convolutions describe a series well, so pooled features are never judged without them."""
        pooled = False
        for point in self._points(blocks, most):
            pooled |= point.judges_pooled_features
            yield point
        if pooled:
            untrained = {"model": Axis("model", ["untrained"], group=True, adds=False)}
            rest = [{k: axis for k, axis in block.items() if not under(k, ("model",))} for block in blocks]
            added = self._points([block | untrained for block in rest], most)
            yield from (point for point in added if point.judges_pooled_features)

    def _points(self, blocks: list[dict[str, Axis]], most: int) -> Iterator[Point]:
        """A key is swept only over the configs that have it; one that none has is an error."""
        bases = [
            (block, self.compose(choices), self._networks[tuple(group_overrides(choices))])
            for block in blocks
            for choices in _product({key: axis.values for key, axis in block.items() if axis.group})
        ]
        known = {key for _, base, _ in bases for key in _with_parents(base)}
        for axis in (axis for block in blocks for axis in block.values()):
            if not (axis.group or axis.adds or axis.optional or axis.key in known):
                raise unknown("key", axis.key, sorted(key for key in known if ".grid" not in key))
        for block, base, network in bases:
            keys = _with_parents(base)
            axes = {
                k: axis.values for k, axis in block.items() if not axis.group and (axis.adds or k in keys)
            }
            refuse_beyond(math.prod(map(len, axes.values())), most)
            seeds, folds = axes.pop("seed", [base["seed"]]), axes.pop("fold", [base["fold"]])
            for values in map(flatten, _product(axes)):
                yield Point(base | values, base, frozenset(values), seeds, folds, network)


def group_overrides(choices: Mapping[str, Any]) -> list[str]:
    return [
        f"{'' if key in GROUPS else '+'}{key}={quoting.quoted(str(value))}"
        for key, value in sorted(choices.items())
        if value is not None
    ]


def refuse_beyond(trials: int, most: int) -> None:
    if trials > most:
        raise UserError(
            f"This sweep has at least {trials:,} trials, and the limit is {most:,}. "
            "Raise it with max_trials=N."
        )


def resolve(config: Flat) -> Flat:
    """Fill in ${...}. Few configs have any, and OmegaConf is slow, so the others pass as they are."""
    if not interpolates(config):
        return config
    try:
        tree: Any = OmegaConf.to_container(OmegaConf.create(nest(config)), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"Cannot resolve {error.full_key}: {str(error).splitlines()[0]}") from None
    return flatten(tree)


def interpolates(config: Flat) -> bool:
    return any("${" in str(value) for value in config.values() if isinstance(value, str | list))


def _product(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _with_parents(config: Flat) -> set[str]:
    return {key.rsplit(".", depth)[0] for key in config for depth in range(key.count(".") + 1)}
