"""From a stack of autoencoders to anomaly scores."""

import math
from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Loader
from aebench.metrics.anomalies import Scored
from aebench.metrics.predictions import Details, Map
from aebench.nets.whitening import TINY, Whitening, estimate

RANK, RIDGE = 128, 0.1  # of the residuals' covariance
FITTED_ROWS = 2048
PIECE_ROWS = 2048  # over all members
FILLING_RIDGE = 0.001


class ResidualScore:
    """A stack's scores: the Mahalanobis distance of each row's residual from those of the training rows."""

    def __init__(self, net: Map, loader: Loader) -> None:
        self.net, self.loader = net, loader

    @cached_property
    @torch.no_grad()
    def whitening(self) -> Whitening:
        rows = self.loader.sample(FITTED_ROWS, "train")
        return Whitening.fit(list(rows - self.net(rows)), RANK, RIDGE)

    def __call__(self, x: Tensor) -> Tensor:
        return in_pieces(lambda piece: self.whitening(piece - self.net(piece)), x)


class ScoredDespiteGaps(Scored):
    """A missing cell takes its most usual value given the others, since the mean would raise an alarm."""

    @cached_property
    def filling(self) -> Whitening:
        def of_some(rows: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            return estimate(rows[:: math.ceil(len(rows) / FITTED_ROWS)], RANK, FILLING_RIDGE)

        return Whitening(*self.loader.fit(of_some))

    def filled(self, batch: Batch) -> Tensor:
        return batch.x if batch.observed is None else self.filling.filled(batch.x, ~batch.observed)

    def details(self) -> list[Details]:
        found = super().details()
        for name, tensor in self.filling.state_dict(prefix="filling.").items():
            for own, part in zip(found, tensor.split(1), strict=True):
                own.tensors[name] = part
        return found


def in_pieces(parts: Map, x: Tensor) -> Tensor:
    """The sum of each row's `parts`. A few rows at a time keep the hidden layers in the cache."""
    return torch.cat([parts(piece).sum(-1) for piece in x.split(max(64, PIECE_ROWS // len(x)), 1)], 1)


def combined(scores: Sequence[Tensor]) -> Tensor:
    """The geometric mean, in which a member counts alike whatever the size of its scores."""
    return torch.stack(list(scores)).clamp_min(TINY).log().mean(0).exp()
