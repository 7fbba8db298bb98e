import math

from torch import nn


class Mixed(nn.Module):
    def __init__(self, shape, latent):
        super().__init__()
        convolved = [nn.Conv1d(shape[0], 4, 3, padding=1), nn.BatchNorm1d(4), nn.GELU(), nn.Dropout(0.2)]
        self.encoder = nn.Sequential(*convolved, nn.Flatten(), nn.Linear(4 * shape[1], latent))
        self.norm, self.back, self.shape = nn.LayerNorm(latent), nn.Linear(latent, math.prod(shape)), shape

    def decoder(self, code):
        return self.back(self.norm(code)).view(len(code), *self.shape)
