from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class Isometric(CPAAutoencoder):
    """Penalise E tr(H^2) / (E tr H)^2 of the decoder's metric H (Lee et al., ICLR 2022).

    It is least when H is the same multiple of the identity everywhere.
    """

    def __init__(self, net: Autoencoder, lam: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def penalty(self, x: Tensor) -> Tensor:
        metric = self.decoder_jacobian(self.between(self.net.encode(x))).gram()
        trace = metric.diagonal(dim1=-2, dim2=-1).sum(-1).mean(1, keepdim=True)
        return self.lam * metric.square().sum((-2, -1)) / (trace.square() + 1e-12)
