"""A trained detector: one trial, or an ensemble of them. This is the part that tables and logs share."""

from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from aebench.datamodules.files.labels import listing
from aebench.datamodules.loader import CHUNK_VALUES
from aebench.errors import UserError
from aebench.inference import tables
from aebench.inference.model import Model
from aebench.inference.reading import NewRows
from aebench.metrics.anomalies import threshold_for
from aebench.nets.whitening import Whitening
from aebench.spec.config import Threshold
from aebench.tasks.anomaly.calibration import too_few_rows
from aebench.tasks.anomaly.flags import OF_LOGS, given
from aebench.tasks.anomaly.scoring import PIECE_ROWS, Completion, pooled, stored_scorer
from aebench.training.weights import Weights

# A warning needs this share of flags, this multiple of the rate, and this number of them.
MANY, TIMES_THE_RATE, FEWEST = 0.2, 3, 10


class Detection(NamedTuple):
    score: Tensor  # (row,)
    anomaly: Tensor  # (row,): whether the row is flagged
    shares: Tensor  # (row, column), which sum to one; a window's are those of its channels


class Detector(Model):
    """A trial or ensemble of task=anomaly. It takes rows (row, feature) in the data's own units."""

    outputs = Detection._fields

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights, torch.float64)
        channels = self.schema.features if self.schema and self.schema.timeline else ()
        self.columns = list(weights.columns or channels or (f"#{i}" for i in range(len(self.scale))))

    def at_rate(self, false_alarms: float) -> Self:
        """Move the threshold to another false-alarm rate, on the same held-out rows."""
        raise NotImplementedError

    def configure(self, options: Namespace) -> None:
        if options.false_alarms is not None:
            self.at_rate(options.false_alarms)

    @torch.no_grad()
    def detect(self, x: np.ndarray | pd.DataFrame) -> pd.DataFrame:
        """`score`, `anomaly` and each column's share, for each row."""
        step = min(PIECE_ROWS, max(1, CHUNK_VALUES // len(self.scale)))
        found = [
            self(torch.from_numpy(np.array(x[start : start + step], dtype=float)).to(self.scale))
            for start in range(0, len(x) or 1, step)
        ]
        return self._frame(*(torch.cat(column).cpu().numpy() for column in zip(*found, strict=True)))

    def _frame(self, score: np.ndarray, flags: np.ndarray, shares: np.ndarray) -> pd.DataFrame:
        frame = pd.DataFrame(shares, columns=[f"share_{name}" for name in self.columns])
        frame.insert(0, "anomaly", flags.astype(int))
        frame.insert(0, "score", score)
        return frame


class TableDetector(Detector):
    threshold: Tensor

    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        own = weights.under("detector.")
        self.members = nn.ModuleList(
            stored_scorer(next(iter(trial.blocks), None), trial.tensors) for trial in weights.members()
        )
        self.completion = Completion(Whitening(**weights.under("filling.")), self.schema)
        self.register_buffer("threshold", own["threshold"][0])
        self._held_out, self._margin = own["held_out"][0].numpy(), own["margin"].item()
        self._rate_notes: list[str] = []
        self.eval()

    def forward(self, x: Tensor) -> Detection:
        """NaN is a missing cell."""
        x = self._features(x)
        scaled = self.completion(self._standardised(x)[None], x.isnan()[None], self.shift, self.scale)[0]
        score, shares = pooled([member(scaled) for member in self.members], len(self.columns))
        return Detection(score, ~(score <= self.threshold), shares)  # an overflow is flagged too

    def at_rate(self, false_alarms: float) -> Self:
        rule = Threshold.parse({"false_alarms": false_alarms, "margin": self._margin})
        self.threshold.fill_(threshold_for(self._held_out, rule))
        self._rate_notes = too_few_rows(false_alarms, len(self._held_out))
        return self

    def configure(self, options: Namespace) -> None:
        for flag in given(options, OF_LOGS):
            raise UserError(f"{flag} is for a log, and this detector was trained on a table. See data.time.")
        super().configure(options)

    def detect(self, x: np.ndarray | pd.DataFrame) -> pd.DataFrame:
        if not isinstance(x, pd.DataFrame):
            return super().detect(x)
        return self._flagged(self.read(x), slice(None)).set_axis(x.index)

    def notes_on(self, rows: NewRows) -> list[str]:
        return self._rate_notes + unseen_notes(rows)

    def table(self, rows: NewRows, options: Namespace) -> tables.Output:
        return tables.in_chunks(lambda some: self._flagged(rows, some), rows, options.keep)

    def _flagged(self, rows: NewRows, some: slice) -> pd.DataFrame:
        """An unseen category is scored as a gap is, but its row is flagged."""
        found = super().detect(rows.x[some])
        for texts in rows.unseen.values():
            found.loc[texts[some].astype(bool), "anomaly"] = 1
        return found


def unseen_notes(rows: NewRows) -> list[str]:
    notes = []
    for column, texts in rows.unseen.items():
        new: Sequence[str] = texts[texts.astype(bool)].tolist()
        names = listing(list(dict.fromkeys(new)))
        notes.append(
            f"Rows flagged for a category of {column} that training never saw ({names}): {len(new)}."
        )
    return notes


def too_many_flags(flagged: int, rows: int, rate: float) -> list[str]:
    """A warning, if far more rows are flagged than of those that set the threshold."""
    if flagged < FEWEST or flagged <= max(MANY, TIMES_THE_RATE * rate) * rows:
        return []
    return [
        f"Warning: {flagged / rows:.0%} of the rows are flagged, against at most {100 * rate:.3g}% in "
        "training. If no fault explains that, check the units and the step, or see --recalibrate."
    ]
