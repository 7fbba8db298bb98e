from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class Contractive(CPAAutoencoder):
    """Penalise the encoder's Jacobian at each row (Rifai et al., 2011)."""

    def __init__(self, net: Autoencoder, lam: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def penalty(self, x: Tensor) -> Tensor:
        return self.lam * self.encoder_jacobian(x).norm2()
