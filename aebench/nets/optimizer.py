"""Adam and SGD with a learning rate per member."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor

from aebench.errors import one_of

BETA2, EPSILON = 0.999, 1e-8


class MemberOptimizer(torch.optim.Optimizer):
    """Updates neighbouring members that share a rate in one fused pass. Nothing is reduced across members."""

    def __init__(
        self, parameters: Iterable[Tensor], rates: Sequence[float], name: str = "adam", momentum: float = 0.9
    ) -> None:
        super().__init__(parameters, {})
        self.adam = one_of("optimizer", name, ("adam", "sgd")) == "adam"
        self.rates, self.momentum = list(rates), momentum
        self.factor = 1.0  # the schedule's
        self.parameters: list[Tensor] = self.param_groups[0]["params"]
        self.moments = [[torch.zeros_like(p) for p in self.parameters] for _ in range(1 + self.adam)]
        self.steps = torch.zeros((), dtype=torch.float32, device=self.parameters[0].device)

    def keep(self, members: list[int]) -> None:
        self.rates = [self.rates[member] for member in members]
        self.moments = [[moment[members] for moment in moments] for moments in self.moments]

    @torch.no_grad()
    def descend(self, gradients: Sequence[Tensor | None]) -> None:
        """One step, along a gradient for each of `parameters`."""
        self.steps += 1
        groups = zip(self.parameters, gradients, *self.moments, strict=True)
        used: list[Any] = [(p, g.contiguous(), *moments) for p, g, *moments in groups if g is not None]
        for rate, run in self._runs():
            weights, grads, *moments = (
                [t[run] if run else t for t in column] for column in zip(*used, strict=True)
            )
            if self.adam:
                torch._fused_adam_(
                    weights, grads, moments[0], moments[1], [], [self.steps] * len(weights),
                    lr=rate, beta1=self.momentum, beta2=BETA2, eps=EPSILON,
                    weight_decay=0.0, amsgrad=False, maximize=False,
                )  # fmt: skip
            else:
                torch._foreach_mul_(moments[0], self.momentum)
                torch._foreach_add_(moments[0], grads)
                torch._foreach_add_(weights, moments[0], alpha=-rate)

    def _runs(self) -> Iterator[tuple[float, slice | None]]:
        start = 0
        for rate, run in groupby(self.rates):
            stop = start + len(list(run))
            yield rate * self.factor, None if stop - start == len(self.rates) else slice(start, stop)
            start = stop
