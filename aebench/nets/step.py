"""What a network needs to know of the training step that it is in, and how to look at it as it is scored."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from torch import Tensor, nn

from aebench.nets.layers import Noisy


@dataclass
class Step:
    weight: Tensor  # (member, row), 0 where a row only pads
    labels: Tensor | None = None  # (member, row)
    passed: set[nn.Module] = field(default_factory=set)  # layers whose running statistics have seen the batch
    logged: list[tuple[str, Tensor]] = field(default_factory=list)  # by `self.log`, each (member, row)
    decoded: Tensor | None = None  # the first output of the decoder that is trained on
    reconstruction: Tensor | None = None  # the first reconstruction loss: (member, row)


STEP: ContextVar[Step | None] = ContextVar("step", default=None)


@contextmanager
def training_on(weight: Tensor, labels: Tensor | None = None) -> Iterator[Step]:
    """Around all objectives of one batch, so that batch norm counts its real rows, and counts them once."""
    token = STEP.set(step := Step(weight, labels))
    try:
        yield step
    finally:
        STEP.reset(token)


def noted(what: str, value: Tensor) -> Tensor:
    """Keeps a step's first `decoded` rows or `reconstruction` loss, so that the penalty can be told apart."""
    if (step := STEP.get()) and value.requires_grad and getattr(step, what) is None:
        setattr(step, what, value if what == "decoded" else value.detach().clone())
    return value


class Cover(NamedTuple):
    """Puts `values` in the place of a tensor's `cells`. Both are (member, row, feature)."""

    cells: Tensor
    values: Tensor


_COVERS: ContextVar[tuple[Cover, Cover] | None] = ContextVar("covers", default=None)


@contextmanager
def covering(covers: tuple[Cover, Cover] | None) -> Iterator[None]:
    """For one batch, cover what encoders read, and what decoders give. None lifts the covers.

    A task withholds cells in this way. It lies below any method's loss, so no method has to know of it.
    """
    token = _COVERS.set(covers)
    try:
        yield
    finally:
        _COVERS.reset(token)


def covered(x: Tensor, output: bool) -> Tensor:
    """A method may join several views of the batch. Any other rows are not the batch's, and pass."""
    if output:
        noted("decoded", x)
    if (covers := _COVERS.get()) is None:
        return x
    cells, values = covers[output]
    if x.shape != cells.shape:
        views, rest = divmod(x.shape[1], cells.shape[1])
        if rest or x.shape[2:] != cells.shape[2:]:
            return x
        cells, values = cells.repeat(1, views, 1), values.repeat(1, views, 1)
    return values.where(cells, x)


@contextmanager
def steady(net: nn.Module) -> Iterator[None]:
    """No dropout or covers, and batch norm by its running statistics: for passes that probe the network."""
    layers = list(net.modules())
    noisy: list[nn.Module] = [layer for layer in layers if layer.training and isinstance(layer, Noisy)]
    for bottleneck in filter(None, (vars(layer).get("bottleneck") for layer in layers)):
        # Its method's state, such as a codebook, must not move either.
        noisy += [layer for layer in bottleneck.__self__.modules() if layer.training]
    for layer in noisy:
        layer.training = False
    try:
        with covering(None):
            yield
    finally:
        for layer in noisy:
            layer.training = True
