"""One autoencoder and its penalties as they are usually written: torch.nn, and Jacobians by autograd."""

import math
from itertools import pairwise
from pkgutil import resolve_name

import torch
from torch import Tensor, nn
from torch.func import jacrev, vmap

from aebench.spec.trial import Trial


def mlp(widths: list[int], last_activation: bool = False) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*(layers if last_activation else layers[:-1]))


def convolutional(shape: tuple[int, ...], channels: list[int], latent: int) -> tuple[nn.Module, nn.Module]:
    """The halves of `net=conv`, for square images whose side halves evenly."""
    down: list[nn.Module] = []
    up: list[nn.Module] = []
    for inputs, outputs in pairwise([shape[0], *channels]):
        down += [nn.Conv2d(inputs, outputs, 3, padding=1), nn.MaxPool2d(2), nn.ReLU()]
        up = [nn.ReLU(), nn.Upsample(scale_factor=2), nn.Conv2d(outputs, inputs, 3, padding=1), *up]
    side = shape[1] >> len(channels)
    last = (channels[-1], side, side)
    encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(math.prod(last), latent))
    return encoder, nn.Sequential(nn.Linear(latent, math.prod(last)), nn.Unflatten(1, last), *up)


def on_flat_rows(
    encoder: nn.Module, decoder: nn.Module, shape: tuple[int, ...]
) -> tuple[nn.Module, nn.Module]:
    return nn.Sequential(nn.Unflatten(1, shape), encoder), nn.Sequential(decoder, nn.Flatten())


def setting(trial: Trial) -> float:
    """The one number that a work sweeps."""
    return trial.settings["model.noise" if trial.method == "dae" else "model.lam"]


class Textbook(nn.Module):
    def __init__(self, trial: Trial) -> None:
        super().__init__()
        net, features = trial.config.net.flat(), trial.dataset.features
        self.method, self.options = trial.method, trial.config.model.extras
        shape = tuple(trial.dataset.shape)
        if "_target_" in net:
            own = resolve_name(net["_target_"])(shape=shape, latent=net["latent"])
            self.encoder, self.decoder = on_flat_rows(own.encoder, own.decoder, shape)
        elif net.get("channels"):
            self.encoder, self.decoder = on_flat_rows(
                *convolutional(shape, net["channels"], net["latent"]), shape
            )
        else:
            self.encoder = mlp([features, *net["encoder"], net["latent"]], net["code_activation"])
            self.decoder = mlp([net["latent"], *net["decoder"], features])
        if self.method == "lie2":
            size = (net["latent"], features, self.options["rank"])
            self.left, self.right = (nn.Parameter(torch.randn(size) / features**0.5) for _ in range(2))

    def forward(self, x: Tensor, value: Tensor | float | None = None) -> Tensor:
        """The training loss at the swept `value`; without one, the error."""
        if value is None:
            return (self.decoder(self.encoder(x)) - x).square().mean()
        code = self.encoder(x + value * torch.randn_like(x) if self.method == "dae" else x)
        loss = (self.decoder(code) - x).square().sum(-1).mean()
        if self.method == "dae":
            return loss
        return loss + value * (self._group(code.detach()) if self.method == "lie2" else self._contraction(x))

    def _contraction(self, x: Tensor) -> Tensor:
        jacobian = vmap(jacrev(self.encoder))
        here = jacobian(x)
        penalty = here.square().sum()
        for _ in range(draws := self.options.get("draws", 0)):
            nearby = jacobian(x + self.options["noise"] * torch.randn_like(x))
            penalty = penalty + (here - nearby).square().sum() / draws
        return penalty / len(x)

    def _group(self, code: Tensor) -> Tensor:
        """A short step stands in for the search for the adjacent region, which favours this baseline."""
        start = code + torch.rand_like(code[:, :1]) * (code.roll(1, 0) - code)
        jacobian = vmap(jacrev(self.decoder))
        source, target = jacobian(start + 0.05 * code.std(0) * torch.randn_like(code)), jacobian(start)
        inner = torch.einsum("kdq,bdh->bkqh", self.right, source)
        moved = torch.einsum("kdq,bkqh->bkdh", self.left, inner).flatten(2)
        change = (target - source).flatten(1).unsqueeze(-1)
        gram = moved @ moved.mT + 1e-4 * torch.eye(moved.shape[1], device=code.device)
        theta = torch.linalg.solve(gram, moved @ change).detach()
        residual = (change - moved.mT @ theta).square().sum((1, 2))
        return (residual + 1e-8).sqrt().mean()
