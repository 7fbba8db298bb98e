"""The clause that holds a method's replayed steps to its eager ones."""

import torch

from aebench.engine.replay import choose
from aebench.testing.checks import Breach
from aebench.testing.specimen import RATE, STAGES, State, Subject

TOLERANCE = 1e-3  # as a share of how far training moves a tensor


def trained(subject: Subject, engine: str, dtype: torch.dtype = torch.float32) -> State | None:
    """How far a few epochs move each tensor of a stack; None if they were to be replayed and cannot be."""
    trio = subject.trio(dtype)
    method, loader = trio.method, trio.data.loader
    method.use_optimizer([RATE, RATE, RATE / 2], "sgd")  # Adam would hide a gradient's scale
    replay, _ = choose(method, trio.batch, engine, {}, cuda=False)
    if engine == "replay" and not replay:
        return None
    for loader.epoch, progress in enumerate(STAGES):
        method.losses = []
        trio.begin_epoch(progress)
        if replay:
            replay.train_epoch(loader)
        else:
            for batch in loader:
                method.training_step(batch)
        method.on_train_epoch_end()
    moved = {name: tensor.double() - trio.initial[name].double() for name, tensor in trio.state().items()}
    return moved | {"loss": method.losses[0].double()}


def replay_equals_eager(subject: Subject) -> None:
    if (found := trained(subject, "replay")) is None:
        return
    wanted = trained(subject, "eager") or {}
    gaps = {name: (found[name] - moved).norm() - TOLERANCE * moved.norm() for name, moved in wanted.items()}
    if all(gap <= 1e-6 for gap in gaps.values()):
        return
    exact = trained(subject, "eager", torch.float64) or {}  # shows what rounding alone does to this method
    for name, gap in gaps.items():
        if not gap <= 1e-6 + 10 * (wanted[name] - exact[name]).norm() and wanted[name].isfinite().all():
            raise Breach(
                f"replayed steps end with another {name} than eager ones. Let a step depend only on its "
                "batch, self.random and the method's tensors; or train with engine=eager."
            )
