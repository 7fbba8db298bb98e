"""Each member's curves, best epoch and stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from aebench.datamodules.feed import Part

Score = Callable[[Part], Tensor]  # error and loss: (2, member)


@dataclass
class History:
    best: tuple[float, float] = (math.inf, math.inf)  # validation error, then loss
    best_epoch: int = 0
    epochs: int = 0
    stopped: bool = False
    diverged: bool = False
    curves: dict[str, list[float | None]] = field(default_factory=dict)


class Tracker:
    """Keeps every member's best weights, on the device. The untrained model is a candidate."""

    def __init__(
        self, score: Score, members: int, patience: int | None, track_test: bool, fixed: list[int] | None
    ) -> None:
        """With `fixed`, each member is taken at its given epoch, and validation decides nothing."""
        self.score, self.patience, self.track_test, self.fixed = score, patience, track_test, fixed
        self.histories = [History() for _ in range(members)]
        self.weights: dict[str, Tensor] = {}

    def observe(
        self, epoch: int, members: list[int], state: dict[str, Tensor], losses: Tensor | None
    ) -> None:
        """Score the `members` whose weights are `state`, after an epoch with these training losses."""
        errors, val_losses = self.score("val").tolist()
        train = [None] * len(members) if losses is None else losses.tolist()
        columns = {"train_loss": train} | ({} if self.fixed else {"val_error": errors})
        if self.track_test:
            columns["test_error"] = self.score("test")[0].tolist()
        improved = []
        for place, member in enumerate(members):
            history, score = self.histories[member], (errors[place], val_losses[place])
            if history.stopped:
                continue
            history.epochs = epoch
            if not math.isfinite(sum(score) + sum(column[place] or 0 for column in columns.values())):
                history.stopped = history.diverged = True
                continue
            for name, column in columns.items():
                history.curves.setdefault(name, []).append(column[place])
            if epoch == self.fixed[member] if self.fixed else score < history.best:
                history.best, history.best_epoch = score, epoch
                improved.append(place)
            if self.fixed:
                history.stopped = epoch == self.fixed[member]
            elif self.patience is not None:
                history.stopped = epoch - history.best_epoch >= self.patience
        self._keep(state, improved, members)

    def _keep(self, state: dict[str, Tensor], places: list[int], members: list[int]) -> None:
        if not self.weights:
            self.weights = {name: tensor.clone() for name, tensor in state.items()}
        elif len(places) == len(self.histories):
            torch._foreach_copy_(list(self.weights.values()), list(state.values()))
        elif places:
            device = next(iter(state.values())).device
            source = torch.tensor(places, device=device)
            target = torch.tensor([members[place] for place in places], device=device)
            for name, tensor in state.items():
                self.weights[name].index_copy_(0, target, tensor.index_select(0, source))
