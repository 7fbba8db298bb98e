"""A log's detector in the form that is exported: raw rows in, and the results of `aebench-apply` out."""

import numpy as np
import torch
from torch import Tensor, nn

from aebench.datamodules.schema import Schema
from aebench.inference.model import is_far
from aebench.inference.values import as_read
from aebench.tasks.anomaly.monitor import Monitor


class RawRows(nn.Module):
    """It takes one unbroken stretch (row, channel), oldest row first. A counter is given by its readings."""

    outputs = ("score", "anomaly", "shares", "alarm_score", "reason")
    counters: Tensor

    def __init__(self, monitor: Monitor, schema: Schema) -> None:
        super().__init__()
        self.monitor, self.schema = monitor, schema
        meters = np.repeat([bool(field.meter) for field in schema.fields], [f.width for f in schema.fields])
        self.register_buffer("counters", torch.tensor(meters))

        # Rows to check the file on, with a gap, a frozen sensor and a value that is out of range.
        random, count = torch.Generator().manual_seed(0), max(monitor.lengths) + 40
        x = monitor.fill.nan_to_num() + monitor.scale * torch.randn(count, len(meters), generator=random)
        x[-30:-20], x[-5] = x[-31].clone(), x[-5] + 100 * monitor.scale
        x = torch.where(self.counters, x.abs().cumsum(0), x)
        x[-12, 0] = torch.nan
        precise = schema.float64 or meters.any() or is_far(monitor.shift, monitor.scale)
        self.example = x if precise else x.float()

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        x = as_read(x.double(), self.schema)
        before = torch.cat([torch.full_like(x[:1], torch.nan), x])[:-1]
        rises = (x - before).masked_fill((before > 0) & (x < before / 2), torch.nan)  # a reset is a gap
        age = torch.arange(x.shape[0], device=x.device)
        found = self.monitor(torch.where(self.counters, rises, x), x.isnan(), age)
        reason = found.reasons.amax(1)
        return found.score, reason > 0, found.shares, found.ratio * self.monitor.threshold, reason
