"""Adam, AdamW and SGD with a learning rate per member."""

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
        self,
        parameters: Iterable[Tensor],
        rates: Sequence[float],
        name: str = "adam",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
    ) -> None:
        """Only `adamw` uses `weight_decay`: a step shrinks every parameter by that times its rate."""
        super().__init__(parameters, {})
        self.adam = one_of("optimizer", name, ("adam", "adamw", "sgd")) != "sgd"
        self.weight_decay = weight_decay if name == "adamw" else 0.0
        self.rates, self.momentum = list(rates), momentum
        self.factor = 1.0  # the schedule's
        self.parameters: list[Tensor] = self.param_groups[0]["params"]
        self.moments = [[torch.zeros_like(p) for p in self.parameters] for _ in range(1 + self.adam)]
        self.steps = torch.zeros((), dtype=torch.float32, device=self.parameters[0].device)

    def keep(self, members: list[int]) -> None:
        self.rates = [self.rates[member] for member in members]
        self.moments = [[moment[members] for moment in moments] for moments in self.moments]

    def current_rates(self) -> list[float]:
        return [rate * self.factor for rate in self.rates]

    @torch.no_grad()
    def descend(self, gradients: Sequence[Tensor | None], rates: Tensor | None = None) -> None:
        """One step, along a gradient for each of `parameters`.

        A CUDA graph would keep the numbers that it was captured with, so it passes `current_rates`
        as a tensor, which it can refill.
        """
        self.steps += 1
        groups = zip(self.parameters, gradients, *self.moments, strict=True)
        used: list[Any] = [(p, g.contiguous(), *moments) for p, g, *moments in groups if g is not None]
        for run in self.runs():
            rate: Any = self.rates[run.start] * self.factor if rates is None else rates[run.start]
            whole = run.stop - run.start == len(self.rates)
            weights, grads, *moments = (
                [t if whole else t[run] for t in column] for column in zip(*used, strict=True)
            )
            if self.adam:
                fused = torch._fused_adamw_ if self.weight_decay else torch._fused_adam_
                fused(
                    weights, grads, moments[0], moments[1], [], [self.steps] * len(weights),
                    lr=rate, beta1=self.momentum, beta2=BETA2, eps=EPSILON,
                    weight_decay=self.weight_decay, amsgrad=False, maximize=False,
                )  # fmt: skip
                continue
            torch._foreach_mul_(moments[0], self.momentum)
            torch._foreach_add_(moments[0], grads)
            if rates is None:
                torch._foreach_add_(weights, moments[0], alpha=-rate)
            else:
                torch._foreach_sub_(weights, torch._foreach_mul(moments[0], rate))

    def runs(self) -> Iterator[slice]:
        """The stretches of members that share a rate."""
        start = 0
        for _, run in groupby(self.rates):
            stop = start + len(list(run))
            yield slice(start, stop)
            start = stop
