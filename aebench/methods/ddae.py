"""What the two double denoising autoencoders share (Yu et al., arXiv 1710.02844)."""

from torch import Tensor

from aebench.errors import one_of
from aebench.methods.base import PerMember
from aebench.methods.corruption import corrupted, highest_level
from aebench.methods.dae import Denoising
from aebench.methods.ksparse import sparsify, tighten
from aebench.nets.autoencoder import Autoencoder


class DoubleDenoising(Denoising):
    """An input term, which is another autoencoder's loss, and a hidden term, which denoises the code."""

    def __init__(
        self,
        net: Autoencoder,
        noise: PerMember,
        corruption: str,
        hidden_noise: PerMember,
        hidden_corruption: str | None,
        detach_target: bool,
        constraint: str,
        contraction: PerMember,
        k: PerMember,
    ) -> None:
        super().__init__(net, noise, corruption)
        self.hidden_corruption = hidden_corruption or corruption
        levels = [own if own is not None else level for own, level in zip(hidden_noise, noise, strict=True)]
        highest = highest_level(self.hidden_corruption, "model.hidden_corruption")
        self.hidden_noise = self.per_member(levels, "hidden_noise", highest)
        self.detach_target = detach_target
        self.constraint = one_of("model.constraint", constraint, ("dae", "cae", "ksparse"))
        self.contraction = self.per_member(contraction, "contraction")
        if constraint == "ksparse":
            sparsify(self, k)

    def on_train_epoch_start(self) -> None:
        tighten(self)

    def corrupt(self, x: Tensor) -> Tensor:
        return super().corrupt(x) if self.constraint == "dae" else x

    def trained_on(self) -> list[str]:
        return super().trained_on() if self.constraint == "dae" else []

    def input_term(self, x: Tensor, code: Tensor) -> Tensor:
        loss = self.net.loss(code, x)
        return (
            loss + self.contraction * self.encoder_jacobian(x).norm2() if self.constraint == "cae" else loss
        )

    def hidden_term(self, code: Tensor) -> Tensor:
        """|h - f(g(corrupt(h)))|^2."""
        noisy = corrupted(code, self.hidden_corruption, self.hidden_noise, self.random, "hidden noise")
        target = code.detach() if self.detach_target else code
        return (self.net.encode(self.net.decode(noisy)) - target).square().sum(-1)
