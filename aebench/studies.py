"""A study's records, loaded as a data frame."""

from pathlib import Path

import pandas as pd

from aebench.results.frames import results_frame, summary_frame
from aebench.results.records import read_studies
from aebench.results.selection import select


def load_study(study: str | Path, *others: str | Path, summary: bool = False) -> pd.DataFrame:
    """The rows of `results.csv` or, with `summary`, of `summary.csv`. Several studies are merged."""
    records = read_studies([study, *others])
    return summary_frame(select(records)) if summary else results_frame(records)
