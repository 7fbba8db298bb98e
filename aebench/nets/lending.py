"""Running code that was written for one trial on every member of a stack, by lending it their tensors."""

import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import vmap
from torch.nn.attention import SDPBackend, sdpa_kernel

from aebench.nets import substitutes
from aebench.nets.layers import dropout_mask
from aebench.nets.step import STEP
from aebench.nets.streams import Streams
from aebench.nets.substitutes import Replacements
from aebench.seeds import seed_for

Tensors = dict[str, Tensor]
# Each of these takes one member's own tensors and its inputs, and gives its outputs.
WithReplacements = Callable[[Tensors, Sequence[Tensor], Replacements], Sequence[Tensor]]
WithNumber = Callable[[Tensors, Sequence[Tensor], Tensor], Sequence[Tensor]]

LENT: ContextVar[bool] = ContextVar("lent", default=False)  # whether tensors have no member axis now


@contextmanager
def seeded_by(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators, which the user's code knows, and then put them back."""
    gpus = [device] if device and device.type == "cuda" else []
    python, numpy = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(gpus, device_type="cuda"):
        for generator in (torch.default_generator, *(torch.cuda.default_generators[g.index] for g in gpus)):
            generator.manual_seed(seed % 2**32)
        random.seed(seed % 2**32)
        np.random.seed(seed % 2**32)
        try:
            yield
        finally:
            random.setstate(python)
            np.random.set_state(numpy)


def seeded(draw: Tensor) -> AbstractContextManager[None]:
    """By one member's draw from a stream."""
    return seeded_by(seed_for(*map(float, draw)), draw.device)


def generator_states() -> Any:
    """Two results differ if anything was drawn from a global generator between them."""
    _, words, *position = np.random.get_state()
    return torch.get_rng_state().numpy().tobytes(), random.getstate(), np.asarray(words).tobytes(), position


def mapped(function: Callable[[Any], Any], values: Any) -> Any:
    """`values` with each leaf of its tuples, lists and dictionaries replaced."""
    if isinstance(values, dict):
        return {key: mapped(function, value) for key, value in values.items()}
    if not isinstance(values, list | tuple):
        return function(values)
    items = [mapped(function, value) for value in values]
    return getattr(values, "_make", type(values))(items)  # a named tuple has `_make`


def leaves(values: Any) -> list[Any]:
    if isinstance(values, dict | list | tuple):
        items = values.values() if isinstance(values, dict) else values
        return [leaf for item in items for leaf in leaves(item)]
    return [values]


def slots(module: nn.Module) -> Tensors:
    """Each place that holds a parameter or a buffer. A tied tensor has several."""
    return {
        f"{path}.{name}".removeprefix("."): tensor
        for path, layer in module.named_modules()
        for named in (layer.named_parameters, layer.named_buffers)
        for name, tensor in named(recurse=False, remove_duplicate=False)
    }


def register_tensors(module: nn.Module) -> None:
    """Make buffers of plain tensor attributes, so that they are stacked, moved and saved too."""
    for layer in module.modules():
        for name, value in [*vars(layer).items(), *layer.named_buffers(recurse=False)]:
            if isinstance(value, Tensor) and not value.requires_grad:
                delattr(layer, name)
                # A step that adds integers cannot be replayed.
                layer.register_buffer(name, value.float() if name == "num_batches_tracked" else value)


class Lender:
    """Runs a function for each member: through `vmap`, or else one member at a time."""

    streams: Streams
    name: str  # of its streams
    vectorised: bool
    draws_globally: bool  # whether the code has randomness other than dropout
    recurrent: bool

    def with_noise(self, call: WithReplacements, tensors: Tensors, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Each member's randomness comes from its own streams, and batch norm leaves out padding."""
        real, like = None, inputs[0] if inputs else next(iter(tensors.values()))
        if (step := STEP.get()) and inputs and like.ndim > 1:
            copies, rest = divmod(like.shape[1], step.weight.shape[1])  # a method may join views of the batch
            real = None if rest else step.weight.sign().repeat(1, copies)
        seeds = self.streams.uniform(f"{self.name} seed", (2,)) if self.draws_globally else None
        masks: Tensors = {}  # (member, ...), drawn by the first member that asks

        def member(own: Tensors, given: Sequence[Tensor], number: Tensor) -> Sequence[Tensor]:
            calls = count()

            def keep(shape: Sequence[int], p: float) -> Tensor:
                name = f"{self.name} dropout {next(calls)} {self.streams.uncut(shape)} {p}"
                if name not in masks:
                    masks[name] = dropout_mask(self.streams, name, shape, p).to(like.device)
                return _pick(masks[name], number)

            def batch_norm(*arguments: Any, **options: Any) -> Tensor:
                rows = real if real is None else _pick(real, number)
                return substitutes.batch_norm(rows, *arguments, **options)

            table: Replacements = {nn.functional.batch_norm: batch_norm}
            if seeds is not None:
                with seeded(seeds[number]):
                    return call(own, given, table)
            table |= {f: partial(substitutes.dropout, keep, n) for f, n in substitutes.DROPOUTS.items()}
            return call(own, given, table)

        return self.for_each(member, tensors, inputs)

    def for_each(self, member: WithNumber, tensors: Tensors, inputs: Sequence[Tensor]) -> list[Tensor]:
        inputs = [x.clone(memory_format=torch.contiguous_format) for x in inputs]  # it may work in place
        everything = [*inputs, *tensors.values()]
        like = next((tensor for tensor in everything if tensor.is_floating_point()), everything[0])
        numbers = torch.arange(members := like.shape[0], device=like.device)
        with self.backends(like.dtype, like.device):
            if self.vectorised and members > 1:  # streams draw for all members at once
                return list(vmap(member, randomness="same")(tensors, inputs, numbers))
            parts = {slot: _by_member(tensor) for slot, tensor in tensors.items()}
            found = [
                member({slot: p[i] for slot, p in parts.items()}, [x[i].clone() for x in inputs], numbers[i])
                for i in range(members)
            ]
            return [torch.stack(outputs) for outputs in zip(*found, strict=True)]

    def backends(self, dtype: torch.dtype, device: torch.device | None = None) -> ExitStack:
        stack = ExitStack()
        stack.callback(LENT.reset, LENT.set(True))
        # Fused recurrent and attention kernels have no second derivative, and no rule for `vmap`.
        stack.enter_context(sdpa_kernel(SDPBackend.MATH))
        if self.recurrent:
            for backend in (torch.backends.cudnn, torch.backends.mkldnn):
                stack.callback(setattr, backend, "enabled", backend.enabled)
                backend.enabled = False  # type: ignore[attr-defined]
        # Tensors that the code makes as it runs get the stack's device and precision.
        if device and device.type != "cpu":
            stack.enter_context(device)
        if dtype.is_floating_point and dtype != torch.get_default_dtype():
            stack.callback(torch.set_default_dtype, torch.get_default_dtype())
            torch.set_default_dtype(dtype)
        return stack


def agrees(vectorised: Callable[[], Sequence[Tensor]], wanted: Sequence[Tensor]) -> bool:
    """Whether running the members through `vmap` gives what one at a time gave."""
    try:
        # Torch warns where it has no rule for an operation, and loops over the members itself.
        with warnings.catch_warnings(action="error", category=UserWarning):
            found = vectorised()
        pairs = [(a.double(), b.double()) for a, b in zip(found, wanted, strict=True)]
        return all(torch.allclose(a, b, rtol=1e-2, atol=1e-3 * b.norm().item()) for a, b in pairs)
    except Exception:  # whatever `vmap` refuses, in whichever way
        return False


def _by_member(stack: Tensor) -> Sequence[Tensor]:
    if not stack.requires_grad:
        return [stack.data[i] for i in range(len(stack))]
    # One `unbind` has one backward pass, where each index would fill a whole stack with zeros.
    return stack.unbind() if len(stack) > 1 else [stack.squeeze(0)]


def _pick(stacked: Tensor, number: Tensor) -> Tensor:
    """One member's part, also where `number` stands for all members under `vmap`."""
    return stacked.index_select(0, number.unsqueeze(0)).squeeze(0)
