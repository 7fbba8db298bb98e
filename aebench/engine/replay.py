"""Chooses how a stack's steps are run, and replays its epochs and its validation."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Loader
from aebench.engine import library
from aebench.engine.graph import Graph, notify
from aebench.engine.program import Input, Program
from aebench.engine.recorder import Recorder
from aebench.engine.rehearsal import Rehearsal, Watcher
from aebench.engine.tape import Unreplayable
from aebench.methods.stacked import Descend, StackedModule
from aebench.nets.streams import Stream

HELD_VALUES = 1 << 23  # of the batches and draws that are made ahead
MOST_IN_TORCH = 4  # operations with no kernel are called once a member, and more would eat up the gain
PER_STEP_OPTIONS = ("limit_train_batches", "detect_anomaly", "profiler")  # of Lightning's Trainer
PER_STEP_HOOKS = ["training_step", *(name for name in dir(StackedModule) if "batch" in name)]
Forward = tuple[Program, torch.Size]  # and the shape of a member's result


def choose(
    module: StackedModule, batch: Batch, engine: str, lightning: Mapping[str, Any], cuda: bool
) -> tuple["Replay | None", str]:
    """The replay of a module that has its optimizer, or None if it is to train eagerly; and that in words."""
    try:
        if engine == "eager":
            raise Unreplayable("engine=eager")
        for option in PER_STEP_OPTIONS:
            if lightning.get(option):
                raise Unreplayable(f"trainer.{option} acts on each step")
        for hook in PER_STEP_HOOKS:
            if hook in vars(module) or getattr(type(module), hook) is not getattr(StackedModule, hook):
                raise Unreplayable(f"it has its own {hook}")
        replay = Replay(module.train(), batch, engine, cuda)
    except Unreplayable as reason:
        if engine == "replay" or (engine == "auto" and not cuda and not library.best()):
            notify(f"Training eagerly, because {reason}.")
        return None, f"eager, because {reason}"
    return (
        replay,
        f"replayed in {replay.kernels.name} kernels" if replay.kernels else "replayed as a CUDA graph",
    )


class Replay:
    """Takes a module's training steps from a recording, or raises `Unreplayable`."""

    def __init__(
        self,
        module: StackedModule,
        batch: Batch,
        engine: str = "auto",
        cuda: bool = False,
        rows: int | None = None,
    ) -> None:
        """`batch` gives the shapes, and `rows` how many of its rows are used, if not all.

        With `engine=auto`, a step that would be no faster is refused too.
        """
        self.module, self.batch, self.engine, self.cuda, self.rows = module, batch, engine, cuda, rows
        self._last: Replay | None = None  # of an epoch's last step, where that leaves out the padding
        self.example = {name: part[:1] for name, part in batch._asdict().items() if part is not None}
        self.kernels = None if cuda else library.best()
        if not cuda and not self.kernels:
            raise Unreplayable("the kernels are not built; install aebench again with a C compiler at hand")
        if not cuda and batch.x.dtype != torch.float32:
            raise Unreplayable("the kernels compute in float32 only")
        self._forwards: dict[Any, Forward | None] = {}
        self._rehearsing = False
        self._record()

    @property
    def settled(self) -> bool:
        """Whether the recording will hold for good, because nothing that it depends on can change."""
        return self.rehearsal is not None and self.rehearsal.progress is None and not self.rehearsal.exposed

    def _record(self) -> None:
        watcher = Recorder(self.module.optimizer) if self.kernels else Watcher()
        with torch.enable_grad():
            step, inputs = partial(self._step, watcher.descend), list(self.example.values())
            self.rehearsal: Rehearsal | None = Rehearsal(self.module, step, inputs, watcher)
        self.streams = watcher.streams
        self.runner: Program | Graph
        if not (self.kernels and isinstance(watcher, Recorder)):
            self.runner = Graph(self.module, self._step, len(inputs))
            return
        watcher.finish(self.rehearsal.result, summed=True)
        self.runner = Program(watcher, self.kernels)
        if self.engine == "auto" and (slow := _slow_part(self.runner)):
            raise Unreplayable(f"{slow} would make a replay slower")

    def _step(self, descend: Descend, *parts: Tensor) -> Tensor:
        given = dict.fromkeys(Batch._fields) | dict(zip(self.example, parts, strict=True))
        return self.module.learn_from(Batch(**given), descend, self.rows)  # type: ignore[arg-type]

    def train_epoch(self, loader: Loader) -> None:
        """As `training_step` on each of the loader's batches."""
        module = self.module
        try:
            self._keep_current(loader)
        except Unreplayable as reason:
            notify(f"{type(module).__name__} goes on eagerly, because {reason}.")
            self.rehearsal = None
        if not self.rehearsal:
            for batch in loader:
                module.training_step(batch)
            return
        members = module.random.members
        sizes = [part.numel() for part in self.example.values()] + [math.prod(s.shape) for s in self.streams]
        losses = self.example["weight"].new_zeros(members, loader.batch_size)
        left = len(loader)
        for inputs in _stretches(loader, max(1, HELD_VALUES // (members * sum(sizes)))):
            left -= inputs[0].values.shape[1]
            if self._last and not left:
                self._run([Input(values[:, :-1], index) for values, index in inputs], losses)
                self._last._run([Input(values[:, -1:], index) for values, index in inputs], losses)
            else:
                self._run(inputs, losses)
        module.losses = [losses]

    def _keep_current(self, loader: Loader) -> None:
        if self.rehearsal and self.rehearsal.outdated():
            self._forwards.clear()
            self._last = None
            self._record()
        if (
            self.rehearsal
            and not self._last
            and self.module.mixes_rows
            and loader.last_rows < loader.batch_size
        ):
            resting = not self.module.training  # as the loop leaves a module whose replay is settled
            module = self.module.train() if resting else self.module
            self._last = Replay(module, self.batch, "replay", self.cuda, loader.last_rows)
            if resting:
                module.eval()

    def _run(self, inputs: list[Input], losses: Tensor) -> None:
        if steps := inputs[0].values.shape[1]:
            self.runner.run([*inputs, *self._draws(steps)], losses)

    def _draws(self, steps: int) -> list[Input]:
        """A stream may be drawn from several times in a step."""
        ahead: dict[Stream, Iterator[Tensor]] = {}
        for stream in dict.fromkeys(self.streams):
            uses = self.streams.count(stream)
            draws = stream.owner.ahead(stream, steps * uses)
            ahead[stream] = iter([draws[:, use::uses] for use in range(uses)] if uses > 1 else [draws])
        return [Input(next(ahead[stream]), stream.owner.index) for stream in self.streams]

    def forward(self, model: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """`model(*inputs)` in eval mode. Any other tensor that it uses must be state, or shared by all."""
        if not self.kernels or not self.rehearsal or self._rehearsing or torch.is_grad_enabled():
            return model(*inputs)
        if (key := (model, *[x.shape[1:] for x in inputs])) not in self._forwards:
            self._forwards[key] = self._record_forward(model, inputs)
        if not (recorded := self._forwards[key]):
            return model(*inputs)
        program, shape = recorded
        output = torch.empty(self.module.random.members, *shape, dtype=torch.float32, device="cpu")
        program.run([Input(x.unsqueeze(1), None) for x in inputs], output)
        return output

    def _record_forward(self, model: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Forward | None:
        assert self.kernels
        recorder, self._rehearsing = Recorder(self.module.optimizer), True
        try:
            model(*inputs)  # so that what it keeps from its first call is no part of the recording
            rehearsal = Rehearsal(self.module, model, inputs, recorder, trusted=self.settled)
            recorder.finish(rehearsal.result, summed=False)
        except Unreplayable:
            return None
        finally:
            self._rehearsing = False
        program, result = Program(recorder, self.kernels), rehearsal.result
        plain = result.dtype == torch.float32 and rehearsal.progress is None and not recorder.streams
        return (program, result.shape[1:]) if plain and not _slow_part(program) else None


def _slow_part(program: Program) -> str | None:
    names = [call.option.func.overloadpacket.__name__ for call in program.in_torch.values()]
    if len(names) > MOST_IN_TORCH:
        return f"operations that have no kernel ({', '.join(sorted(set(names))[:3])})"
    return None


def _stretches(loader: Loader, steps: int) -> Iterator[list[Input]]:
    if type(loader) is Loader:
        for stretch in loader.stretches(steps):
            yield [Input(part, loader.index) for part in stretch if part is not None]
        return
    batches = iter(loader)  # another kind of loader may give each member rows of its own
    while some := list(islice(batches, steps)):
        yield [
            Input(torch.stack(parts, 1), None) for parts in zip(*some, strict=True) if parts[0] is not None
        ]
