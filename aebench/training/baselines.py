"""Scoring the classical references by the networks' rules."""

import inspect
from collections.abc import Hashable

import numpy as np

from aebench.datamodules.base import StackDataModule
from aebench.methods.references import Reference
from aebench.training.assemble import Config, construct, method_class, method_settings

CHUNK = 2048


def build_reference(config: Config) -> Reference:
    reference, settings = method_class(config), method_settings(config)
    if "latent" in inspect.signature(reference).parameters:
        settings["latent"] = config["net"]["latent"]
    return construct(reference, **settings)


def reference_errors(
    reference: Reference, task: str, data: StackDataModule, key: Hashable, parts: tuple[str, ...]
) -> list[float]:
    """Fit on one split's training rows, and give the error on each of `parts`."""
    dataset, (split, scaler) = data.dataset, data.splits[key]
    labels = np.zeros(len(dataset.x), int) if dataset.y is None else dataset.y
    reference.fit(scaler.transform(dataset.x[split.train]), labels[split.train])

    def error(rows: np.ndarray) -> float:
        total, count = 0.0, 0
        for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
            x = dataset.x[chunk]
            predicted = reference.predict(scaler.transform(x))
            faults = (
                predicted != labels[chunk]
                if task == "classification"
                else (scaler.inverse(predicted) - x) ** 2
            )
            total, count = total + float(np.nansum(faults)), count + int((~np.isnan(faults)).sum())
        return total / max(count, 1)

    return [error(getattr(split, part)) for part in parts]
