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
    """Load a study's results as a data frame, with one row for each trial as in `results.csv`.

    Args:
        study: The study's folder.
        others: Further studies, which are merged with the first.
        summary: Give the rows of `summary.csv` instead: one for each data set, method and variant.
        metric: Another metric that the study recorded. Settings are then chosen and scored by this one.
    """
    rows = select(read_studies([study, *others]))
    rows = rescore(rows, metric) if metric else rows
    return summary_frame(rows) if summary else trials_frame(rows)
