"""The LightningModule for a stack of independent members."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.methods.objective import Loss, Objective
from aebench.nets.optimizer import Gradients, MemberOptimizer, Scale
from aebench.nets.step import training_on
from aebench.nets.streams import Streams

Descend = Callable[[Gradients, Scale], None]


class StackedModule(LightningModule):
    """Trains all members at once. Everything in its `state_dict` has a leading member axis."""

    optimizer: MemberOptimizer
    mixes_rows = False  # whether a step may use one row to learn from another, and so must not see padding

    def __init__(self, random: Streams) -> None:
        super().__init__()
        self.automatic_optimization = False
        self.random = random
        self._progress, self.progress_read = 0.0, False
        self.losses: list[Tensor] = []  # holds one sum (member, row) over this epoch's steps so far

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_current_fx_name":  # Lightning sets it many times an epoch, and `nn.Module` is slow
            vars(self)[name] = value
        else:
            super().__setattr__(name, value)

    @property
    def progress(self) -> float:
        """The share of the epochs that is done. A step that reads it is recorded anew in each epoch."""
        self.progress_read = True
        return self._progress

    @progress.setter
    def progress(self, share: float) -> None:
        self._progress = share

    def objectives(self) -> Sequence[Loss]:
        """One optimizer step is taken on each, in turn. Each gives losses (member, row)."""
        raise NotImplementedError

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        self.to(device=device, dtype=dtype)
        self.random.to(device, dtype)

    def use_optimizer(self, rates: Sequence[float], *settings: Any, **options: Any) -> None:
        """The arguments are those of `MemberOptimizer`."""
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self.optimizer = MemberOptimizer(learned, rates, *settings, **options)

    def member_state(self) -> list[Tensor]:
        """The tensors with a member axis that a step may read or change, besides the optimizer's own."""
        tensors = [*self.state_dict(keep_vars=True).values(), *self.optimizer.damping.tensors.values()]
        return list(dict.fromkeys(tensors))

    def configure_optimizers(self) -> MemberOptimizer:
        return self.optimizer

    def training_step(self, batch: Batch, *_: Any) -> None:
        rows = real_rows(batch) if self.mixes_rows else None
        self.losses = [sum(self.losses, self.learn_from(batch, self.optimizer.descend, rows))]

    def around_step(self, batch: Batch) -> AbstractContextManager[None]:
        """A task may replace this, to change what the network sees of the batch."""
        return nullcontext()

    def learn_from(self, batch: Batch, descend: Descend, rows: int | None = None) -> Tensor:
        """The step that every engine runs. It gives the rows' weighted losses: (member, row).

        With `rows`, the objectives get only so many of the batch's rows, since the others are padding.
        """
        size, damping, losses = batch.weight.shape[1], self.optimizer.damping, []
        if cut := rows is not None and rows < size:
            batch = Batch._make(part if part is None else part[:, :rows] for part in batch)
        warmed = damping.next_scale()
        with self.around_step(batch), training_on(batch.weight, batch.y), self.random.cut(rows or size, size):
            for loss in self.objectives():
                objective = loss if isinstance(loss, Objective) else Objective(loss)
                found = objective(batch)
                gradients = objective.gradients(found, batch.weight, self.optimizer.parameters)
                descend(damping.clipped(gradients), warmed * objective.lr_scale)
                losses.append(found.detach() * batch.weight)
        total = sum(losses[1:], losses[0])
        return torch.cat([total, total.new_zeros(len(total), size - total.shape[1])], 1) if cut else total

    @torch.no_grad()
    def assign(self, state: dict[str, Tensor]) -> None:
        """Take a state with any number of members."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.set_(state[name].to(tensor))


def real_rows(batch: Batch) -> int:
    """How many rows come before the padding. A stack that mixes rows has members of one training size."""
    (rows,) = set(batch.weight.count_nonzero(1).tolist())
    return rows
