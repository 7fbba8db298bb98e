"""Networks as users write them."""

import math

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width, dropout):
        super().__init__()
        self.body = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, width),
            nn.GELU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(self, x):
        return x + self.body(x)


class Around(nn.Module):
    """Linear layers around `middle`, in each half."""

    def __init__(self, shape, latent, width=6):
        super().__init__()
        features = math.prod(shape)
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(features, width), self.middle(width), nn.Linear(width, latent)
        )
        self.decoder = nn.Sequential(
            nn.Linear(latent, width), self.middle(width), nn.Linear(width, features), nn.Unflatten(1, shape)
        )


class Residual(Around):
    def middle(self, width):
        return Block(width, 0.2)


class Normed(Around):
    def middle(self, width):
        return nn.Sequential(nn.BatchNorm1d(width), nn.ReLU(inplace=True))


class Shortcut(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.inner, self.outer = nn.Linear(width, 5), nn.Linear(5, width)

    def forward(self, x):
        return nn.functional.leaky_relu(x + self.outer(torch.relu(self.inner(x))), 0.1)


class Piecewise(Around):
    def middle(self, width):
        return nn.Sequential(Shortcut(width), nn.Dropout(0.1))


class Jitter(nn.Module):
    def forward(self, x):
        return (x + 0.1 * torch.randn_like(x) if self.training else x).tanh()


class Jittery(Around):
    def middle(self, width):
        return Jitter()


class Spectral(Around):
    def middle(self, width):
        return nn.Sequential(nn.utils.parametrizations.spectral_norm(nn.Linear(width, width)), nn.SiLU())


class Attending(Around):
    def middle(self, width):
        layer = nn.TransformerEncoderLayer(width // 2, 1, 4, dropout=0.1, batch_first=True)
        return nn.Sequential(nn.Unflatten(1, (2, -1)), layer, nn.Flatten())


class Convolutional(nn.Module):
    def __init__(self, shape, latent):
        super().__init__()
        channels, time = shape
        self.encoder = nn.Sequential(
            *(nn.Conv1d(channels, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU(), nn.Dropout1d(0.2)),
            *(nn.MaxPool1d(2), nn.Flatten(), nn.LazyLinear(latent)),
        )
        self.decoder = nn.Sequential(
            *(nn.Linear(latent, 2 * time), nn.Unflatten(1, (2, time)), nn.InstanceNorm1d(2, affine=True)),
            *(nn.Hardsigmoid(), nn.GroupNorm(1, 2), nn.ConvTranspose1d(2, channels, 3, padding=1)),
        )


class Recurrent(nn.Module):
    """Its halves are methods."""

    def __init__(self, shape, latent):
        super().__init__()
        self.channels, self.time = shape
        self.read = nn.GRU(self.channels, 4, batch_first=True)
        self.write = nn.LSTM(latent, 4, batch_first=True)
        self.drop, self.code, self.output = nn.Dropout(0.2), nn.Linear(4, latent), nn.Linear(4, self.channels)

    def encoder(self, x):
        return self.code(self.drop(self.read(x.mT, torch.zeros(1, len(x), 4))[1][0]))

    def decoder(self, code):
        return self.output(self.write(code.unsqueeze(1).expand(-1, self.time, -1))[0]).mT


class Tied(nn.Module):
    """Its decoder reads the encoder's weights, and a random tensor that is no buffer."""

    def __init__(self, shape, latent):
        super().__init__()
        self.encoder = nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), latent), nn.Tanh())
        self.offset = torch.randn(math.prod(shape))
        self.decoder = lambda code: code @ self.encoder[1].weight + self.offset
