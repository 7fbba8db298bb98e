"""The encoder or the decoder of a user's module, as one stacked layer."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from aebench.nets import substitutes
from aebench.nets.layers import Noisy, dropout_mask
from aebench.nets.step import STEP
from aebench.nets.streams import Streams
from aebench.seeds import seed_for

Tensors = dict[str, Tensor]
Table = dict[Any, Callable[..., Any]]
Call = Callable[[Tensors, Tensor, bool, Table], Tensor]  # as `Wrapped.call`
Member = Callable[[Tensors, Tensor, Tensor], Tensor]  # of one member's tensors, its rows and its number


@contextmanager
def seeded(draw: Tensor) -> Iterator[None]:
    """Let a member's draw seed the global generators, which the user's code knows, and then put them back."""
    seed = seed_for(*map(float, draw)) % 2**32
    gpus = [draw.device] if draw.is_cuda else []
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[g.index] for g in gpus)):
            generator.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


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

    def slots(self) -> Iterator[tuple[str, Tensor]]:
        """Each place that holds a parameter or a buffer. A tied tensor has several."""
        for path, layer in self.named_modules():
            for name, tensor in (layer._parameters | layer._buffers).items():
                if tensor is not None:
                    yield f"{path}.{name}", tensor


class Wrapped(Noisy):
    """Its Jacobians are those of the module as it is scored, in which each row stands alone."""

    piecewise_affine = False  # as one layer; `cpa.unroll` looks inside

    def __init__(
        self, template: Template, half: str, shape: tuple[int, ...], tensors: Tensors, streams: Streams
    ) -> None:
        """`shape` is that of a row of the half's input. `tensors`, by slot, have a member axis."""
        super().__init__(streams, half)
        self.code, self.role, self.shape = (template,), half, shape  # a tuple is not registered
        self.vectorised = True  # or else one member at a time
        self.draws_globally = False  # whether the module has randomness other than dropout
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
            if part not in owner._modules:
                owner.add_module(part, nn.Module())
            owner = owner.get_submodule(part)
        if isinstance(tensor, nn.Parameter):
            owner.register_parameter(name, tensor)
        else:
            owner.register_buffer(name, tensor)
        return owner, name

    def tensors(self) -> Tensors:
        return {slot: getattr(owner, name) for slot, (owner, name) in self.slots.items()}

    def forward(self, x: Tensor) -> Tensor:
        return self.training_pass(x, self.call) if self.training else self.scored_pass(x, self.call, {})

    def steady(self, x: Tensor) -> Tensor:
        return self.scored_pass(x, self.call, {})

    def with_hidden(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        widths: list[int] = []

        def call(tensors: Tensors, rows: Tensor, training: bool, table: Table) -> Tensor:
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

    def scored_pass(self, x: Tensor, call: Call, more: Table) -> Tensor:
        table = {nn.functional.batch_norm: partial(substitutes.batch_norm, None)} | more
        return self.each(lambda tensors, rows, _: call(tensors, rows, False, table), self.tensors(), x)

    def training_pass(self, x: Tensor, call: Call) -> Tensor:
        tensors, step, real = self.tensors(), STEP.get(), None
        if step:
            if self in step.passed:  # only a step's first pass may move the running statistics
                tensors = {k: t if isinstance(t, nn.Parameter) else t.clone() for k, t in tensors.items()}
            step.passed.add(self)
            copies, rest = divmod(x.shape[1], step.weight.shape[1])  # a method may join views of the batch
            real = None if rest else step.weight.sign().repeat(1, copies)
        seeds = self.streams.uniform(f"{self.name} seed", (2,)) if self.draws_globally else None
        masks: dict[str, Tensor] = {}  # (member, ...), drawn by the first member that asks

        def member(own: Tensors, rows: Tensor, number: Tensor) -> Tensor:
            calls = count()

            def keep(shape: Sequence[int], p: float) -> Tensor:
                name = f"{self.name} dropout {next(calls)} {self.streams.uncut(shape)} {p}"
                if name not in masks:
                    masks[name] = dropout_mask(self.streams, name, shape, p).to(x)
                return _pick(masks[name], number)

            def batch_norm(*arguments: Any, **options: Any) -> Tensor:
                return substitutes.batch_norm(
                    real if real is None else _pick(real, number), *arguments, **options
                )

            table: Table = {nn.functional.batch_norm: batch_norm}
            if seeds is not None:
                with seeded(seeds[number]):
                    return call(own, rows, True, table)
            table |= {f: partial(substitutes.dropout, keep, n) for f, n in substitutes.DROPOUTS.items()}
            return call(own, rows, True, table)

        return self.each(member, tensors, x)

    def each(self, member: Member, tensors: Tensors, x: Tensor) -> Tensor:
        x = x.clone(memory_format=torch.contiguous_format)  # the module may work in place
        numbers = torch.arange(len(x), device=x.device)
        with self.backends(x.dtype):
            if self.vectorised and len(x) > 1:
                return vmap(member, randomness="same")(tensors, x, numbers)  # streams draw for all at once
            # One `unbind` has one backward pass, where each index would fill a whole stack with zeros.
            parts = {
                slot: t.unbind() if t.requires_grad else [t.data[i] for i in range(len(x))]
                for slot, t in tensors.items()
            }
            own = [{slot: part[i] for slot, part in parts.items()} for i in range(len(x))]
            return torch.stack([member(own[i], x[i].clone(), numbers[i]) for i in range(len(x))])

    def call(self, tensors: Tensors, rows: Tensor, training: bool, table: Table) -> Tensor:
        """The half on one member's flat rows, with the functions of `table` in place of torch's."""
        (template,) = self.code
        if template.training != training:
            template.train(training)
        lent, rows = dict(tensors), rows.unflatten(1, self.shape)
        with substitutes.Substitutes(table):
            output = functional_call(template, lent, (self.role, rows), tie_weights=False)
        for slot, tensor in lent.items():
            if (
                training and tensor is not tensors[slot]
            ):  # a buffer that was assigned to, not changed in place
                tensors[slot].copy_(tensor.detach())
        return output.flatten(1)

    def backends(self, dtype: torch.dtype) -> ExitStack:
        """Fused recurrent and attention kernels have no second derivative, and no rule for `vmap`."""
        stack = ExitStack()
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if self.code[0].recurrent:
            for backend in (torch.backends.cudnn, torch.backends.mkldnn):
                stack.callback(setattr, backend, "enabled", backend.enabled)
                backend.enabled = False  # type: ignore[attr-defined]
        if dtype != torch.get_default_dtype():  # for tensors that the module makes as it runs
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(dtype)
        return stack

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


def _pick(stacked: Tensor, number: Tensor) -> Tensor:
    """One member's part, also where `number` stands for all members under `vmap`."""
    return stacked.index_select(0, number.unsqueeze(0)).squeeze(0)
