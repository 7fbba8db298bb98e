"""Chosen trials as data frames, and the few ways in which the tables summarise them."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aebench.results.paired import holm, t_test
from aebench.results.ranking import wilcoxon
from aebench.results.records import Record, read_studies
from aebench.results.selection import Row, select, text


@cache
def rows(*studies: Path) -> list[Row]:
    return select(read_studies(studies))


def frame(records: Iterable[Record]) -> pd.DataFrame:
    """A line a trial, with its metrics, and its settings as they are typed."""
    return pd.DataFrame(
        {"task": r.task, "data": r.data.partition("/")[2], "method": r.method, "seed": r.seed}
        | {"split": f"{r.seed} {r.fold}", "error": r.test_error, "record": r}
        | r.metrics
        | {key: text(value) for key, value in r.settings.items()}
        for r in records
    )


def chosen(*studies: Path) -> pd.DataFrame:
    return frame(record for row in rows(*studies) for record in row.scored.values())


def means(trials: pd.DataFrame, by: str = "method", value: str = "error") -> pd.DataFrame:
    """Over seeds and folds: a line a data set, and a column for each `by`."""
    return trials.pivot_table(index="data", columns=by, values=value).rename_axis(index="Data", columns=None)


def geometric(values: pd.DataFrame | pd.Series) -> Any:
    """A number for a series, and a series for a frame."""
    return np.exp(np.log(values).mean())


def ratio(first: pd.Series, second: pd.Series) -> str:
    """The geometric mean of first / second, and its 95% t interval."""
    gap = t_test(np.log(first / second).dropna().to_numpy())
    return f"{np.exp(gap.mean):.2f} ({np.exp(gap.low):.2f} to {np.exp(gap.high):.2f})"


def points(first: pd.Series, second: pd.Series) -> str:
    """The mean of first - second in percentage points, and its 95% t interval."""
    gap = t_test(100 * (first - second).dropna().to_numpy())
    return f"{gap.mean:+.2f} ({gap.low:+.2f} to {gap.high:+.2f})"


def wins(first: pd.Series, second: pd.Series) -> str:
    gaps = (first - second).dropna().round(12)
    return f"{(gaps < 0).sum()} of {len(gaps)}"


def p_values(scores: pd.DataFrame, focus: str) -> dict[str, float]:
    """Of each other column against `focus`: Wilcoxon's test over the lines, with Holm's adjustment."""
    gaps = scores.drop(columns=focus).sub(scores[focus], axis=0).round(12)
    return dict(zip(gaps, holm([wilcoxon(gaps[name].dropna().to_numpy())[1] for name in gaps]), strict=True))


def digits(table: pd.DataFrame, places: int = 2) -> pd.DataFrame:
    return table.map(lambda value: f"{value:.{places}f}", na_action="ignore")
