"""The loader of rows in which cells are hidden."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Loader, Part
from aebench.seeds import seed_for
from aebench.tasks.imputation.masks import Gaps


class GappedLoader(Loader):
    """A split's hidden cells are missing everywhere, except as the truth of validation and test batches."""

    further = Gaps(0.0)  # what each training batch hides besides, for the network to practise on
    borrows = False  # whether it also hides the cells that another training row really lacks

    def select(self, members: Sequence[int]) -> None:
        super().select(members)
        self._mean = ((self._fill - self._shift) / self._scale).to(self.dtype)

    def __iter__(self) -> Iterator[Batch]:
        order = self._orders(range(self.epoch, self.epoch + 1))
        rngs = [np.random.default_rng(seed_for("further", self.phase, key, self.epoch)) for key in self._keys]
        lenders = self._orders(range(-1 - self.epoch, -self.epoch)) if self.borrows and self._gaps else None
        steps = max(1, self._chunk_rows(len(self._index)) // self.batch_size)
        for start in range(0, self.steps, steps):
            some = slice(start * self.batch_size, (start + steps) * self.batch_size)
            rows = order[:, some]
            drawn = np.stack([self.further.in_rows(self.dataset, rows.shape[1], rng) for rng in rngs])
            missing, further = self._missing(rows), torch.from_numpy(drawn).to(self.device)
            if lenders is not None:
                further |= self._raw(lenders[:, some]).isnan()
            counted = ~missing & further if self.further.share else ~missing
            x, gaps = self._gather(rows), missing | further
            # The masks are numbers, as all inputs of a replayed step must be.
            parts = (x, counted.to(x), gaps.to(x), self._mean.where(gaps, x))
            batches = zip(*(self._spread(part).split(self.batch_size, 1) for part in parts), strict=True)
            weights = self._weights[self._index, start : start + steps].unbind(1)
            for weight, (own, *masks) in zip(weights, batches, strict=True):
                yield Batch(own, None, weight, *masks)

    def _scored(self, part: Part, rows: Tensor, weight: Tensor) -> Batch:
        blanked, gaps = self._gather(rows), self._missing(rows)
        if part == "train":
            x, counted = blanked, ~gaps
        else:
            x, counted = super()._gather(rows), gaps & ~self._raw(rows).isnan()
        x, *masks = map(self._spread, (x, counted, gaps, blanked))
        return Batch(x, self._labels(rows), weight, *masks)

    def _gather(self, rows: Tensor, only: int | None = None) -> Tensor:
        which = slice(None) if only is None else slice(only, only + 1)
        return self._mean[which].where(self._hidden_in(rows, which), super()._gather(rows, only))

    def _missing(self, rows: Tensor) -> Tensor:
        return self._hidden_in(rows, slice(None)) | self._raw(rows).isnan()

    def _hidden_in(self, rows: Tensor, which: slice) -> Tensor:
        masks = [self._hidden[id(self.splits[key][0].hidden)] for key in self._keys[which]]
        return torch.stack([self._raw(own, mask) for own, mask in zip(rows, masks, strict=True)])

    @cached_property
    def _hidden(self) -> dict[int, Tensor]:
        masks = {id(split.hidden): split.hidden for split, _ in self.splits.values()}
        return {name: torch.as_tensor(mask, device=self.device) for name, mask in masks.items()}
