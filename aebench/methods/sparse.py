from torch import Tensor

from aebench.errors import UserError, one_of
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.layers import Sigmoid

MARGIN = 1e-6  # keeps a dead or saturated unit's logarithm finite


class Sparse(CPAAutoencoder):
    """Penalise the code's L1 norm, or the KL divergence of units' mean activity from `rate` (Ng, 2011)."""

    mixes_rows = True

    def __init__(self, net: Autoencoder, lam: PerMember, form: str, rate: PerMember) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.form = one_of("model.form", form, ("kl", "l1"))
        self.mixes_rows = form == "kl"
        self.rate = self.per_member(rate, "rate", 1)
        if 0 in rate or 1 in rate:
            raise UserError("model.rate must lie between 0 and 1, and be neither.")
        self.bounded = isinstance(net.encoder.layers[-1], Sigmoid)

    def loss(self, x: Tensor) -> Tensor:
        code = self.net.encode(x)
        return self.net.loss(code, x) + self.lam * (
            code.abs().sum(-1) if self.form == "l1" else self._kl(code)
        )

    def _kl(self, code: Tensor) -> Tensor:
        activity = code if self.bounded else code.abs().tanh()
        mean, rate = MARGIN + (1 - 2 * MARGIN) * activity.mean(1), self.rate
        divergence = rate * (rate / mean).log() + (1 - rate) * ((1 - rate) / (1 - mean)).log()
        return divergence.sum(-1, keepdim=True)
