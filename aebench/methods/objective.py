"""A loss, with the parameters that it trains and their rate."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Batch
from aebench.errors import UserError
from aebench.nets.optimizer import Gradients, Scale

Loss = Callable[[Batch], Tensor]  # gives each row's: (member, row)
Trainable = nn.Module | Tensor


class Objective:
    """One optimizer step on `loss(batch)`, which moves only the modules or parameters in `trains`.

    Without `trains`, it moves every parameter that the loss depends on. Its learning rate is `lr_scale` times
    the trial's. That is a number, or a tensor (member, 1) from `per_member`.
    """

    def __init__(
        self, loss: Loss, trains: Trainable | Iterable[Trainable] | None = None, lr_scale: Scale = 1.0
    ) -> None:
        self.loss, self.lr_scale = loss, lr_scale
        self.trains: set[Tensor] | None = None
        if trains is not None:
            parts = [trains] if isinstance(trains, nn.Module | Tensor) else trains
            self.trains = {parameter for part in parts for parameter in _parameters(part)}
        if not (lr_scale.shape[1:] in ((), (1,)) if isinstance(lr_scale, Tensor) else _is_rate(lr_scale)):
            raise UserError(
                f"The lr_scale of an Objective must be a number of at least 0, or a tensor from per_member, "
                f"not {lr_scale}."
            )

    def __call__(self, batch: Batch) -> Tensor:
        return self.loss(batch)

    def gradients(self, losses: Tensor, weight: Tensor, parameters: Sequence[Tensor]) -> Gradients:
        """Of the sum of the members' mean losses. A parameter that this step leaves alone has None."""
        moved = [p for p in parameters if p.requires_grad and (self.trains is None or p in self.trains)]
        if not moved or not losses.requires_grad:
            return [None] * len(parameters)
        found = torch.autograd.grad(losses, moved, weight, allow_unused=True)
        return list(map(dict(zip(moved, found, strict=True)).get, parameters))


def _parameters(part: Trainable) -> list[Tensor]:
    found: list[Tensor] = list(part.parameters()) if isinstance(part, nn.Module) else [part]
    if not found or not all(isinstance(parameter, nn.Parameter) for parameter in found):
        raise UserError(
            f"An Objective cannot train this {type(part).__name__}. In `trains`, name parameters or modules "
            "that have some, such as self.net or self.net.encoder."
        )
    return found


def _is_rate(value: object) -> bool:
    return isinstance(value, int | float) and value >= 0
