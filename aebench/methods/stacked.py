"""The LightningModule for a stack of independent members."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.nets.optimizer import MemberOptimizer
from aebench.nets.step import training_on
from aebench.nets.streams import Streams

Objective = Callable[[Batch], Tensor]
Descend = Callable[[Sequence[Tensor | None]], None]


class StackedModule(LightningModule):
    """Trains all members at once. Everything in its `state_dict` has a leading member axis."""

    optimizer: MemberOptimizer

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

    def objectives(self) -> Sequence[Objective]:
        """One optimizer step is taken on each, in turn. Each gives losses (member, row)."""
        raise NotImplementedError

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        self.to(device=device, dtype=dtype)
        self.random.to(device, dtype)

    def use_optimizer(
        self, rates: Sequence[float], name: str = "adam", momentum: float = 0.9, weight_decay: float = 0.0
    ) -> None:
        learned = [parameter for parameter in self.parameters() if parameter.requires_grad]
        self.optimizer = MemberOptimizer(learned, rates, name, momentum, weight_decay)

    def configure_optimizers(self) -> MemberOptimizer:
        return self.optimizer

    def training_step(self, batch: Batch, *_: Any) -> None:
        self.losses = [sum(self.losses, self.learn_from(batch, self.optimizer.descend))]

    def around_step(self, batch: Batch) -> AbstractContextManager[None]:
        """A task may replace this, to change what the network sees of the batch."""
        return nullcontext()

    def learn_from(self, batch: Batch, descend: Descend) -> Tensor:
        """The step that every engine runs. It gives the rows' weighted losses: (member, row)."""
        losses = []
        with self.around_step(batch), training_on(batch.weight):
            for objective in self.objectives():
                rows = objective(batch)
                # A backward pass seeded with the rows' weights differentiates the sum of the members' means.
                descend(torch.autograd.grad(rows, self.optimizer.parameters, batch.weight, allow_unused=True))
                losses.append(rows.detach() * batch.weight)
        return sum(losses[1:], losses[0])

    @torch.no_grad()
    def assign(self, state: dict[str, Tensor]) -> None:
        """Take a state with any number of members."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.set_(state[name].to(tensor))
