"""A user's method that asks torch, in the middle of training, how it is set."""

import json
from contextlib import suppress

import torch

from aebench.methods.base import CPAAutoencoder


def _cudnn_allows_tf32():
    with suppress(RuntimeError):  # the user's own script has mixed the switches, and this is no GPU
        return torch.backends.cudnn.allow_tf32


class Nosy(CPAAutoencoder):
    def on_train_epoch_start(self):
        matrix = torch.full((2, 128, 128), 1 + 2.0**-23, device=self.device)
        denormals = torch.ones(1 << 20, dtype=torch.int32).view(torch.float32)
        seen = {
            "switches": [
                torch.get_float32_matmul_precision(),
                torch.backends.cuda.matmul.allow_tf32,
                _cudnn_allows_tf32(),
            ],
            "exact": torch.equal(matrix @ torch.eye(128).repeat(2, 1, 1), matrix),
            "denormals": int((denormals * 2).view(torch.int32).count_nonzero()),
        }
        with open("seen.json", "w") as file:
            json.dump(seen, file)
