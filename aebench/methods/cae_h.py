from torch import Tensor

from aebench.errors import at_least
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.corruption import corrupted
from aebench.nets.autoencoder import Autoencoder


class HigherOrderContractive(CPAAutoencoder):
    """Penalise the encoder's Jacobian, and how it changes near each row (Rifai et al., ECML 2011)."""

    def __init__(
        self, net: Autoencoder, lam: PerMember, noise: PerMember, gamma: PerMember, draws: int
    ) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.noise = self.per_member(noise, "noise")
        self.gamma = self.per_member(
            [a if g is None else g for g, a in zip(gamma, lam, strict=True)], "gamma"
        )
        self.draws = at_least("model.draws", draws, 1)

    def penalty(self, x: Tensor) -> Tensor:
        jacobian = self.encoder_jacobian(x)
        penalty = self.lam * jacobian.norm2()
        for _ in range(self.draws):
            nearby = self.encoder_jacobian(corrupted(x, "gaussian", self.noise, self.random, "probe"))
            penalty = penalty + self.gamma / self.draws * (jacobian - nearby).norm2()
        return penalty
