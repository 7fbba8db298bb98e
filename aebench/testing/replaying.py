"""The clause that holds a method's replayed steps to its eager ones."""

import torch

from aebench.engine.replay import Replay
from aebench.testing.checks import Breach
from aebench.testing.fixture import EPOCHS, RATE, STAGES, Candidate, State
from aebench.training.loop import take_steps

TOLERANCE = 1e-3  # as a share of how far training moves a tensor
JITTERS = (0.2, 0.25, 0.15)  # of the starting weights


def trained(
    candidate: Candidate, engine: str, jitter: float = 0.2, dtype: torch.dtype = torch.float32
) -> State | None:
    """How far a few epochs move each tensor of a stack; None if they were to be replayed and cannot be."""
    trio = candidate.trio(dtype, jitter)
    method, loader = trio.method, trio.data.loader
    method.use_optimizer([RATE, RATE, RATE / 2], "sgd")  # Adam would hide a gradient's scale
    method.attach_trainer(EPOCHS, len(loader))
    replay = Replay(method, trio.batch, engine, {}, cuda=False)
    for loader.epoch, progress in enumerate(STAGES):
        method.epoch_log.take()
        trio.begin_epoch(progress)
        with trio.supervisor.watching(progress, "steps"):
            replayed = replay.train_epoch(loader)
            if engine == "replay" and replay.refusal and not loader.epoch:
                return None
            take_steps(trio.supervisor, loader, replayed, len(loader))
            trio.supervisor.call("on_train_epoch_end")
    moved = {name: tensor.double() - trio.initial[name].double() for name, tensor in trio.state().items()}
    return moved | {"loss": trio.mean_loss()}


def replay_equals_eager(candidate: Candidate) -> None:
    """Rounding may decide a tie, as between two entries of a codebook, but not from every start."""
    for jitter in JITTERS:
        if not (name := _difference(candidate, jitter)):
            return
    raise Breach(
        f"replayed steps end with another {name} than eager ones. Let a step depend only on its "
        "batch, self.random and the method's tensors; or train with engine=eager."
    )


def _difference(candidate: Candidate, jitter: float) -> str | None:
    if (found := trained(candidate, "replay", jitter)) is None:
        return None
    wanted = trained(candidate, "eager", jitter) or {}
    gaps = {name: (found[name] - moved).norm() - TOLERANCE * moved.norm() for name, moved in wanted.items()}
    if all(gap <= 1e-6 for gap in gaps.values()):
        return None
    exact = trained(candidate, "eager", jitter, torch.float64) or {}  # shows what rounding alone does
    for name, gap in gaps.items():
        if not gap <= 1e-6 + 10 * (wanted[name] - exact[name]).norm() and wanted[name].isfinite().all():
            return name
    return None
