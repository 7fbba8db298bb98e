"""Autoencoders against the classical ways to fill gaps."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, digits, geometric, means, ratio

REFERENCES, NETWORKS = ["mean", "knn", "iterative"], ["ae", "ae_wd", "dae", "cae"]


def tables(folder: Path) -> pd.DataFrame:
    """`best` is, for each table and seed, the autoencoder with the lowest validation error."""
    trials = chosen(folder / "imputation")
    networks = trials[trials.method.isin(NETWORKS)]
    best = networks.loc[networks.groupby(["data", "seed"]).val_nmse.idxmin()].assign(method="best")
    trials = pd.concat([trials, best])
    errors = means(trials)[[*REFERENCES, *NETWORKS, "best"]]
    ratios = (errors.best / errors.iterative).map("{:.2f}".format)
    ratios["Geometric mean"] = ratio(errors.best, errors.iterative)
    errors.loc["Geometric mean"] = geometric(errors)
    return digits(errors, 3).assign(**{"best / iterative": ratios})
