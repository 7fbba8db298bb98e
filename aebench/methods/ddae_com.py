from typing import Any

from torch import Tensor

from aebench.methods.base import PerMember
from aebench.methods.ddae import DoubleDenoising
from aebench.nets.autoencoder import Autoencoder

EPSILON = 1e-8  # under the root, whose slope at zero is infinite


class Combined(DoubleDenoising):
    """One step on the input term plus λ times the root of the hidden term (Eq. 14)."""

    def __init__(self, net: Autoencoder, lam: PerMember, **shared: Any) -> None:
        super().__init__(net, **shared)
        self.lam = self.per_member(lam, "lam")

    def loss(self, x: Tensor) -> Tensor:
        code = self.net.encode(self.corrupt(x))
        return self.input_term(x, code) + self.lam * (self.hidden_term(code) + EPSILON).sqrt()
