import torch
from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class WeightDecay(CPAAutoencoder):
    """Penalise the squared weights. Biases and gains go free, and a tied matrix counts once."""

    def __init__(self, net: Autoencoder, lam: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def penalty(self, x: Tensor) -> Tensor:
        weights = [matrix.flatten(1) for matrix in self.net.matrices()]
        return self.lam * torch.stack([torch.linalg.vecdot(w, w) for w in weights], 1).sum(1, keepdim=True)
