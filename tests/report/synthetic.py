"""Made-up records with known answers."""

import hashlib
from dataclasses import replace

import numpy as np

from aebench.metrics.catalog import METRICS
from aebench.results.records import Study, from_stored

NETWORK = {"net.latent": 10, "net.encoder": [64, 32], "optimizer.lr": 0.001, "trainer.max_epochs": 20}
TARGETS = {"mean": "aebench.methods.references.Mean", "own": "my_file.Own"}


def record(method="ae", error=0.1, *, data="ucr/CBF", seed=0, fold=None, settings=None, **fields):
    """A finished trial whose validation error equals its test error, unless `fields` say otherwise.

    `further` gives the validation and test scores of further metrics.
    """
    reference = method in ("pca", "mean", "svm", "majority")
    own = {"net.latent": 10} if method == "pca" else {} if reference else NETWORK
    settings = own | {"folds": None} | (settings or {})
    status, task = fields.pop("status", "ok"), fields.pop("task", "reconstruction")
    metric, further = fields.pop("metric", None), fields.pop("further", {})
    settings |= {"metric": metric} if metric else {}
    key = repr((task, data, method, seed, fold, settings, fields.get("parent"), fields.get("dataset")))
    defaults = {
        "dataset": {"digest": "d0", "features": 128, "train": 80, "val": 20, "test": 50, "notes": []},
        "command": "aebench -m model=ae,dae",
        "versions": {"aebench": "0.1.0", "torch": "2.11.0"},
        "fingerprint": f"code-of-{method}",
        "device": "cpu",
        "seconds": 0.5,
    }
    if status == "ok":
        defaults |= {"val_error": error, "test_error": error, "metrics": {"mean_error": 1.0}}
        defaults |= {} if reference else {"best_epoch": 10, "epochs": 20}
    trial = hashlib.sha256(key.encode()).hexdigest()[:16]
    place = {"trial": trial, "task": task, "data": data, "method": method, "seed": seed, "fold": fold}
    if method in TARGETS:
        defaults["config"] = {"model": {"_target_": TARGETS[method]}}
    found = from_stored(place | {"format": 1, "status": status, "settings": settings} | defaults | fields)
    scoring = (METRICS[metric] if metric else found.metric, *(METRICS[name] for name in further))
    scores = {
        f"{part}_{name}": score
        for name, both in further.items()
        for part, score in zip(("val", "test"), both, strict=True)
    }
    return replace(found, scoring=scoring, metrics=found.metrics | scores)


def runs(method, errors, **fields):
    """One trial per error, under seeds 0, 1, ..."""
    return [record(method, error, seed=seed, **fields) for seed, error in enumerate(errors)]


def stored(folder, records):
    Study(folder).pack(records)
    return str(folder)


GRIDS = {
    "ae": [{}],
    "dae": [{"model.noise": noise} for noise in (0.03, 0.1, 0.3)],
    "lie2": [{"model.lam": lam, "model.noise": noise} for lam in (0.1, 1, 10) for noise in (0.03, 0.1, 0.3)],
}
QUALITY = {"ae": 1.0, "dae": 0.8, "lie2": 0.6}


def study(data=("ucr/CBF", "ucr/Trace"), seeds=3, grids=GRIDS, epochs=20, settings=None, **fields):
    """lie2 beats dae, which beats ae and PCA. The best setting is the middle of each grid."""
    rng, records = np.random.default_rng(0), []
    for place, name in enumerate(data):
        level = 0.3 / (1 + place)
        records += runs("pca", level * rng.normal(1.2, 0.01, seeds), data=name, **fields)
        for method, grid in grids.items():
            quality = QUALITY.get(method) or rng.uniform(0.7, 1.1)
            for setting, seed in ((s, seed) for s in grid for seed in range(seeds)):
                off = np.log10([setting.get("model.lam", 1), setting.get("model.noise", 0.1) * 10])
                floor = level * quality * (1 + off @ off) * rng.normal(1, 0.01)
                curve = floor * (1 + 3 * (1 - np.arange(epochs + 1) / (epochs // 2)) ** 4)
                curves = {"val_error": curve.tolist(), "test_error": (curve * 1.01).tolist()}
                records.append(
                    record(
                        method,
                        floor,
                        data=name,
                        seed=seed,
                        settings=setting | (settings or {}),
                        tuning=sorted(setting),
                        test_error=floor * 1.01,
                        best_epoch=epochs // 2,
                        epochs=epochs,
                        curves=curves | {"train_loss": [None, *(curve[1:] * 0.9).tolist()]},
                        metrics={"mean_error": 1.0, "jacobian_norm": 3 * quality},
                        **fields,
                    )
                )
    return records
