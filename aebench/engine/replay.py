"""Chooses how a stack's steps are run, and replays its epochs and its validation."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch, Loader
from aebench.engine import guard, library
from aebench.engine.fingerprint import Fingerprint
from aebench.engine.graph import Graph, notify
from aebench.engine.library import Kernels
from aebench.engine.program import Input, Program
from aebench.engine.recorder import Recorder
from aebench.engine.tape import Unreplayable
from aebench.engine.tracing import StepTrace, Watcher, failures_refused
from aebench.errors import UserError
from aebench.methods import hooks
from aebench.methods.logged import Logged
from aebench.methods.stacked import Descend, StackedModule
from aebench.methods.trainer import Unstackable
from aebench.nets.memory import free_memory
from aebench.nets.streams import Stream

HELD_VALUES = 1 << 23  # of the batches and draws that are made ahead, on a CPU
HELD_ON_CARD, CARD_SHARE = 1 << 28, 1 / 32  # at most; they are held about four times over
MOST_IN_TORCH = 4  # operations with no kernel are called once a member, and more would eat up the gain
PER_STEP_OPTIONS = ("limit_train_batches", "detect_anomaly", "profiler")  # of Lightning's Trainer
CHECKED_EPOCHS = {4**power for power in range(1, 12)}  # and the last one
SHORT_EPOCH = 50  # eager steps, which take about as long as tracing and checking a user's step
Forward = tuple[Program, torch.Size]  # and the shape of a member's result


def choose(
    module: StackedModule, batch: Batch, engine: str, lightning: Mapping[str, Any], cuda: bool
) -> tuple["Replay | None", str]:
    """The replay of a module that has its optimizer, or None if it is to train eagerly; and that in words.

    This is for a look at a module that will not be trained: a user's step may be taken in finding out.
    """
    replay = Replay(module, batch, engine, lightning, cuda)
    replay.vouch_for(batch)
    if replay.refusal:
        return None, f"eager, because {replay.refusal}"
    return (
        replay,
        f"replayed in {replay.kernels.name} kernels" if replay.kernels else "replayed as a CUDA graph",
    )


class Recording:
    """A module's step, on all of a batch's rows or only its first `rows`."""

    def __init__(
        self, module: StackedModule, batch: Batch, kernels: Kernels | None, rows: int | None
    ) -> None:
        self.module, self.rows = module, rows
        self.example = {name: part[:1] for name, part in batch._asdict().items() if part is not None}
        watcher = Recorder(module.optimizer) if kernels else Watcher()
        self.trace, self.streams = self.traced(watcher), watcher.streams
        self.runner: Program | Graph
        if kernels and isinstance(watcher, Recorder):
            with failures_refused():
                watcher.finish(self.trace.result, summed=True)
                self.runner = Program(watcher, kernels)
        else:
            self.runner = Graph(module, self._step, len(self.example))
        shapes = [part.shape for part in self.example.values()] + [stream.shape for stream in self.streams]
        self.values = sum(map(math.prod, shapes))  # that a member's step takes

    @torch.enable_grad()
    def traced(self, watcher: Watcher) -> StepTrace:
        step = partial(self._step, watcher.descend)
        return StepTrace(self.module, step, list(self.example.values()), watcher)

    def operations(self) -> list[str]:
        """What the step does now, with all its constants."""
        self.traced(watcher := Watcher(listing=True))
        return watcher.listed

    def _step(self, descend: Descend, *parts: Tensor) -> Tensor:
        given = dict.fromkeys(Batch._fields) | dict(zip(self.example, parts, strict=True))
        logged = self.module.learn_from(Batch(**given), descend, self.rows)  # type: ignore[arg-type]
        self.names, self.descents = logged.names, logged.descents
        return logged.values

    def run(self, inputs: list[Input]) -> None:
        """As `training_step` on each batch of the `inputs`."""
        if steps := inputs[0].values.shape[1]:
            sums = self.trace.result.new_zeros(self.module.random.members, *self.trace.result.shape[1:])
            self.runner.run([*inputs, *self._draws(steps)], sums)
            self.module.tally_steps(Logged(self.names, sums, self.descents), steps)

    def _draws(self, steps: int) -> list[Input]:
        """A stream may be drawn from several times in a step."""
        ahead: dict[Stream, Iterator[Tensor]] = {}
        for stream in dict.fromkeys(self.streams):
            uses = self.streams.count(stream)
            draws = stream.owner.ahead(stream, steps * uses)
            ahead[stream] = iter([draws[:, use::uses] for use in range(uses)] if uses > 1 else [draws])
        return [Input(next(ahead[stream]), stream.owner.index) for stream in self.streams]


class Replay:
    """Takes a module's training steps from a recording, until there is a `refusal`."""

    def __init__(
        self, module: StackedModule, batch: Batch, engine: str, lightning: Mapping[str, Any], cuda: bool
    ) -> None:
        """`batch` gives the shapes. With `engine=auto`, a step that would be no faster is refused too.

        Our own steps are recorded at once. A user's is first seen to run, in `vouch_for`.
        """
        self.module, self.batch, self.engine, self.cuda = module, batch, engine, cuda
        self.kernels = None if cuda else library.best()
        self.refusal: str | None = None
        self.recording: Recording | None = None
        self.settled = False  # whether the recording will hold for good, so that no more of the module runs
        self.foreign = self._tracing = False
        self._last: Recording | None = None  # of an epoch's last step, where that leaves out the padding
        self._forwards: dict[Any, Forward | None] = {}
        self._operations: list[str] = []
        self._last_rows = batch.weight.shape[1]
        self._held = 0  # how many values are made ahead; 0 until an epoch has been replayed
        self._changes = 0  # epochs in a row that needed a new recording
        self.hooked = module.own_hooks() & {*hooks.EACH_EPOCH}
        try:
            self._refuse_settings(lightning)
            module.leave_eval()
            self._seen = Fingerprint(module)
            self.foreign = self._seen.foreign
            if not self.foreign:
                self._record()
        except Unreplayable as reason:
            self._give_up(reason)

    def _refuse_settings(self, lightning: Mapping[str, Any]) -> None:
        if self.engine == "eager":
            raise Unreplayable("engine=eager")
        for option in filter(lightning.get, PER_STEP_OPTIONS):
            raise Unreplayable(f"trainer.{option} acts on each step")
        for hook in sorted(self.module.own_hooks() & {*hooks.EACH_BATCH, *hooks.EACH_GRADIENT}):
            raise Unreplayable(f"it has its own {hook}")
        if self.module.shows_gradients:
            raise Unreplayable("it looks at gradients, which a replay does not keep")
        if not self.cuda and not self.kernels:
            raise Unreplayable(f"the kernels are not built; {library.how_to_build()}")
        if not self.cuda and self.batch.x.dtype != torch.float32:
            raise Unreplayable("the kernels compute in float32 only")

    def _give_up(self, reason: Unreplayable) -> None:
        if self._held:
            notify(f"{type(self.module).__name__} goes on eagerly, because {reason}.")
        elif self.engine == "replay" or (self.engine == "auto" and not self.cuda and not self.kernels):
            notify(f"Training eagerly, because {reason}.")
        self.refusal, self.recording = str(reason), None

    def _record(self) -> Recording:
        """Make the recordings that are missing."""
        if not self.recording:
            self._forwards.clear()
            self.recording, self._last = Recording(self.module, self.batch, self.kernels, None), None
            runner = self.recording.runner
            if self.engine == "auto" and isinstance(runner, Program) and (slow := _slow_part(runner)):
                raise Unreplayable(f"{slow} would make a replay slower")
        if not self._last and self._last_rows < self.batch.weight.shape[1]:
            self._last = Recording(self.module, self.batch, self.kernels, self._last_rows)
        return self.recording

    def train_epoch(self, loader: Loader) -> int:
        """As `training_step` on the loader's first batches. Gives their number: all, unless it is refused."""
        if self.refusal:
            return 0
        if not self.settled:
            taken = self._keep_current(loader)
            if self.refusal:
                return taken
        assert self.recording
        left = len(loader)
        for inputs in _stretches(loader, self._steps_ahead(loader, self.recording)):
            left -= inputs[0].values.shape[1]
            if self._last and not left:
                self.recording.run([Input(values[:, :-1], index) for values, index in inputs])
                self._last.run([Input(values[:, -1:], index) for values, index in inputs])
            else:
                self.recording.run(inputs)
        return len(loader)

    def _keep_current(self, loader: Loader) -> int:
        """Record anew if anything has changed. Gives the number of steps that stay taken after a refusal."""
        trainer, epoch = self.module.stack_trainer, self.module.stack_trainer.counters["epoch"]
        due = epoch in CHECKED_EPOCHS or epoch + 1 == trainer.max_epochs
        self._last_rows = loader.last_rows if self.module.mixes_rows else loader.batch_size
        try:
            if outdated := self._outdated(due):
                self.recording = None
            self._changes = self._changes + 1 if outdated and self._held else 0
            if self.foreign and self.engine == "auto" and self._changes > 2 and len(loader) < SHORT_EPOCH:
                raise Unreplayable(
                    "it changes in every epoch, and tracing it takes longer than such an epoch"
                )
            if self.foreign and (outdated or due or self.hooked):
                return self.vouch_for(next(iter(loader)))
            self._record()
        except Unreplayable as reason:
            self._give_up(reason)
        self.settled = not (
            self.refusal or self.foreign or self.hooked or any(t.counters for t in self._traces())
        )
        return 0

    def _traces(self) -> list[StepTrace]:
        return [recording.trace for recording in (self.recording, self._last) if recording]

    def _outdated(self, due: bool) -> bool:
        before = self._seen
        if self.foreign or self.hooked:
            self._seen = Fingerprint(self.module)
        if (
            not self.recording
            or before.value != self._seen.value
            or any(t.outdated() for t in self._traces())
        ):
            return True
        if not (self.foreign and due) or self.recording.operations() == self._operations:
            return False
        if self.hooked:  # so every epoch until now has begun with a comparison
            return True
        raise UserError(  # nobody knows when it changed, so the steps until now may have been wrong
            f"The step of {type(self.module).__name__} depends on something that changed during training and "
            "cannot be watched, such as the time. Set engine=eager."
        )

    def vouch_for(self, batch: Batch) -> int:
        """Take a user's step on `batch` eagerly, then by replay from the same state, and compare them.

        If all is well, both are undone. Otherwise the eager step stays taken, since what it did in Python
        cannot be undone. Gives the number of steps that stay taken.
        """
        if self.refusal or not self.foreign:
            return 0
        module, start, eager = self.module, guard.Snapshot(self.module), None

        def replayed(one: Batch) -> None:
            self._record().run(_inputs([one]))

        try:
            guard.take_watched_step(module, batch, self._seen)
            eager = guard.Snapshot(module)
            if not (self.recording and guard.steps_agree(start, eager, batch, replayed)):
                self.recording = None
                self._operations = self._record().operations()
                if not self._held and self._record().operations() != self._operations:
                    raise Unreplayable("two traces of its step differ, as they do if it reads a clock")
                guard.require_unchanged(module, self._seen)
                if not guard.steps_agree(start, eager, batch, replayed):
                    if module.random.members > 1 and module.written_by_user:  # a trace is of one member
                        raise Unstackable("its step on a stack is not the step that each member takes alone")
                    raise Unreplayable("a replayed step differs from the eager one")
        except Unreplayable as reason:
            if eager:
                eager.restore()
            self._give_up(reason)
            return 1
        start.restore()
        return 0

    def _steps_ahead(self, loader: Loader, recording: Recording) -> int:
        """How many steps' inputs are made at a time. Members with one seed and fold share theirs."""
        if not self._held:
            on_card = loader.device.type == "cuda" and min(
                HELD_ON_CARD, int(free_memory(True) / 4 * CARD_SHARE)
            )
            self._held = max(HELD_VALUES, on_card)
        copies = len(set(loader.member_keys)) if type(loader) is Loader else len(loader.member_keys)
        return max(1, self._held // (copies * recording.values))

    def forward(self, model: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """`model(*inputs)` in eval mode. Any other tensor that it uses must be state, or shared by all."""
        if not self.kernels or not self.recording or self._tracing or torch.is_grad_enabled():
            return model(*inputs)
        if (key := (model, *[x.shape[1:] for x in inputs])) not in self._forwards:
            self._tracing = True
            try:
                before = Fingerprint(self.module) if self.foreign else None
                eager = model(
                    *inputs
                )  # so that what it keeps from its first call is no part of the recording
                self._forwards[key] = self._record_forward(model, inputs, before, eager)
            finally:
                self._tracing = False
            if not self._forwards[key]:
                return eager
        recorded = self._forwards[key]
        return _replayed(recorded, inputs, self.module.random.members) if recorded else model(*inputs)

    def _record_forward(
        self,
        model: Callable[..., Tensor],
        inputs: Sequence[Tensor],
        before: Fingerprint | None,
        eager: Tensor,
    ) -> Forward | None:
        assert self.kernels
        recorder = Recorder(self.module.optimizer)
        try:
            if before:
                guard.require_unchanged(self.module, before)
            trace = StepTrace(self.module, model, inputs, recorder)
            with failures_refused():
                recorder.finish(trace.result, summed=False)
                program = Program(recorder, self.kernels)
        except Unreplayable:
            return None
        if trace.result.dtype != torch.float32 or trace.counters or recorder.streams or _slow_part(program):
            return None
        recorded = program, trace.result.shape[1:]
        if before and guard.beyond([eager], [_replayed(recorded, inputs, len(eager))]).any():
            return None
        return recorded


def _replayed(recorded: Forward, inputs: Sequence[Tensor], members: int) -> Tensor:
    program, shape = recorded
    output = torch.empty(members, *shape, dtype=torch.float32, device="cpu")
    program.run([Input(x.unsqueeze(1), None) for x in inputs], output)
    return output


def _slow_part(program: Program) -> str | None:
    names = [call.option.func.overloadpacket.__name__ for call in program.in_torch.values()]
    if len(names) > MOST_IN_TORCH:
        return f"operations that have no kernel ({', '.join(sorted(set(names))[:3])})"
    return None


def _inputs(batches: Sequence[Batch]) -> list[Input]:
    return [
        Input(torch.stack(parts, 1), None) for parts in zip(*batches, strict=True) if parts[0] is not None
    ]


def _stretches(loader: Loader, steps: int) -> Iterator[list[Input]]:
    if type(loader) is Loader:
        for stretch in loader.stretches(steps):
            yield [Input(part, loader.index) for part in stretch if part is not None]
        return
    batches = iter(loader)  # another kind of loader may give each member rows of its own
    while some := list(islice(batches, steps)):
        yield _inputs(some)
