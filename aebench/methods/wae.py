from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class Wasserstein(CPAAutoencoder):
    """Penalise the MMD between the batch's codes and a standard normal (Tolstikhin et al., 2018)."""

    mixes_rows = True

    def __init__(self, net: Autoencoder, lam: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")

    def loss(self, x: Tensor) -> Tensor:
        code, rows = self.net.encode(x), x.shape[1]
        prior = self.random.normal("prior", code.shape[1:])
        # Unbiased, so less each point's kernel with itself, which is 1.
        within = (kernel_sum(code, code) + kernel_sum(prior, prior) - 2 * rows) / max(1, rows * (rows - 1))
        discrepancy = within - 2 * kernel_sum(code, prior) / rows**2
        return self.net.loss(code, x) + self.lam * discrepancy.unsqueeze(1)


def kernel_sum(a: Tensor, b: Tensor) -> Tensor:
    """Of C / (C + |a_i - b_j|^2) over all pairs, with C the prior's mean squared distance: (member,)."""
    scale = 2 * a.shape[-1]
    distances = a.square().sum(-1).unsqueeze(2) + b.square().sum(-1).unsqueeze(1) - 2 * a @ b.mT
    return (scale / (scale + distances)).sum((1, 2))
