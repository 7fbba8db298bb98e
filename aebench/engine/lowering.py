"""From a tape to the instructions of kernels/replay.c."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product

from aebench.engine.tape import AXES, LANES, Buffer, KernelCall, Value, packed

OPERANDS = 9  # of an instruction
OPTIMIZERS = (
    5  # the last operands of `descend`: the scale of the rate, the count of steps, weights and moments
)
TILE = 8  # most rows of a gradient that `descend` holds at once
WINDOWS = ("convolve", "correlate", "mix", "max_pool", "unpool")
NOT_ELEMENTWISE = ("product", "descend", "solve", "sample", "gather", "torch", *WINDOWS)
Operand = tuple[int, int, tuple[int, ...]]  # source, offset and strides
Instruction = tuple[str, int, tuple[int, ...], list[Operand]]  # kernel, option, sizes and operands
UNUSED: Operand = (0, 0, ())
ABSENT: Operand = (0, 0, (-1,))


def written(call: KernelCall) -> list[Buffer]:
    if call.kernel == "descend":
        return [value.buffer for value in call.operands[-3:]]
    if call.kernel == "max_pool":
        return [call.operands[0].buffer, call.operands[3].buffer]
    return [value.buffer for value in call.operands[: call.option.results if call.kernel == "torch" else 1]]


def pruned(calls: list[KernelCall]) -> list[KernelCall]:
    """Without the calls that nothing outside the arena depends on."""
    kept, needed = [], set[Buffer]()
    for call in reversed(calls):
        if any(buffer.source or buffer in needed for buffer in written(call)):
            kept.append(call)
            needed.update(value.buffer for value in call.operands)
    return kept[::-1]


def fused(calls: list[KernelCall]) -> list[KernelCall]:
    """A product that is only added to something, or only descended along, is made where it is used."""
    uses = Counter(value.buffer for call in calls for value in call.operands)
    products: dict[Buffer, int] = {}  # the place in `result` of each that may still be moved
    result: list[KernelCall | None] = []
    for call in calls:
        for place in {"add": (1, 2), "descend": (0,)}.get(call.kernel, ()):
            x, earlier = call.operands[place], products.get(call.operands[place].buffer)
            maker = None if earlier is None else result[earlier]
            if earlier is None or maker is None or uses[x.buffer] != 2 or x != maker.operands[0]:
                continue
            first, factors = call.operands[0], maker.operands[1:]
            if call.kernel == "add":
                addend = call.operands[3 - place]
                if len(factors) == 3 or first.strides != x.strides or addend.strides[2] != 1:
                    continue
                call = KernelCall("product", [first, *factors, addend])
            elif x.shape[0] != 1 or any(factor.buffer in written(call) for factor in factors):
                continue
            else:
                x.buffer.size = TILE * x.shape[2]
                call = call._replace(operands=[*maker.operands, *call.operands[1:]])
            result[earlier] = None
            break
        changed = written(call)
        if changed[0].source:  # temporaries never change once they are read
            for buffer, earlier in list(products.items()):
                if (maker := result[earlier]) and any(value.buffer in changed for value in maker.operands):
                    del products[buffer]
        if call.kernel == "product":
            products[changed[0]] = len(result)
        result.append(call)
    return [call for call in result if call]


def allocate(calls: list[KernelCall]) -> int:
    """Place each temporary in the room that was freed last, which is still in cache. Gives the size."""
    last = {value.buffer: place for place, call in enumerate(calls) for value in call.operands}
    free: dict[int, list[int]] = defaultdict(list)
    placed, size = set[Buffer](), 0
    for place, call in enumerate(calls):
        buffers = dict.fromkeys(value.buffer for value in call.operands if not value.buffer.source)
        ending, out = [buffer for buffer in buffers if last[buffer] == place], call.operands[0]
        if call.kernel not in NOT_ELEMENTWISE and out.buffer in buffers and out.buffer not in placed:
            for buffer in ending:  # a result may overwrite an input that is read in just the same order
                views = {(x.strides, x.offset) for x in call.operands if x.buffer is buffer}
                alike = buffer.size == out.buffer.size == math.prod(out.shape) and views == {(out.strides, 0)}
                if alike and buffer in placed:
                    out.buffer.start = buffer.start
                    placed.add(out.buffer)
                    ending.remove(buffer)
                    break
        for buffer in buffers:
            if buffer not in placed:
                placed.add(buffer)
                buffer.start = free[buffer.size].pop() if free[buffer.size] else size
                size = max(size, buffer.start + math.ceil(buffer.size / LANES) * LANES)
        for buffer in ending:
            free[buffer.size].append(buffer.start)
    return size + LANES  # `convolve` reads whole vectors


def instructions(call: KernelCall) -> Iterator[Instruction]:
    kernel, values = call.kernel, call.operands
    operands = [(x.buffer.source, x.buffer.start + x.offset, x.strides) for x in values]
    if kernel in WINDOWS:  # a table's width is its stride, even where it has one line
        operands[1] = (*operands[1][:2], values[1].shape[1:])
    if kernel == "torch":
        yield kernel, 0, (), []
    elif kernel == "solve":
        yield kernel, 0, values[0].shape, operands
    elif kernel == "sample":
        image = values[1].shape
        operands[1] = (*operands[1][:2], (*packed(image)[:2], image[3]))
        yield kernel, call.option, (*values[0].shape, image[2]), operands
    elif kernel == "correlate":
        yield kernel, 0, (*values[3].shape[:2], *values[2].shape[1:]), operands
    elif kernel in WINDOWS:
        yield kernel, 0, (*values[0].shape[:2], *values[2].shape[1:]), operands
    elif kernel == "product":
        yield kernel, 0, (*values[0].shape, values[1].shape[2]), [*operands, ABSENT][:4]
    elif kernel == "descend" and len(values) == 1 + OPTIMIZERS:
        one_row = (1, 1, math.prod(values[0].shape), 0)
        yield kernel, 0, one_row, [operands[0], UNUSED, UNUSED, UNUSED, *operands[1:]]
    elif kernel == "descend":
        sizes = (*values[0].shape, values[1].shape[2])
        yield kernel, 0, sizes, [*[*operands[:-OPTIMIZERS], ABSENT][:4], *operands[-OPTIMIZERS:]]
    else:
        yield from _elementwise(kernel, values, operands)


def _elementwise(kernel: str, values: list[Value], operands: list[Operand]) -> Iterator[Instruction]:
    out = values[0]
    lead = out if out == out.compact() else values[2]  # a reduction follows its input
    axes: list[list[int]] = []  # each is a size, then a stride for each operand; the innermost comes first
    for axis in sorted((a for a, n in enumerate(out.shape) if n != 1), key=lead.strides.__getitem__):
        strides = [x.strides[axis] for x in values]
        if axes and strides == [axes[-1][0] * stride for stride in axes[-1][1:]]:
            axes[-1][0] *= out.shape[axis]
        else:
            axes.append([out.shape[axis], *strides])
    if kernel == "copy" and axes and (axes[0][1] != 1 or axes[0][2] not in (0, 1)):
        kernel, axes[1:] = "rearrange", sorted(axes[1:], key=lambda axis: axis[2] != 1)
    axes += [[1] + [0] * len(values)] * (AXES - len(axes))
    sizes, *strides_of = zip(*axes[AXES - 1 :: -1], strict=True)
    for position in product(*(range(axis[0]) for axis in axes[AXES:])):
        shifts = [
            sum(i * axis[1 + k] for i, axis in zip(position, axes[AXES:], strict=True))
            for k in range(len(values))
        ]
        parts = zip(operands, shifts, strides_of, strict=True)
        yield (
            kernel,
            0,
            sizes,
            [(source, offset + shift, steps) for (source, offset, _), shift, steps in parts],
        )


def encoded(instruction: Instruction, codes: dict[str, int]) -> list[int]:
    kernel, option, sizes, operands = instruction
    words = [codes[kernel], option, *sizes, *[0] * (AXES - len(sizes))]
    for source, offset, strides in operands:
        words += [source, offset, *strides[:AXES], *[0] * (AXES - len(strides))]
    return words + [0] * (2 + AXES) * (OPERANDS - len(operands))
