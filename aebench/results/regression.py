"""Whether a study's results are worse than a stored study's, beyond noise."""

import math
from dataclasses import dataclass
from statistics import fmean

from aebench.results.paired import mean_and_std, one_row
from aebench.results.selection import CODE, Row

STANDARD_ERRORS = 3
DRIFT = 0.02  # float32 rounding alone moves an error by up to about 1% between machines or stacks


@dataclass(frozen=True)
class Change:
    """A row beside its stored counterpart. `mean` is NaN if the row has no result."""

    row: Row
    mean: float
    stored: float
    noise: float
    lost: int  # splits that had a result, were tried again, and now have none
    edited: list[str]  # the settings that differ

    @property
    def worse(self) -> bool:
        return bool(self.lost) or not self.row.metric.sign * (self.mean - self.stored) <= self.noise


def disagreements(row: Row, other: Row) -> list[str]:
    """The fixed settings that both have, with different values. Code differs between any two methods."""
    return sorted(
        key for key in row.fixed.keys() & other.fixed.keys() - {CODE} if row.fixed[key] != other.fixed[key]
    )


def changes(rows: list[Row], baseline: list[Row]) -> list[Change]:
    """Compare each row that has a counterpart with a result.

    Variants are matched by their settings. A method's only row on both sides matches whatever its
    settings, since a changed default can be a regression too.
    """

    def kin(row: Row, among: list[Row]) -> list[Row]:
        kind = row.task, row.data, row.method, row.metric.name
        return [r for r in among if (r.task, r.data, r.method, r.metric.name) == kind]

    found = []
    for row in rows:
        stored = kin(row, baseline)
        if len(stored) > 1 or len(kin(row, rows)) > 1:
            stored = [other for other in stored if not disagreements(row, other)]
        match = min(stored, key=lambda other: len(row.fixed.keys() ^ other.fixed.keys()), default=None)
        if match and match.errors:
            found.append(_change(row, match))
    return found


def _change(row: Row, stored: Row) -> Change:
    now, then = row.errors, stored.errors
    lost = len(({(r.seed, r.fold) for r in row.trials} & then.keys()) - now.keys())
    if shared := now.keys() & then.keys():
        now, then = ({split: errors[split] for split in shared} for errors in (now, then))
    before, std = fmean(then.values()), mean_and_std(stored)[1]
    # Only the stored spread counts: a change that makes results erratic must not widen its own allowance.
    noise = [DRIFT * abs(before)]
    if now and not math.isnan(std):
        noise.append(STANDARD_ERRORS * std * math.sqrt(1 / len(now) + 1 / len(then)))
    noise.append(1.5 * one_row(stored))  # rounding can flip one test row
    mean = fmean(now.values()) if now else math.nan
    return Change(row, mean, before, max(noise), lost, disagreements(row, stored))
