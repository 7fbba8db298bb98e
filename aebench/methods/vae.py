import torch
from torch import Tensor

from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.layers import Dense
from aebench.nets.step import steady

START = -4.0  # the log-variance before training; at 0, noise would drown an untrained code
LARGEST = 10.0  # a head on many inputs can overshoot in a few steps, and its exponential overflow


class Variational(CPAAutoencoder):
    """The evidence lower bound (Kingma and Welling, 2014), with β on its KL term (Higgins et al., 2017).

    The code is the posterior's mean. Its log-variance is a second head on the encoder's last hidden layer.
    """

    def __init__(self, net: Autoencoder, beta: PerMember) -> None:
        super().__init__(net)
        self.beta = self.per_member(beta, "beta")
        members = len(beta)
        with torch.no_grad(), steady(net):
            _, hidden = net.encoder.with_hidden(torch.zeros(members, 1, net.features))
        weight = torch.zeros(members, hidden.shape[-1], net.latent)
        self.log_variance = Dense(weight, torch.full((members, net.latent), START))

    def loss(self, x: Tensor) -> Tensor:
        mean, hidden = self.net.encoder.with_hidden(x)
        log_variance = self.log_variance(hidden).clamp(max=LARGEST)
        deviation = (log_variance / 2).exp()
        code = mean + deviation * self.random.normal("posterior", mean.shape[1:])
        divergence = (mean.square() + deviation.square() - log_variance - 1).sum(-1) / 2
        return self.net.loss(code, x) + self.beta * divergence
