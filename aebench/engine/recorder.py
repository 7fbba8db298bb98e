"""Writes the operations of a step to a tape."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from aebench.engine.internals import changes_arguments, overload_name, storage_of
from aebench.engine.lowering import pruned
from aebench.engine.rules import RULES
from aebench.engine.storage import Storage
from aebench.engine.tape import Buffer, KernelCall, Tape, Unreplayable, Value, packed
from aebench.engine.tracing import Watcher, tensors_in
from aebench.nets.optimizer import Gradients, MemberOptimizer, Scale

aten = torch.ops.aten
# These make a tensor from at most another's shape.
FACTORIES = {"ones_like", "zeros_like", "full_like", "empty_like", "new_ones", "new_zeros", "new_full"}
FACTORIES |= {"new_empty", "new_empty_strided"}
# These put a gradient into a view of zeros.
PLACINGS = {"slice_backward": aten.slice, "select_backward": aten.select, "diagonal_backward": aten.diagonal}
INTEGERS = (torch.int64, torch.int32)
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "isnan"}
# These act on each element alone, though torch does not tag them so.
POINTWISE = {"_to_copy", "copy", "leaky_relu_backward", "masked_fill"}
# These cannot make an integer large.
MODEST = {"clone", "_to_copy", "copy", "cat", "stack", "where", "gather", "index_select", "index", "repeat"}
MODEST |= {"add", "sub", "sum", "clamp", "clamp_min", "maximum", "minimum"}


class External(NamedTuple):
    """A tensor outside the arena."""

    kind: str  # state, moment, steps, input, constant or output
    which: Any  # the tensor itself, or the place of a moment or an input


class InTorch(NamedTuple):
    """An operation with no kernel. Tensors among its arguments are replaced by `Slot`s."""

    func: Any
    args: Sequence[Any]
    kwargs: dict[str, Any]
    results: int  # that many of the call's operands come first


class Slot(NamedTuple):
    operand: int
    dtype: torch.dtype


def substituted(values: Any, kind: type, replace: Any) -> Any:
    if isinstance(values, kind):
        return replace(values)
    if isinstance(values, dict):
        return {key: substituted(value, kind, replace) for key, value in values.items()}
    return (
        [substituted(value, kind, replace) for value in values]
        if isinstance(values, list | tuple)
        else values
    )


class Recorder(Watcher):
    def __init__(self, optimizer: MemberOptimizer) -> None:
        super().__init__()
        self.tape, self.optimizer = Tape(), optimizer
        self.sources: list[External] = []
        self.storages: dict[int, Storage] = {}  # what each of torch's holds now
        self.state: dict[Buffer, Tensor] = {}
        self.counters: Counter[Buffer] = Counter()  # what a step adds to integer state
        self.inputs = 0

    def add_state(self, tensor: Tensor, copy: Tensor) -> None:
        super().add_state(tensor, copy)
        buffer = self._source("state", tensor, copy.numel())
        self.storages[storage_of(copy)], self.state[buffer] = Storage.of(self.tape, buffer), tensor

    def add_input(self, tensor: Tensor) -> None:
        super().add_input(tensor)
        buffer = self._source("input", self.inputs, tensor.numel())
        self.storages[storage_of(tensor)] = Storage.of(self.tape, buffer)
        self.inputs += 1

    def descend(self, gradients: Gradients, scale: Scale = 1.0) -> None:
        factor = self.value(scale) if isinstance(scale, Tensor) else self.tape.constant(scale)
        steps = self._source("steps", None, len(gradients))
        for place, (parameter, gradient) in enumerate(zip(self.optimizer.parameters, gradients, strict=True)):
            if gradient is not None:
                weights = self.value(parameter)
                moments = [
                    Value(self.tape, self._source("moment", (order, place), parameter.numel()), (), ())
                    for order in (0, len(self.optimizer.moments) - 1)
                ]
                count = Value(self.tape, steps, (), (), place)
                operands = [self.value(gradient).laid_out(weights.strides), factor, count, weights, *moments]
                self.tape.calls.append(KernelCall("descend", operands))

    def finish(self, result: Tensor, summed: bool) -> None:
        """Store `result` in the output, or add it to what is there."""
        value = self.value(result)
        output = Value(
            self.tape, self._source("output", None, result.numel()), value.shape, packed(value.shape)
        )
        self.tape.copy(output, output + value if summed else value)
        if self.counters and any(
            x.buffer in self.counters for c in pruned(self.tape.calls) for x in c.operands
        ):
            raise Unreplayable("it reads a count that it changes")

    def value(self, tensor: Tensor) -> Value:
        storage = self._storage(tensor)
        found = storage.seen_as(tensor)
        if found is None and storage.value.buffer.leads:
            found = storage.in_torchs_order().seen_as(tensor)
        return found or _seen_in(storage.as_in_torch(), tensor)

    def _storage(self, tensor: Tensor) -> Storage:
        key = storage_of(tensor)
        if not tensor.numel() or (key in self.own and key not in self.storages):
            raise Unreplayable("it uses an empty tensor, or a solver's factors")
        if key not in self.storages:
            flat = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
            self.storages[key] = Storage.of(self.tape, self._source("constant", flat, len(flat)))
        return self.storages[key]

    def saw(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        name, outs = func.overloadpacket.__name__, tensors_in(result)
        if in_place := changes_arguments(func):
            if not name.endswith("_") or not outs or outs[0] is not args[0]:
                raise Unreplayable(f"it uses {func}")
            name = name[:-1]
        if "batch_norm" in name:  # it moves its running statistics without declaring so
            raise Unreplayable(f"it uses {func}")
        if any(out.dtype not in (torch.float32, torch.bool, *INTEGERS) for out in outs):
            raise Unreplayable("the kernels compute in float32 only")
        if in_place and name == "add" and not kwargs and self._counted(*args):
            return
        pointwise = name in RULES and (name in POINTWISE or torch.Tag.pointwise in func.tags)
        if pointwise and (shape := self._split_shape(tensors_in(args), outs[0])):
            whole = outs[0].shape
            args, kwargs = substituted([args, kwargs], Tensor, lambda x: x.expand(whole).view(shape))
            outs = [outs[0].view(shape)]
        self.tape.preferred = {tuple(outs[0].shape): outs[0].stride()}
        found = self._by_rule(name, args, kwargs, outs[0])
        if found is None:
            func = getattr(getattr(aten, name), overload_name(func)) if in_place else func
            found = self._in_torch(func, args, kwargs, outs)
        places = result if isinstance(result, tuple) and name in RULES else outs
        for out, value in zip(places, found, strict=False):
            if out is not None and out.numel():
                self._write(out, _fitted(value, tuple(out.shape)), in_place)

    def _counted(self, tensor: Tensor, amount: Any) -> bool:
        """Whether this adds a number to integer state, as batch norm does, which the program then does."""
        buffer = self._storage(tensor).value.buffer
        whole = buffer in self.state and tensor.numel() == buffer.size
        if counts := whole and tensor.dtype in INTEGERS and isinstance(amount, int):
            self.counters[buffer] += amount
        return counts

    def _split_shape(self, given: list[Tensor], out: Tensor) -> list[int] | None:
        """The result's shape with more axes, if that lets a flattened map be read where it lies."""
        for tensor in given:
            if (storage := self._storage(tensor)).seen_as(tensor) is None:
                axes = zip(out.shape, tensor.expand(out.shape).stride(), strict=True)
                return [part for length, stride in axes for part in storage.split(length, stride)]
        return None

    def _by_rule(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], out: Tensor) -> Any:
        tape, given = self.tape, tensors_in(args)
        if not given or name in FACTORIES:
            flat = torch.zeros(1) if "empty" in name or not out.numel() else out.flatten()
            return [tape.constant((flat[0] if (flat == flat[0]).all() else out).numpy())]
        if out.dtype in INTEGERS:  # held as floats, which are exact only for small ones
            if any(t.dtype == out.dtype for t in given) and name not in MODEST:
                raise Unreplayable(f"it computes with integers ({name})")
            if any(t.is_floating_point() for t in given) and name not in ("argmax", "argmin"):
                return None
        if name in PLACINGS:
            g, part = self.value(args[0]), PLACINGS[name](out, *args[2:])
            zeros = tape.new_like(tuple(out.shape), [g] if part.ndim == out.ndim else [])
            place = Storage(tape.copy(zeros, 0), out.stride()).seen_as(part)
            assert place is not None
            tape.copy(place, g)
            return [zeros]
        if name not in RULES or (name == "_linalg_solve_ex" and any(t.requires_grad for t in given)):
            return None
        found = RULES[name](
            tape, *substituted(args, Tensor, self.value), **substituted(kwargs, Tensor, self.value)
        )
        if found and out.dtype == torch.bool and name not in COMPARISONS:
            found = tape.map("ne", found, 0)
        return [found] if isinstance(found, Value) else found

    def _in_torch(
        self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], outs: list[Tensor]
    ) -> list[Value]:
        operands = [self.tape.new(tuple(out.shape), out.stride()) for out in outs]

        def slot(tensor: Tensor) -> Slot:
            value = self.value(tensor)
            operands.append(
                self.tape.copy(self.tape.new(value.shape), value) if value.buffer.source else value
            )
            return Slot(len(operands) - 1, tensor.dtype)

        operation = InTorch(
            func, substituted(args, Tensor, slot), substituted(kwargs, Tensor, slot), len(outs)
        )
        self.tape.calls.append(KernelCall("torch", operands, operation))
        return operands[: len(outs)]

    def _write(self, out: Tensor, value: Value, in_place: bool) -> None:
        """Only a member's state is ever overwritten. Anything else that changes gets a new buffer."""
        tape, key = self.tape, storage_of(out)
        if in_place and self.storages[key].value.buffer in self.state:
            if out.dtype != torch.float32:
                raise Unreplayable("it changes state that is not float32")
            tape.copy(self.value(out), value)
            return
        size = out.untyped_storage().nbytes() // out.element_size()
        if size == out.numel():  # so it stays as it lies, unless that is state, which may yet change
            held = tape.copy(tape.new(value.shape), value) if value.buffer in self.state else value
            self.storages[key] = Storage(held, out.stride())
            return
        storage = Storage.of(tape, Buffer(size))
        if in_place:
            tape.copy(storage.value, self.storages[key].as_in_torch())
        tape.copy(_seen_in(storage.value, out), value)
        self.storages[key] = storage

    def _source(self, kind: str, which: Any, size: int) -> Buffer:
        self.sources.append(External(kind, which))
        return Buffer(size, source=1 + len(self.sources))  # after the arena and the tape's numbers


def _seen_in(flat: Value, tensor: Tensor) -> Value:
    return flat.view(tensor.shape, tensor.stride(), int(tensor.storage_offset()))


def _fitted(value: Value, shape: tuple[int, ...]) -> Value:
    return value.reshape(*shape) if math.prod(value.shape) == math.prod(shape) else value.expand(shape)
