"""Which regularizer for which job: each against the plain autoencoder, on all four tasks."""

from pathlib import Path

import numpy as np
import pandas as pd

from aebench.results.paired import ALPHA
from benchmarks.tables import outliers, series
from benchmarks.tables.frames import chosen, means, p_values

NOT_REGULARIZERS = ["ae", "mlp", "mean", "lof", "iforest", "dtw", series.CONTROL]
REFERENCES = ["pca", "minirocket", "knn", "iterative"]


def jobs(folder: Path) -> pd.DataFrame:
    def unseen(study: str, value: str = "error") -> pd.DataFrame:
        return series.by_set(folder / study, value).drop(series.DEVELOPMENT)

    rebuilt = series.against_pca(folder / "series_reconstruction_short").drop(series.DEVELOPMENT)
    detectors = chosen(folder / "anomaly").pivot_table("error", ["data", "seed"], "method")
    detectors = detectors.drop(outliers.DEVELOPMENT)
    columns = {
        "Rebuild: error x": _column(np.log(rebuilt), "pca", ratios=True),
        "Codes: `knn` +": _column(unseen("series_reconstruction_short", "test_knn"), "pca"),
        "Classify: accuracy +": _column(-unseen("series_classification"), "minirocket"),
        "Anomalies: AUROC +": _column(detectors, "knn"),
        "Gaps: error x": _column(np.log(means(chosen(folder / "imputation"))), "iterative", ratios=True),
    }
    table = pd.DataFrame(columns)
    return table.loc[[*table.index.drop("Reference"), "Reference"]].rename_axis("Against `ae`")


def _column(scores: pd.DataFrame, reference: str, ratios: bool = False) -> pd.Series:
    """`scores` has a line a data set, or a data set and seed; `ratios` are logs of errors."""
    gaps = scores.sub(scores.ae, axis=0).groupby(level=0).mean()
    methods = gaps.columns.difference(NOT_REGULARIZERS + REFERENCES)
    cells = {}
    for method, p in p_values(gaps[[*methods, reference, "ae"]], "ae").items():
        mean = gaps[method].mean()
        cell = f"{np.exp(mean):.2f}" if ratios else f"{100 * mean:+.1f}"
        cells[method] = f"**{cell}**" if p < ALPHA else cell
    cells["Reference"] = f"{reference} {cells.pop(reference)}"
    return pd.Series(cells)
