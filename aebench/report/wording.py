"""How numbers, methods and settings are spelled in every table and figure."""

import math
from collections.abc import Iterable

from aebench.results.frames import searched
from aebench.results.paired import mean_and_std
from aebench.results.selection import Row

UNITS = {"reconstruction": "mean squared error", "classification": "misclassified fraction"}

TRIVIAL = ("mean", "majority")  # references that ignore their input


def number(value: float | None, digits: int = 4) -> str:
    """Significant digits, since errors run from 5e-6 to 1."""
    if value is None or math.isnan(value):
        return "-"
    spelled = f"{value:#.{digits}g}" if value else "0"
    if "e+" in spelled and abs(float(spelled)) < 1e6:
        return f"{float(spelled):.0f}"
    return spelled.replace("e-0", "e-").replace("e+0", "e").replace("e+", "e").removesuffix(".")


def score(row: Row, plus_minus: str = "±") -> str:
    """The mean test error, with its standard deviation where there is one."""
    mean, std = mean_and_std(row)
    return number(mean) if math.isnan(std) else f"{number(mean)} {plus_minus} {number(std, 2)}"


def brief(setting: str) -> str:
    return " ".join(part.removeprefix("model.").removeprefix("net.") for part in setting.split(" "))


def choice(row: Row) -> str:
    """The setting chosen most often, with its share unless every split chose it."""
    setting, share = row.usual_setting()
    shown = ("model.", *(f"{key}=" for key in searched(row)))  # not a learning rate that never varied
    short = brief(" ".join(part for part in setting.split(" ") if part.startswith(shown)))
    return f"{short} ({share:.0%})" if 0 < share < 1 else short


def gap(task: str, difference: float) -> str:
    """A difference on the task's scale: a change in percent, or in percentage points of error."""
    if task == "classification":
        return f"{100 * difference:+.2f} pt"
    return f"{math.expm1(difference):+.1%}" if difference < math.log(10) else f"×{math.exp(difference):,.0f}"


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def count(n: int, noun: str) -> str:
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def listing(names: Iterable[str], limit: int = 6) -> str:
    """Joined by commas and a last "and", cut short after `limit` names."""
    names = list(dict.fromkeys(names))
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} more"]
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


class Names:
    """Short names for methods and their variants. Long variants become "(v1)", explained in `legend`."""

    LONGEST = 24

    def __init__(self, rows: Iterable[Row]) -> None:
        long = sorted({row.variant for row in rows if len(brief(row.variant)) > self.LONGEST})
        self._tags = {variant: f"(v{i})" for i, variant in enumerate(long, 1)}
        self.legend = {tag: variant for variant, tag in self._tags.items()}

    def __call__(self, row: Row) -> str:
        return self.of(row.method, row.variant)

    def of(self, method: str, variant: str) -> str:
        return f"{method} {self._tags.get(variant) or brief(variant)}".rstrip()
