"""From autoencoders to anomaly scores: of a stack, and of a stored trial or pool."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aebench.datamodules.feed import CHUNK_VALUES, Batch, Feed
from aebench.datamodules.log import Log
from aebench.datamodules.readers import later
from aebench.errors import UserError
from aebench.metrics.anomalies import Scored, threshold_for
from aebench.metrics.predictions import Details, Map
from aebench.nets.whitening import TINY, Whitening, estimate
from aebench.spec.config import Threshold
from aebench.training.weights import Weights, stored_net

RANK, RIDGE = 128, 0.1  # of the residuals' covariance
FITTED_ROWS = 2048
PIECE_ROWS = 2048  # over all members
FILLING_RIDGE = 0.001


class ResidualScore:
    """A stack's scores: the Mahalanobis distance of each row's residual from those of the training rows."""

    def __init__(self, net: Map, feed: Feed) -> None:
        self.net, self.feed = net, feed

    @cached_property
    @torch.no_grad()
    def whitening(self) -> Whitening:
        rows = self.feed.sample(FITTED_ROWS, "train")
        return Whitening.fit(list(rows - self.net(rows)), RANK, RIDGE)

    def __call__(self, x: Tensor) -> Tensor:
        return in_pieces(lambda piece: self.whitening(piece - self.net(piece)), x)


class Filled(Scored):
    """A missing cell takes its most usual value given the others, since the mean would raise an alarm."""

    @cached_property
    def filling(self) -> Whitening:
        def of_some(rows: Tensor, *_: Tensor) -> tuple[Tensor, ...]:
            return estimate(rows[:: math.ceil(len(rows) / FITTED_ROWS)], RANK, FILLING_RIDGE)

        return Whitening(*self.feed.fit(of_some))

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


def pooled(scores: Sequence[Tensor]) -> Tensor:
    """The geometric mean, in which a member counts alike whatever the size of its scores."""
    return torch.stack(list(scores)).clamp_min(TINY).log().mean(0).exp()


class Member(nn.Module):
    """One stored trial. PCA has no network: it whitens the rows themselves."""

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.net = stored_net(weights.blocks[0], weights.under("method.net.")) if weights.blocks else None
        self.whitening = Whitening(**weights.under("whitening."))
        self.dtype = next(self.net.parameters()).dtype if self.net else torch.float64
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        """Each feature's part of the score of scaled rows: (1, row, feature)."""
        x = x.to(self.dtype)
        return self.whitening(x - self.net(x) if self.net else x)


class Detection(NamedTuple):
    score: Tensor  # (row,)
    anomaly: Tensor  # (row,): whether the score is above the threshold
    shares: Tensor  # (row, column), which sum to one; a window's are those of its channels


class Detector(nn.Module):
    """A trial or pool of task=anomaly. It takes rows (row, feature) in the data's own units."""

    fill: Tensor
    shift: Tensor
    scale: Tensor
    threshold: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.schema, own = weights.schema, weights.under("detector.")
        self.members = nn.ModuleList(map(Member, weights.members()))
        self.filling = Whitening(**weights.under("filling."))
        for name, values in vars(weights.scaler).items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float64))
        self.register_buffer("threshold", own["threshold"][0])
        self._held_out, self._margin = own["held_out"][0].numpy(), own["margin"].item()
        channels = self.schema.features if self.schema and self.schema.timeline else ()
        self.columns = list(weights.columns or channels or (f"#{i}" for i in range(len(self.scale))))
        self.eval()

    def forward(self, x: Tensor) -> Detection:
        """NaN is a missing cell."""
        x = self._checked(x).double()
        scaled = ((torch.where(x.isnan(), self.fill, x) - self.shift) / self.scale).unsqueeze(0)
        scaled = self.filling.filled(scaled, x.isnan().unsqueeze(0))
        parts = [member(scaled)[0].clamp_min(TINY) for member in self.members]
        score = pooled([own.sum(1) for own in parts])
        shares = torch.stack([own / own.sum(1, keepdim=True) for own in parts]).mean(0)
        by_column = shares.reshape(-1, len(self.columns), x.shape[1] // len(self.columns)).sum(2)
        return Detection(score, ~(score <= self.threshold), by_column)  # an overflow is flagged too

    def at_rate(self, false_alarms: float) -> Self:
        """Move the threshold to another false-alarm rate, on the same held-out rows."""
        rule = Threshold.parse({"false_alarms": false_alarms, "margin": self._margin})
        self.threshold.fill_(threshold_for(self._held_out, rule))
        return self

    @torch.no_grad()
    def detect(self, x: np.ndarray | pd.DataFrame, log: Log | None = None) -> pd.DataFrame:
        """`score`, `anomaly` and each column's share, for each row of a table or of the file behind `log`."""
        if isinstance(x, pd.DataFrame):
            return self._detect_frame(x)
        step = min(PIECE_ROWS, max(1, CHUNK_VALUES // len(self.scale)))
        table = np.empty((len(x), 1 + len(self.columns)))
        for start in range(0, len(x), step):
            found = self(torch.from_numpy(np.array(x[start : start + step], dtype=float)).to(self.scale))
            parts = found.shares * found.score[:, None]
            table[start : start + step] = torch.column_stack([found.score, parts]).cpu().numpy()
        if log:
            windows = np.arange(len(x))
            table = log.in_file_order(np.column_stack([log.per_row(column, windows) for column in table.T]))
        score, threshold = table[:, 0], self.threshold.item()
        frame = pd.DataFrame(
            table[:, 1:] / score[:, None], columns=[f"share_{name}" for name in self.columns]
        )
        scored = log.row_of >= 0 if log else np.ones(len(x), bool)
        frame.insert(0, "anomaly", (scored & ~(score <= threshold)).astype(int))
        frame.insert(0, "score", score)
        return frame

    def _detect_frame(self, frame: pd.DataFrame) -> pd.DataFrame:
        if self.schema and self.schema.timeline:
            rows = later.read(frame, self.schema)
            return self.detect(rows.x, rows.log).set_axis(frame.index)
        return self.detect(later.features(frame, self.columns, self.schema)).set_axis(frame.index)

    def _checked(self, x: Tensor) -> Tensor:
        if x.ndim < 2 or x.shape[1:].numel() != len(self.scale):
            raise UserError(f"Expected rows of {len(self.scale)} numbers, not the shape {tuple(x.shape)}.")
        return x.flatten(1)
