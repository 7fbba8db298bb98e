"""Pre-trained encoders under a softmax layer."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from aebench.datamodules.feed import Batch
from aebench.methods.stacked import Objective, StackedModule
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense
from aebench.nets.streams import Streams


class Classifier(StackedModule):
    def __init__(self, encoders: Sequence[Chain], classes: int, random: Streams, probe: bool = False) -> None:
        """With `probe`, the encoders stay frozen."""
        super().__init__(random)
        self.encoder, self.probe = nn.Sequential(*encoders), probe
        if probe:
            self.encoder.requires_grad_(False)
        for encoder in encoders:
            encoder.draw_from(random)
            if encoder.sparsity:
                encoder.sparsity.slack = 0.0
        # From zero, so that a random layer's gradients do not scramble what pre-training learned.
        members = random.members
        self.head = Dense(torch.zeros(members, encoders[-1].outputs, classes), torch.zeros(members, classes))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.encoder.train(mode and not self.probe)  # frozen includes batch norm's statistics
        return self

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.encoder(x))

    def objectives(self) -> Sequence[Objective]:
        return (self._batch_loss,)

    def _batch_loss(self, batch: Batch) -> Tensor:
        return cross_entropy(self(batch.x), batch)


def cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    assert batch.y is not None
    return -logits.log_softmax(-1).gather(-1, batch.y.unsqueeze(-1)).squeeze(-1)
