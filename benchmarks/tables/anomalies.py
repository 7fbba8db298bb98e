"""Detectors on the logs of TSB-AD and SKAB."""

from pathlib import Path

import pandas as pd

from aebench.datamodules.benchmarks import tsbad
from benchmarks.tables.frames import chosen, digits


def ranking(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "tsbad")
    part = trials.data.map({name: part for part, names in tsbad.parts().items() for name in names})
    network = ["`net=temporal`" if record.network == "temporal" else "Dense" for record in trials.record]
    means = trials.groupby([pd.Series(network, trials.index), part]).error.mean().unstack()
    titles = {part: f"{len(names)} {part} files" for part, names in tsbad.parts().items()}
    table = digits(means.rename(columns=titles), 3).fillna("not run")
    return table.rename_axis(index="Mean VUS-PR of `dae`", columns=None)


def logs(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "skab")
    development = trials.data.str.startswith("other")
    parts = {"other/": trials[development], "valve1/, valve2/": trials[~development], "All 34": trials}
    table = pd.DataFrame({name: part.groupby("method").apply(_pooled) for name, part in parts.items()})
    return table.rename_axis("F1 (false alarms)")


def _pooled(trials: pd.DataFrame) -> str:
    hits, false = trials.true_positives.sum(), trials.false_positives.sum()
    f1 = 2 * hits / (2 * hits + false + trials.false_negatives.sum())
    return f"{f1:.3f} ({false / (false + trials.true_negatives.sum()):.1%})"
