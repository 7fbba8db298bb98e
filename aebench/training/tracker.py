"""Each member's curves, best epoch and stop."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from aebench.datamodules.loader import Part
from aebench.methods.logged import LOSS
from aebench.methods.stacked import StackedModule

Curves = dict[str, list[float | None]]
Columns = Mapping[str, Sequence[float | None]]  # by curve, a value for each member in the stack
Score = Callable[[Part], Tensor]  # the metric, and the loss that breaks ties: (member, 2)


@dataclass
class History:
    best: tuple[float, float] = (math.inf, math.inf)  # the validation score as a cost, then the loss
    best_epoch: int = 0
    epochs: int = 0
    stopped: bool = False
    diverged: bool = False
    final: bool = True  # whether `best` is the score of the model that is tested
    curves: Curves = field(default_factory=dict)


@dataclass
class Tracker:
    """Keeps every member's best weights, on the device. The untrained model is a candidate."""

    members: int
    score: Score | None = None  # without it only curves are kept, and every member trains to the end
    sign: int = 1  # -1 where a higher score is better
    patience: int | None = None
    track_test: bool = False
    fixed: list[int] | None = None  # each member's epoch, where validation is to decide nothing
    last: bool = False  # whether each epoch replaces the one before, whatever its score

    def __post_init__(self) -> None:
        self.histories = [History() for _ in range(self.members)]
        self.weights: dict[str, Tensor] = {}
        self._settled_state: dict[str, Tensor] = {}

    @property
    def finished(self) -> bool:
        return all(history.stopped for history in self.histories)

    def validate(
        self, epoch: int, members: list[int], module: StackedModule, logged: Columns, unchanged: bool = False
    ) -> None:
        """Score the `members` of the module after an epoch, and leave it in eval mode.

        `unchanged` promises that nothing but its tensors' values will change from now on.
        """
        columns = {LOSS: [None] * len(members), **logged}
        for member in members:
            if not self.histories[member].stopped:
                self.histories[member].epochs = epoch
        if self.score:
            if not (state := self._settled_state):
                module.enter_eval()
                state = module.state_dict(keep_vars=True)
                self._settled_state = state if unchanged else {}
            scores, losses = zip(*self.score("val").tolist(), strict=True)
            columns |= {} if self.fixed else {"val_error": scores}
            if self.track_test:
                columns["test_error"] = self.score("test")[:, 0].tolist()
            self._keep(state, self._judge(epoch, members, scores, losses, columns[LOSS]), members)
        self.extend_curves(epoch, members, columns)

    def extend_curves(self, epoch: int, members: list[int], columns: Columns) -> None:
        """Item i of a curve is that of epoch i, and None if nothing was logged in it."""
        for place, member in enumerate(members if columns else ()):
            if (history := self.histories[member]).epochs == epoch and not history.diverged:
                for name, column in columns.items():
                    curve = history.curves.setdefault(name, [])
                    curve[epoch:] = [None] * (epoch - len(curve)) + [column[place]]

    def finish(self) -> None:
        """Give all of a member's curves one length."""
        for curves in (history.curves.values() for history in self.histories):
            length = max(map(len, curves), default=0)
            for curve in curves:
                curve += [None] * (length - len(curve))

    def stop(self, epoch: int, members: list[int], module: StackedModule) -> None:
        """Training ends early. A member that was waiting for its fixed epoch takes this one."""
        waiting = [place for place, member in enumerate(members) if not self.histories[member].stopped]
        if self.fixed:
            for place in waiting:
                self.histories[members[place]].best_epoch = epoch
            self._keep(module.state_dict(), waiting, members)

    def _judge(
        self,
        epoch: int,
        members: list[int],
        scores: Sequence[float],
        val_losses: Sequence[float],
        train_losses: Sequence[float | None],
    ) -> list[int]:
        """Decide who stops. Gives the places of the members for which this is the best epoch so far."""
        improved = []
        for place, member in enumerate(members):
            history, cost = self.histories[member], (self.sign * scores[place], val_losses[place])
            if history.stopped:
                continue
            if not math.isfinite(val_losses[place] + (train_losses[place] or 0)):
                history.stopped = history.diverged = True
                continue
            if self.fixed:
                history.stopped = is_best = epoch == self.fixed[member]
            else:
                is_best = self.last or cost < history.best  # false where the metric is undefined
            if is_best:
                history.best, history.best_epoch = cost, epoch
                improved.append(place)
            if self.patience is not None and not self.fixed:
                history.stopped = epoch - history.best_epoch >= self.patience
        return improved

    @torch.no_grad()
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
