"""A trained detector: one trial, or an ensemble of them."""

from argparse import Namespace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aebench.datamodules.loader import CHUNK_VALUES
from aebench.datamodules.logs.log import Log
from aebench.inference import tables
from aebench.inference.model import Model
from aebench.inference.reading import NewRows
from aebench.metrics.anomalies import threshold_for
from aebench.nets.whitening import TINY, Whitening
from aebench.spec.config import Threshold
from aebench.tasks.anomaly.scoring import PIECE_ROWS, combined
from aebench.training.weights import Weights, stored_net


class MemberDetector(nn.Module):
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


class Detector(Model):
    """A trial or ensemble of task=anomaly. It takes rows (row, feature) in the data's own units."""

    outputs = Detection._fields
    threshold: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, torch.float64)
        own = weights.under("detector.")
        self.members = nn.ModuleList(map(MemberDetector, weights.members()))
        self.filling = Whitening(**weights.under("filling."))
        self.register_buffer("threshold", own["threshold"][0])
        self._held_out, self._margin = own["held_out"][0].numpy(), own["margin"].item()
        channels = self.schema.features if self.schema and self.schema.timeline else ()
        self.columns = list(weights.columns or channels or (f"#{i}" for i in range(len(self.scale))))
        self.eval()

    def forward(self, x: Tensor) -> Detection:
        """NaN is a missing cell."""
        x = self._features(x)
        scaled = self._standardised(x).unsqueeze(0)
        scaled = self.filling.filled(scaled, x.isnan().unsqueeze(0))
        parts = [member(scaled)[0].clamp_min(TINY) for member in self.members]
        score = combined([own.sum(1) for own in parts])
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
            rows = self.read(x)
            return self.detect(rows.x, rows.log).set_axis(x.index)
        step = min(PIECE_ROWS, max(1, CHUNK_VALUES // len(self.scale)))
        table = np.empty((len(x), 1 + len(self.columns)))
        for model, own in self.by_machine(log) if log else [(self, np.arange(len(x)))]:
            for some in np.split(own, range(step, len(own), step)):
                found = model(torch.from_numpy(np.array(x[some], dtype=float)).to(self.scale))
                parts = found.shares * found.score[:, None]
                table[some] = torch.column_stack([found.score, parts]).cpu().numpy()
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

    def configure(self, options: Namespace) -> None:
        if options.false_alarms is not None:
            self.at_rate(options.false_alarms)

    def table(self, rows: NewRows, options: Namespace) -> tables.Output:
        if not rows.log:
            return tables.by_row(self.detect, rows, options.keep)
        return tables.in_chunks(self.detect(rows.x, rows.log).iloc.__getitem__, rows, options.keep)
