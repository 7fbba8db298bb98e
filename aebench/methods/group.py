"""What the two Group autoencoders share (Cosentino et al., arXiv 2009.09525, section 4)."""

import torch
from torch import Tensor

from aebench.cpa.jacobians import Jacobian
from aebench.cpa.regions import Jump
from aebench.errors import UserError, at_least, one_of
from aebench.lie.fit import TINY, best_generators, explained, generator_sums
from aebench.lie.generators import DenseGenerators, Generators, LowRankGenerators, StructuredGenerators
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder

EPSILON = 1e-8  # under the root: T = T' happens, and with a linear path it holds everywhere at the start
MOST_GENERATORS = 16  # unless `count` asks for more
MEMORY = 0.9  # of the closed form's sums, from one epoch to the next


class GroupAutoencoder(CPAAutoencoder):
    """Penalise min over theta of |T - (I + sum_k theta_k G_k) T'|, for neighbouring decoder quantities."""

    def __init__(
        self,
        net: Autoencoder,
        lam: PerMember,
        generators: str,
        count: int | None,
        rank: int,
        scale_free: bool,
        update: str,
    ) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.scale_free = scale_free
        count = min(net.latent, MOST_GENERATORS) if count is None else at_least("model.count", count, 1)
        self.generators: Generators | None = None
        match one_of("model.generators", generators, ("low_rank", "dense", "structured", "none")):
            case "dense":
                self.generators = DenseGenerators(self.random, count, net.features)
            case "low_rank":
                rank = at_least("model.rank", rank, 1)
                self.generators = LowRankGenerators(self.random, count, net.features, rank)
            case "structured":
                self.generators = StructuredGenerators(self.random, count, net.shape)
        self.closed_form = one_of("model.update", update, ("gradient", "closed_form")) == "closed_form"
        if self.closed_form:
            if not isinstance(self.generators, DenseGenerators) or net.latent != 1 or count != 1:
                raise UserError("model.update=closed_form needs model.generators=dense and net.latent=1.")
            self.generators.requires_grad_(False)
            self.sums = torch.zeros(len(lam), 2, net.features, net.features)

    def pairs(self, x: Tensor) -> tuple[Jacobian, Jacobian | Jump, Tensor | float]:
        """T' and T' - T for each row (the sign goes into theta), and 0 where a row has no pair."""
        raise NotImplementedError

    def penalty(self, x: Tensor) -> Tensor:
        source, change, paired = self.pairs(x)
        size = source.norm2() + TINY if self.scale_free else 1.0
        paired = paired * (size > 2 * TINY)  # a flat region has no scale to divide by
        residual = change.norm2()
        if self.generators:
            gain, theta = explained(*self.generators.normal_equations(source, change))
            residual = (residual - gain).clamp_min(0)
            if self.closed_form and self.training:
                with torch.no_grad():
                    sums = generator_sums(source.matrix()[:, :, 0], change.matrix()[:, :, 0], theta)
                    self.sums += torch.stack(sums, 1)
        return self.lam * paired * (residual / size + EPSILON).sqrt()

    @torch.no_grad()
    def on_train_epoch_start(self) -> None:
        if self.closed_form and isinstance(self.generators, DenseGenerators):
            best = best_generators(*self.sums.unbind(1)).permute(0, 3, 1, 2)  # type: ignore[arg-type]
            informed = self.sums[:, 1].abs().sum((1, 2)).view(-1, 1, 1, 1) > 0
            self.generators.weight.copy_(torch.where(informed, best, self.generators.weight))
            self.sums *= MEMORY

    def act(self, x: Tensor) -> Tensor | None:
        return self.generators.act(x) if self.generators else None

    def rays(self, codes: Tensor) -> tuple[Tensor, Tensor]:
        """Points between the batch's codes, and a direction from each, as long as the codes' spread."""
        spread = codes.std(1, correction=0, keepdim=True)
        return self.between(codes), spread * self.random.normal("direction", codes.shape[1:])
