from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.corruption import corrupted, highest_level
from aebench.nets.autoencoder import Autoencoder


class Denoising(CPAAutoencoder):
    """Rebuild each row from a corrupted copy (Vincent et al., 2008)."""

    def __init__(self, net: Autoencoder, noise: PerMember, corruption: str = "gaussian") -> None:
        super().__init__(net)
        self.noise = self.per_member(noise, "noise", highest_level(corruption))
        self.corruption = corruption

    def corrupt(self, x: Tensor) -> Tensor:
        return corrupted(x, self.corruption, self.noise, self.random, "input noise")

    def trained_on(self) -> list[str]:
        return ["noise" if self.corruption == "gaussian" else "masking"] if self.noise.any() else []
