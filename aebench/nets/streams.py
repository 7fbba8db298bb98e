"""Randomness that does not depend on a member's stack-mates."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import torch
from torch import Tensor

from aebench.seeds import seed_for

BLOCK_VALUES = 16384  # small draws are made for several steps at once
BLOCK_STEPS = 64
SPARE_VALUES = 1 << 17  # whoever draws for a short epoch will soon draw for the next


class Stream(NamedTuple):
    owner: "Streams"
    fill: Callable[..., Tensor]
    name: str
    shape: tuple[int, ...]


_SUPPLIER: ContextVar[Callable[[Stream], Tensor] | None] = ContextVar("supplier", default=None)


@contextmanager
def supplied_by(supplier: Callable[[Stream], Tensor]) -> Iterator[None]:
    """Let `supplier` answer every draw, so that draws become the inputs of a recorded step."""
    token = _SUPPLIER.set(supplier)
    try:
        yield
    finally:
        _SUPPLIER.reset(token)


class Streams:
    """Named random streams, one set per key (a seed and fold). Members with one key share each draw.

    The n-th draw of a stream depends only on its name, shape, key and n, so `counts` is all
    that a checkpoint needs. Draws are made in float32, so that both precisions see the same ones.
    """

    def __init__(self, keys: Sequence[Hashable], scope: str = "") -> None:
        self.all_keys = list(keys)
        self.scope = scope
        self.counts: Counter[str] = Counter()
        self.device, self.dtype = torch.device("cpu"), torch.float32
        self._cut = 0, 0
        self.select(range(len(keys)))

    def select(self, members: Sequence[int]) -> None:
        """Draw only for these of the original members."""
        keys = [self.all_keys[member] for member in members]
        self.members = len(keys)
        self._keys = list(dict.fromkeys(keys))
        self.index = torch.tensor([self._keys.index(key) for key in keys], device=self.device)
        self._blocks: dict[str, tuple[int, Tensor]] = {}

    def to(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device, self.dtype = device, dtype
        self.index, self._blocks = self.index.to(device), {}

    @contextmanager
    def cut(self, rows: int, size: int) -> Iterator[None]:
        """A batch of `size` rows that is cut to its first `rows` gets the draws that those would have had."""
        self._cut = rows, size
        try:
            yield
        finally:
            self._cut = 0, 0

    def uncut(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape that a draw would have if the batch were whole."""
        rows, size = self._cut
        return (size, *shape[1:]) if shape and shape[0] == rows else tuple(shape)

    def initial(self, name: str, shape: Sequence[int], bound: float) -> Tensor:
        """Starting weights (member, *shape), uniform within ±bound and the same on every device."""
        draws = self._fill(Tensor.uniform_, name, shape, torch.device("cpu"))
        return draws.mul_(2 * bound).sub_(bound)[self.index.cpu()]

    def normal(self, name: str, shape: Sequence[int]) -> Tensor:
        """The stream's next standard normal values: (member, *shape)."""
        return self._next(Tensor.normal_, name, shape)

    def uniform(self, name: str, shape: Sequence[int]) -> Tensor:
        """The stream's next values in [0, 1): (member, *shape)."""
        return self._next(Tensor.uniform_, name, shape)

    def ahead(self, stream: Stream, count: int) -> Tensor:
        """The stream's next `count` draws: (key, count, *shape). `index` gives each member's key."""
        name = f"{stream.name} {stream.fill.__name__} {stream.shape}"
        steps = min(BLOCK_STEPS, max(1, BLOCK_VALUES // math.prod(stream.shape)))
        start, stop = self.counts[name], self.counts[name] + count
        self.counts[name] = stop
        first, draws = self._blocks.get(name, (0, None))
        if draws is None or not first <= start <= stop <= first + draws.shape[1]:
            spare = min(7 * (count - 1), SPARE_VALUES // math.prod(stream.shape))
            blocks = range(start // steps, math.ceil((stop + spare) / steps))
            made = [
                self._fill(stream.fill, f"{name} {n}", (steps, *stream.shape), self.device) for n in blocks
            ]
            first, draws = blocks[0] * steps, (torch.cat(made, 1) if made[1:] else made[0]).to(self.dtype)
            self._blocks[name] = first, draws
        return draws[:, start - first : stop - first]

    def _next(self, fill: Callable[..., Tensor], name: str, shape: Sequence[int]) -> Tensor:
        stream = Stream(self, fill, name, self.uncut(shape))
        supplier = _SUPPLIER.get()
        draws = supplier(stream) if supplier else self.ahead(stream, 1)[:, 0].index_select(0, self.index)
        return draws if stream.shape == tuple(shape) else draws[:, : shape[0]]

    def _fill(self, fill: Callable[..., Tensor], name: str, shape: Sequence[int], on: torch.device) -> Tensor:
        draws = torch.empty(len(self._keys), *shape, device=on, dtype=torch.float32)
        generator = torch.Generator("cpu" if on.type == "meta" else on)
        for key, part in zip(self._keys, draws, strict=True):
            fill(part, generator=generator.manual_seed(seed_for(self.scope, name, key)))
        return draws
