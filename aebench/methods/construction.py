"""Running a method's constructor so that each member gets what it would get alone."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy

import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.lending import generator_states, register_tensors, seeded_by, slots
from aebench.nets.second import stack_in_place
from aebench.nets.streams import Streams
from aebench.seeds import seed_for

Constructor = Callable[[Autoencoder, Sequence[int]], CPAAutoencoder]  # with the settings of these members


def construct_stack(
    construct: Constructor, build_net: Callable[[], Autoencoder], ours: bool
) -> CPAAutoencoder:
    """A constructor that makes plain modules, or draws from a global generator, runs again for each member.

    Our own constructors draw only through their plain modules.
    """
    net = build_net()
    seeds = [seed_for(net.streams.scope, "constructor", key) for key in net.streams.all_keys]
    with seeded_by(seeds[0]):
        before = ours or generator_states()
        method = construct(net, range(len(seeds)))
        drew = before != (ours or generator_states())
    method.constructed = True
    if method.has_bottleneck():
        net.decoder.bottleneck = method.bottleneck
    if not drew and all(map(_is_ours, method.children())):
        if not ours:
            other = [0] if len(seeds) > 1 else [0, 0]
            with seeded_by(seeds[0]):
                _share_constants(method, construct(_part_of(net, other), other), ("net.",))
        return method

    untouched = build_net()  # a constructor may change its network

    def again(members: list[int], seed: int) -> CPAAutoencoder:
        with seeded_by(seed):
            return construct(_part_of(untouched, members), members)

    singles = [again([member], seed) for member, seed in enumerate(seeds)]
    pair = again([0, 0], seeds[0] + 1)  # a tensor that the constructor stacks itself is longer here
    plain = list(_plain_modules(singles[0], pair))
    for name in plain:
        for built in (method, pair, *singles):
            register_tensors(built.get_submodule(name))
    _gather(method, singles, pair, tuple(f"{name}." for name in plain))
    _share_constants(
        method, singles[0] if len(seeds) > 1 else pair, ("net.", *(f"{name}." for name in plain))
    )
    others = [pair, *dict(zip(seeds[1:], singles[1:], strict=True)).values()]
    for name in plain:
        twins = [built.get_submodule(name) for built in others]
        stack_in_place(name, method.get_submodule(name), twins, method.random)
    return method


def _share_constants(method: nn.Module, other: nn.Module, stacked: tuple[str, ...]) -> None:
    """A buffer that has the same shape in `other`, of another size, has no member axis, and is not saved."""
    shapes = {name: tensor.shape for name, tensor in other.named_buffers(remove_duplicate=False)}
    for name, tensor in list(method.named_buffers(remove_duplicate=False)):
        if not name.startswith(stacked) and shapes.get(name) == tensor.shape:
            path, _, attribute = name.rpartition(".")
            method.get_submodule(path).register_buffer(attribute, tensor, persistent=False)


def _part_of(net: Autoencoder, members: list[int]) -> Autoencoder:
    streams = Streams([net.streams.all_keys[member] for member in members], net.streams.scope)
    replaced: dict[int, object] = {id(net.streams): streams}
    for tensor in net.state_dict(keep_vars=True).values():
        part, learned = tensor.detach()[members], isinstance(tensor, nn.Parameter)
        replaced[id(tensor)] = nn.Parameter(part, tensor.requires_grad) if learned else part
    return deepcopy(net, replaced)


def _plain_modules(single: nn.Module, pair: nn.Module, prefix: str = "") -> Iterator[str]:
    """The names of the largest modules that know nothing of members. Others were stacked by hand."""
    for name, child in single.named_children():
        if _is_ours(child):
            continue
        if any(map(nn.parameter.is_lazy, child.parameters())):
            raise UserError(f"self.{prefix}{name} has a lazy layer. Give its sizes, such as net.latent.")
        longer = pair.get_submodule(name)
        if _knows_members(child) or _shapes(child) != _shapes(longer):
            yield from _plain_modules(child, longer, f"{prefix}{name}.")
        elif slots(child) or not prefix:
            yield prefix + name


def _is_ours(part: object) -> bool:
    """All of aebench's own modules take whole stacks."""
    return any(base.__module__.startswith("aebench.") for base in type(part).__mro__)


def _knows_members(module: nn.Module) -> bool:
    held = (value for layer in module.modules() for value in (layer, *vars(layer).values()))
    return any(isinstance(value, Streams | nn.Module) and _is_ours(value) for value in held)


def _shapes(module: nn.Module) -> list[torch.Size]:
    attributes = [value for layer in module.modules() for value in vars(layer).values()]
    return [value.shape for value in (*slots(module).values(), *attributes) if isinstance(value, Tensor)]


def _gather(method: nn.Module, singles: Sequence[nn.Module], pair: nn.Module, plain: tuple[str, ...]) -> None:
    """Give each member its own single's values, in the very tensors that the constructor made."""
    members, longer = [slots(single) for single in singles], slots(pair)
    for slot, tensor in slots(method).items():
        parts = [member.get(slot) for member in members]
        values = [part.detach() for part in parts if part is not None]
        alike = len(values) == len(parts) and len({value.shape for value in values}) == 1
        if slot.startswith(plain):
            if not alike:
                raise UserError(f"The shape of self.{slot} must depend on no seed and no PerMember setting.")
            tensor.data = torch.stack(values)
        elif alike and slot in longer and (values[0].shape[:1], longer[slot].shape[:1]) == ((1,), (2,)):
            tensor.data = torch.cat(values)
