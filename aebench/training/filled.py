"""Errors on hidden cells. The metrics are those of rebuilt rows."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.datamodules.feed import Batch
from aebench.metrics.rows import Rebuilt
from aebench.nets.gaps import filled


@dataclass
class Filled(Rebuilt):
    passes: int | None  # None for a reference, which is given its gaps as NaN

    def rebuild(self, batch: Batch) -> Tensor:
        assert batch.gaps is not None and batch.blanked is not None
        if self.passes is None:
            return self.model.output(batch.blanked.masked_fill(batch.gaps, torch.nan))
        return filled(self.model.output, batch.blanked, batch.gaps, self.passes)
