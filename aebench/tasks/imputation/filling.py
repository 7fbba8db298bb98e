"""Filling missing cells with a network: in a training step, and when it is scored."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.metrics.predictions import Map
from aebench.metrics.rows import Rebuilt
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.step import Cover, covering, steady


def filled(net: Map, x: Tensor, missing: Tensor, passes: int) -> Tensor:
    """Each pass puts the network's output into the missing cells, and leaves all others as they are."""
    for _ in range(passes):
        x = net(x).where(missing, x)
    return x


@dataclass
class Withholding:
    """The encoder reads the network's own guess in a withheld cell. Only observed cells have an error."""

    net: Autoencoder
    passes: int  # only the last one is trained

    def __call__(self, batch: Batch) -> AbstractContextManager[None]:
        assert batch.withheld is not None and batch.shown is not None and batch.observed is not None
        withheld = batch.withheld > 0
        with torch.no_grad(), steady(self.net):
            guess = filled(self.net, batch.shown, withheld, self.passes - 1)
        return covering((Cover(withheld, guess), Cover(batch.observed == 0, self.net.output_for(batch.x))))


@dataclass
class Filled(Rebuilt):
    """Errors on hidden cells. The metrics are those of rebuilt rows."""

    passes: int | None  # None for a baseline, which is given its missing cells as NaN

    def rebuild(self, batch: Batch) -> Tensor:
        assert batch.withheld is not None and batch.shown is not None
        if self.passes is None:
            return self.model.output(batch.shown.masked_fill(batch.withheld, torch.nan))
        return filled(self.model.output, batch.shown, batch.withheld, self.passes)
