"""Errors of rebuilt rows. Each is a mean over the cells that are not missing."""

from collections.abc import Callable
from functools import cached_property

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.metrics.predictions import Predictions


class Rebuilt(Predictions):
    def pair(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """In the data's own units, with NaN for a missing cell."""
        shift, scale = (unit.double() for unit in self.loader.units)
        truth = batch.x if batch.observed is None else batch.x.where(batch.observed, torch.nan)
        return truth * scale + shift, self.rebuild(batch) * scale + shift

    def rebuild(self, batch: Batch) -> Tensor:
        return self.model.on(batch, self.model.output)

    def loss(self) -> Tensor:
        return self.squares.sum(-1)

    @property
    def scale(self) -> Tensor:
        """(member, feature): from scaled units to the data's own."""
        return self.loader.units[1][:, 0]

    @cached_property
    def squares(self) -> Tensor:
        return self.by_column(Tensor.square_)

    @torch.no_grad()
    def by_column(self, size: Callable[[Tensor], Tensor]) -> Tensor:
        """Each column's part of the mean `size` of the errors, in scaled units: (member, feature)."""
        sums = cells = torch.zeros_like(self.loader.units[1])
        for batch in self.loader.part(self.part):
            errors, weight = size(self.rebuild(batch) - batch.x), batch.weight.unsqueeze(1)
            if batch.observed is None:
                sums, cells = sums + weight @ errors, cells + weight.sum(-1, keepdim=True)
            else:
                observed = batch.observed.to(errors.dtype)
                sums, cells = sums + weight @ (errors * observed), cells + weight @ observed
        return sums[:, 0] / cells.sum(-1)


def mse(found: Rebuilt) -> Tensor:
    return (found.squares * found.scale.square()).sum(-1)


def nmse(found: Rebuilt) -> Tensor:
    """Each column's error is divided by its variance in the training rows."""
    return (found.squares / found.loader.variance).sum(-1)


def mae(found: Rebuilt) -> Tensor:
    return (found.by_column(Tensor.abs_) * found.scale).sum(-1)


def nmae(found: Rebuilt) -> Tensor:
    """Each column's error is divided by its standard deviation in the training rows."""
    return (found.by_column(Tensor.abs_) / found.loader.variance.sqrt()).sum(-1)
