"""Cosentino et al.'s claims."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables.frames import chosen, frame, geometric, means, ratio, rows, wins

METHODS = ["pca", "ae", "dae", "cae_h", "lie1", "lie2"]
FORMS = {"true": "scale-free", "false": "paper's"}


def _by_form(trials: pd.DataFrame) -> pd.DataFrame:
    names = trials.method + ", " + trials["model.scale_free"].map(FORMS) + ", " + trials["model.generators"]
    return trials.assign(method=names.fillna(trials.method))


def orbit_pairs(folder: Path) -> pd.DataFrame:
    study = folder / "orbits"
    errors = _by_form(chosen(study)).pivot_table(index=["data", "seed"], columns="method", values="error")
    every = _by_form(frame(record for row in rows(study) for record in row.trials))
    lines = {}
    for name in (name for name in errors if name.endswith("dense")):
        own = every[every.method == name].pivot_table(
            index=["data", "seed"], columns="model.lam", values="error"
        )
        lines[name.removesuffix(", dense")] = {
            "Against `ae`": ratio(errors[name], errors.ae),
            "Against `dae`": ratio(errors[name], errors.dae),
            "Against no generators": ratio(errors[name], errors[name.replace("dense", "none")]),
            "Oracle: one λ": f"{geometric(own.div(errors.ae, axis=0)).min():.2f}",
            "Oracle: λ by draw": f"{geometric(own.min(axis=1) / errors.ae):.2f}",
        }
    return pd.DataFrame(lines).T.rename_axis("Method, form")


def series_ratios(folder: Path) -> pd.DataFrame:
    errors = means(chosen(folder / "group_ae_cpu")).drop("WordSynonyms")
    lines = {
        method: {
            f"Against `{other}`": "; ".join(say(errors[method], errors[other]) for say in (ratio, wins))
            for other in METHODS[:4]
        }
        for method in METHODS[4:]
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def behaviour(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "group_ae_cpu").query("data != 'WordSynonyms' and method != 'pca'")
    curves = [record.curves["test_error"] for record in trials.record]
    trials = trials.assign(log=np.log(trials.error), rise=[curve[-1] / min(curve) for curve in curves])
    spread = trials.pivot_table(index="data", columns="method", values="log", aggfunc="std")
    rise = means(trials, value="rise")
    lines = {
        method: {
            "Spread over seeds": f"{geometric(spread[method]):.1%}",
            "Against `ae`": ratio(spread[method], spread.ae) if method != "ae" else "",
            "Rise after the best epoch": f"{geometric(rise[method]) - 1:.1%}",
        }
        for method in METHODS[1:]
    }
    return pd.DataFrame(lines).T.rename_axis("Method")
