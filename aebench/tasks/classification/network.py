"""Pre-trained encoders under a softmax layer."""

from collections.abc import Callable, Sequence
from typing import Self

import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Batch, Loader
from aebench.methods.base import CPAAutoencoder
from aebench.methods.objective import Loss
from aebench.methods.stacked import StackedModule
from aebench.metrics.classes import cross_entropy
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense
from aebench.nets.streams import Streams

LARGEST = 1e6  # no sound layer's output comes near it


class Classifier(StackedModule):
    def __init__(self, encoders: Sequence[Chain], classes: int, random: Streams, probe: bool = False) -> None:
        """With `probe`, the encoders stay frozen."""
        super().__init__(random)
        self.encoder, self.probe = nn.Sequential(*encoders), probe
        if probe:
            self.encoder.requires_grad_(False)
        for encoder in encoders:
            encoder.draw_from(random)
            self.mixes_rows |= encoder.bottleneck is not None  # its state may follow the batch
            if encoder.sparsity:
                encoder.sparsity.slack = 0.0
        # From zero, so that a random layer's gradients do not scramble what pre-training learned.
        members = random.members
        self.head = Dense(torch.zeros(members, encoders[-1].outputs, classes), torch.zeros(members, classes))
        self.mover: CPAAutoencoder | None = None

    def move_by(self, method: CPAAutoencoder) -> None:
        """Train on rows that `method` has moved. It learns nothing more."""
        method.draw_from(self.random)
        self.mixes_rows |= method.mixes_rows
        self.mover = method.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.probe)  # frozen includes batch norm's statistics
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(x)

    def objectives(self) -> Sequence[Loss]:
        return (self._batch_loss,)

    def _batch_loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self(batch.x if self.mover is None else self.mover.move(batch.x)), batch)


class Encoded(Loader):
    """A loader's rows as the layers that are already pre-trained pass them on."""

    def __init__(self, loader: Loader, encoders: Sequence[Chain]) -> None:
        vars(self).update(vars(loader))
        self._layers = nn.Sequential(*encoders)
        self._small_parts = {}

    def fit(self, estimate: Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]) -> list[Tensor]:
        """No two members see the same rows. One that has diverged below must not stop the others' solvers."""
        x = torch.cat([batch.x for batch in self.part("train")], 1).nan_to_num().clamp(-LARGEST, LARGEST)
        shift, scale = x.new_zeros(x.shape[-1]), x.new_ones(x.shape[-1])
        sizes = [len(split.train) for split, _ in self.member_splits]
        found = [estimate(rows[:size], shift, scale) for rows, size in zip(x, sizes, strict=True)]
        return [torch.stack(column) for column in zip(*found, strict=True)]

    @torch.no_grad()
    def _spread(self, x: Tensor) -> Tensor:
        return self._layers(super()._spread(x))
