import torch
from torch import Tensor

from aebench.errors import at_least, one_of
from aebench.lie.algebras import Subspace, Warps
from aebench.lie.steps import step_factor
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.training_rows import TrainingRows
from aebench.nets.autoencoder import Autoencoder


class Orbit(CPAAutoencoder):
    """Train on points exp(sum_k theta_k G_k) x, with theta spread as it is between neighbouring rows."""

    def __init__(self, net: Autoencoder, lam: PerMember, warps: str, modes: int, neighbours: int) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.learned = one_of("model.warps", warps, ("learned", "fixed")) == "learned"
        self.neighbours = at_least("model.neighbours", neighbours, 1)
        members, modes = len(lam), at_least("model.modes", modes, 1)
        ordered = len(net.shape) > 1
        self.algebra = Warps(net.shape, modes) if ordered else Subspace(members, net.features, net.latent)
        self.factor = torch.eye(self.algebra.size).repeat(members, 1, 1)
        self.shift, self.scale = torch.zeros(members, 1, net.features), torch.ones(members, 1, net.features)

    def prepare(self, rows: TrainingRows) -> None:
        algebra = self.algebra

        def estimate(x: Tensor, shift: Tensor, scale: Tensor) -> list[Tensor]:
            if isinstance(algebra, Subspace):  # columns share no unit or zero, so they stay scaled
                shift, scale = torch.zeros_like(shift), torch.ones_like(scale)
                algebra.frame, algebra.generators = (part.unsqueeze(0) for part in algebra.learn(x))
            x = x * scale + shift  # warps act in the data's own units
            factor = step_factor(algebra, x, self.neighbours, self.learned)
            return [
                factor,
                shift.unsqueeze(0),
                scale.unsqueeze(0),
                *(t[0] for t in algebra.state_dict().values()),
            ]

        self.factor, self.shift, self.scale, *learned = rows.fit(estimate)
        if isinstance(algebra, Subspace):
            algebra.frame, algebra.generators = learned

    def loss(self, x: Tensor) -> Tensor:
        return super().loss(self.move(x))

    def move(self, x: Tensor) -> Tensor:
        draw = self.random.normal("orbit", (x.shape[1], self.algebra.size))
        theta = self.lam.unsqueeze(-1) * draw @ self.factor.mT
        moved = (self.algebra.flow(x * self.scale + self.shift, theta) - self.shift) / self.scale
        return moved.clamp(0, 1) if self.net.sigmoid_output else moved

    def trained_on(self) -> list[str]:
        return ["shift", "warp"] if isinstance(self.algebra, Warps) and self.lam.any() else []

    def act(self, x: Tensor) -> Tensor:
        """The algebra's principal directions, by the size of the steps along them."""
        tangents = self.algebra.tangents(x * self.scale, linear=True) / self.scale.unsqueeze(2)
        return torch.linalg.svd(self.factor)[0].mT[:, None, : self.net.latent] @ tangents
