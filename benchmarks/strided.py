"""A network for series as a user would bring it: strided convolutions, batch norm and transposes."""

from torch import nn

SHORTEST = 8  # steps of the last map


class Strided(nn.Module):
    def __init__(self, shape: tuple[int, int], latent: int, width: int = 32) -> None:
        """The series' length must halve evenly."""
        super().__init__()
        channels, steps = shape
        down: list[nn.Module] = []
        up: list[nn.Module] = []
        while steps > SHORTEST:
            down += [nn.Conv1d(channels, width, 3, stride=2, padding=1), nn.BatchNorm1d(width), nn.ReLU()]
            up = [nn.ReLU(), nn.ConvTranspose1d(width, channels, 4, stride=2, padding=1), *up]
            channels, steps = width, steps // 2
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(width * steps, latent))
        self.decoder = nn.Sequential(nn.Linear(latent, width * steps), nn.Unflatten(1, (width, steps)), *up)
