"""A network as a user would bring it: residual blocks with LayerNorm and dropout."""

import math

from torch import Tensor, nn


class ResidualBlock(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class Residual(nn.Module):
    def __init__(
        self, shape: tuple[int, ...], latent: int, width: int = 64, depth: int = 2, dropout: float = 0.1
    ) -> None:
        super().__init__()
        features = math.prod(shape)
        down, up = ([ResidualBlock(width, dropout) for _ in range(depth)] for _ in range(2))
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(features, width), *down, nn.Linear(width, latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, width), *up, nn.Linear(width, features), nn.Unflatten(1, shape)
        )
