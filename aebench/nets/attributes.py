"""A user's module must keep what it learns or draws in tensors, since only those are stacked and saved."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.nets.lending import seeded_by

FixedCall = Callable[[nn.Module], Sequence[Tensor]]  # always with the same inputs and the same tensors
LATER = (10, 1001, 100_000, 10_000_000)  # calls, for which a counter is moved ahead
PLAIN = (int, float, str, list, tuple, np.ndarray, np.generic)


@contextmanager
def attributes_kept(module: nn.Module) -> Iterator[None]:
    """Undo any assignment to a Python attribute of the module's layers."""
    before = [(vars(layer), dict(vars(layer))) for layer in module.modules()]
    try:
        yield
    finally:
        for attributes, kept in before:
            attributes.clear()
            attributes.update(kept)


def require_same_for_all_seeds(
    module: nn.Module, others: Sequence[nn.Module], run: FixedCall, title: str
) -> None:
    """`others` were constructed as `module` was, but under other seeds."""

    def outputs(of: nn.Module) -> Sequence[Tensor]:
        with attributes_kept(of):
            return _seeded(run, of)

    wanted = outputs(module)
    for other in others:
        if not _equal(outputs(other), wanted):
            raise UserError(
                f"{title} depends on a random Python value{_named(_values(module), _values(other))}. "
                "Each seed needs its own, and a saved model must keep it, so hold it in a tensor: "
                "self.register_buffer(name, torch.as_tensor(value))."
            )


def require_same_on_every_call(module: nn.Module, run: FixedCall, title: str) -> None:
    """A counter may take effect only later, so it is tried at later values too."""
    with attributes_kept(module):
        start = _values(module)
        wanted, first = _seeded(run, module), _values(module)
        same, second = _equal(_seeded(run, module), wanted), _values(module)
        numbers = [name for name, value in first.items() if type(value) in (int, float) and name in second]
        changes = {name: second[name] - first[name] for name in numbers if second[name] != first[name]}
        for calls in LATER if changes else ():
            for name, change in changes.items():
                path, _, attribute = name.rpartition(".")
                setattr(module.get_submodule(path), attribute, first[name] + calls * change)
            same = same and _equal(_seeded(run, module), wanted)
    if not same:
        raise UserError(
            f"{title} changes a Python value as it runs{_named(start, second)}, and its result depends on "
            "that. Each trial needs its own, and a saved model must keep it, so hold it in a buffer: "
            "self.register_buffer(name, torch.tensor(value))."
        )


@torch.no_grad()
def _seeded(run: FixedCall, module: nn.Module) -> Sequence[Tensor]:
    with seeded_by(0):
        return run(module)


def _equal(found: Sequence[Tensor], wanted: Sequence[Tensor]) -> bool:
    return len(found) == len(wanted) and all(
        a.shape == b.shape and bool(((a == b) | (a.isnan() & b.isnan())).all())
        for a, b in zip(found, wanted, strict=True)
    )


def _values(module: nn.Module) -> dict[str, Any]:
    return {
        f"{path}.{name}".removeprefix("."): value
        for path, layer in module.named_modules()
        for name, value in vars(layer).items()
        if isinstance(value, PLAIN) and name not in ("training", "_flat_weights", "_flat_weight_refs")
    }


def _named(one: dict[str, Any], other: dict[str, Any]) -> str:
    names = [name.removeprefix("module.") for name in other if repr(one.get(name)) != repr(other[name])]
    return f" ({', '.join(names)})" if names else ""
