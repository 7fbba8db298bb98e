from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn.functional import softplus

from aebench.datamodules.loader import Batch
from aebench.errors import at_least
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.objective import Objective
from aebench.nets.autoencoder import Autoencoder


class Adversarial(CPAAutoencoder):
    """The encoder fools a critic that tells codes from standard normal draws (Makhzani et al., 2015)."""

    def __init__(self, net: Autoencoder, lam: PerMember, critic_rate: PerMember, width: int) -> None:
        super().__init__(net)
        self.lam = self.per_member(lam, "lam")
        self.critic_rate = self.per_member(critic_rate, "critic_rate")
        self.critic = nn.Sequential(  # the logit that its input is a draw
            nn.Linear(net.latent, at_least("model.width", width, 1)),
            nn.ReLU(),
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Linear(width, 1),
            nn.Flatten(0),
        )

    def objectives(self) -> Sequence[Objective]:
        codes: list[Tensor] = []  # the critic learns from the codes that it has just judged

        def fool(batch: Batch) -> Tensor:
            codes.append(code := self.net.encode(batch.x))
            return self.net.loss(code, batch.x) + self.lam * softplus(-self.critic(code))

        def judge(batch: Batch) -> Tensor:
            code = codes[-1].detach()
            draws = self.random.normal("prior", code.shape[1:])
            return softplus(self.critic(code)) + softplus(-self.critic(draws))

        return Objective(fool, trains=self.net), Objective(
            judge, trains=self.critic, lr_scale=self.critic_rate
        )
