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
LABELS_ONLY = "no pre-training"
UNMOVED, MOVES_ONLY = "orbit, no moves in fine-tuning", "orbit, no pre-training"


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
            "`orbit` minus this method": points(unseen.orbit, unseen[method]) if method in p else "",
            "p": f"{p[method]:.1g}" if method in p else "",
        }
        for method, rank in ranks.items()
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def _temporal_errors(folder: Path) -> pd.DataFrame:
    """A line an evaluation set, and a column for each way of training net=temporal."""
    trials = chosen(folder / "series_against_minirocket")
    orbit, pretrained = trials.method == "orbit", trials["pretrain.max_steps"].notna()
    moved = trials["model.moves_in_finetuning"] == "true"
    names = trials.method.replace({"mlp": LABELS_ONLY})
    names = names.mask(orbit & ~moved, UNMOVED).mask(orbit & ~pretrained, MOVES_ONLY)
    return means(trials.assign(method=names))


def temporal(folder: Path) -> pd.DataFrame:
    errors, others = _temporal_errors(folder), by_set(folder / "series_classification")
    others = others[["minirocket", "dtw", "orbit"]].rename(columns={"orbit": "orbit, dense network"})
    errors = errors.join(others).round(12)
    p = {name: p_values(errors, name) for name in ("dtw", "minirocket")}
    lines = {
        method: {
            "Error, %": f"{100 * error:.1f}",
            "Minus DTW's": points(errors[method], errors.dtw) if method != "dtw" else "",
            "p against DTW": _p(p["dtw"], method),
            "Minus MiniRocket's": points(errors[method], errors.minirocket) if method != "minirocket" else "",
            "p against MiniRocket": _p(p["minirocket"], method),
        }
        for method, error in errors.mean().sort_values().items()
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def additions(folder: Path) -> pd.DataFrame:
    errors = _temporal_errors(folder)
    pairs = {
        "Fine-tuning on the labels": (LABELS_ONLY, "untrained"),
        "Pre-training by `masked`": ("masked", LABELS_ONLY),
        "Pre-training by `orbit`": (UNMOVED, LABELS_ONLY),
        "Moves in fine-tuning": (MOVES_ONLY, LABELS_ONLY),
        "Both pre-training by `orbit` and moves": ("orbit", LABELS_ONLY),
    }
    lines = {
        name: {
            "Compared with": without,
            "Change in error, points": points(errors[added], errors[without]),
            "Better on": wins(errors[added], errors[without]),
            "Worse on": wins(errors[without], errors[added]),
        }
        for name, (added, without) in pairs.items()
    }
    return pd.DataFrame(lines).T.rename_axis("Added")


def features(folder: Path) -> pd.DataFrame:
    trials = chosen(folder / "series_without_labels")
    probe, knn = (1 - means(trials, value=f"test_{name}") for name in ("probe", "knn"))
    clusters, p = means(trials, value="test_cluster"), p_values(probe, "untrained")
    lines = {
        method: {
            "Probe's error, %": f"{100 * error:.1f}",
            "Minus the untrained network's": points(probe[method], probe.untrained) if method in p else "",
            "p": _p(p, method),
            "5-NN's error, %": f"{100 * knn[method].mean():.1f}",
            "NMI of k-means": f"{clusters[method].mean():.2f}",
        }
        for method, error in probe.mean().sort_values().items()
    }
    return pd.DataFrame(lines).T.rename_axis("Method")


def _p(values: dict[str, float], method: str) -> str:
    return f"{values[method]:.1g}" if method in values else ""
