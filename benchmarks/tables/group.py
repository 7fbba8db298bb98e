"""Cosentino et al.'s claims."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables.frames import chosen, frame, geometric, means, ratio, rows, wins

METHODS = ["pca", "ae", "dae", "lie1", "lie2"]
DEFAULT_FORMS = {"lie1": "true", "lie2": "false"}


def _by_generators(trials: pd.DataFrame) -> pd.DataFrame:
    """`ae`, `dae`, and the Lie methods in their default forms."""
    form = trials.method.map(DEFAULT_FORMS)
    trials = trials[form.isna() | (form == trials["model.scale_free"])]
    return trials.assign(method=(trials.method + ", " + trials["model.generators"]).fillna(trials.method))


def orbit_pairs(folder: Path) -> pd.DataFrame:
    study, draw = folder / "orbits", ["data", "seed"]
    errors = _by_generators(chosen(study)).pivot_table("error", draw, "method")
    every = _by_generators(frame(record for row in rows(study) for record in row.trials))
    lines = {}
    for method, generators in product(DEFAULT_FORMS, ("low_rank", "dense")):
        name = f"{method}, {generators}"
        by_lam = every[every.method == name].pivot_table("error", draw, "model.lam")
        lines[name] = {
            "Against `ae`": ratio(errors[name], errors.ae),
            "Against `dae`": ratio(errors[name], errors.dae),
            "Against no generators": ratio(errors[name], errors[f"{method}, none"]),
            "Oracle": f"{geometric(by_lam.div(errors.ae, axis=0)).min():.2f}",
        }
    return pd.DataFrame(lines).T.rename_axis("Method")


def series_ratios(folder: Path) -> pd.DataFrame:
    errors = means(chosen(folder / "group_ae_series")).drop("WordSynonyms")
    lines = {
        method: {
            f"Against `{other}`": "; ".join(say(errors[method], errors[other]) for say in (ratio, wins))
            for other in METHODS[:3]
        }
        for method in METHODS[3:]
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def behaviour(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "group_ae_series").query("data != 'WordSynonyms' and method != 'pca'")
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
