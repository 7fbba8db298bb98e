import math

import numpy as np
import torch
from torch import nn


class Normed(nn.Module):
    def __init__(self, shape, latent, width):
        super().__init__()
        size = math.prod(shape)
        self.encoder = nn.Sequential(
            nn.Flatten(), nn.Linear(size, width), nn.BatchNorm1d(width), nn.ReLU(), nn.Linear(width, latent)
        )
        self.decoder = nn.Sequential(nn.Linear(latent, size), nn.Unflatten(1, shape))


def ramps(rows):
    steps = torch.arange(rows * 6.0).reshape(rows, 1, 6)
    return (steps * 7 % 11) / 8


def peak_error(rows, rebuilt):
    return np.nanmax(np.abs(rows - rebuilt), 1).mean()
