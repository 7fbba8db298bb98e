"""The global generators, for a user's method that draws from them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from aebench.nets.lending import generator_states, seeded_by
from aebench.nets.streams import Streams
from aebench.process import shared
from aebench.seeds import seed_for

STREAM = "torch's generator"


@contextmanager
def seeded_for(streams: Streams, *name: object) -> Iterator[None]:
    """Seed the global generators by `name` and the first member's seed and fold, and then put them back."""
    with (
        _generators_kept(),
        seeded_by(seed_for(streams.scope, streams.all_keys[0], *name), streams.index.device),
    ):
        yield


@shared
def _generators_kept() -> Iterator[None]:
    """Threads may leave their scopes in any order."""
    with seeded_by(0):
        yield


def drawn_so_far(streams: Streams) -> Any:
    """Two results differ if anything was drawn from a global generator between them."""
    on_card = streams.index.is_cuda and torch.cuda.get_rng_state(streams.index.device).tolist()
    return generator_states(), on_card


# Each of these stands in for a function of torch. It gives None for a draw that has no member axis.


def _sized(kind: str, streams: Streams, *size: Any, generator: Any = None, **options: Any) -> Tensor | None:
    shape: Sequence[int] = options.get("size") or (size if isinstance(size[0], int) else size[0])
    if generator or "out" in options or tuple(shape[:1]) != (streams.members,):
        return None
    drawn = getattr(streams, kind)(STREAM, shape[1:]).to(options.get("dtype") or streams.dtype)
    return drawn.clone().requires_grad_(options.get("requires_grad", False))


def _like(kind: str, streams: Streams, input: Tensor, **options: Any) -> Tensor | None:
    return _sized(kind, streams, input.shape, **{"dtype": input.dtype} | options)


def _fill_normal(
    streams: Streams, x: Tensor, mean: float = 0, std: float = 1, **options: Any
) -> Tensor | None:
    drawn = _like("normal", streams, x, **options)
    return drawn if drawn is None else x.copy_(drawn * std + mean)


def _bernoulli(streams: Streams, input: Tensor, *more: Any, **options: Any) -> Tensor | None:
    drawn = None if more or "p" in options else _like("uniform", streams, input, **options)
    return drawn if drawn is None else (drawn < input).to(input.dtype)


def _dropout(
    streams: Streams, x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Any:
    if not training or not 0 < p < 1 or (drawn := _like("uniform", streams, x)) is None:
        return None
    mask = (drawn >= p).to(x.dtype) / (1 - p)
    return x.mul_(mask) if inplace else x * mask


DRAWS: dict[Any, Callable[..., Tensor | None]] = {
    torch.randn: partial(_sized, "normal"),
    torch.rand: partial(_sized, "uniform"),
    torch.randn_like: partial(_like, "normal"),
    torch.rand_like: partial(_like, "uniform"),
    Tensor.normal_: _fill_normal,
    torch.bernoulli: _bernoulli,
    Tensor.bernoulli: _bernoulli,
    functional.dropout: _dropout,
}
