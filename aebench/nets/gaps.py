"""Filling gaps with a network, and training it on rows that have them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

from torch import Tensor


class Cover(NamedTuple):
    """Puts `values` in the place of a tensor's `cells`. Both are (member, row, feature)."""

    cells: Tensor
    values: Tensor


_COVERS: ContextVar[tuple[Cover, Cover] | None] = ContextVar("covers", default=None)


def filled(net: Callable[[Tensor], Tensor], x: Tensor, gaps: Tensor, passes: int) -> Tensor:
    """Each pass puts the network's output into the gaps, and leaves all other cells as they are."""
    for _ in range(passes):
        x = net(x).where(gaps, x)
    return x


@contextmanager
def covering(covers: tuple[Cover, Cover] | None) -> Iterator[None]:
    """For one batch, cover what encoders read, and what decoders give. None lifts the covers.

    That lies below any method's loss, so a method needs no word about gaps.
    """
    token = _COVERS.set(covers)
    try:
        yield
    finally:
        _COVERS.reset(token)


def covered(x: Tensor, output: bool) -> Tensor:
    """A method may join several views of the batch. Any other rows are not the batch's, and pass."""
    if (covers := _COVERS.get()) is None:
        return x
    cells, values = covers[output]
    if x.shape != cells.shape:
        views, rest = divmod(x.shape[1], cells.shape[1])
        if rest or x.shape[2:] != cells.shape[2:]:
            return x
        cells, values = cells.repeat(1, views, 1), values.repeat(1, views, 1)
    return values.where(cells, x)
