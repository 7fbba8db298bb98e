"""How numbers are spelled. None has an exponent of the form 5e-6, and those of one table share a format."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_high

from aebench.spec.metric import Metric

RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"
RAISE = str.maketrans("-0123456789", RAISED)
LOWER = str.maketrans(RAISED, "-0123456789")
TOO_LARGE = 10_000  # in a table's unit
DECADES = 3  # that one unit serves


def power(exponent: int) -> str:
    return "10" + str(exponent).translate(RAISE)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value))) if value else 0


def number(value: float | None, digits: int = 3) -> str:
    """Significant digits, for a number that stands alone."""
    if value is None or not math.isfinite(value):
        return "-"
    value = float(f"{value:.{digits}g}")
    exponent = _magnitude(value)
    if -5 < exponent < 6:
        return f"{value:.{max(0, digits - 1 - exponent)}f}" if value else "0"
    return f"{value / 10.0**exponent:.{digits - 1}f}×{power(exponent)}"


def change_text(metric: Metric, cost: float) -> str:
    """A difference of costs, as the change in the metric: in percent, in percentage points, or plainly."""
    change = metric.sign * cost + 0.0
    if metric.scale == "log":
        return f"{math.expm1(change):+.1%}" if change < math.log(10) else f"×{number(math.exp(change), 2)}"
    if metric.percent:
        return f"{100 * change:+.2f} pt"
    return ("+" if change >= 0 else "") + number(change, 2)


def p_value(p: float | None) -> str:
    return "-" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


@dataclass(frozen=True)
class Format:
    """Fixed decimals, in a unit that is a power of ten."""

    decimals: int
    exponent: int = 0
    percent: bool = False

    @property
    def unit(self) -> str:
        return "%" if self.percent else f"×{power(self.exponent)}" if self.exponent else ""

    def __call__(self, value: float) -> str:
        shown = 100 * value if self.percent else value / 10.0**self.exponent
        if abs(shown) >= TOO_LARGE:
            return f">{TOO_LARGE - 1}" if shown > 0 else f"<-{TOO_LARGE - 1}"
        return f"{shown:z.{self.decimals}f}"

    def alone(self, value: float) -> str:
        """With its unit, for a sentence."""
        return f"{self(value)}%" if self.percent else number(value)


def formats(metric: Metric, means: Mapping[str, Sequence[float]]) -> dict[str, Format]:
    """For each data set. All share the decimals, and as many as can the unit."""
    sizes = {data: [abs(value) for value in values if value] for data, values in means.items()}
    every = [size for own in sizes.values() for size in own]
    if metric.percent:
        return dict.fromkeys(means, Format(2, percent=True))
    if metric.scale == "linear":
        exponents = {data: _magnitude(median_high(own)) for data, own in sizes.items() if own}
        if max(every, default=0) <= 1 and max(exponents.values(), default=0) >= -1:  # such as a correlation
            return dict.fromkeys(means, Format(3))
    else:
        # Three digits of the lowest score, unless that is an exact fit, which would crowd out the rest.
        exponents = {
            data: _magnitude(max(min(own), median_high(own) / 100)) for data, own in sizes.items() if own
        }
    found = list(exponents.values())
    low = max(
        sorted(found), key=lambda start: sum(start <= own < start + DECADES for own in found), default=0
    )
    usual = Format(2 - low) if -1 <= low <= 1 else Format(2, low)
    apart = {data: own for data, own in exponents.items() if not low <= own < low + DECADES}
    return dict.fromkeys(means, usual) | {
        data: Format(usual.decimals, own + usual.decimals - 2) for data, own in apart.items()
    }
