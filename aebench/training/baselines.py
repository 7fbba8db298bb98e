"""Classical models in the shape of a stack, so that they are scored by the networks' own code."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.methods.references import Baseline
from aebench.metrics.predictions import Map, Predictor
from aebench.seeds import seed_for


def fitted(baselines: Sequence[Baseline], loader: Loader, output: str) -> Predictor:
    """Fit a baseline for each member, on its scaled training rows. `output` names a method of theirs."""
    dataset = loader.dataset
    labels = np.zeros(len(dataset.x), int) if dataset.y is None else dataset.y
    for baseline, key, (split, scaler) in zip(
        baselines, loader.member_keys, loader.member_splits, strict=True
    ):
        baseline.seed = seed_for("reference", key) % 2**32
        baseline.shape, baseline.classes, baseline.scaler = dataset.shape, len(dataset.classes), scaler
        rows = dataset.thinned(split.train)
        shown = dataset.without(split.hidden)
        scaled = scaler.rows(shown, rows)
        if baseline.takes_gaps:
            scaled[np.isnan(shown.x[rows])] = np.nan
        baseline.fit(scaled, labels[rows])

    def stacked(method: str) -> Map:
        def apply(x: Tensor) -> Tensor:
            rows = x.cpu().numpy().astype(dataset.x.dtype, copy=False)
            outputs = [getattr(baseline, method)(own) for baseline, own in zip(baselines, rows, strict=True)]
            return torch.from_numpy(np.stack(outputs)).to(x)

        return apply

    return Predictor(stacked(output), stacked("encode"))
