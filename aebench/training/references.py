"""Classical models in the shape of a stack, so that they are scored by the networks' own code."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.feed import Feed
from aebench.methods.references import Reference
from aebench.metrics.predictions import Map, Predictor
from aebench.seeds import seed_for


def fitted(references: Sequence[Reference], feed: Feed, output: str) -> Predictor:
    """Fit a reference for each member, on its scaled training rows. `output` names a method of theirs."""
    dataset = feed.dataset
    labels = np.zeros(len(dataset.x), int) if dataset.y is None else dataset.y
    for reference, key, (split, scaler) in zip(references, feed.member_keys, feed.member_splits, strict=True):
        reference.seed = seed_for("reference", key) % 2**32
        reference.shape, reference.classes, reference.scaler = dataset.shape, len(dataset.classes), scaler
        rows = dataset.thinned(split.train)
        x = dataset.without(split.hidden).x[rows]
        scaled = scaler.transform(x)
        if reference.takes_gaps:
            scaled[np.isnan(x)] = np.nan
        reference.fit(scaled, labels[rows])

    def stacked(method: str) -> Map:
        def apply(x: Tensor) -> Tensor:
            rows = x.cpu().numpy().astype(dataset.x.dtype, copy=False)
            outputs = [
                getattr(reference, method)(own) for reference, own in zip(references, rows, strict=True)
            ]
            return torch.from_numpy(np.stack(outputs)).to(x)

        return apply

    return Predictor(stacked(output), stacked("encode"))
