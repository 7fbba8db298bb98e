"""The orbit method against PCA."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, digits, geometric, means, ratio, wins, with_spread

PAPERS = ["ae", "ae_wd", "dae", "cae", "cae_h", "ddae_com", "ddae_sep", "lie1", "lie2"]


def _to_pca(trials: pd.DataFrame, order: list[str]) -> pd.DataFrame:
    errors = means(trials)
    relative = errors[order].div(errors.pca, axis=0)
    relative.loc["Geometric mean"] = geometric(relative)
    table = digits(relative, 3).mask(
        relative.eq(relative.min(axis=1), axis=0), "**" + digits(relative, 3) + "**"
    )
    table.insert(0, "PCA's error", errors.pca.map("{:#.3g}".format))
    return table


def _named(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "beyond_pca")
    path = trials["net.linear_path"].map({"false": " alone"}).fillna("")
    return trials.assign(
        method=trials.method + trials["model.warps"].map({"fixed": " fixed"}).fillna("") + path
    )


def series(folder: Path) -> pd.DataFrame:
    return _to_pca(_named(folder), [*PAPERS, "orbit"])


def ablation(folder: Path) -> pd.DataFrame:
    errors = means(_named(folder))
    names = {
        "ae alone": "Plain autoencoder",
        "orbit alone": "Learned warps",
        "ae": "Linear path",
        "orbit fixed": "Linear path and fixed warps",
        "best": "Linear path and, on each set, the papers' method with the lowest test error",
        "orbit": "Linear path and learned warps",
    }
    errors["best"] = errors[PAPERS].min(axis=1)
    lines = {
        name: {
            "Against PCA": ratio(errors[key], errors.pca),
            "Beats PCA on": wins(errors[key], errors.pca),
            "The last line against it": ratio(errors.orbit, errors[key]) if key != "orbit" else "",
        }
        for key, name in names.items()
    }
    return pd.DataFrame(lines).T.rename_axis("Model")


def other_series(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "orbit_checks_cpu").query("task == 'reconstruction' and data != 'full'")
    return _to_pca(trials, ["ae", "dae", "cae", "orbit"])


def few_digits(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "orbit_checks_cpu").query("data == 'full'")
    return _to_pca(
        trials.assign(data="MNIST, " + trials["data.train_size"] + " rows"), ["ae", "dae", "cae", "orbit"]
    )


def pretraining(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "orbit_checks_cpu").query("task == 'classification'")
    return with_spread(trials, ["mlp", "dae", "cae", "orbit"], percent=True)


def longer(folder: Path) -> pd.DataFrame:
    errors = means(_named(folder))
    runs = {
        "As above": errors.orbit,
        "Three times the epochs": means(chosen(folder / "orbit_longer_cpu")).orbit,
    }
    lines = {
        name: {"Against PCA": ratio(orbit, errors.pca), "Beats PCA on": wins(orbit, errors.pca)}
        | {data: f"{orbit[data] / errors.pca[data]:.3f}" for data in ("Wine", "Earthquakes")}
        for name, orbit in runs.items()
    }
    return pd.DataFrame(lines).T.rename_axis("orbit")
