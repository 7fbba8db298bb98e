"""A study's records, loaded as a data frame."""

from pathlib import Path

import pandas as pd

from aebench.results.frames import summary_frame, trials_frame
from aebench.results.records import read_studies
from aebench.results.rescoring import rescore
from aebench.results.selection import select


def load_study(
    study: str | Path, *others: str | Path, summary: bool = False, metric: str | None = None
) -> pd.DataFrame:
    """The rows of `results.csv` or, with `summary`, of `summary.csv`. Several studies are merged.

    With `metric`, another that was recorded, settings are chosen on its validation scores and scored by it.
    """
    rows = select(read_studies([study, *others]))
    rows = rescore(rows, metric) if metric else rows
    return summary_frame(rows) if summary else trials_frame(rows)
