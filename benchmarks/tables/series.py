"""The 40 UCR sets, with the development and evaluation sets apart."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.tables.frames import chosen, means, p_values, points, ratio, wins

DEVELOPMENT = [
    *("ArrowHead", "CBF", "ECG5000", "Earthquakes", "FaceFour", "FiftyWords", "GunPoint", "Haptics"),
    *("InsectWingbeatSound", "ItalyPowerDemand", "OSULeaf", "ShapesAll", "SyntheticControl", "Trace", "Wine"),
]
CONTROL = "orbit, fixed warps"


def by_set(study: Path, value: str = "error") -> pd.DataFrame:
    trials = chosen(study)
    return means(
        trials.assign(method=trials.method.mask(trials["model.warps"] == "fixed", CONTROL)), value=value
    )


def against_pca(study: Path) -> pd.DataFrame:
    """Rounded, so that a network which kept its start ties with PCA."""
    errors = by_set(study)
    return errors.div(errors.pca, axis=0).round(5)


def strong(folder: Path) -> pd.DataFrame:
    errors = against_pca(folder / "series_reconstruction")
    seen, unseen = errors.loc[DEVELOPMENT], errors.drop(DEVELOPMENT)
    p = p_values(np.log(unseen), "orbit")
    lines = {
        method: {
            "15 development sets": ratio(seen[method], seen.pca),
            "25 evaluation sets": ratio(unseen[method], unseen.pca),
            "Beats PCA on": wins(unseen[method], unseen.pca),
            "Worst set": f"{(unseen[method] / unseen.pca).max():.2f}",
            "p against `orbit`": f"{p[method]:.1g}" if method in p else "",
        }
        for method in np.log(unseen).mean().sort_values().index.drop("pca")
    }
    return pd.DataFrame(lines).T.rename_axis("Error / PCA's")


def classifiers(folder: Path) -> pd.DataFrame:
    errors = by_set(folder / "series_classification").round(12)
    seen, unseen = errors.loc[DEVELOPMENT], errors.drop(DEVELOPMENT)
    p, ranks = p_values(unseen, "orbit"), unseen.rank(axis=1).mean().sort_values()
    lines = {
        method: {
            "Error, %: development": f"{100 * seen[method].mean():.1f}",
            "Evaluation": f"{100 * unseen[method].mean():.1f}",
            "Mean rank": f"{rank:.1f}",
            "`orbit` less it": points(unseen.orbit, unseen[method]) if method in p else "",
            "p": f"{p[method]:.1g}" if method in p else "",
        }
        for method, rank in ranks.items()
    }
    return pd.DataFrame(lines).T.rename_axis("Method")
