"""How numbers, methods and settings are spelled in every table and figure."""

import math
from collections.abc import Iterable

from aebench.results.paired import mean_and_std
from aebench.results.selection import Row

UNITS = {"reconstruction": "mean squared error", "classification": "misclassified fraction"}


def number(value: float | None, digits: int = 4) -> str:
    """Significant digits, since errors run from 5e-6 to 1."""
    if value is None or math.isnan(value):
        return "-"
    spelled = f"{value:#.{digits}g}" if value else "0"
    return spelled.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").removesuffix(".")


def score(row: Row, plus_minus: str = "±") -> str:
    """The mean test error, with its standard deviation where there is one."""
    mean, std = mean_and_std(row)
    return number(mean) if math.isnan(std) else f"{number(mean)} {plus_minus} {number(std, 2)}"


def choice(row: Row) -> str:
    """The setting chosen most often, with its share unless every split chose it."""
    setting, share = row.usual_setting()
    short = " ".join(part.removeprefix("model.") for part in setting.split(" "))
    return f"{short} ({share:.0%})" if 0 < share < 1 else short


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[str], limit: int = 6) -> str:
    """ "a, b and c", cut short after `limit` names."""
    names = list(dict.fromkeys(names))
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


class Names:
    """Short names for methods and their variants. Long variants become "[1]", explained in `legend`."""

    LONGEST = 24

    def __init__(self, rows: Iterable[Row]) -> None:
        variants = sorted({row.variant for row in rows})
        long = [variant for variant in variants if len(variant) > self.LONGEST]
        self._tags = {variant: f"[{i}]" for i, variant in enumerate(long, 1)}
        self.legend = {tag: variant for variant, tag in self._tags.items()}

    def __call__(self, row: Row) -> str:
        return f"{row.method} {self._tags.get(row.variant, row.variant)}".rstrip()
