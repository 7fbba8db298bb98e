"""The Mahalanobis distance, split into one part a feature."""

from typing import Self

import torch
from torch import Tensor, nn

from aebench.nets.autoencoder import principal_components

FILLING_STEPS = 6
TINY = 1e-30


class Whitening(nn.Module):
    """For each member, S^(-1/2) (x - mean), where S is a covariance of probabilistic PCA.

    The symmetric root keeps each output closest to its own feature (Kessy et al., 2018).
    """

    mean: Tensor  # (member, 1, feature)
    axes: Tensor  # (member, feature, axis), orthonormal or zero
    gains: Tensor  # (member, 1, axis): one over the deviation along each axis
    rest: Tensor  # (member, 1, 1): the same in every other direction

    def __init__(self, mean: Tensor, axes: Tensor, gains: Tensor, rest: Tensor) -> None:
        super().__init__()
        for name, tensor in {"mean": mean, "axes": axes, "gains": gains, "rest": rest}.items():
            self.register_buffer(name, tensor)

    @classmethod
    def fit(cls, members: list[Tensor], rank: int, ridge: float) -> Self:
        """To each member's rows (row, feature). `ridge` times the mean variance is added to each one."""
        fitted = [estimate(rows, rank, ridge) for rows in members]
        return cls(*map(torch.stack, zip(*fitted, strict=True)))

    def forward(self, x: Tensor) -> Tensor:
        """The parts (member, row, feature), whose sum averages about 1 on the fitted rows."""
        return self.whitened(x).square() / x.shape[-1]

    def whitened(self, x: Tensor) -> Tensor:
        return self._whiten(x.to(self.mean.dtype) - self.mean)

    def filled(self, x: Tensor, gaps: Tensor) -> Tensor:
        """With the values in its `gaps` that bring each row nearest: their mean, given the other cells.

        Conjugate gradients need only products, so they can be exported. Each step settles one more gap.
        """

        def pull(v: Tensor) -> Tensor:
            return self._whiten(self._whiten(v)) * gaps

        def dot(a: Tensor, b: Tensor) -> Tensor:
            return (a * b).sum(-1, keepdim=True).clamp_min(TINY)

        guess = x.double()
        direction = error = pull(self.mean - guess)
        for _ in range(FILLING_STEPS):
            change, before = pull(direction), dot(error, error)
            length = before / dot(direction, change)
            guess, error = guess + length * direction, error - length * change
            direction = error + dot(error, error) / before * direction
        return torch.where(gaps, guess.to(x.dtype), x)

    def _whiten(self, v: Tensor) -> Tensor:
        return (v @ self.axes * (self.gains - self.rest)) @ self.axes.transpose(1, 2) + v * self.rest


def estimate(rows: Tensor, rank: int, ridge: float) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """One member's buffers."""
    rows, features, rank = rows.double(), rows.shape[1], min(rank, rows.shape[1])
    mean, axes = principal_components(rows.nan_to_num(0.0, 0.0, 0.0), rank)  # a member may have diverged
    total = (rows - mean).square().sum(1).mean()
    along = ((rows - mean) @ axes).square().mean(0)
    others = (total - along.sum()).clamp_min(0) / max(1, features - rank)
    added = ridge * total / features if total else torch.ones_like(total)
    return mean[None], axes, (along + added).rsqrt()[None], (others + added).rsqrt().reshape(1, 1)
