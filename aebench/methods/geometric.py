import torch
from torch import Tensor

from aebench.lie.fit import ridged
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class Geometric(CPAAutoencoder):
    """Penalise the variance of the log-determinant of the decoder's metric (Nazari et al., ICML 2023)."""

    def __init__(self, net: Autoencoder, lam: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def penalty(self, x: Tensor) -> Tensor:
        metric = ridged(self.decoder_jacobian(self.net.encode(x)).gram())  # a ReLU decoder can lose rank
        volume = 2 * torch.linalg.cholesky_ex(metric)[0].diagonal(dim1=-2, dim2=-1).log().sum(-1)
        return self.lam * (volume - volume.mean(1, keepdim=True)).square()
