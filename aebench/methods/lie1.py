from typing import Any

import torch
from torch import Tensor

from aebench.cpa.jacobians import Jacobian
from aebench.methods.base import PerMember
from aebench.methods.group import GroupAutoencoder
from aebench.methods.training_rows import TrainingRows
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.step import steady


class FirstOrder(GroupAutoencoder):
    """The outputs of two close codes should differ by a small step of the group."""

    def __init__(self, net: Autoencoder, step: PerMember, **shared: Any) -> None:
        super().__init__(net, **shared)
        self.step = self.per_member(step, "step")
        self.origin = torch.zeros(len(step), 1, net.features)

    def prepare(self, rows: TrainingRows) -> None:
        # The group is linear about the data's own zero, not about the training mean.
        (self.origin,) = rows.fit(lambda x, shift, scale: [(shift / scale).unsqueeze(0)])

    def pairs(self, x: Tensor) -> tuple[Jacobian, Jacobian, float]:
        with steady(self.net):  # two dropout masks would differ by far more than the step
            with torch.no_grad():
                start, direction = self.rays(self.net.encode(x))
            codes = torch.cat([start, start + self.step.unsqueeze(-1) * direction], 1)
            source, target = (self.net.decode(codes) + self.origin).unsqueeze(2).chunk(2, 1)
        return Jacobian(source), Jacobian(source - target), 1.0
