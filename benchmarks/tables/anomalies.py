"""Detectors on SKAB's logs."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen


def logs(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "skab")
    development = trials.data.str.startswith("other")
    parts = {"other/": trials[development], "valve1/, valve2/": trials[~development], "All 34": trials}
    table = pd.DataFrame({name: part.groupby("method").apply(_pooled) for name, part in parts.items()})
    return table.rename_axis("F1 (false alarms)")


def _pooled(trials: pd.DataFrame) -> str:
    hits, false = trials.true_positives.sum(), trials.false_positives.sum()
    f1 = 2 * hits / (2 * hits + false + trials.false_negatives.sum())
    return f"{f1:.3f} ({false / (false + trials.true_negatives.sum()):.0%})"
