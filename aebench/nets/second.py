"""A method's second networks: modules that are written for one trial, and then stacked in place.

Their tensors get a member axis, and their layers a subclass whose methods run once for each member. So the
method indexes them, reads their weights and freezes them as it would any module.
"""

import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Self, cast
from weakref import WeakKeyDictionary

import torch
from torch import Tensor, nn
from torch.func import functional_call

from aebench.errors import UserError
from aebench.nets.attributes import attributes_kept, require_same_for_all_seeds, require_same_on_every_call
from aebench.nets.lending import (
    LENT,
    Lender,
    Tensors,
    agrees,
    generator_states,
    leaves,
    mapped,
    seeded_by,
    slots,
)
from aebench.nets.step import STEP
from aebench.nets.streams import Streams
from aebench.nets.substitutes import Replacements, Substitutes

SHARED = (type(None), bool, int, float, str, torch.dtype, torch.device, nn.Module)  # results for all members


@dataclass(eq=False)
class LayerOrigin:
    """Where a layer of a second network comes from."""

    name: str  # its path in the method
    streams: Streams
    twins: Sequence[nn.Module]  # the same layer, as it was constructed under other seeds

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # a copy draws from the same streams, which follow the members that leave


class SecondNetwork(nn.Module):
    """The first base of each layer's subclass. The second is the layer's own class."""

    _origin: LayerOrigin

    def flatten_parameters(self) -> None:
        """A recurrent layer would hand its stacked weights to cuDNN."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _blank, (type(self).__bases__[1],), vars(self)


def stack_in_place(name: str, module: nn.Module, twins: Sequence[nn.Module], streams: Streams) -> None:
    """Let `module`, whose tensors already have a member axis, be called on (member, row, ...)."""
    for path, layer in module.named_modules():
        if not isinstance(layer, SecondNetwork):
            own_twins = [twin.get_submodule(path) for twin in twins]
            layer.__class__ = _subclass(cast(type, type(layer)))
            vars(layer)["_origin"] = LayerOrigin(f"{name}.{path}".removesuffix("."), streams, own_twins)


def require_stacked(name: str, module: nn.Module) -> None:
    """Refuse torch's own layers with weights for one trial, once it is too late to stack them."""
    for layer in module.modules():
        torchs = type(layer).__module__.startswith("torch.") and hasattr(layer, "reset_parameters")
        if torchs and slots(layer) and not isinstance(layer, SecondNetwork):
            raise UserError(
                f"self.{name} has a {type(layer).__name__} that all trials would share. Make it in the "
                "method's constructor, where modules are stacked."
            )


def draw_from(module: nn.Module, streams: Streams) -> None:
    """Give all second networks in `module` these streams."""
    for layer in module.modules():
        if isinstance(layer, SecondNetwork):
            layer._origin.streams = streams


def _blank(plain: type) -> Any:
    return object.__new__(_subclass(plain))


@cache
def _subclass(plain: type) -> type:
    written = {
        name: inspect.getattr_static(plain, name)
        for base in plain.__mro__
        if not base.__module__.startswith("torch.")
        for name in vars(base)
        if not name.startswith("__") and not hasattr(nn.Module, name)
    }
    functions = {name: value for name, value in written.items() if inspect.isfunction(value)}
    functions |= {name: getattr(plain, name) for name in ("forward", "__call__")}
    attributes: dict[str, Any] = {name: _for_each_member(function) for name, function in functions.items()}
    for name, value in written.items():
        if isinstance(value, property) and value.fget:
            attributes[name] = value.getter(_for_each_member(value.fget))
    return type(plain.__name__, (SecondNetwork, plain), attributes | {"__module__": plain.__module__})


def _for_each_member(function: Callable[..., Any]) -> Callable[..., Any]:
    def stacked(layer: SecondNetwork, *args: Any, **kwargs: Any) -> Any:
        return function(layer, *args, **kwargs) if LENT.get() else _call(layer, function, (args, kwargs))

    return stacked


def _call(layer: SecondNetwork, function: Callable[..., Any], arguments: Any) -> Any:
    layers = list(layer.modules())
    # A slice of a network has no origin of its own.
    origin: LayerOrigin = next(vars(each)["_origin"] for each in layers if "_origin" in vars(each))
    tensors, inputs = slots(layer), [leaf for leaf in leaves(arguments) if _has_members(leaf)]
    if not tensors and not inputs:
        return function(layer, *arguments[0], **arguments[1])
    members = next(iter([*tensors.values(), *inputs])).shape[0]
    for x in inputs:
        if x.shape[0] != members:
            raise UserError(
                f"self.{origin.name} was given a tensor of the shape {tuple(x.shape)}. Each tensor that it "
                f"gets must have the member axis first, here of length {members}."
            )
    if torch.compiler.is_exporting():
        return _exported(layer, function, arguments)
    known, kind = _RUNNERS.setdefault(origin, {}), (function, *(each.training for each in layers))
    if kind not in known:
        # Another thread has none of this one's modes, so the trial is no part of a step that is recorded.
        with ThreadPoolExecutor(1) as thread:
            known[kind] = thread.submit(_tried, layer, function, arguments, origin).result()
    if (runner := known[kind]) is None:
        return function(layer, *arguments[0], **arguments[1])
    return replace(runner, streams=origin.streams).run(layer, tensors | _left_by(layer, members), arguments)


def _exported(layer: nn.Module, function: Callable[..., Any], arguments: Any) -> Any:
    """A stack of one that is scored needs none of the machinery, which an exporter cannot trace."""
    args, kwargs = mapped(lambda leaf: leaf[0] if _has_members(leaf) else leaf, arguments)
    lent, token = {f"layer.{slot}": tensor[0] for slot, tensor in slots(layer).items()}, LENT.set(True)
    try:
        result, _ = functional_call(_Caller(layer, function), lent, args, kwargs, tie_weights=False)
    finally:
        LENT.reset(token)
    return mapped(lambda leaf: leaf.unsqueeze(0) if isinstance(leaf, Tensor) else leaf, result)


def _has_members(leaf: Any) -> bool:
    return isinstance(leaf, Tensor) and leaf.ndim > 0


def _left_by(module: nn.Module, members: int | None = None) -> Tensors:
    """The tensors that a call has left in plain attributes, such as a quantiser's `self.loss`."""
    return {
        f"{path}.{name}".removeprefix("."): value
        for path, layer in module.named_modules()
        for name, value in vars(layer).items()
        if isinstance(value, Tensor) and (members is None or value.shape[:1] == (members,))
    }


class _Caller(nn.Module):
    """`functional_call` runs only `forward`."""

    def __init__(self, layer: nn.Module, function: Callable[..., Any]) -> None:
        super().__init__()
        self.layer, self.function = layer, function

    def forward(self, *args: Any, **kwargs: Any) -> tuple[Any, Tensors]:
        return self.function(self.layer, *args, **kwargs), _left_by(self.layer)


@dataclass
class _Runner(Lender):
    """How one function of a layer is run."""

    function: Callable[..., Any]
    streams: Streams
    name: str
    recurrent: bool
    vectorised: bool = False
    draws_globally: bool = False

    def run(self, layer: nn.Module, tensors: Tensors, arguments: Any) -> Any:
        """The result. What the call changes is written to `tensors`, and what it leaves to the layer."""
        result, changed, left = self.outputs(layer, tensors, arguments)
        if not ((step := STEP.get()) and layer in step.passed):
            for slot, value in changed.items():
                tensors[slot].data.copy_(value)
        for slot, value in left.items():
            path, _, name = slot.rpartition(".")
            vars(layer.get_submodule(path))[name] = value
        return result

    def outputs(self, layer: nn.Module, tensors: Tensors, arguments: Any) -> tuple[Any, Tensors, Tensors]:
        caller, changing, found = _Caller(layer, self.function), _changing(layer), []

        def member(own: Tensors, inputs: Sequence[Tensor], table: Replacements) -> list[Tensor]:
            args, kwargs = _refilled(arguments, inputs, _has_members)
            # The backward pass may need the old values of what the call changes, so it changes copies.
            copies = {id(tensors[slot]): own[slot].clone() for slot in changing}
            lent = {f"layer.{slot}": copies.get(id(tensors[slot]), t) for slot, t in own.items()}
            with Substitutes(table):
                result, left = functional_call(caller, lent, tuple(args), kwargs, tie_weights=False)
            found.append((result, {slot: lent[f"layer.{slot}"].detach() for slot in changing}, left))
            # `vmap` needs some tensor to give.
            return [*filter(torch.is_tensor, leaves(found[-1])), [*inputs, *own.values()][0].detach()]

        stacked = self.with_noise(member, tensors, list(filter(_has_members, leaves(arguments))))
        first, *others = ([leaf for leaf in leaves(each) if not torch.is_tensor(leaf)] for each in found)
        if not all(isinstance(leaf, SHARED) for leaf in first) or any(other != first for other in others):
            raise UserError(f"{type(layer).__name__} must give tensors, or tuples or dictionaries of them.")
        return _refilled(found[0], stacked, torch.is_tensor)


_RUNNERS: WeakKeyDictionary[LayerOrigin, dict[Any, _Runner | None]] = WeakKeyDictionary()


def _changing(module: nn.Module) -> list[str]:
    """The slots that a call may change. Torch's own layers change only their buffers."""
    if not any(layer.training for layer in module.modules()):
        return []
    learned = dict(module.named_parameters(remove_duplicate=False)) if _all_torchs(module) else {}
    return [slot for slot in slots(module) if slot not in learned]


def _all_torchs(module: nn.Module) -> bool:
    return all(type(layer).__module__.startswith("torch.") for layer in module.modules())


def _refilled(values: Any, tensors: Sequence[Tensor], wanted: Callable[[Any], bool]) -> Any:
    """`values`, with `tensors` in place of the leaves that are `wanted`."""
    waiting = iter(tensors)
    return mapped(lambda leaf: next(waiting) if wanted(leaf) else leaf, values)


def _tried(
    layer: nn.Module, function: Callable[..., Any], arguments: Any, origin: LayerOrigin
) -> _Runner | None:
    """Find how to run the function, on copies of the first member. None runs it on the whole stack."""
    title, name = f"self.{origin.name}", f"{origin.streams.scope} {origin.name}"
    recurrent = any(isinstance(each, nn.RNNBase) for each in layer.modules())

    if any(leaf.is_meta for leaf in leaves([arguments, slots(layer)]) if isinstance(leaf, Tensor)):
        return _Runner(function, origin.streams, name, recurrent)  # there are no values to compare

    def run(module: nn.Module, vectorised: bool = False, members: int = 2) -> list[Tensor]:
        def copies(leaf: Any) -> Any:
            return torch.cat([leaf[:1].detach()] * members) if _has_members(leaf) else leaf

        runner = _Runner(function, Streams(range(members)), name, recurrent, vectorised)
        found = runner.outputs(module, mapped(copies, slots(layer)), mapped(copies, arguments))
        return list(filter(torch.is_tensor, leaves(found)))

    with seeded_by(0), attributes_kept(layer):
        try:
            before, wanted = generator_states(), run(layer)
        except UserError:
            raise
        except Exception as error:
            if not slots(layer):  # as in version 0.1.0, such a layer may count the member axis
                return None
            raise UserError(f"{title} fails on one member's part of its input: {error}") from error
        draws = generator_states() != before
    require_same_on_every_call(layer, partial(run, members=1), title)
    if "_origin" in vars(layer):
        for twin in origin.twins:
            for own, other in zip(layer.modules(), twin.modules(), strict=True):
                other.training = own.training
        require_same_for_all_seeds(layer, origin.twins, partial(run, members=1), title)
    with attributes_kept(layer):
        vectorised = not draws and agrees(partial(run, layer, vectorised=True), wanted)
    # Code that branches on its values may draw on a branch that this trial did not take.
    may_draw = draws or not (vectorised or _all_torchs(layer))
    return _Runner(function, origin.streams, name, recurrent, vectorised, may_draw)
