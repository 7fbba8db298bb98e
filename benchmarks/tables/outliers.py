"""Detectors on ADBench's tables."""

from pathlib import Path

import pandas as pd

from aebench.results.paired import holm
from aebench.results.ranking import wilcoxon
from benchmarks.tables.frames import chosen, digits, frame, means, points, rows, wins

DEVELOPMENT = [
    *("annthyroid", "cardio", "fault", "glass", "Ionosphere", "mammography", "Pima"),
    *("satellite", "SpamBase", "Stamps", "vowels", "Waveform", "Wilt", "wine"),
]
REGULARIZERS = ["dae", "cae", "ddae_com"]
METHODS = [*REGULARIZERS, "ae", "knn", "lof", "iforest", "pca"]


def tables(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "anomaly")
    auroc = means(trials)[METHODS]
    development = auroc.index.isin(DEVELOPMENT)
    lines = {
        "AUROC, 14 development tables": auroc[development].mean(),
        "AUROC, 21 evaluation tables": auroc[~development].mean(),
        "AUROC, all 35": auroc.mean(),
        "Average precision, all 35": means(trials, value="test_average_precision")[METHODS].mean(),
        "False alarms, all 35": means(trials, value="test_false_alarms")[METHODS].mean(),
    }
    table = digits(100 * pd.DataFrame(lines).T, 2).rename_axis("Mean, %")
    table.loc["Seeds"] = trials.groupby("method").seed.nunique().astype(str)
    return table


def regularizers(folder: Path) -> pd.DataFrame:
    """On the evaluation tables. A pool has four networks and `ae` one, so their members are compared too."""
    members = frame(record for row in rows(folder / "anomaly") for record in row.trials)
    trials = pd.concat([chosen(folder / "anomaly"), members.assign(method=members.method + "'s mean member")])
    auroc = trials.pivot_table("error", ["data", "seed"], "method").drop(DEVELOPMENT)

    def on_shared_seeds(first: str, second: str) -> tuple[pd.Series, pd.Series]:
        both = auroc[[first, second]].dropna().groupby("data").mean()
        return both[first], both[second]

    names = [(method + kind, "ae") for kind in ("", "'s mean member") for method in REGULARIZERS]
    names += [("dae", method) for method in ("cae", "ddae_com", "knn")]
    pairs = {" against ".join(pair): on_shared_seeds(*pair) for pair in names}
    adjusted = holm([wilcoxon((first - second).to_numpy())[1] for first, second in pairs.values()])
    lines = {
        name: {"Points (95% interval)": points(*pair), "Ahead on": wins(*pair[::-1]), "p": f"{p:.2g}"}
        for (name, pair), p in zip(pairs.items(), adjusted, strict=True)
    }
    return pd.DataFrame(lines).T.rename_axis("AUROC")
