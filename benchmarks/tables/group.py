"""Cosentino et al.'s claims."""

import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables.frames import chosen, digits, frame, geometric, means, ratio, rows, wins, with_spread

METHODS = ["pca", "ae", "dae", "cae_h", "lie1", "lie2"]
FORMS = {"true": "scale-free", "false": "paper's"}


def _by_form(trials: pd.DataFrame) -> pd.DataFrame:
    names = trials.method + ", " + trials["model.scale_free"].map(FORMS) + ", " + trials["model.generators"]
    return trials.assign(method=names.fillna(trials.method))


def _in_order(table: pd.DataFrame) -> pd.DataFrame:
    order = sorted(table.index, key=lambda name: (METHODS.index(name.split(",")[0]), name))
    return table.loc[order].rename_axis("Method, form, generators")


def orbits(folder: Path) -> pd.DataFrame:
    trials = _by_form(chosen(folder / "orbits"))
    errors, distances = means(trials), means(trials, value="orbit_distance")
    table = errors.T.map("{:#.3g}".format)
    table["Against `ae`"] = geometric(errors.div(errors.ae, axis=0)).map("{:.2f}".format)
    table["Distance"] = geometric(distances.div(distances.ae, axis=0)).map("{:.2f}".format)
    table["Angle"] = trials.groupby("method").generator_angle.mean().dropna().map("{:.0f}°".format)
    return _in_order(table)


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


def series(folder: Path) -> pd.DataFrame:
    return with_spread(chosen(folder / "group_ae_cpu"), METHODS)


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


def few(folder: Path) -> pd.DataFrame:
    errors = means(_by_form(chosen(folder / "group_ae_few_cpu")))
    relative = errors.div(errors.ae, axis=0).drop(columns="ae")
    return _in_order(digits(relative.T.assign(All=geometric(relative))))


def digits_few(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "group_ae_mnist_cpu")
    names = trials.data + ", " + trials["data.train_size"] + " rows, h = " + trials["net.latent"]
    return with_spread(trials.assign(data=names), METHODS)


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


def biorthogonality(folder: Path) -> pd.DataFrame:
    lines = {}
    for name, study in (("Orbits", "orbits"), ("UCR", "group_ae_cpu"), ("MNIST", "group_ae_mnist_cpu")):
        trials = chosen(folder / study).query("method != 'pca'")
        lines[name] = {
            "Untrained": f"{trials.biorthogonality_start.mean():.2f}",
            **trials.groupby("method").biorthogonality.mean().map("{:.2f}".format),
            "Closer after training": wins(trials.biorthogonality, trials.biorthogonality_start),
        }
    columns = ["Untrained", *METHODS[1:], "Closer after training"]
    return pd.DataFrame(lines).T[columns].rename_axis("Data")


def regions(folder: Path) -> pd.DataFrame:
    numbers = json.loads((folder / "regions_cpu" / "numbers.json").read_text(encoding="utf-8"))
    lines = {}
    for model in numbers["models"]:
        balls = model["balls"]
        counts = zip(balls["radius"], balls["regions_at_least"], balls["samples"], strict=True)
        widths = model["settings"]["net.decoder"]
        name = f"MLP, {' and '.join(map(str, widths))} units" if widths else "Convolutional"
        lines[name] = {f"Radius {Fraction(r)}": f"{n:,.0f} : {rows:,.0f}" for r, n, rows in list(counts)[2:]}
    return pd.DataFrame(lines).T.rename_axis("Decoder")
