"""The encoder or the decoder of a user's module, as one stacked layer."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from aebench.nets import substitutes
from aebench.nets.layers import Noisy
from aebench.nets.lending import Lender, Tensors
from aebench.nets.step import STEP
from aebench.nets.streams import Streams
from aebench.nets.substitutes import Replacements

HalfCall = Callable[[Tensors, Tensor, bool, Replacements], Tensor]  # as `Wrapped.call`


class Template(nn.Module):
    """The user's module as code alone: each call lends it a member's tensors."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        self.module = module
        self.recurrent = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
        self.train()

    def __deepcopy__(self, memo: Any) -> "Template":
        return self  # a copy's closures would still point at the original's layers

    def forward(self, half: str, x: Tensor) -> Tensor:
        return getattr(self.module, half)(x)


class Wrapped(Noisy, Lender):
    """Its Jacobians are those of the module as it is scored, in which each row stands alone."""

    piecewise_affine = False  # as one layer; `cpa.unroll` looks inside

    def __init__(
        self, template: Template, half: str, shape: tuple[int, ...], tensors: Tensors, streams: Streams
    ) -> None:
        """`shape` is that of a row of the half's input. `tensors`, by slot, have a member axis."""
        super().__init__(streams, half)
        self.code, self.role, self.shape = (template,), half, shape  # a tuple is not registered
        self.vectorised, self.draws_globally = True, False
        self.slots: dict[str, tuple[nn.Module, str]] = {}
        places: dict[int, tuple[nn.Module, str]] = {}
        for slot, tensor in tensors.items():
            if id(tensor) not in places:
                places[id(tensor)] = self._register(slot, tensor)
            self.slots[slot] = places[id(tensor)]

    def _register(self, slot: str, tensor: Tensor) -> tuple[nn.Module, str]:
        """Under the name that it has in the user's module."""
        *path, name = slot.split(".")
        owner: nn.Module = self
        for part in path:
            if part not in dict(owner.named_children()):
                owner.add_module(part, nn.Module())
            owner = owner.get_submodule(part)
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(name, tensor)
        else:
            owner.register_buffer(name, tensor)
        return owner, name

    @property
    def recurrent(self) -> bool:  # type: ignore[override]
        return self.code[0].recurrent

    def tensors(self) -> Tensors:
        return {slot: getattr(owner, name) for slot, (owner, name) in self.slots.items()}

    def forward(self, x: Tensor) -> Tensor:
        return self.training_pass(x, self.call) if self.training else self.scored_pass(x, self.call, {})

    def steady(self, x: Tensor) -> Tensor:
        return self.scored_pass(x, self.call, {})

    def with_hidden(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        widths: list[int] = []

        def call(tensors: Tensors, rows: Tensor, training: bool, table: Replacements) -> Tensor:
            read = [rows.clone()]

            def linear(inputs: Tensor, *arguments: Any, **options: Any) -> Tensor:
                if inputs.ndim == 2 and len(inputs) == len(rows):
                    read.append(inputs)
                return nn.functional.linear(inputs, *arguments, **options)

            output = self.call(tensors, rows, training, table | {nn.functional.linear: linear})
            widths[:] = output.shape[1], read[-1].shape[1]
            return torch.cat([output, read[-1]], 1)

        both = self.training_pass(x, call) if self.training else self.scored_pass(x, call, {})
        output, hidden = both.split(widths, -1)
        return output, hidden

    def scored_pass(self, x: Tensor, call: HalfCall, more: Replacements) -> Tensor:
        table = {nn.functional.batch_norm: partial(substitutes.batch_norm, None)} | more
        return self.each(lambda tensors, rows, _: call(tensors, rows, False, table), self.tensors(), x)

    def training_pass(self, x: Tensor, call: HalfCall) -> Tensor:
        tensors = self.tensors()
        if step := STEP.get():
            if self in step.passed:  # only a step's first pass may move the running statistics
                tensors = {k: t if isinstance(t, nn.Parameter) else t.clone() for k, t in tensors.items()}
            step.passed.add(self)

        def member(own: Tensors, given: Sequence[Tensor], table: Replacements) -> list[Tensor]:
            return [call(own, given[0], True, table)]

        return self.with_noise(member, tensors, [x])[0]

    def each(
        self, member: Callable[[Tensors, Tensor, Tensor], Tensor], tensors: Tensors, x: Tensor
    ) -> Tensor:
        """`member` takes one member's tensors, its rows and its number."""
        return self.for_each(lambda own, given, number: [member(own, given[0], number)], tensors, [x])[0]

    def call(self, tensors: Tensors, rows: Tensor, training: bool, table: Replacements) -> Tensor:
        """The half on one member's flat rows, with the functions of `table` in place of torch's."""
        (template,) = self.code
        if template.training != training:
            template.train(training)
        lent, rows = dict(tensors), rows.unflatten(1, self.shape)
        with substitutes.Substitutes(table):
            output = functional_call(template, lent, (self.role, rows), tie_weights=False)
        for slot, tensor in lent.items():
            if training and tensor is not tensors[slot]:  # a buffer was assigned to, not changed in place
                tensors[slot].copy_(tensor.detach())
        return output.flatten(1)

    def state(self, x: Tensor) -> Tensor:
        return x

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        return self._product(v, state, transposed=False)

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        return self._product(u, state, transposed=True)

    def _product(self, vectors: Tensor, x: Tensor | None, transposed: bool) -> Tensor:
        """Each vector gets a copy of its row, so that one backward pass serves them all."""
        assert x is not None
        differentiable, shape = torch.is_grad_enabled(), (x.shape[1], vectors.shape[2])
        with torch.inference_mode(False), torch.enable_grad():
            vectors = vectors.expand(len(x), *shape, -1).flatten(1, 2).clone()
            copies = x.repeat_interleave(shape[1], 1).requires_grad_()
            output = self.scored_pass(copies, self.call, substitutes.DIFFERENTIABLE)
            if transposed:
                (found,) = torch.autograd.grad(output, copies, vectors, create_graph=differentiable)
            else:  # J v is the Jacobian of J^T u in u
                u = torch.zeros_like(output, requires_grad=True)
                (back,) = torch.autograd.grad(output, copies, u, create_graph=True)
                (found,) = torch.autograd.grad(back, u, vectors, create_graph=differentiable)
        return found.unflatten(1, shape)
