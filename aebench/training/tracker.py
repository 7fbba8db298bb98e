"""Each member's curves, best epoch and stop."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from aebench.datamodules.loader import Part

Score = Callable[[Part], Tensor]  # the metric, and the loss that breaks ties: (member, 2)


@dataclass
class History:
    best: tuple[float, float] = (math.inf, math.inf)  # the validation score as a cost, then the loss
    best_epoch: int = 0
    epochs: int = 0
    stopped: bool = False
    diverged: bool = False
    final: bool = True  # whether `best` is the score of the model that is tested
    curves: dict[str, list[float | None]] = field(default_factory=dict)


@dataclass
class Tracker:
    """Keeps every member's best weights, on the device. The untrained model is a candidate."""

    score: Score
    sign: int  # -1 where a higher score is better
    members: int
    patience: int | None = None
    track_test: bool = False
    fixed: list[int] | None = None  # each member's epoch, where validation is to decide nothing
    last: bool = False  # whether each epoch replaces the one before, whatever its score

    def __post_init__(self) -> None:
        self.histories = [History() for _ in range(self.members)]
        self.weights: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        return all(history.stopped for history in self.histories)

    def observe(
        self, epoch: int, members: list[int], state: dict[str, Tensor], losses: Tensor | None
    ) -> None:
        """Score the `members` whose weights are `state`, after an epoch with these training losses."""
        scores, val_losses = zip(*self.score("val").tolist(), strict=True)
        train = [None] * len(members) if losses is None else losses.tolist()
        columns = {"train_loss": train} | ({} if self.fixed else {"val_error": scores})
        if self.track_test:
            columns["test_error"] = self.score("test")[:, 0].tolist()
        improved = []
        for place, member in enumerate(members):
            history, cost = self.histories[member], (self.sign * scores[place], val_losses[place])
            if history.stopped:
                continue
            history.epochs = epoch
            if not math.isfinite(val_losses[place] + (train[place] or 0)):
                history.stopped = history.diverged = True
                continue
            for name, column in columns.items():
                history.curves.setdefault(name, []).append(column[place])
            if self.fixed:
                history.stopped = is_best = epoch == self.fixed[member]
            else:
                is_best = self.last or cost < history.best  # false where the metric is undefined
            if is_best:
                history.best, history.best_epoch = cost, epoch
                improved.append(place)
            if self.patience is not None and not self.fixed:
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
