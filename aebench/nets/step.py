"""What a network needs to know of the training step that it is in, and how to look at it as it is scored."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from torch import Tensor, nn

from aebench.nets.gaps import covering
from aebench.nets.layers import Noisy


@dataclass
class Step:
    weight: Tensor  # (member, row), 0 where a row only pads
    passed: set[nn.Module] = field(default_factory=set)  # layers whose running statistics have seen the batch


STEP: ContextVar[Step | None] = ContextVar("step", default=None)


@contextmanager
def training_on(weight: Tensor) -> Iterator[Step]:
    """Around all objectives of one batch, so that batch norm counts its real rows, and counts them once."""
    token = STEP.set(step := Step(weight))
    try:
        yield step
    finally:
        STEP.reset(token)


@contextmanager
def steady(net: nn.Module) -> Iterator[None]:
    """No dropout or gaps, and batch norm by its running statistics: for passes that probe the network."""
    noisy = [layer for layer in net.modules() if layer.training and isinstance(layer, Noisy)]
    for layer in noisy:
        layer.training = False
    try:
        with covering(None):
            yield
    finally:
        for layer in noisy:
            layer.training = True
