"""A network for series as a user would bring it: strided convolutions, batch norm and transposes."""

from torch import nn

SHORTEST = 8  # a map is halved until it has this many steps, or an odd number


class Strided(nn.Module):
    def __init__(self, shape: tuple[int, int], latent: int, width: int = 32) -> None:
        super().__init__()
        channels, steps = shape
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        while steps > SHORTEST and steps % 2 == 0:
            down += [nn.Conv1d(channels, width, 3, stride=2, padding=1), nn.BatchNorm1d(width), nn.ReLU()]
            up = [nn.ReLU(), nn.ConvTranspose1d(width, channels, 4, stride=2, padding=1), *up]
            channels, steps = width, steps // 2
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(width * steps, latent))
        self.decoder = nn.Sequential(nn.Linear(latent, width * steps), nn.Unflatten(1, (width, steps)), *up)
