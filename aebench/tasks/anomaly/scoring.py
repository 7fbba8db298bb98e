"""From a trial's residuals to anomaly scores, for rows of a table or for windows."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Batch, Loader
from aebench.datamodules.schema import Limits, Schema
from aebench.inference.values import PossibleValues
from aebench.metrics.anomalies import Scored
from aebench.metrics.predictions import Details, Map
from aebench.nets.neighbours import nearest_rows
from aebench.nets.whitening import TINY, Whitening, estimate
from aebench.spec.config import Block
from aebench.training.weights import stored_net, under

RANK, RIDGE = 128, 0.1  # of the residuals' covariance
FITTED_ROWS = 2048
PIECE_ROWS = 2048  # over all members
FILLING_RIDGE = 0.001


class Residuals(NamedTuple):
    score: Tensor  # (row,) float64
    whitened: Tensor  # (row, feature), whose mean square is the score


class Scorer(nn.Module):
    """One trial's score of scaled rows (row, feature)."""

    localises = True  # whether its residuals tell which steps of a window are unusual

    def forward(self, x: Tensor) -> Residuals:
        raise NotImplementedError


class WhiteningScorer(Scorer):
    """PCA has no network: it whitens the rows themselves."""

    def __init__(self, block: Block | None, tensors: dict[str, Tensor]) -> None:
        super().__init__()
        self.net = stored_net(block, under(tensors, "method.net.")) if block else None
        self.whitening = Whitening(**under(tensors, "whitening."))
        self.dtype = next(self.net.parameters()).dtype if self.net else torch.float64
        if block and len(block["shape"]) > 1:  # a log has many windows, and this halves their time
            self.whitening.to(self.dtype)

    def forward(self, x: Tensor) -> Residuals:
        x = x.to(self.dtype).unsqueeze(0)
        whitened = self.whitening.whitened(x - self.net(x) if self.net else x)[0].double()
        return Residuals(whitened.square().mean(1), whitened)


class NeighbourScorer(Scorer):
    """The distance to the k-th nearest training row, shared out over the features that differ from it."""

    rows: Tensor

    def __init__(self, rows: Tensor, k: Tensor) -> None:
        super().__init__()
        self.register_buffer("rows", rows[0].double())
        self.k = min(int(k), len(self.rows))

    def forward(self, x: Tensor) -> Residuals:
        apart = x.double() - self.rows[nearest_rows(x.double(), self.rows, self.k)[:, -1]]
        distance = apart.square().sum(1).sqrt()
        return Residuals(distance, apart * (x.shape[1] / distance.clamp_min(TINY)).sqrt().unsqueeze(1))


class OpaqueScorer(Scorer):
    """A baseline that gives only a score. The channels that are furthest from their means take the blame."""

    localises = False

    def __init__(self, score: Map, channels: int) -> None:
        super().__init__()
        self.score, self.channels = score, channels

    def forward(self, x: Tensor) -> Residuals:
        score = self.score(x.unsqueeze(0))[0].double()
        spread = x.unflatten(1, (self.channels, -1)).square().mean(2).clamp_min(TINY)
        parts = score.unsqueeze(1) * spread / spread.mean(1, keepdim=True)
        return Residuals(score, parts.sqrt().repeat_interleave(x.shape[1] // self.channels, 1))


def stored_scorer(block: Block | None, tensors: dict[str, Tensor]) -> Scorer:
    neighbours = under(tensors, "neighbours.")
    scorer = NeighbourScorer(**neighbours) if neighbours else WhiteningScorer(block, tensors)
    return scorer.eval()


def pooled(found: Sequence[Residuals], channels: int) -> tuple[Tensor, Tensor]:
    """The score of several trials together (row,), and each channel's share of it (row, channel)."""
    parts = torch.stack([own.whitened.square().unflatten(1, (channels, -1)).sum(2) for own in found])
    return combined([own.score for own in found]), shares_of(parts).mean(0)


def shares_of(parts: Tensor) -> Tensor:
    parts = parts.clamp_min(TINY)
    return parts / parts.sum(-1, keepdim=True)


def combined(scores: Sequence[Tensor]) -> Tensor:
    """The geometric mean, in which a member counts alike whatever the size of its scores."""
    return torch.stack(list(scores)).clamp_min(TINY).log().mean(0).exp()


class Completion(nn.Module):
    """Gives a missing cell its most usual value given the others, since the mean would raise an alarm."""

    def __init__(self, whitening: Whitening, schema: Schema | None) -> None:
        super().__init__()
        self.whitening, self.categories = whitening, None
        if schema and any(field.levels for field in schema.fields):
            unbounded = tuple(field.changed(limits=Limits()) for field in schema.fields)
            self.categories = PossibleValues(schema.changed(fields=unbounded), torch.float64)

    @classmethod
    def fit(cls, loader: Loader) -> "Completion":
        """For each of the loader's members."""

        def of_some(rows: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            return estimate(rows[:: math.ceil(len(rows) / FITTED_ROWS)], RANK, FILLING_RIDGE)

        return cls(Whitening(*loader.fit(of_some)), loader.dataset.schema).to(loader.device)

    def forward(self, x: Tensor, gaps: Tensor, shift: Tensor, scale: Tensor) -> Tensor:
        """Of scaled rows (member, row, feature). A blend of categories is unusual, so one is chosen."""
        x = self.whitening.filled(x, gaps)
        if self.categories is None:
            return x
        values = x.double() * scale + shift
        chosen = self.categories(values.flatten(0, 1), values.masked_fill(gaps, torch.nan).flatten(0, 1))
        return torch.where(gaps & ~shift.isnan(), (chosen.view_as(values) - shift) / scale, x).to(x.dtype)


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
        return in_pieces(lambda piece: self.whitening(piece - self.net(piece)).sum(-1), x)


class ScoredDespiteGaps(Scored):
    @cached_property
    def completion(self) -> Completion:
        return Completion.fit(self.loader)

    def filled(self, batch: Batch) -> Tensor:
        if batch.observed is None:
            return batch.x
        return self.completion(batch.x, ~batch.observed, *self.loader.units)

    def details(self) -> list[Details]:
        found = super().details()
        for name, tensor in self.completion.whitening.state_dict(prefix="filling.").items():
            for own, part in zip(found, tensor.split(1), strict=True):
                own.tensors[name] = part
        return found


def in_pieces(score: Map, x: Tensor) -> Tensor:
    """(member, row). A few rows at a time keep the hidden layers in the cache."""
    return torch.cat([score(piece) for piece in x.split(max(64, PIECE_ROWS // len(x)), 1)], 1)
