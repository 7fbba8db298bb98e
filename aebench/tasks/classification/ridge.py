"""A ridge classifier on the pooled features of encoders."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Loader
from aebench.metrics.ridge import affordable, ridge_classifier
from aebench.nets.chain import Chain

FITTED = ("mean", "weight", "bias")


class Ridge(nn.Module):
    """Each encoder adds its features: one as pre-training left it, and one as fine-tuning did."""

    mean: Tensor  # (member, feature)
    weight: Tensor  # (member, feature, class)
    bias: Tensor  # (member, class)

    def __init__(self, encoders: Sequence[Chain]) -> None:
        super().__init__()
        self.encoders = nn.ModuleList(encoders).eval()

    def encode(self, x: Tensor) -> Tensor:
        return torch.cat([encoder.pooled(x) for encoder in self.encoders], -1)  # type: ignore[operator]

    def forward(self, x: Tensor) -> Tensor:
        return torch.baddbmm(self.bias.unsqueeze(1), self.encode(x) - self.mean.unsqueeze(1), self.weight)

    def take(self, fitted: dict[str, Tensor]) -> None:
        for name in FITTED:
            self.register_buffer(name, fitted[name])

    @torch.no_grad()
    def fit(self, loader: Loader) -> dict[str, Tensor]:
        """To each member's training rows. It gives what `take` needs."""
        batches = [(batch.x, batch.y, batch.weight) for batch in loader.part("train")]
        x, y, weight = (torch.cat(column, 1) for column in zip(*batches, strict=True))
        labels, real = y.cpu().numpy(), (weight > 0).sum(1).tolist()
        kept = [affordable(own[:count]) for own, count in zip(labels, real, strict=True)]
        longest = max(map(len, kept))
        rows = torch.stack([own[np.resize(rows, longest)] for own, rows in zip(x, kept, strict=True)])
        features = self.encode(rows).nan_to_num_(0.0, 0.0, 0.0).cpu().numpy()  # a member may have diverged
        found = [
            ridge_classifier(own[: len(rows)], classes[rows], len(loader.dataset.classes))
            for own, classes, rows in zip(features, labels, kept, strict=True)
        ]
        columns = (torch.from_numpy(np.stack(column)).to(x) for column in zip(*found, strict=True))
        fitted = dict(zip(FITTED, columns, strict=True))
        self.take(fitted)
        return fitted
