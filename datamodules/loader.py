"""A stack's rows, held on the device and served with a leading member axis."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.scaling import Scaler
from aebench.datamodules.splits import Split
from aebench.seeds import seed_for

CHUNK_VALUES = 1 << 19  # gathered at a time, so that memory does not grow with the number of rows
EPOCHS_AHEAD = 16  # short epochs are shuffled and gathered together, which costs a fraction as much
Part = Literal["train", "val", "test"]


class Batch(NamedTuple):
    x: Tensor  # (member, row, feature), scaled
    y: Tensor | None  # (member, row)
    weight: Tensor  # (member, row): a row's share of the mean, 0 where it only pads
    observed: Tensor | None = None  # (member, row, feature): False where a cell does not count
    # The loaders that hide or corrupt cells set these two.
    withheld: Tensor | None = None  # (member, row, feature): the cells that the network may not see
    shown: Tensor | None = None  # what the model is given in place of x


class Loader:
    """Iterating gives one epoch of training batches. Members with equal keys share a split and an order."""

    def __init__(
        self,
        dataset: Dataset,
        keys: Sequence[Hashable],
        splits: dict[Hashable, tuple[Split, Scaler]],
        batch_size: int,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.dataset, self.all_keys, self.splits = dataset, list(keys), splits
        self.device, self.dtype = device, dtype
        sizes = [len(split.train) for split, _ in splits.values()]
        self.batch_size = min(batch_size, *sizes)
        self.steps = self._pass = math.ceil(max(sizes) / self.batch_size)  # the same for all of a stack
        self._paced = False
        self.phase, self.epoch = "", 0  # these name the order of the batches
        self._x = torch.tensor(dataset.stored, device=device)
        self._spans: Tensor | None = None  # (window, 2): its first and last row
        if log := dataset.log:
            self._spans = torch.tensor(np.stack([log.starts, log.stops - 1], 1), device=device)
        machine = log.machine[log.starts] if log else np.zeros(len(dataset.x), np.int64)
        self._machine = torch.tensor(machine, device=device)
        self._y = None if dataset.y is None else torch.tensor(dataset.y, device=device)
        self._gaps = bool(np.isnan(dataset.stored.min()))
        self._wide = torch.promote_types(self._x.dtype, dtype)  # rows are centred before they lose digits
        self._variances: dict[Hashable, np.ndarray] = {}
        self.select(range(len(keys)))

    def select(self, members: Sequence[int]) -> None:
        """Serve only these of the original members."""
        self._members = list(members)
        self.member_keys = keys = [self.all_keys[member] for member in members]
        self.member_splits = [self.splits[key] for key in keys]
        self._keys = list(dict.fromkeys(keys))
        self._index = torch.tensor([self._keys.index(key) for key in keys], device=self.device)
        scalers = [self.splits[key][1] for key in self._keys]
        self._fill, self._shift, self._scale = (
            self._tensor(np.stack([getattr(scaler, name) for scaler in scalers]), self._wide).unsqueeze(1)
            for name in ("fill", "shift", "scale")
        )
        self._own: Tensor | None = None  # (key, machine, 3, feature): see `Scaler.own`
        if machines := max(len(scaler.own) for scaler in scalers):
            own = [
                [list(vars(scaler.of_machine(m)).values())[:3] for m in range(machines)] for scaler in scalers
            ]
            self._own = self._tensor(np.array(own), self._wide)
        self._scaled = any(scaler.shift.any() or (scaler.scale != 1).any() for scaler in scalers)
        real = self._real("train", self.steps * self.batch_size).reshape(len(scalers), self.steps, -1)
        real |= self._paced
        self._weights = self._tensor(real / real.sum(-1, keepdims=True).clip(1))
        self._small_parts: dict[Part, list[Batch]] = {}
        self._ahead: dict[tuple[str, int], Batch] = {}
        self._units = self._shift[self._index].to(self.dtype), self._scale[self._index].to(self.dtype)

    def pace(self, steps: int | None) -> None:
        """Make an epoch this many full batches, of rows cut short or repeated; or with None, one pass."""
        if steps or self._paced:
            self.steps, self._paced = steps or self._pass, bool(steps)
            self.select(self._members)

    @property
    def variance(self) -> Tensor:
        """Of the scaled training rows: (member, feature). A constant column has 1, in its own units."""
        for key in self._keys:
            if key not in self._variances:
                split, scaler = self.splits[key]
                deviation = Scaler.of(self.dataset.without(split.hidden), split.train, "standard").scale
                self._variances[key] = np.square(deviation / scaler.scale)
        return self._tensor(np.stack([self._variances[key] for key in self._keys]))[self._index]

    @property
    def units(self) -> tuple[Tensor, Tensor]:
        """`shift` and `scale`, each (member, 1, feature): x * scale + shift is in the data's own units."""
        return self._units

    @property
    def last_rows(self) -> int:
        """How many rows of an epoch's last batch are not padding, for the first member."""
        rest = len(self.member_splits[0][0].train) % self.batch_size
        return rest if rest and not self._paced else self.batch_size

    def __len__(self) -> int:
        return self.steps

    def __iter__(self) -> Iterator[Batch]:
        for x, y, weight, *_ in self.stretches(self._chunk_rows(len(self._keys)) // self.batch_size):
            weights = weight[self._index].unbind(1)
            for step, rows in enumerate(x.unbind(1)):
                yield Batch(self._spread(rows), None if y is None else y[self._index, step], weights[step])

    def stretches(self, steps: int) -> Iterator[Batch]:
        """The epoch's batches, `steps` at a time: (key, step, row, ...). `index` has each member's key."""
        epochs = min(EPOCHS_AHEAD, self._chunk_rows(len(self._keys)) // (self.steps * self.batch_size))
        if steps < self.steps or epochs < 2:
            orders = self._orders(range(self.epoch, self.epoch + 1)).split(steps * self.batch_size, 1)
            yield from map(self._stretch, orders, self._weights.split(steps, 1))
            return
        if (self.phase, self.epoch) not in self._ahead:
            coming = range(self.epoch, self.epoch + epochs)
            x, y, *_ = self._stretch(self._orders(coming), self._weights.repeat(1, epochs, 1))
            parts = zip(
                coming, x.chunk(epochs, 1), [None] * epochs if y is None else y.chunk(epochs, 1), strict=True
            )
            self._ahead = {(self.phase, epoch): Batch(x, y, self._weights) for epoch, x, y in parts}
        yield self._ahead[self.phase, self.epoch]

    @property
    def index(self) -> Tensor:
        return self._index

    def part(self, part: Part) -> Iterator[Batch]:
        """Each row of a part once, in order. Weights sum to one over the whole part."""
        if part in self._small_parts:
            yield from self._small_parts[part]
            return
        longest = max(map(len, self._rows(part)))
        real = self._real(part, longest)
        weights = self._tensor(real / real.sum(-1, keepdims=True))[self._index]
        span = self._chunk_rows(len(self._index))
        chunks = self._padded(self._rows(part), longest).split(span, 1)
        for rows, weight in zip(chunks, weights.split(span, 1), strict=True):
            batch = self._scored(part, rows, weight)
            if len(chunks) == 1:
                self._small_parts[part] = [batch]
            yield batch

    def holds(self, part: Part) -> bool:
        """Whether the part is one batch, which stays on the device."""
        return part in self._small_parts or max(map(len, self._rows(part))) <= self._chunk_rows(
            len(self._index)
        )

    def sample(self, count: int, part: Part = "val") -> Tensor:
        """`count` rows a member, evenly spread, and repeated if there are fewer."""
        picks = [rows[np.arange(count) * len(rows) // count] for rows in self._rows(part)]
        return self._spread(self._gather(self._padded(picks, count)))

    def fit(self, estimate: Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]) -> list[Tensor]:
        """Call `estimate(x, shift, scale)` on each member's training rows (row, feature); stack the results.

        Members that see the same rows share one call.
        """
        shift, scale = self._shift.to(self.dtype), self._scale.to(self.dtype)
        found = [
            estimate(self._gather(self._padded([rows], len(rows)), k)[0], shift[k, 0], scale[k, 0])
            for k, rows in enumerate(map(self.dataset.thinned, self._rows("train")))
        ]
        return [torch.stack(column)[self._index] for column in zip(*found, strict=True)]

    def _stretch(self, rows: Tensor, weight: Tensor) -> Batch:
        y = None if self._y is None else self._y.take(rows).view_as(weight)
        return Batch(self._gather(rows).reshape(*weight.shape, -1), y, weight)

    def _orders(self, epochs: range) -> Tensor:
        """The rows of these epochs' batches, end to end: (key, row)."""
        orders = [self._order(key, epoch) for key in self._keys for epoch in epochs]
        return self._padded(orders, self.steps * self.batch_size).view(len(self._keys), -1)

    def _order(self, key: Hashable, epoch: int) -> np.ndarray:
        rng = np.random.default_rng(seed_for("order", self.phase, key, epoch))
        rows = self.splits[key][0].train
        passes = math.ceil(self.steps * self.batch_size / len(rows)) if self._paced else 1
        return np.concatenate([rng.permutation(rows) for _ in range(passes)])

    def _scored(self, part: Part, rows: Tensor, weight: Tensor) -> Batch:
        observed = ~self._raw(rows).isnan()[self._index] if self._gaps else None
        return Batch(self._spread(self._gather(rows)), self._labels(rows), weight, observed)

    def _rows(self, part: Part) -> list[np.ndarray]:
        return [getattr(self.splits[key][0], part) for key in self._keys]

    def _real(self, part: Part, length: int) -> np.ndarray:
        return np.arange(length) < np.array([[len(rows)] for rows in self._rows(part)])

    def _padded(self, rows: Sequence[np.ndarray], length: int) -> Tensor:
        """Short lists start over, so that padding is made of a member's own rows."""
        return torch.as_tensor(np.stack([np.resize(r, length) for r in rows]), device=self.device)

    def _chunk_rows(self, copies: int) -> int:
        return max(self.batch_size, CHUNK_VALUES // (copies * self.dataset.x.shape[1]))

    def _tensor(self, array: np.ndarray, dtype: torch.dtype | None = None) -> Tensor:
        return torch.tensor(array, dtype=dtype or self.dtype, device=self.device)

    def _raw(self, rows: Tensor, mask: Tensor | None = None, which: slice = slice(None)) -> Tensor:
        """These rows, unscaled, or a `mask` of them. A log's windows are put together channel by channel."""
        stored = self._x if mask is None else mask
        if self._spans is None:
            x = stored.index_select(0, rows.flatten()).unflatten(0, rows.shape)
        else:
            first, last = self._spans[rows].split(1, -1)
            window = self.dataset.x.shape[1] // self._x.shape[1]
            steps = torch.minimum(first + torch.arange(window, device=self.device), last)
            x = stored.index_select(0, steps.flatten()).unflatten(0, steps.shape).mT.flatten(-2)
        if self._own is None or mask is not None:
            return x
        return x.masked_fill(self._of_machines(rows, which, 1).isnan(), torch.nan)  # never seen in training

    def _of_machines(self, rows: Tensor, which: slice, part: int) -> Tensor:
        """The fill, shift or scale of each row's machine: (key, row, feature)."""
        assert self._own is not None
        return self._own[which, :, part].take_along_dim(self._machine[rows].unsqueeze(-1), 1)

    def _gather(self, rows: Tensor, only: int | None = None) -> Tensor:
        which = slice(None) if only is None else slice(only, only + 1)
        x = self._raw(rows, which=which).to(self._wide)
        if self._own is not None:
            fill, shift, scale = (self._of_machines(rows, which, part) for part in range(3))
            return ((x.where(~x.isnan(), fill) - shift) / scale).masked_fill(shift.isnan(), 0).to(self.dtype)
        if self._gaps:
            x = torch.where(x.isnan(), self._fill[which], x)
        return (x.sub_(self._shift[which]).div_(self._scale[which]) if self._scaled else x).to(self.dtype)

    def _spread(self, x: Tensor) -> Tensor:
        return x.index_select(0, self._index)

    def _labels(self, rows: Tensor) -> Tensor | None:
        return None if self._y is None else self._y[rows.index_select(0, self._index)]
