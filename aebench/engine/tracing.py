"""Traces a step on a copy of one member, and refuses it if a replay could differ from running it again."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from aebench.engine.internals import DispatchMode, arguments_changed, changes_arguments, storage_of
from aebench.engine.tape import Unreplayable
from aebench.methods.stacked import StackedModule
from aebench.nets.optimizer import Gradients, Scale
from aebench.nets.streams import Stream, supplied_by

# These reach a tensor's values without an operation that `Watcher` would see.
BYPASSES = {Tensor.tolist, Tensor.numpy, Tensor.__array__, Tensor.__dlpack__, Tensor.__repr__}
BYPASSES |= {Tensor.__format__, Tensor.data.__set__}  # type: ignore[attr-defined]
CHECKS = ("_linalg_check_errors", "_assert_async")
REFUSED = {
    torch.Tag.data_dependent_output: "reads a tensor's value in Python",
    torch.Tag.dynamic_output_shape: "makes a shape that depends on values",
    torch.Tag.nondeterministic_seeded: "draws from torch's own generator",
}


def tensors_in(values: Any) -> list[Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for value in values for tensor in tensors_in(value)]
    return [values] if isinstance(values, Tensor) else []


class Watcher(DispatchMode):
    """Sees every operation of a step, its backward pass included."""

    def __init__(self, listing: bool = False) -> None:
        super().__init__()
        self.listing, self.listed = listing, list[str]()  # the operations in words, to compare two traces by
        self.own: dict[int, Tensor] = {}  # what the step may write, by storage; held, so that none is reused
        self.streams: list[Stream] = []  # in the order of the step's draws
        self.paused = False
        self._places: dict[int, int] = {}

    def add_state(self, tensor: Tensor, copy: Tensor) -> None:
        """The step sees `copy` as the member's part of `tensor`."""
        self.own[storage_of(copy)] = copy

    def add_input(self, tensor: Tensor) -> None:
        self.own[storage_of(tensor)] = tensor

    def descend(self, gradients: Gradients, scale: Scale = 1.0) -> None:
        """Stands in for the optimizer."""
        if self.listing:
            self.listed.append(
                str([gradient is None for gradient in gradients] + [torch.is_tensor(scale) or scale])
            )

    def draw(self, stream: Stream) -> Tensor:
        self.paused = True
        values = torch.full((1, *stream.shape), 0.5, dtype=stream.owner.dtype, device=stream.owner.device)
        self.paused = False
        self.streams.append(stream)
        self.listed.append(str(stream[1:]))
        self.add_input(values)
        return values

    def __torch_dispatch__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if self.listing and not self.paused:
            self.listed.append(f"{func}{self._described(args)}{kwargs}")
        if self.paused or func.is_view:
            return func(*args, **kwargs)
        name, given = func.overloadpacket.__name__, tensors_in([args, list(kwargs.values())])
        by_position = name == "index" and all(tensor.dtype == torch.int64 for tensor in given[1:])
        for tag in func.tags:
            if tag in REFUSED and not by_position:
                raise Unreplayable(f"it {REFUSED[tag]} ({name})")
        if name in CHECKS:
            raise Unreplayable(f"it checks a tensor's values ({name})")
        if mutating := changes_arguments(func):
            written = tensors_in(arguments_changed(func, args, kwargs))
            if name in ("set_", "resize_") or any(storage_of(tensor) not in self.own for tensor in written):
                raise Unreplayable(f"it changes a tensor that is not a member's own ({name})")
        result = func(*args, **kwargs)
        known = {storage_of(tensor) for tensor in given}
        made = {storage_of(t): t for t in tensors_in(result) if storage_of(t) not in known}
        self.own |= made
        if made or (mutating and torch.Tag.inplace_view not in func.tags):
            self.saw(func, args, kwargs, result)
        return result

    def _described(self, value: Any) -> Any:
        """A tensor of the step counts by where it came from, and a constant by its values."""
        if isinstance(value, list | tuple):
            return [self._described(item) for item in value]
        if not isinstance(value, Tensor):
            return value
        if (storage := storage_of(value)) in self.own:
            return self._places.setdefault(storage, len(self._places))
        return value.shape, value.double().sum().item()

    def saw(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        """Called for each operation that computes something."""


class _NoBypass(TorchFunctionMode):
    def __torch_function__(self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        if func in BYPASSES:
            raise Unreplayable("it reads or replaces a tensor's values in Python")
        return func(*args, **(kwargs or {}))


class _Tripwire(SimpleNamespace):
    """Stands in for an object that changes from step to step."""

    def __getattr__(self, name: str) -> Any:
        raise Unreplayable(f"it uses the {self.title}'s {name}")


@contextmanager
def _one_member(module: StackedModule, watcher: Watcher) -> Iterator[None]:
    with ExitStack() as undo:
        for tensor in module.member_state():
            whole = tensor.detach().contiguous()
            if whole.shape[:1] != (module.random.members,):
                raise Unreplayable("some of its state has no member axis")
            copy = whole[:1].clone(memory_format=torch.contiguous_format)
            undo.callback(point, tensor, whole)
            point(tensor, copy)
            watcher.add_state(tensor, copy)
        fixed = {"parameters": module.optimizer.parameters, "damping": module.optimizer.damping}
        for owner, name, stand_in in (
            (module, "optimizer", _Tripwire(title="optimizer", **fixed)),
            (module.random, "members", 1),
            (module.random, "counts", _Tripwire(title="streams")),
        ):
            undo.callback(vars(owner).__setitem__, name, vars(owner)[name])
            vars(owner)[name] = stand_in
        yield


@torch.no_grad()
def point(tensor: Tensor, at: Tensor) -> None:
    tensor.set_(at)  # type: ignore[call-overload]


@contextmanager
def failures_refused() -> Iterator[None]:
    """If the step itself is at fault, it will say so when it runs eagerly."""
    try:
        yield
    except Unreplayable:
        raise
    except Exception as error:
        raise Unreplayable(f"tracing it raised {type(error).__name__}: {error}") from error


class StepTrace:
    """Calls `step` on the first member's part of `inputs`, under `watcher`. The module's tensors stay."""

    def __init__(
        self, module: StackedModule, step: Callable[..., Tensor], inputs: Sequence[Tensor], watcher: Watcher
    ) -> None:
        self.trainer = trainer = module.stack_trainer
        copies = [tensor[:1].clone(memory_format=torch.contiguous_format) for tensor in inputs]
        trainer.read.clear()
        with failures_refused(), _one_member(module, watcher), warnings.catch_warnings(action="ignore"):
            for copy in copies:
                watcher.add_input(copy)
            with supplied_by(watcher.draw), _NoBypass(), watcher:
                self.result = step(*copies)
        if trainer.read & {"steps", "batch"}:
            raise Unreplayable("it reads global_step or is_last_batch, which change with every step")
        self.counters = {name: trainer.counters[name] for name in trainer.read}

    def outdated(self) -> bool:
        """Whether the step has read a counter that has moved since."""
        return any(self.trainer.counters[name] != value for name, value in self.counters.items())
