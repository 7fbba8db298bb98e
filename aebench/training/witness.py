"""Checking that a saved network is the one that was scored."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.errors import UserError
from aebench.nets.autoencoder import Autoencoder
from aebench.training.weights import Weights, stored_net

ROWS = 8
TOLERANCE = 1e-3  # of the outputs' size, which leaves room for another device's rounding


class Witness(NamedTuple):
    """What a trained stack gave on a few rows. Both are (member, row, feature)."""

    rows: Tensor
    outputs: Tensor

    @classmethod
    @torch.no_grad()
    def of(cls, net: Autoencoder, loader: Loader) -> Self:
        rows = loader.sample(ROWS, "train")
        return cls(rows.cpu(), net(rows).cpu())

    @torch.no_grad()
    def check(self, member: int, weights: Weights, method: str) -> None:
        """The median row decides, since rounding may tip a row over to another entry of a codebook."""
        wanted = self.outputs[member]
        loaded = stored_net(weights.blocks[0], weights.under("method.net.")).eval()
        gap = (loaded(self.rows[member, None])[0] - wanted).norm(dim=1).median()
        if gap > TOLERANCE * wanted.norm(dim=1).median().clamp_min(1):
            raise UserError(
                f"Once it is saved and loaded, the model of {method} is not the one that was scored. Its "
                "network or its bottleneck depends on a Python value that is random or changes in training. "
                "Only tensors are saved, so keep that value in a buffer."
            )
