"""The LightningModule for a stack of independent members."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partialmethod
from typing import Any, NoReturn

import torch
from pytorch_lightning import Callback, LightningModule
from torch import Tensor, nn

from aebench.datamodules.loader import Batch
from aebench.errors import UserError
from aebench.methods import hooks
from aebench.methods.logged import LOSS, PENALTY, RECONSTRUCTION, EpochLog, Logged, by_row, curve_name
from aebench.methods.objective import Loss, Objective
from aebench.methods.trainer import OptimizerOutOfReach, StackTrainer
from aebench.nets.optimizer import Gradients, MemberOptimizer, Scale
from aebench.nets.step import STEP, Step, training_on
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
        self.stack_trainer, self.epoch_log = StackTrainer(), EpochLog()
        self.own_callbacks: list[Callback] = []
        self.shows_gradients = False  # whether a step leaves them in `grad`, for the user's code
        self._resting: list[nn.Module] | None = None

    @property
    def written_by_user(self) -> bool:
        return any(isinstance(m, StackedModule) and not hooks.is_ours(type(m)) for m in self.modules())

    @property
    def progress(self) -> float:
        """The share of the epochs that is done. A step that reads it is traced anew in each epoch."""
        return self.stack_trainer.counter("progress")

    @progress.setter
    def progress(self, share: float) -> None:
        self.stack_trainer.counters["progress"] = share

    def objectives(self) -> Sequence[Loss]:
        """One optimizer step is taken on each, in turn. Each gives losses (member, row)."""
        raise NotImplementedError

    def log(self, name: str, value: Any, *_: Any, reduce_fx: Any = "mean", **__: Any) -> None:  # type: ignore[override]
        """Put the epoch's mean of `value` into the record's `curves[name]`.

        `value` is a number, or a tensor (member,) or (member, row). Lightning's other options change nothing.
        """
        if reduce_fx not in ("mean", torch.mean):
            raise UserError(f"self.log('{name}', ...) has a reduce_fx, but a curve holds each epoch's mean.")
        if step := STEP.get():
            step.logged.append((curve_name(name), by_row(name, value, step.weight)))
        elif self.epoch_log.in_hook:  # and not in a `bottleneck` that is being scored
            like = self.random.index.new_ones(self.random.members, 1, dtype=self.random.dtype)
            self.epoch_log.add(Logged((curve_name(name),), by_row(name, value, like).unsqueeze(1).clone()))

    def log_dict(self, dictionary: Mapping[str, Any], *_: Any, **options: Any) -> None:  # type: ignore[override]
        for name, value in dictionary.items():
            self.log(name, value, **options)

    def place(self, device: torch.device, dtype: torch.dtype) -> None:
        self.to(device=device, dtype=dtype)
        self.random.to(device, dtype)

    def use_optimizer(self, rates: Sequence[float], *settings: Any, **options: Any) -> None:
        """The arguments are those of `MemberOptimizer`."""
        may_thaw = not hooks.is_ours(type(self))
        learned = {name: p for name, p in self.named_parameters() if p.requires_grad or may_thaw}
        self.optimizer = MemberOptimizer(learned.values(), rates, *settings, **options)
        self._of_net = [place for place, name in enumerate(learned) if name.startswith("net.")]

    def attach_trainer(self, epochs: int, batches: int) -> StackTrainer:
        """Give the module its `trainer`, or refuse what that trainer would ignore."""
        trainer = self.stack_trainer = self.trainer = StackTrainer(epochs, batches)  # type: ignore[assignment]
        if not hooks.is_ours(type(self)):
            given = self.configure_callbacks() or []
            self.own_callbacks = list(given) if isinstance(given, Sequence) else [given]
            for owner in (self, *self.own_callbacks):
                hooks.refuse_unsupported(owner, set(dir(trainer)))
            reads = any(map(hooks.reads_gradients, (self, *self.own_callbacks)))
            self.shows_gradients = reads or not self.own_hooks().isdisjoint(hooks.EACH_GRADIENT)
        return trainer

    def own_hooks(self) -> set[str]:
        return {name for owner in (self, *self.own_callbacks) for name in hooks.overridden(owner)}

    def call_hook(self, name: str, *arguments: Any) -> Any:
        """Callbacks come first, as in Lightning."""
        with self.epoch_log.noting_hook(True):
            for callback in self.own_callbacks:
                if hasattr(callback, name):
                    getattr(callback, name)(self.trainer, self, *arguments)
            return getattr(self, name)(*arguments)

    def enter_eval(self) -> None:
        """As in Lightning, the layers that the user has put in eval mode stay there after `leave_eval`."""
        if self._resting is None:
            users = not hooks.is_ours(type(self))
            self._resting = [layer for layer in self.modules() if not layer.training] if users else []
        self.eval()

    def leave_eval(self) -> None:
        if self._resting is not None or hooks.is_ours(type(self)):
            self.train()
        for layer in self._resting or ():
            layer.training = False
        self._resting = None

    def member_state(self) -> list[Tensor]:
        """The tensors with a member axis that a step may read or change, besides the optimizer's own."""
        tensors = [*self.state_dict(keep_vars=True).values(), *self.optimizer.damping.tensors.values()]
        return list(dict.fromkeys(tensors))

    def configure_optimizers(self) -> MemberOptimizer:
        return self.optimizer

    def training_step(self, batch: Batch, batch_idx: int = 0) -> None:
        rows = real_rows(batch) if self.mixes_rows else None
        with self.epoch_log.noting_hook(False):
            self.tally_steps(self.learn_from(batch, self.optimizer.descend, rows))

    def tally_steps(self, logged: Logged, batches: int = 1) -> None:
        """Take note of the summed outcome of so many `batches`."""
        self.epoch_log.add(logged, batches)
        self.stack_trainer.counters["steps"] += batches * logged.descents

    def around_step(self, batch: Batch) -> AbstractContextManager[None]:
        """A task may replace this, to change what the network sees of the batch."""
        return nullcontext()

    def learn_from(self, batch: Batch, descend: Descend, rows: int | None = None) -> Logged:
        """The step that every engine runs.

        With `rows`, the objectives get only so many of the batch's rows, since the others are padding.
        """
        size, damping = batch.weight.shape[1], self.optimizer.damping
        if rows is not None and rows < size:
            batch = Batch._make(part if part is None else part[:, :rows] for part in batch)
        warmed, losses = damping.next_scale(), []
        on_net: list[Tensor] = []
        around, cut = self.around_step(batch), self.random.cut(rows or size, size)
        with around, training_on(batch.weight, batch.y) as step, cut:
            for loss in self.objectives():
                objective = loss if isinstance(loss, Objective) else Objective(loss)
                found = objective(batch)
                gradients = self._gradients(objective, found, batch.weight)
                descend(damping.clipped(gradients), warmed * objective.lr_scale)
                losses.append(found.detach())
                if not on_net or any(gradients[place] is not None for place in self._of_net):
                    on_net.append(losses[-1])
                if step.reconstruction is None and step.decoded is not None:  # no part of it stands apart
                    step.reconstruction, on_net = losses[-1], losses[-1:]
        curves = [(LOSS, sum(losses[1:], losses[0])), *step.logged]
        if self._of_net:
            curves += _loss_apart(step, sum(on_net[1:], on_net[0]))
        names, values = zip(*curves, strict=True)
        return Logged(names, torch.stack(values, 1) * batch.weight.unsqueeze(1), len(losses))

    def _gradients(self, objective: Objective, losses: Tensor, weight: Tensor) -> Gradients:
        parameters = self.optimizer.parameters
        if not self.shows_gradients:
            return objective.gradients(losses, weight, parameters)
        self.call_hook("on_before_zero_grad", OptimizerOutOfReach())
        self.zero_grad()
        self.call_hook("on_before_backward", (losses * weight).sum(1))
        for parameter, found in zip(parameters, objective.gradients(losses, weight, parameters), strict=True):
            parameter.grad = found if found is None else found.clone(memory_format=torch.contiguous_format)
        self.call_hook("on_after_backward")
        self.call_hook("on_before_optimizer_step", OptimizerOutOfReach())
        return [parameter.grad for parameter in parameters]

    @torch.no_grad()
    def assign(self, state: dict[str, Tensor]) -> None:
        """Take a state with any number of members."""
        for name, tensor in self.state_dict(keep_vars=True).items():
            tensor.grad = None
            tensor.set_(state[name].to(tensor))

    def _refuse(self, name: str, *_: Any, **__: Any) -> NoReturn:
        raise hooks.refusal(f"{type(self).__name__} uses self.{name}", name)


for _name in hooks.REFUSED_CALLS:
    setattr(StackedModule, _name, partialmethod(StackedModule._refuse, _name))


def real_rows(batch: Batch) -> int:
    """How many rows come before the padding. A stack that mixes rows has members of one training size."""
    (rows,) = set(batch.weight.count_nonzero(1).tolist())
    return rows


def _loss_apart(step: Step, loss: Tensor) -> list[tuple[str, Tensor]]:
    """The reconstruction loss and the rest of the network's `loss`, unless the method has logged them."""
    logged, parts = dict(step.logged), {PENALTY: loss}
    if (found := logged.get(RECONSTRUCTION, step.reconstruction)) is not None:
        found = by_row(RECONSTRUCTION, found, loss)
        parts = {RECONSTRUCTION: found, PENALTY: loss - found}
    return [(name, part) for name, part in parts.items() if name not in logged]
