"""Which regularizer for which job: each against the plain autoencoder, on the same jobs."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from aebench.results.paired import ALPHA, holm, t_test
from benchmarks.tables import series
from benchmarks.tables.frames import chosen, p_values, points

METHODS = ["dae", "ddae_com", "ddae_sep", "lie1", "lie2", "orbit"]
PAPERS = ["ddae_com", "ddae_sep", "lie1", "lie2"]
NOT_APPLICABLE = "n/a"


class Job(NamedTuple):
    scores: pd.DataFrame  # higher is better: a column a method, and a line a data set, or else a seed
    baseline: str
    by_seed: bool = False
    ratios: bool = False  # the scores are minus the logarithms of errors


def _job(trials: pd.DataFrame, value: str, baseline: str, kind: str = "error rate") -> Job:
    by_seed = trials.data.nunique() == 1
    means = trials.pivot_table(value, "seed" if by_seed else "data", "method")
    scores = {"error rate": 1 - means, "score": means}[kind] if kind != "error" else -np.log(means)
    return Job(scores, baseline, by_seed, ratios=kind == "error")


@cache
def _trials(folder: Path, data: str, task: str = "classification", labels: str = "null") -> pd.DataFrame:
    trials = chosen(folder / f"leaderboard_{data}")
    own = trials[(trials.task == task) & (trials["data.labels"].fillna("null") == labels)]
    curves = [record.robustness.get("curves", {}) for record in own.record]
    kinds = [{kind: np.mean(curve["scores"]) for kind, curve in found.items()} for found in curves]
    return own.join(pd.DataFrame(kinds, own.index))


def _clean(folder: Path) -> dict[str, Job]:
    rebuilt = _trials(folder, "series", "reconstruction")
    return {
        "Rebuild series, error x": _job(rebuilt, "error", "pca", "error"),
        "Probe their codes": _job(rebuilt, "test_probe", "pca", "score"),
        "Classify series": _job(_trials(folder, "series"), "error", "minirocket"),
        "Classify tables": _job(_trials(folder, "tables"), "error", "svm"),
        "Find outliers, AUROC": _job(_trials(folder, "tables", "anomaly"), "error", "knn", "score"),
        "Fill tables, error x": _job(_trials(folder, "tables", "imputation"), "error", "iterative", "error"),
    }


def _few_labels(folder: Path) -> dict[str, Job]:
    return {
        "Series, 3 labels": _job(_trials(folder, "series", labels="3"), "error", "minirocket"),
        "Tables, 10 labels": _job(_trials(folder, "tables", labels="10"), "error", "svm"),
        **{
            f"MNIST, {name}": _job(_trials(folder, "images", labels=name.split()[0]), "error", "svm")
            for name in ("1 label", "10 labels", "100 labels")
        },
    }


def _corrupted(folder: Path) -> dict[str, Job]:
    tables, images = _trials(folder, "tables"), _trials(folder, "images", labels="100")
    return {
        "Series, corrupted": _job(_trials(folder, "series"), "test_corrupted", "minirocket"),
        "Tables, corrupted": _job(tables, "test_corrupted", "svm"),
        "MNIST, corrupted": _job(images, "test_corrupted", "svm"),
        "Tables, attacked": _job(tables, "adversarial", "svm"),
        "MNIST, attacked": _job(images, "adversarial", "svm"),
    }


def jobs(folder: Path) -> pd.DataFrame:
    return _table(_clean(folder))


def few_labels(folder: Path) -> pd.DataFrame:
    return _table(_few_labels(folder))


def corrupted(folder: Path) -> pd.DataFrame:
    return _table(_corrupted(folder))


def kinds(folder: Path) -> pd.DataFrame:
    trials = _trials(folder, "series")
    shown = "noise", "masking", "shift", "warp"
    return _table({f"Series, {kind}": _job(trials, kind, "minirocket") for kind in shown})


def against_dae(folder: Path) -> pd.DataFrame:
    """The rival that both papers claim to beat."""
    lines = {}
    for name, job in (_few_labels(folder) | _corrupted(folder)).items():
        tests = _p_values(job, PAPERS, "dae")
        lines[name] = {m: _marked(points(job.scores[m], job.scores.dae), p) for m, p in tests.items()}
    return pd.DataFrame(lines).T.rename_axis("Accuracy minus `dae`'s")


def dense(folder: Path) -> pd.DataFrame:
    study = folder / "series_reconstruction_short"
    errors, knn = series.against_pca(study), series.by_set(study, "test_knn")
    jobs = {
        "Rebuild series, error x": Job(-np.log(errors.drop(series.DEVELOPMENT)), "pca", ratios=True),
        "5-NN on their codes": Job(knn.drop(series.DEVELOPMENT), "pca"),
    }
    methods = list(errors.columns.difference(["ae", "pca", series.CONTROL]))
    return _table(jobs, methods).drop("No pre-training")


def _table(jobs: dict[str, Job], methods: list[str] = METHODS) -> pd.DataFrame:
    table = pd.DataFrame({name: _column(job, methods) for name, job in jobs.items()})
    return table.rename_axis("Against `ae`")


def _column(job: Job, methods: list[str]) -> dict[str, str]:
    others = [name for name in ("mlp", job.baseline) if name in job.scores]
    cells = {}
    for method, p in _p_values(job, [*methods, *others], "ae").items():
        gain = (job.scores[method] - job.scores.ae).mean()
        cells[method] = _marked(f"{np.exp(-gain):.2f}" if job.ratios else f"{100 * gain:+.1f}", p)
    return {
        "`ae` itself": "1" if job.ratios else f"{100 * job.scores.ae.mean():.1f}%",
        **{method: cells[method] for method in methods},
        "No pre-training": cells.get("mlp", NOT_APPLICABLE),
        "Baseline": f"{job.baseline} {cells[job.baseline]}" if job.baseline in cells else NOT_APPLICABLE,
    }


def _p_values(job: Job, methods: list[str], rival: str) -> dict[str, float]:
    scores = job.scores[[*methods, rival]]
    if scores.isna().any(axis=None):
        raise ValueError(f"A job lacks results:\n{scores}")
    if not job.by_seed:
        return p_values(scores, rival)
    tests = [t_test((scores[method] - scores[rival]).to_numpy()).p for method in methods]
    return dict(zip(methods, holm(tests), strict=True))


def _marked(cell: str, p: float) -> str:
    return f"**{cell}**" if p < ALPHA else cell
