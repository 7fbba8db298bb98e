"""Autoencoders against the classical ways to fill gaps."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, means, ratio

REFERENCES, NETWORKS = ["mean", "knn", "iterative"], ["ae", "ae_wd", "dae", "cae"]


def tables(folder: Path) -> pd.DataFrame:
    """`best` is, for each table and seed, the autoencoder with the lowest validation error."""
    trials = chosen(folder / "imputation")
    networks = trials[trials.method.isin(NETWORKS)]
    best = networks.loc[networks.groupby(["data", "seed"]).val_nmse.idxmin()].assign(method="best")
    trials = pd.concat([trials, best])
    errors = means(trials)[[*REFERENCES, *NETWORKS, "best"]]
    lines = {
        "Against `iterative`": {
            method: ratio(errors[method], errors.iterative) for method in errors if method != "iterative"
        }
    }
    return pd.DataFrame(lines).rename_axis("Method")


def saits(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "gaps_against_saits")
    return _over_seeds(trials, trials["data.hidden"].map(lambda share: f"{float(share):.0%} hidden"))


def runs(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "gaps_in_runs")
    gaps = ("runs of " + trials["data.run"]).fillna("single cells")
    return _over_seeds(trials, trials.data + ", " + gaps)


def _over_seeds(trials: pd.DataFrame, columns: pd.Series) -> pd.DataFrame:
    """The mean test error, with its standard deviation."""
    cells = trials.groupby([trials.method, columns]).error.agg(lambda e: f"{e.mean():.3f} ± {e.std():.3f}")
    return cells.unstack().rename_axis(index="Method", columns=None)
