"""A classifier at its worst: small perturbations chosen against it, and its distance to another class."""

from functools import partial

import torch
from torch import Tensor

from aebench.cpa.distances import distances
from aebench.cpa.unroll import with_regions
from aebench.datamodules.loader import Batch
from aebench.errors import UserError
from aebench.metrics.classes import cross_entropy
from aebench.metrics.predictions import Map
from aebench.nets.chain import Chain
from aebench.tasks.classification.network import Classifier
from aebench.training.robustness import Stress, rounded

RADII = (0.02, 0.05, 0.1)  # the most that any cell may change, in standard deviations of the data
STEPS = 10
MEASURED_ROWS, QUANTILES = 32, 21


def add_attack(stress: Stress, logits: Map) -> None:
    def within(radius: float) -> None:
        stress.loader.corruption = partial(_attacked, logits, radius * stress.loader.deviation)

    stress.add_curve("adversarial", RADII, within)


@torch.enable_grad()
def _attacked(logits: Map, radius: Tensor, batch: Batch, _: slice) -> Tensor:
    """Projected gradient ascent (Madry et al., 2018). A row stops moving once it is misclassified."""
    assert batch.y is not None
    attacked, rows = batch.x.clone(), torch.arange(batch.x.shape[1], device=batch.x.device)
    for _step in range(STEPS):
        x, clean, y = attacked[:, rows].requires_grad_(), batch.x[:, rows], batch.y[:, rows]
        found = logits(x)
        (gradient,) = torch.autograd.grad(cross_entropy(found, batch._replace(y=y)).sum(), x)
        right = found.argmax(-1) == y
        moved = x.detach() + 2.5 / STEPS * radius * gradient.sign() * right.unsqueeze(-1)
        attacked[:, rows] = moved.clamp(clean - radius, clean + radius)
        if not len(rows := rows[right.any(0)]):  # a row that every member gets wrong costs no more time
            break
    return attacked


def add_distances(stress: Stress, classifier: Classifier) -> None:
    """Nothing is added unless the classifier is piecewise affine."""
    try:
        chains = [
            with_regions(chain, "") for chain in classifier.encoder.children() if isinstance(chain, Chain)
        ]
    except UserError:
        return
    _, features, classes = classifier.head.matrix.shape
    head = Chain([classifier.head], features, classes, decodes=False)
    found = distances([*chains, head], stress.loader.sample(MEASURED_ROWS, "test"))
    levels = torch.linspace(0, 1, QUANTILES).to(found.region)
    for name, values in {"class": found.decision, "region": found.region, "either": found.either}.items():
        quantiles = values.quantile(levels, 1, interpolation="nearest").T
        for own, row in zip(stress.found, quantiles, strict=True):
            own.setdefault("distances", {})[name] = rounded(row)
