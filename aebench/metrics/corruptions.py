"""Corrupted copies of test rows. The draws depend on the seed and fold alone, so all methods get the same."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.loader import Batch, Loader, Part
from aebench.seeds import seed_for

STRENGTHS = {
    "noise": (0.25, 0.5, 1.0),  # the noise's standard deviation, as a multiple of the data's
    "masking": (0.1, 0.25, 0.5),  # the share of the cells that is set to zero after scaling
    "shift": (0.02, 0.05, 0.1),  # the distance moved, as a share of the length or the side
    "warp": (0.01, 0.025, 0.05),  # the same, as the root mean square of a smooth displacement
}
MOST_ROWS = 2000  # a larger test part is thinned evenly
MODES = 3  # of a warp, along each axis

Corruption = Callable[[Batch, slice], Tensor]  # of a batch, and its place among the test rows


def kinds_for(dataset: Dataset) -> list[str]:
    """A table's columns have no order to move along."""
    return list(STRENGTHS) if len(dataset.shape) > 1 else ["noise", "masking"]


class CorruptedLoader(Loader):
    """Its test batches hold the clean rows as `x`, and the corrupted ones as `shown`."""

    corruption: Corruption

    def __init__(self, clean: Loader) -> None:
        splits = {
            key: (replace(split, test=split.test[:: math.ceil(len(split.test) / MOST_ROWS)]), scaler)
            for key, (split, scaler) in clean.splits.items()
            if key in clean.member_keys
        }
        super().__init__(
            clean.dataset, clean.member_keys, splits, clean.batch_size, clean.device, clean.dtype
        )

    def part(self, part: Part) -> Iterator[Batch]:
        start = 0
        for batch in super().part(part):
            rows = slice(start, start := start + batch.x.shape[1])
            yield batch._replace(shown=self.corruption(batch, rows)) if part == "test" else batch

    def corrupt_by(self, kind: str, strength: float) -> None:
        """Every strength scales the same draws."""
        make = {"noise": self._noisy, "masking": self._masked, "shift": self._shifted, "warp": self._warped}
        self.corruption = partial(make[kind], strength)

    @cached_property
    def deviation(self) -> Tensor:
        """Of each column or channel over the clean test rows, in scaled units: (member, 1, feature)."""
        found = []
        for split, _ in self.splits.values():
            cells = np.ma.masked_invalid(np.asarray(self.dataset.x[split.test], float))
            variances = cells.var(0).filled(0).reshape(self.dataset.shape[0], -1)
            found.append(np.sqrt(variances.mean(1)).repeat(variances.shape[1]))
        by_key = dict(zip(self.splits, found, strict=True))
        return self._tensor(np.stack([by_key[key] for key in self.member_keys])).unsqueeze(1) / self.units[1]

    def _noisy(self, strength: float, batch: Batch, rows: slice) -> Tensor:
        return batch.x + strength * self.deviation * self._normal("noise", rows, batch.x.shape[2])

    def _masked(self, strength: float, batch: Batch, rows: slice) -> Tensor:
        uniform = torch.special.ndtr(self._normal("masking", rows, batch.x.shape[2]))
        return batch.x * (uniform >= strength)

    def _shifted(self, strength: float, batch: Batch, rows: slice) -> Tensor:
        direction = self._normal("shift", rows, len(self.dataset.shape) - 1)
        return self._moved(batch.x, strength * (direction / direction.norm(dim=-1, keepdim=True))[..., None])

    def _warped(self, strength: float, batch: Batch, rows: slice) -> Tensor:
        """The displacement is a sum of sine waves that leave the edges in place."""
        sides = self.dataset.shape[1:]
        modes = torch.arange(1, MODES + 1).to(batch.x).unsqueeze(1)
        waves = [(math.pi * modes * torch.linspace(0, 1, side).to(batch.x)).sin() for side in sides]
        basis = waves[0] if len(sides) == 1 else torch.kron(*waves)  # (wave, position)
        field = self._normal("warp", rows, len(sides) * len(basis)).unflatten(-1, (len(sides), -1)) @ basis
        size = field.square().sum(-2, keepdim=True).mean(-1, keepdim=True).sqrt()
        return self._moved(batch.x, strength * field / size.clamp_min(1e-6))

    def _moved(self, x: Tensor, displacement: Tensor) -> Tensor:
        """`displacement` is (member, row, axis, position), in shares of each side. Edges continue flat."""
        channels, *sides = self.dataset.shape
        height, width = sides if len(sides) == 2 else (1, *sides)
        shift, scale = self.units
        images = (x * scale + shift).reshape(-1, channels, height, width)
        axes = [torch.linspace(-1, 1, side).to(x) for side in (width, height)]
        grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1).view(1, -1, 2).repeat(len(images), 1, 1)
        grid[..., : len(sides)] += 2 * displacement.flatten(0, 1).mT
        moved = torch.nn.functional.grid_sample(
            images, grid.view(-1, height, width, 2), padding_mode="border", align_corners=True
        )
        return (moved.reshape_as(x) - shift) / scale

    def _normal(self, kind: str, rows: slice, width: int) -> Tensor:
        """(member, row, width). A row's draws do not depend on which rows share its batch."""
        draws = [_draws(kind, key, rows, width) for key in self._keys]
        return self._tensor(np.stack(draws))[self.index]


def _draws(kind: str, key: Hashable, rows: slice, width: int, block: int = 32) -> np.ndarray:
    numbers = range(rows.start // block, math.ceil(rows.stop / block))
    generators = (np.random.default_rng(seed_for("corruption", kind, key, number)) for number in numbers)
    drawn = np.concatenate([rng.standard_normal((block, width), np.float32) for rng in generators])
    return drawn[rows.start % block :][: rows.stop - rows.start]
