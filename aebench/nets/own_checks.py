"""Trying a user's module on made-up rows, so that its faults have a name before anything trains."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from aebench.errors import UserError
from aebench.nets.attributes import require_same_for_all_seeds, require_same_on_every_call
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.lending import Tensors, generator_states, slots
from aebench.nets.step import training_on
from aebench.nets.wrapped import Template, Wrapped

ROWS = 7  # unlikely to be the length of another axis
BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)


@contextmanager
def blaming(what: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{what}: {type(error).__name__}: {error}") from error


def made_up(*shape: int, seed: int = 0) -> Tensor:
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float32)


@torch.no_grad()
def check_halves(module: nn.Module, shape: tuple[int, ...], latent: int) -> None:
    """The decoder goes first, since it must work from a code alone."""
    name = type(module).__name__
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise UserError(f"The network {name} has no parameter to train. Keep its layers in an nn.ModuleList.")
    code: tuple[int, ...] = (latent,)
    halves = {"decoder": (code, [shape, (math.prod(shape),)]), "encoder": (shape, [code])}
    for half, (given, allowed) in halves.items():
        title, function, x = f"The {half} of {name}", getattr(module, half), made_up(ROWS, *given)
        for training in (True, False):
            module.train(training)
            with blaming(f"{title} fails on {ROWS} rows, of the shape {tuple(x.shape)}"):
                output = function(x.clone())
            found = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
            if found not in [(ROWS, *size) for size in allowed]:
                raise UserError(
                    f"{title} must map {tuple(x.shape)} to one tensor {(ROWS, *allowed[0])}, as net.latent "
                    f"is {latent} and a row has the shape {shape}. It gives {found}."
                )
        if not output.isfinite().all():
            raise UserError(f"{title} gives values that are not finite, before any training.")
        if not torch.equal(function(x.clone()), output):
            raise UserError(
                f"{title} gives another result each time in eval mode, so it has no score. Make its noise "
                "depend on self.training, and keep a value that it anneals in a buffer."
            )
        if not _same(function(torch.cat([x[:1] + 1, x[1:-1], x[-1:] + 1]))[1:-1], output[1:-1]):
            raise UserError(
                f"{title} mixes the rows of a batch in eval mode. Look for a recurrent or attention layer "
                "without batch_first=True, or batch norm with track_running_stats=False."
            )
        with blaming(f"{title} fails on a single row; look for a squeeze() without an axis"):
            function(x[:1].clone()).reshape(1, output[0].numel())


def _same(found: Tensor, wanted: Tensor) -> bool:
    return torch.allclose(found, wanted, rtol=1e-4, atol=1e-5 * float(wanted.abs().max()))


def check_seeds(template: Template, others: Sequence[Template], shapes: dict[str, tuple[int, ...]]) -> None:
    title = f"The network {type(template.module).__name__}"
    require_same_for_all_seeds(template, others, partial(_halves, slots(template), shapes), title)


def check_calls(net: Autoencoder) -> None:
    """Only training needs this: a loaded model is never called in training mode."""
    if isinstance(encoder := net.encoder.layers[0], Wrapped):
        (template,), shapes = encoder.code, {"encoder": net.shape, "decoder": (net.latent,)}
        title = f"The network {type(template.module).__name__}"
        require_same_on_every_call(template, partial(_halves, slots(template), shapes), title)


def _halves(tensors: Tensors, shapes: dict[str, tuple[int, ...]], template: nn.Module) -> list[Tensor]:
    """What each half gives in training and in scoring, and then the tensors, which it may have changed."""
    lent = {slot: tensor.clone() for slot, tensor in tensors.items()}
    outputs = [
        functional_call(template.train(training), lent, (half, made_up(ROWS, *shape)), tie_weights=False)
        for training in (True, False)
        for half, shape in shapes.items()
    ]
    return [*outputs, *lent.values()]


def draws_globally(pair: Wrapped) -> bool:
    before = generator_states()
    with torch.no_grad():
        pair(made_up(2, ROWS, math.prod(pair.shape)))
    return generator_states() != before


def _refuse_rerun(layer: nn.Module, *_: Any) -> None:
    """By the backward pass, the module no longer holds the member's weights."""
    raise UserError(
        f"{type(layer).__name__} runs again in the backward pass. Turn off torch.utils.checkpoint."
    )


def trial_run(pair: Wrapped) -> list[Tensor]:
    """All that a training step and a score take from a layer of two members, the second with padded rows."""
    x, weight = made_up(2, ROWS, math.prod(pair.shape)).requires_grad_(), torch.ones(2, ROWS)
    weight[1, -2:] = 0
    learned = [x, *(parameter for parameter in pair.parameters() if parameter.requires_grad)]
    with blaming(f"The {pair.role} of {type(pair.code[0].module).__name__} fails in a training step"):
        with torch.enable_grad(), training_on(weight):
            output = pair(x)
            seed = made_up(*output.shape) * weight.unsqueeze(-1)
            with ExitStack() as hooks:
                for layer in pair.code[0].modules():
                    hooks.enter_context(layer.register_forward_pre_hook(_refuse_rerun))
                gradients = torch.autograd.grad(output, learned, seed, materialize_grads=True)
        with torch.no_grad():
            scored = pair.steady(x)
    normed = any(isinstance(layer, BATCH_NORMS) for layer in pair.code[0].modules())
    if normed and gradients[0][1, -2:].any():
        raise UserError(
            f"Batch norm in the {pair.role} cannot tell which rows only pad a batch. Keep the rows on the "
            "first axis of its input."
        )
    flat = torch.cat([gradient.flatten() for gradient in gradients])
    return [output.detach(), scored, flat, *(buffer.double() for buffer in pair.buffers())]
