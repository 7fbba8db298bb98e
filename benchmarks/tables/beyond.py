"""The orbit method against PCA."""

from pathlib import Path

import pandas as pd

from benchmarks.tables.frames import chosen, means, ratio, wins

PAPERS = ["ae", "ae_wd", "dae", "cae", "cae_h", "ddae_com", "ddae_sep", "lie1", "lie2"]


def _named(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "beyond_pca")
    path = trials["net.linear_path"].map({"false": " alone"}).fillna("")
    return trials.assign(
        method=trials.method + trials["model.warps"].map({"fixed": " fixed"}).fillna("") + path
    )


def ablation(folder: Path) -> pd.DataFrame:
    errors = means(_named(folder))
    names = {
        "ae alone": "Plain autoencoder",
        "orbit alone": "Learned warps",
        "ae": "Linear path",
        "orbit fixed": "Linear path and fixed warps",
        "best": "Linear path and, on each set, the papers' method with the lowest test error",
        "orbit": "Linear path and learned warps (`orbit`)",
    }
    errors["best"] = errors[PAPERS].min(axis=1)
    lines = {
        name: {
            "Against PCA": ratio(errors[key], errors.pca),
            "Beats PCA on": wins(errors[key], errors.pca),
            "`orbit` against it": ratio(errors.orbit, errors[key]) if key != "orbit" else "",
        }
        for key, name in names.items()
    }
    return pd.DataFrame(lines).T.rename_axis("Model")
