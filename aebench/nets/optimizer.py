"""Adam, AdamW and SGD with a learning rate, a warm-up and a gradient limit for each member."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam

from aebench.errors import one_of

BETA2, EPSILON = 0.999, 1e-8
NORM_FLOOR = 1e-6  # as in torch.nn.utils.clip_grad_norm_
Gradients = Sequence[Tensor | None]  # one for each of the optimizer's parameters
Scale = Tensor | float  # of the learning rate: one for all members, or (member, 1)


class Damping:
    """Warm-up and gradient clipping, as tensor operations that every engine runs as part of a step."""

    def __init__(self, like: Tensor, warmup: Sequence[float], clip: Sequence[float | None]) -> None:
        """For each member, the batches that its warm-up lasts and the largest norm of its gradient."""
        self.tensors: dict[str, Tensor] = {}  # each (member, 1)
        if any(warmup):
            self.tensors["warmup"] = like.new_tensor([[max(1, batches)] for batches in warmup])
            self.tensors["batches"] = like.new_zeros(len(warmup), 1)
        if any(clip):
            self.tensors["clip"] = like.new_tensor([[limit or math.inf] for limit in clip])

    def next_scale(self) -> Scale:
        """The share of its learning rate that each member uses on the next batch."""
        if "warmup" not in self.tensors:
            return 1.0
        return (self.tensors["batches"].add_(1) / self.tensors["warmup"]).clamp_max(1)

    def clipped(self, gradients: Gradients) -> Gradients:
        squares = [g.square().reshape(len(g), -1) for g in gradients if self.clips and g is not None]
        if not squares:
            return gradients
        first, *rest = (square.sum(1, keepdim=True) for square in squares)
        factor = (self.tensors["clip"] / (sum(rest, first).sqrt() + NORM_FLOOR)).clamp_max(1)
        return [g if g is None else g * _along_members(factor, g) for g in gradients]

    @property
    def clips(self) -> bool:
        return "clip" in self.tensors

    def assign(self, tensors: dict[str, Tensor]) -> None:
        """In place, since a recorded step refers to the tensors themselves."""
        for name, tensor in tensors.items():
            self.tensors[name].set_(tensor)  # type: ignore[call-overload]


class MemberOptimizer(torch.optim.Optimizer):
    """Updates neighbouring members that share a rate in one fused pass. Nothing is reduced across members."""

    def __init__(
        self,
        parameters: Iterable[Tensor],
        rates: Sequence[float],
        name: str = "adam",
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        warmup: Sequence[float] = (),
        clip: Sequence[float | None] = (),
    ) -> None:
        """Only `adamw` uses `weight_decay`: a step shrinks every parameter by that times its rate."""
        super().__init__(parameters, {})
        self.adam = one_of("optimizer", name, ("adam", "adamw", "sgd")) != "sgd"
        self.weight_decay = weight_decay if name == "adamw" else 0.0
        self.rates, self.momentum = list(rates), momentum
        self.factor = 1.0  # the schedule's
        self.parameters: list[Tensor] = self.param_groups[0]["params"]
        self.moments = [[torch.zeros_like(p) for p in self.parameters] for _ in range(1 + self.adam)]
        # Adam counts each parameter's own steps, since an objective may reach only some parameters.
        # All members have the same counts, but a replay takes one member after the other.
        first = self.parameters[0].detach()
        self.steps = first.new_zeros(len(self.rates), len(self.parameters), dtype=torch.float32)
        self.damping = Damping(first, warmup, clip)

    def keep(self, members: list[int]) -> None:
        self.rates = [self.rates[member] for member in members]
        self.moments = [[moment[members] for moment in moments] for moments in self.moments]
        self.steps = self.steps[members]
        self.damping.assign({name: tensor[members] for name, tensor in self.damping.tensors.items()})

    def saved(self) -> tuple[Any, ...]:
        """All that changes in training. The tensors are not copies."""
        return self.rates, self.moments, self.steps, self.damping.tensors

    def resume(self, saved: Sequence[Any]) -> None:
        """Version 0.1.0 saved one count of steps for all parameters, and no damping."""
        self.rates, self.moments, steps, *damping = saved
        self.steps = steps.expand(len(self.rates), len(self.parameters)).contiguous()
        self.damping.assign(*damping or [{}])

    def current_rates(self) -> list[float]:
        return [rate * self.factor for rate in self.rates]

    @torch.no_grad()
    def descend(self, gradients: Gradients, scale: Scale = 1.0, rates: Tensor | None = None) -> None:
        """One step of the parameters that have a gradient, at `scale` times each member's rate.

        A CUDA graph would keep the numbers that it was captured with, so it passes `current_rates`
        as a tensor, which it can refill.
        """
        given = {place: g.contiguous() for place, g in enumerate(gradients) if g is not None}
        weights = [self.parameters[place] for place in given]
        if not isinstance(scale, Tensor):
            for run in self.runs():
                rate = self.rates[run.start] * self.factor if rates is None else rates[run.start]
                counts = self._update(weights, given, run, rate * scale, self.weight_decay)
        else:  # each member has a rate of its own, so the change is found for a rate of 1, and then scaled
            changes = [torch.zeros_like(weight) for weight in weights]
            counts = self._update(changes, given, slice(0, len(self.rates)), 1.0, 0.0)
            own = scale.flatten() * (scale.new_tensor(self.current_rates()) if rates is None else rates)
            for weight, change in zip(weights, changes, strict=True):
                weight.addcmul_(change.sub_(weight, alpha=self.weight_decay), _along_members(own, weight))
        self.steps.copy_(counts)

    def _update(
        self, weights: list[Tensor], gradients: dict[int, Tensor], run: slice, rate: Scale, decay: float
    ) -> Tensor:
        """Moves these members of `weights`. Gives each parameter's count of steps after this one."""
        whole, counts = run.stop - run.start == len(self.rates), self.steps[0].clone()
        columns = weights, gradients.values(), *([order[p] for p in gradients] for order in self.moments)
        weights, grads, *moments = ([t if whole else t[run] for t in column] for column in columns)
        if not self.adam:
            for weight, gradient, velocity in zip(weights, grads, moments[0], strict=True):
                weight.sub_(velocity.mul_(self.momentum).add_(gradient) * rate)
            return counts
        each = counts.unbind()
        adam(
            weights, grads, moments[0], moments[1], [], [each[place] for place in gradients],
            lr=rate, beta1=self.momentum, beta2=BETA2, eps=EPSILON, weight_decay=decay,
            decoupled_weight_decay=bool(decay), fused=True, foreach=False, amsgrad=False, maximize=False,
        )  # fmt: skip
        return counts

    def runs(self) -> Iterator[slice]:
        """The stretches of members that share a rate."""
        start = 0
        for _, run in groupby(self.rates):
            stop = start + len(list(run))
            yield slice(start, stop)
            start = stop


def _along_members(values: Tensor, like: Tensor) -> Tensor:
    return values.reshape(-1, *[1] * (like.ndim - 1))
