"""A stack of autoencoders from a user's `nn.Module`."""

import inspect
import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from pkgutil import resolve_name
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from aebench.errors import UserError, at_least
from aebench.nets import own_checks
from aebench.nets.attributes import attributes_kept
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.lending import Tensors, agrees, leaves, register_tensors, seeded, seeded_by, slots
from aebench.nets.own_checks import blaming, made_up
from aebench.nets.streams import Streams
from aebench.nets.wrapped import Template, Wrapped

HALVES = ("encoder", "decoder")


def build_own(
    streams: Streams, shape: tuple[int, ...], target: str | type, keys: dict[str, Any]
) -> Autoencoder:
    """Each member starts as `target(shape=shape, **keys)` does under a seed from the member's streams."""
    if "latent" not in keys:
        raise UserError("A net file with a _target_ needs the key latent, the size of the code.")
    latent, features = at_least("net.latent", keys["latent"], 1), math.prod(shape)
    make, shapes = _resolve(target), {"encoder": shape, "decoder": (latent,)}
    templates = []
    for seed in streams.initial("own network", (2,), 1.0):
        with seeded(seed), torch.inference_mode(False):
            templates.append(_construct(make, shape, keys))
    template = templates[0]
    with seeded_by(0), torch.inference_mode(False), attributes_kept(template):
        stacked = _stacked(templates)  # before made-up rows reach any running statistics
        with attributes_kept(template):
            own_checks.check_halves(template.module, shape, latent)
        # A saved model is built again under another seed than its trial's.
        own_checks.check_seeds(template, [*templates[1:], _construct(make, shape, keys)], shapes)
        held = _slots_by_half(template, shapes)
        layers = [
            Wrapped(template, half, shapes[half], {slot: stacked[slot] for slot in held[half]}, streams)
            for half in HALVES
        ]
        for layer in layers:
            _choose_how_to_run(layer)
    encoder = Chain(layers[:1], features, latent, decodes=False)
    decoder = Chain(layers[1:], latent, features, decodes=True)
    return Autoencoder(encoder, decoder, streams, shape, sigmoid_output=False)


def _resolve(target: str | type) -> Callable[..., Any]:
    try:
        make = resolve_name(target) if isinstance(target, str) else target
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise UserError(
            f"Cannot import {target}, the network's _target_: {error}. Name the folder of its code with "
            "--config-dir, or in Python with config_dir."
        ) from None
    # A weights file names its network too, so not everything that can be called may be.
    factory = inspect.isfunction(make) and {"shape", "latent"} <= set(inspect.signature(make).parameters)
    if not factory and not (isinstance(make, type) and issubclass(make, nn.Module)):
        raise UserError(
            f"{target}, the network's _target_, must be a subclass of nn.Module, or a function of `shape` "
            "and `latent` that gives one."
        )
    return make


def _construct(make: Callable[..., Any], shape: tuple[int, ...], keys: dict[str, Any]) -> Template:
    given = ", ".join(f"{key}={value!r}" for key, value in ({"shape": shape} | keys).items())
    with blaming(f"The network {make.__name__}({given}) cannot be built"):
        module = make(shape=shape, **deepcopy(keys))
    for half in HALVES:
        if not isinstance(module, nn.Module) or not callable(getattr(module, half, None)):
            raise UserError(
                f"The network {make.__name__} has no {half}. It must be an nn.Module whose `encoder` maps "
                "rows to codes, and whose `decoder` maps them back."
            )
    if any(map(nn.parameter.is_lazy, module.parameters())):
        with blaming(f"The network {make.__name__} fails on rows of the shape {shape}"), torch.no_grad():
            module.eval().decoder(module.encoder(made_up(2, *shape)))
    register_tensors(module)
    return Template(module.to("cpu", torch.float32))


def _stacked(templates: Sequence[Template]) -> Tensors:
    """The members' tensors along a new first axis, by slot. Tied slots stay tied."""
    members = [slots(template) for template in templates]
    stacks: dict[int, Tensor] = {}
    for slot, first in members[0].items():
        with blaming("The network's layers must not depend on the seed"):
            stack = torch.stack([member[slot].detach() for member in members])
        learned = isinstance(first, nn.Parameter)
        stacks.setdefault(id(first), nn.Parameter(stack, first.requires_grad) if learned else stack)
    return {slot: stacks[id(first)] for slot, first in members[0].items()}


class _Reads(TorchFunctionMode):
    """Notes every tensor that is given to a torch function."""

    def __init__(self) -> None:
        super().__init__()
        self.ids: set[int] = set()

    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        self.ids.update(map(id, leaves((args, kwargs))))
        return func(*args, **(kwargs or {}))


def _slots_by_half(template: Template, shapes: dict[str, tuple[int, ...]]) -> dict[str, list[str]]:
    """A half has the tensors under its name and those that it reads, such as the other half's, if tied."""
    places, held = slots(template), {}
    for half in HALVES:
        with _Reads() as reads, torch.no_grad():
            for training in (True, False):
                template.train(training)(half, made_up(own_checks.ROWS, *shapes[half]))
        held[half] = reads.ids | {id(t) for slot, t in places.items() if slot.startswith(f"module.{half}.")}
    spare = set(map(id, places.values())).difference(*held.values())  # other rows may take other branches
    return {half: [slot for slot, t in places.items() if id(t) in held[half] | spare] for half in HALVES}


def _choose_how_to_run(layer: Wrapped) -> None:
    """Stack the members through `vmap` if that gives what one at a time does, in training and in scoring."""
    layer.draws_globally = own_checks.draws_globally(_pair(layer, vectorised=False))
    wanted = own_checks.trial_run(_pair(layer, vectorised=False))
    same = agrees(lambda: own_checks.trial_run(_pair(layer, vectorised=True)), wanted)
    layer.vectorised = same and not layer.draws_globally


def _pair(layer: Wrapped, vectorised: bool) -> Wrapped:
    """Two copies of the first member to try things on, which leave the stack's buffers and streams alone."""
    (template,), tensors = layer.code, {}
    for slot, stack in layer.tensors().items():
        first = stack[:1].detach()
        twice = torch.cat([first, first])
        tensors[slot] = nn.Parameter(twice, stack.requires_grad) if isinstance(stack, nn.Parameter) else twice
    pair = Wrapped(template, layer.role, layer.shape, tensors, Streams([0, 1]))
    pair.vectorised, pair.draws_globally = vectorised, layer.draws_globally and not vectorised
    return pair
