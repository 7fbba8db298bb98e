import torch
from torch import Tensor

from aebench.errors import UserError, at_least
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.training_rows import TrainingRows
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.step import steady

TINY = 1e-12  # the count of an entry that is never chosen decays towards zero


class Quantised(CPAAutoencoder):
    """Replace each part of the code by the nearest entry of a codebook (van den Oord et al., 2017)."""

    mixes_rows = True

    def __init__(self, net: Autoencoder, lam: PerMember, decay: PerMember, entries: int, parts: int) -> None:
        super().__init__(net)
        if net.latent % at_least("model.parts", parts, 1):
            raise UserError(f"model.parts must divide the size of the code, which is {net.latent}.")
        self.lam = self.per_member(lam, "lam")
        self.decay = self.per_member(decay, "decay", 1).unsqueeze(2)
        self.book = torch.zeros(len(lam), at_least("model.entries", entries, 2), net.latent // parts)
        self.counts = torch.zeros(len(lam), entries, 1)

    def prepare(self, rows: TrainingRows) -> None:
        """The entries start at the codes of training rows, or most of them would never be the nearest."""
        _, entries, width = self.book.shape
        with steady(self.net):
            self.book.copy_(self.net.encode(rows.sample(entries))[..., :width])

    def bottleneck(self, code: Tensor) -> Tensor:
        _, entries, width = self.book.shape
        parts = code.detach().unflatten(2, (-1, width)).flatten(1, 2)
        distances = (parts.unsqueeze(2) - self.book.unsqueeze(1)).square().sum(-1)  # (member, part, entry)
        chosen = (distances.argmin(-1, keepdim=True) == torch.arange(entries, device=code.device)).to(code)
        nearest = (chosen @ self.book).view(code.shape)
        if self.training:  # each entry is a moving average of the parts that choose it (Appendix A.1)
            uses = chosen.sum(1).unsqueeze(2)
            self.counts.lerp_(uses, 1 - self.decay)
            self.book += (1 - self.decay) * (chosen.mT @ parts - uses * self.book) / (self.counts + TINY)
        return nearest + (code - code.detach())  # the value of the entry, and the gradient of the code

    def loss(self, x: Tensor) -> Tensor:
        code = self.net.encode(x)
        used = self.bottleneck(code)
        return self.net.loss(used, x) + self.lam * (code - used.detach()).square().sum(-1)
