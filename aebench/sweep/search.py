"""The settings that `search` tries for a method: its grid, or seeded draws from its ranges."""

import math
import random
from collections.abc import Collection, Iterator
from itertools import islice, product
from typing import Any, Literal

from aebench.errors import UserError, one_of
from aebench.seeds import seed_for
from aebench.spec.fields import Count, Number, Section, Switch
from aebench.spec.flat import Flat, as_list, canonical
from aebench.sweep.overrides import refuse_beyond

DIGITS = 3  # of a drawn value
REPEATS = 1000  # draws in a row with nothing new, after which a small space counts as exhausted


class Search(Section):
    search: Literal["none", "quick", "full", "random"] = "none"
    budget: Count = 12


class Range(Section):
    low: Number
    high: Number
    log: Switch = False
    whole: Switch = False

    def at(self, share: float) -> float:
        if self.log:
            value = self.low * (self.high / self.low) ** share
        else:
            value = self.low + (self.high - self.low) * share
        return round(value) if self.whole else min(self.high, max(self.low, float(f"{value:.{DIGITS}g}")))


def settings_to_try(config: Flat, pinned: Collection[str], most: int) -> list[Flat]:
    """The axes that an override pins are left alone."""
    asked = Search.parse({key: canonical(config[key]) for key in Search.names()})
    axes = _ranges(config) if asked.search == "random" else _axes(config, asked.search)
    axes = {key: axis for key, axis in axes.items() if key not in pinned}
    if asked.search == "random" and axes:
        refuse_beyond(asked.budget, most)
        return list(islice(_draws(config["model.name"], axes), asked.budget))
    lists = {key: axis for key, axis in axes.items() if isinstance(axis, list)}
    if len(lists) < len(axes):
        raise UserError(f"Only the random grid of {config['model.name']} may hold ranges.")
    refuse_beyond(math.prod(map(len, lists.values())), most)
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def searchable(config: Flat) -> set[str]:
    """The keys in any of the method's grids."""
    return {key for search in ("quick", "full", "random") for key in _axes(config, search)}


def _draws(method: str, axes: dict[str, list[Any] | Range]) -> Iterator[Flat]:
    """Distinct settings. Each axis has a stream of its own, so a larger budget only adds to them."""
    streams = {key: random.Random(seed_for("search", method, key)) for key in axes}
    seen, repeats = set(), 0
    while repeats < REPEATS:
        setting = {}
        for key, axis in axes.items():
            share = streams[key].random()
            setting[key] = axis.at(share) if isinstance(axis, Range) else axis[int(share * len(axis))]
        repeats = repeats + 1 if repr(setting) in seen else 0
        if not repeats:
            seen.add(repr(setting))
            yield setting


def _ranges(config: Flat) -> dict[str, list[Any] | Range]:
    """A method that states none is drawn from the span of its largest grid."""
    if stated := _axes(config, "random"):
        return stated
    ranges = _axes(config, "full") or _axes(config, "quick")
    for key, values in ranges.items():
        if isinstance(values, list) and len(values) > 1 and all(type(v) in (int, float) for v in values):
            low, high = min(values), max(values)
            whole = all(type(value) is int for value in (*values, config[key]))
            ranges[key] = Range(low=low, high=high, log=0 < 10 * low <= high, whole=whole)
    return ranges


def _axes(config: Flat, search: str) -> dict[str, list[Any] | Range]:
    """The method's grid for this task, or else its general one. A bare name is a setting of its own."""
    for prefix in (f"model.grid.{config['task']}.{search}.", f"model.grid.{search}."):
        entries = {key.removeprefix(prefix): value for key, value in config.items() if key.startswith(prefix)}
        axes: dict[str, list[Any] | Range] = {}
        for entry, values in entries.items():
            name, _, last = entry.rpartition(".")
            ranged = search == "random" and last in Range.names() and bool(name)
            name = name if ranged else entry
            key = one_of(
                f"key in the grid of {config['model.name']}", name if "." in name else f"model.{name}", config
            )
            axes[key] = _range(entries, name, key) if ranged else as_list(values)
        if axes:
            return axes
    return {}


def _range(entries: Flat, name: str, key: str) -> Range:
    parts = {part: entries[f"{name}.{part}"] for part in Range.names() if f"{name}.{part}" in entries}
    try:
        span = Range.parse(parts)
    except UserError as error:
        raise UserError(f"In the range of {key}, {error}") from None
    if span.low > span.high or (span.log and span.low <= 0):
        raise UserError(f"The range of {key} must go from low to high, and lie above 0 on a log scale.")
    return span
