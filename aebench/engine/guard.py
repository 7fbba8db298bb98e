"""Holds the replay of a user's code to what that code does when it runs."""

import io
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.engine.fingerprint import Fingerprint
from aebench.engine.outside import contact_reported_to
from aebench.engine.tape import Unreplayable
from aebench.methods.draws import drawn_so_far
from aebench.methods.logged import LOSS
from aebench.methods.stacked import StackedModule

LOSS_TOLERANCE, STATE_TOLERANCE = 1e-3, 1e-2  # as shares of a member's norm
ROUNDING = 1e-5  # of the largest tensor of a kind: a gradient that is zero in theory is noise in practice
Step = Callable[[Batch], None]


class Snapshot:
    """All that a step changes if it changes nothing in Python."""

    def __init__(self, module: StackedModule) -> None:
        self.module, optimizer, log = module, module.optimizer, module.epoch_log
        moments = [moment for order in optimizer.moments for moment in order]
        self.copies = {t: t.detach().clone() for t in [*module.member_state(), *moments, optimizer.steps]}
        self.losses = [sums[:, 0] for (names, _), sums in log.sums.items() if names[0] == LOSS]
        self.records: list[Any] = [module.random.counts, module.stack_trainer.counters, log.sums, log.counts]
        self.entries = [dict(record) for record in self.records]

    @torch.no_grad()
    def restore(self) -> None:
        for tensor, copy in self.copies.items():
            tensor.copy_(copy)
        for record, entries in zip(self.records, self.entries, strict=True):
            record.clear()
            record.update(entries)


def take_watched_step(module: StackedModule, batch: Batch, before: Fingerprint) -> None:
    """Takes a real step. Then raises `Unreplayable` if that did anything that a replay would leave out."""
    generators, contacts, printed = drawn_so_far(module.random), list[bool](), io.StringIO()
    try:
        with contact_reported_to(contacts.append), redirect_stdout(printed):
            module.training_step(batch, 0)
    finally:
        print(printed.getvalue(), end="")
    if contacts or printed.getvalue():
        raise Unreplayable("it prints, or uses a file")
    if drawn_so_far(module.random) != generators:
        raise Unreplayable("it draws from a global generator")
    require_unchanged(module, before)


def require_unchanged(module: StackedModule, before: Fingerprint) -> None:
    if Fingerprint(module).value != before.value:
        raise Unreplayable("it changes a Python value, or assigns a new tensor to an attribute")


def steps_agree(start: Snapshot, eager: Snapshot, batch: Batch, replayed: Step) -> bool:
    """Whether a `replayed` step on `batch` takes every member from `start` to where the `eager` one did."""
    differing = _differing(eager, _after(start, replayed, batch))
    if not differing.any():
        return True
    # Rounding may put a row on the other side of a kink. It will not do so to the same member on other rows.
    nearby = batch._replace(x=0.99 * batch.x)
    again = _differing(_after(start, start.module.training_step, nearby), _after(start, replayed, nearby))
    return not (differing & again).any()


def _after(start: Snapshot, step: Step, batch: Batch) -> Snapshot:
    start.restore()
    step(batch)
    return Snapshot(start.module)


def _differing(wanted: Snapshot, found: Snapshot) -> Tensor:
    """For each member. Weights are compared by their mean gradients, whose noise Adam would magnify."""
    module, differing = wanted.module, [beyond(wanted.losses, found.losses)]
    buffers = [[tensor] for tensor in module.member_state() if not isinstance(tensor, torch.nn.Parameter)]
    for kind in (module.optimizer.moments[0], *buffers):
        differing.append(
            beyond([wanted.copies[t] for t in kind], [found.copies[t] for t in kind], STATE_TOLERANCE)
        )
    return torch.stack(differing).any(0)


def beyond(wanted: list[Tensor], found: list[Tensor], tolerance: float = LOSS_TOLERANCE) -> Tensor:
    """For each member that has not diverged, whether some tensor is further off than rounding explains."""

    def norms(tensors: list[Tensor]) -> Tensor:
        return torch.stack([tensor.reshape(len(tensor), -1).norm(dim=1) for tensor in tensors])

    wanted = [tensor.float() for tensor in wanted]
    sizes, gaps = norms(wanted), norms([a - b.float() for a, b in zip(wanted, found, strict=True)])
    return (sizes.sum(0).isfinite() & ~(gaps <= tolerance * sizes + ROUNDING * sizes.amax(0))).any(0)
