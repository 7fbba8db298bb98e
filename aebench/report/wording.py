"""How methods, data sets and settings are spelled in every table and figure."""

import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

import numpy as np
import yaml

from aebench.results.frames import searched
from aebench.results.selection import Row

MOST_TIED = 4  # settings that are spelled out


def brief(setting: str) -> str:
    """Without the commonest prefixes, and with 1e-05 written out."""
    setting = re.sub(
        r"(?<==)[\d.]+e-0\d\b", lambda found: np.format_float_positional(float(found[0])), setting
    )
    return " ".join(part.removeprefix("model.").removeprefix("net.") for part in setting.split(" "))


def choice(row: Row) -> str:
    """The setting chosen most often, with its share unless every split chose it; or the settings that tie."""
    settings, share = row.usual_settings()
    if any(record.members for record in row.chosen.values()):
        return settings[0]
    shown = ("model.", *(f"{key}=" for key in searched(row)))  # not a learning rate that never varied
    short = in_order(brief(" ".join(p for p in own.split(" ") if p.startswith(shown))) for own in settings)
    if len(short) < 2:
        return "".join(short) + f" ({share:.0%})" * (0 < share < 1)
    values: dict[str, list[str]] = defaultdict(list)
    for key, _, value in (part.partition("=") for own in short for part in own.split(" ")):
        values[key] += [value] * (value not in values[key])
    if len(short) <= MOST_TIED and math.prod(map(len, values.values())) == len(short):
        return "tie: " + " ".join(f"{key}={','.join(own)}" for key, own in values.items())
    return f"tie of {len(short)}, such as {short[0]}"


def in_order(values: Iterable[str]) -> list[str]:
    """Numbers by size, and lists such as [64,32] by their numbers."""

    def size(value: str) -> tuple[list[float], str]:
        return [float(n) for n in re.findall(r"-?\d+\.?\d*(?:e[-+]?\d+)?", value)], value

    return sorted(set(values), key=size)


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[str], limit: int = 6) -> str:
    """Joined by commas and a last "and", cut short after `limit` names."""
    names = list(dict.fromkeys(names))
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def wrapped(text: str, letters: int) -> list[str]:
    """Broken at spaces and hyphens, then between the parts of a name such as ItalyPowerDemand."""
    parts = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[/_=,])(?=\S)", "\0", " ".join(text.split()))
    lines = [""]
    for part in re.findall(r" ?(?:\^-|[^ \0-])*-?", parts):
        if lines[-1] and len(lines[-1] + part) > letters and part:
            lines.append("")
        lines[-1] += part
    return [piece for line in lines for piece in textwrap.wrap(line.strip(), max(letters, 20))] or [""]


def slug(text: str) -> str:
    """For a file's name or a LaTeX label."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", text).strip("-")[:60]


@cache
def _shipped_names() -> dict[tuple[str, str], str]:
    """By name and class. Older records lack a display name, and ours may have been improved since."""
    folder = files("aebench.conf") / "model"
    configs = (yaml.safe_load(file.read_bytes()) for file in folder.iterdir() if file.name.endswith(".yaml"))
    return {(c.get("name"), c.get("_target_")): c["display_name"] for c in configs if c.get("display_name")}


def display_names(rows: Iterable[Row]) -> dict[str, str]:
    """By method, as the YAML files give them. A name that two methods share would tell nothing."""
    found = {}
    for model in (record.config.model for row in rows for record in row.chosen.values() or row.trials):
        if name := model.display_name or _shipped_names().get((model.name, str(model.target))):
            found[model.name] = name
    uses = Counter(found.values())
    return {method: name for method, name in found.items() if uses[name] == 1}


class Names:
    """Short names for methods and data sets, with `shown` in place of those that it has.

    Long variants become "(v1)", explained in `legend`.
    """

    LONGEST = 24

    def __init__(self, rows: Iterable[Row], shown: Mapping[str, str] | None = None) -> None:
        rows, self.shown = list(rows), shown or {}
        # A name leaves out the settings of pre-training that are the same for every method that pre-trains.
        pretrained = [set(row.variant.split()) for row in rows if "pretrain.epochs" in row.fixed] or [set()]
        self._unsaid = {word for word in set.intersection(*pretrained) if word.startswith("pretrain.")}
        variants = {self._said(row.variant) for row in rows}
        long = sorted(variant for variant in variants if len(brief(variant)) > self.LONGEST)
        self._tags = {variant: f"(v{i})" for i, variant in enumerate(long, 1)}
        self.legend = {tag: variant for variant, tag in self._tags.items()}
        sets = {row.data for row in rows}
        family, *others = {data.partition("/")[0] for data in sets} or {""}
        self.family = (
            "" if others or len(sets) < 2 or family in sets else family
        )  # said once, not in each name

    def __call__(self, row: Row) -> str:
        return self.of(row.method, row.variant)

    def of(self, method: str, variant: str) -> str:
        variant = self._said(variant)
        return f"{self.shown.get(method, method)} {self._tags.get(variant) or brief(variant)}".rstrip()

    def _said(self, variant: str) -> str:
        return " ".join(word for word in variant.split(" ") if word not in self._unsaid)

    def data(self, name: str) -> str:
        return self.shown.get(name) or name.removeprefix(f"{self.family}/")
