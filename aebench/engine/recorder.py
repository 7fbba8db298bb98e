"""Writes the operations of a step to a tape."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from aebench.engine.rehearsal import Watcher, storage_of, tensors_in
from aebench.engine.rules import RULES
from aebench.engine.tape import Buffer, Call, Tape, Unreplayable, Value, packed
from aebench.nets.optimizer import Gradients, MemberOptimizer, Scale

aten = torch.ops.aten
# These make a tensor from at most another's shape.
FACTORIES = {"ones_like", "zeros_like", "full_like", "empty_like", "new_ones", "new_zeros", "new_full"}
FACTORIES |= {"new_empty", "new_empty_strided"}
# These put a gradient into a view of zeros.
PLACINGS = {"slice_backward": aten.slice, "select_backward": aten.select, "diagonal_backward": aten.diagonal}
COMPARISONS = {"lt", "le", "gt", "ge", "eq", "ne", "isnan"}
# These cannot make an integer large.
MODEST = {"clone", "_to_copy", "copy", "cat", "stack", "where", "gather", "index_select", "index", "repeat"}
MODEST |= {"add", "sub", "sum", "clamp", "clamp_min", "maximum", "minimum"}


class Source(NamedTuple):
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
        self.sources: list[Source] = []
        self.buffers: dict[int, Buffer] = {}  # what each storage holds now
        self.state: set[Buffer] = set()
        self.inputs = 0

    def add_state(self, tensor: Tensor, copy: Tensor) -> None:
        super().add_state(tensor, copy)
        self.buffers[storage_of(copy)] = buffer = self._source("state", tensor, copy.numel())
        self.state.add(buffer)

    def add_input(self, tensor: Tensor) -> None:
        super().add_input(tensor)
        self.buffers[storage_of(tensor)] = self._source("input", self.inputs, tensor.numel())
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
                self.tape.calls.append(Call("descend", operands))

    def finish(self, result: Tensor, summed: bool) -> None:
        """Store `result` in the output, or add it to what is there."""
        value = self.value(result)
        output = Value(
            self.tape, self._source("output", None, result.numel()), value.shape, packed(value.shape)
        )
        self.tape.copy(output, output + value if summed else value)

    def value(self, tensor: Tensor) -> Value:
        storage = storage_of(tensor)
        if storage not in self.buffers:
            if storage in self.own or not tensor.numel():
                raise Unreplayable("it uses an empty tensor, or a solver's factors")
            flat = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage())
            self.buffers[storage] = self._source("constant", flat, len(flat))
        whole = Value(self.tape, self.buffers[storage], (), ())
        return whole.view(tensor.shape, tensor.stride(), int(tensor.storage_offset()))

    def saw(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any], result: Any) -> None:
        name, outs = func.overloadpacket.__name__, tensors_in(result)
        if in_place := func._schema.is_mutable:
            if not name.endswith("_") or not outs or outs[0] is not args[0]:
                raise Unreplayable(f"it uses {func}")
            name = name[:-1]
        if "batch_norm" in name:  # it moves its running statistics without declaring so
            raise Unreplayable(f"it uses {func}")
        if any(out.dtype not in (torch.float32, torch.bool, torch.int64, torch.int32) for out in outs):
            raise Unreplayable("the kernels compute in float32 only")
        self.tape.preferred = {tuple(outs[0].shape): outs[0].stride()}
        found = self._by_rule(name, args, kwargs, outs[0])
        if found is None:
            func = getattr(getattr(aten, name), func._overloadname) if in_place else func
            found = self._in_torch(func, args, kwargs, outs)
        places = result if isinstance(result, tuple) and name in RULES else outs
        for out, value in zip(places, found, strict=False):
            if out is not None and out.numel():
                self._write(out, _fitted(value, tuple(out.shape)), in_place)

    def _by_rule(self, name: str, args: Sequence[Any], kwargs: dict[str, Any], out: Tensor) -> Any:
        tape, given = self.tape, tensors_in(args)
        if not given or name in FACTORIES:
            flat = torch.zeros(1) if "empty" in name or not out.numel() else out.flatten()
            return [tape.constant((flat[0] if (flat == flat[0]).all() else out).numpy())]
        if out.dtype in (torch.int64, torch.int32):  # held as floats, which are exact only for small ones
            if any(t.dtype == out.dtype for t in given) and name not in MODEST:
                raise Unreplayable(f"it computes with integers ({name})")
            if any(t.is_floating_point() for t in given):
                return None
        if name in PLACINGS:
            zeros = tape.copy(tape.new(tuple(out.shape)), 0)
            part = PLACINGS[name](out, *args[2:])
            tape.copy(zeros.view(part.shape, part.stride(), part.storage_offset()), self.value(args[0]))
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
        self.tape.calls.append(Call("torch", operands, operation))
        return operands[: len(outs)]

    def _write(self, out: Tensor, value: Value, in_place: bool) -> None:
        """Only a member's state is ever overwritten. Anything else that changes gets a new buffer."""
        tape, storage = self.tape, storage_of(out)
        if self.buffers.get(storage) in self.state:
            if out.dtype != torch.float32:
                raise Unreplayable("it changes state that is not float32")
            tape.copy(self.value(out), value)
            return
        size = out.untyped_storage().nbytes() // out.element_size()
        target = Value(tape, Buffer(size), (), ()).view(out.shape, out.stride(), int(out.storage_offset()))
        layout = (value.buffer.size, value.strides, value.offset, value.buffer.source)
        if layout == (size, target.strides, target.offset, 0) and size == out.numel():
            self.buffers[storage] = value.buffer
            return
        if in_place and size != out.numel():
            tape.copy(
                Value(tape, target.buffer, (size,), (1,)), Value(tape, self.buffers[storage], (size,), (1,))
            )
        self.buffers[storage] = tape.copy(target, value).buffer

    def _source(self, kind: str, which: Any, size: int) -> Buffer:
        self.sources.append(Source(kind, which))
        return Buffer(size, source=1 + len(self.sources))  # after the arena and the tape's numbers


def _fitted(value: Value, shape: tuple[int, ...]) -> Value:
    if value.shape == shape or math.prod(value.shape) != math.prod(shape):
        return value.expand(shape)
    if [n for n in value.shape if n != 1] != [n for n in shape if n != 1]:
        return value.reshape(*shape)
    strides = iter([stride for n, stride in zip(value.shape, value.strides, strict=True) if n != 1])
    return value.view(shape, [next(strides) if n != 1 else 0 for n in shape])
