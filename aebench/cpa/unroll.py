"""A user's piecewise-affine module as a `Chain`, whatever its wiring.

Once the outputs of its switches (rectifiers and poolings) are given, all else in such a module is affine.
So the chain carries the input and the outputs of the switches so far, and before each switch it runs the
module on them, up to that switch.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from copy import deepcopy
from functools import partial
from itertools import count
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from aebench.cpa.regions import require_regions
from aebench.errors import UserError
from aebench.nets.chain import Chain
from aebench.nets.layers import Layer, Rectifier, Switch
from aebench.nets.own_checks import made_up
from aebench.nets.spatial import MaxPool
from aebench.nets.wrapped import Wrapped


class NotPiecewise(UserError):
    pass


def _pooling(x: Tensor, kernel_size: Any, stride: Any = None, **options: Any) -> Switch:
    if any(torch.tensor(options["padding"]).flatten()) or torch.tensor(options["dilation"]).max() > 1:
        raise NotPiecewise("pools with padding or dilation")
    series = x.ndim == 3
    size, stride = (
        (1 if series else int(ends[0]), int(ends[-1]))
        for ends in (torch.tensor(value).flatten() for value in (kernel_size, stride or kernel_size))
    )
    return MaxPool((x.shape[1], 1 if series else x.shape[2], x.shape[-1]), size, stride, options["ceil_mode"])


def _leaky(x: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Switch:
    if negative_slope >= 1:
        raise NotPiecewise("has a negative_slope of 1 or more")
    return Rectifier(negative_slope)


SWITCHES: dict[Any, Callable[..., Switch]] = {
    **dict.fromkeys(
        (functional.relu, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_), lambda *_, **__: Rectifier(0.0)
    ),
    **dict.fromkeys((torch.abs, Tensor.abs, Tensor.abs_), lambda *_: Rectifier(-1.0)),
    **dict.fromkeys((functional.leaky_relu, functional.leaky_relu_), _leaky),
    **dict.fromkeys((functional.max_pool1d, functional.max_pool2d), _pooling),
}


class Call(NamedTuple):
    """A switch that acts on the rows, and not on weights alone."""

    number: int  # among all calls of `SWITCHES` in a pass
    switch: Switch
    shape: torch.Size  # of its output for one row


_FOUND: WeakKeyDictionary[nn.Module, dict[str, list[Call]]] = WeakKeyDictionary()  # by template and half


def with_regions(chain: Chain, asker: str) -> Chain:
    """The same map as layers whose regions can be followed. It shares the chain's weights."""
    half = chain.layers[0]
    if not isinstance(half, Wrapped) or chain.sparsity or (chain.bottleneck and not chain.decodes):
        require_regions(chain, asker)
        return chain
    known = _FOUND.setdefault(half.code[0], {})
    if half.role not in known:
        try:
            known[half.role] = _switches(half)
        except NotPiecewise as reason:
            raise UserError(
                f"{asker} needs a piecewise-affine network, but {reason}. Between affine layers it may have "
                "ReLU, leaky ReLU, abs and max-pooling."
            ) from None
    calls, carried = known[half.role], chain.inputs
    device = next(chain.parameters(), torch.zeros(())).device
    layers: list[Layer] = []
    for i, call in enumerate(calls):
        layers += [Affine(half, calls[:i], call.number), Last(deepcopy(call.switch).to(device), carried)]
        carried += call.shape.numel()
    layers.append(Affine(half, calls, None))
    return Chain(layers, chain.inputs, chain.outputs, decodes=True)  # its layers push, and do not pull


class _Reached(Exception):
    """Holds the input of the first switch whose output is not given."""


class Affine(Layer):
    """From [input, outputs of `given`] to the input of call `until`, which it appends, or to the output."""

    def __init__(self, half: Wrapped, given: Sequence[Call], until: int | None) -> None:
        super().__init__()
        self.of, self.given, self.until = (half,), given, until  # a tuple is not registered

    def forward(self, x: Tensor) -> Tensor:
        (half,) = self.of
        sizes = [math.prod(half.shape), *(call.shape.numel() for call in self.given)]

        def member(tensors: dict[str, Tensor], values: Tensor, _: Tensor) -> Tensor:
            rows, *parts = (part.clone() for part in values.split(sizes, 1))
            outputs = {
                c.number: part.unflatten(1, c.shape) for c, part in zip(self.given, parts, strict=True)
            }
            numbers = count()

            def switch(function: Any, inputs: Tensor, *arguments: Any, **options: Any) -> Tensor:
                if (number := next(numbers)) == self.until:
                    raise _Reached(inputs)
                if number not in outputs:
                    return function(inputs, *arguments, **options)
                in_place = options.get("inplace") or function.__name__.endswith("_")
                return inputs.copy_(outputs[number]) if in_place else outputs[number]

            try:
                return half.call(tensors, rows, False, {f: partial(switch, f) for f in SWITCHES})
            except _Reached as reached:
                return reached.args[0].flatten(1)

        y = half.each(member, half.tensors(), x)
        return y if self.until is None else torch.cat([x, y], -1)

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        y = self.forward(
            functional.pad(v.flatten(1, 2), (0, 0, 1, 0))
        )  # a first row of zeros gives the offset
        return (y[:, 1:] - y[:, :1]).unflatten(1, v.shape[1:3])


class Last(Switch):
    """A switch that acts on all but the first `carried` features."""

    def __init__(self, switch: Switch, carried: int) -> None:
        super().__init__()
        self.switch, self.carried = switch, carried

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x[..., : self.carried], self.switch(x[..., self.carried :])], -1)

    def state(self, x: Tensor) -> Tensor | None:
        return self.switch.state(x[..., self.carried :])

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        last = self.switch.push(v[..., self.carried :], state)
        return torch.cat([v[..., : self.carried].expand(*last.shape[:-1], -1), last], -1)

    def margins(self, x: Tensor, state: Tensor) -> Tensor:
        return self.switch.margins(x[..., self.carried :], state)

    def beyond(self, state: Tensor, crossed: Tensor) -> Tensor:
        return self.switch.beyond(state, crossed)


class _Tape(TorchFunctionMode):
    """Notes what each function gives, and where, when the switches give points of a line, at `position`."""

    def __init__(self, position: float, layers: list[str]) -> None:
        """`layers` names those that are running, the innermost last."""
        super().__init__()
        self.position, self.layers, self.calls = position, layers, 0
        self.switches: list[Call] = []
        self.values: list[tuple[str, Tensor]] = []

    def point(self, shape: Sequence[int], seed: int) -> Tensor:
        start, end = 20 * made_up(2, *shape, seed=seed).double() - 10  # wide, to pass any clamp
        return torch.lerp(start, end, self.position)

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        if func in SWITCHES and args[0].requires_grad:  # as only what depends on the rows does
            try:
                if not isinstance(output, Tensor) or len(output) != 3:
                    raise NotPiecewise("does not have the rows on its first axis")
                self.switches.append(
                    Call(self.calls, SWITCHES[func](*args, **(kwargs or {})), output.shape[1:])
                )
            except NotPiecewise as reason:
                raise NotPiecewise(f"{self.layers[-1]} {reason}") from None
            output.data.copy_(self.point(output.shape, len(self.switches)))
        self.calls += func in SWITCHES
        for value in output if isinstance(output, tuple) else (output,):
            if isinstance(value, Tensor) and value.is_floating_point():
                self.values.append((f"{func.__name__} in {self.layers[-1]}", value.detach().clone()))
        return output


def _switches(half: Wrapped) -> list[Call]:
    """Run the module at both ends of a line and in its middle. An affine function gives the mean there."""
    (template,), layers = half.code, [f"the {half.role}"]
    # Weights that start at zero would hide what follows them.
    tensors = {
        slot: made_up(*stack.shape[1:]).double() - 0.4 if isinstance(stack, nn.Parameter) else _first(stack)
        for slot, stack in half.tensors().items()
    }
    tapes = [_Tape(position, layers) for position in (0.0, 0.5, 1.0)]
    with ExitStack() as hooks, half.backends(torch.float64), torch.inference_mode(False), torch.enable_grad():
        for name, layer in list(template.module.named_modules())[1:]:
            title = f"layer {name} ({type(layer).__name__})"
            hooks.enter_context(layer.register_forward_pre_hook(lambda *_, title=title: layers.append(title)))
            hooks.enter_context(layer.register_forward_hook(lambda *_: layers.__delitem__(-1)))
        for tape in tapes:
            rows = tape.point((3, math.prod(half.shape)), 0).requires_grad_().clone()
            with tape:
                half.call(tensors, rows, False, {})
    for (place, start), (_, middle), (_, end) in zip(*(tape.values for tape in tapes), strict=False):
        tolerance = 1e-9 * float(middle.nan_to_num(0.0, 0.0, 0.0).norm())
        if not start.shape == middle.shape == end.shape or not torch.allclose(
            middle, (start + end) / 2, atol=tolerance
        ):
            raise NotPiecewise(f"{place} is neither affine nor a switch")
    return tapes[0].switches


def _first(stack: Tensor) -> Tensor:
    return stack[0].to("cpu", torch.float64 if stack.is_floating_point() else stack.dtype)
