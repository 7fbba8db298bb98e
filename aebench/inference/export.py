"""A model as an ONNX or `torch.export` file, which is kept only if it gives what the model gives."""

import json
import logging
import sys
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.files import replacing
from aebench.inference.model import Model, is_far
from aebench.nets.chain import Chain
from aebench.nets.layers import Layer
from aebench.nets.wrapped import Wrapped

Runner = Callable[[Tensor], Sequence[Tensor | np.ndarray]]
CHECKED_ROWS, TRACED_ROWS = 67, 5
TOLERANCE = 1e-3  # of an output's size and spread


class _Plain(nn.Module):
    """Gives a plain tuple in place of a named one, which an exported file cannot hold."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: Tensor) -> Tensor | tuple[Tensor, ...]:
        found = self.model(x)
        return found if isinstance(found, Tensor) else tuple(found)


class Alone(Layer):
    """A half of a user's module with its own tensors again: what stacks it cannot be traced."""

    def __init__(self, wrapped: Wrapped) -> None:
        super().__init__()
        self.role, self.shape = wrapped.role, wrapped.shape
        self.module = deepcopy(wrapped.code[0].module).eval()
        for slot, tensor in wrapped.tensors().items():
            path, _, name = slot.removeprefix("module.").rpartition(".")
            own = tensor[0].detach().clone()
            learned = isinstance(tensor, nn.Parameter)
            setattr(self.module.get_submodule(path), name, nn.Parameter(own) if learned else own)

    def forward(self, x: Tensor) -> Tensor:
        rows = x[0].unflatten(1, self.shape).clone()
        with ExitStack() as stack:
            for home in {type(layer).__module__ for layer in self.module.modules()} & sys.modules.keys():
                stack.enter_context(patch.object(sys.modules[home], "len", _open_len, create=True))
            return getattr(self.module, self.role)(rows).flatten(1).unsqueeze(0)


def _open_len(sized: Any) -> int:
    """Python's `len` gives a plain number, so `x.view(len(x), -1)` would fix the number of rows."""
    return sized.shape[0] if isinstance(sized, Tensor) else len(sized)


def export(model: Model, out: Path, options: Namespace) -> str:
    """Write the file, and describe it. This spoils `model`."""
    onnx = out.suffix.lower() == ".onnx"
    if onnx and not all(map(find_spec, ("onnx", "onnxscript", "onnxruntime"))):
        raise UserError("ONNX needs the export extra: pip install 'aebench[export]'. A .pt2 file does not.")
    module = _Plain(model.exported(options)).eval().requires_grad_(False)
    names = list(cast(Model, module.model).outputs)
    # A module that takes other rows than the model does has an example of them.
    x = cast(Tensor, module.model.example) if hasattr(module.model, "example") else _probe(model)
    counts = (1, 2, len(x))  # none is the number that it is traced with
    expected = [[found.numpy() for found in _several(module(x[:count]))] for count in counts]
    for chain in [part for part in module.modules() if isinstance(part, Chain)]:
        chain.layers = tuple(Alone(layer) if isinstance(layer, Wrapped) else layer for layer in chain.layers)
        chain.steps = nn.ModuleList(chain.layers)
    module.eval().requires_grad_(False)

    about = {key: json.dumps(value) for key, value in (model.metadata() | {"outputs": names}).items()}
    with replacing(out) as draft:
        try:
            with _quiet():
                run = (_onnx if onnx else _pt2)(module, x[:TRACED_ROWS].clone(), draft, about)
                found = [_several(run(x[:count].clone())) for count in counts]
        except OSError:
            raise
        except Exception as error:  # torch and ONNX have many kinds
            raise UserError(f"This network cannot be exported as {out.suffix}: {_cause(error)}") from None
        for outputs, wanted in zip(found, expected, strict=True):
            _compare(names, outputs, wanted, expected[-1])
    dtype = str(x.dtype).removeprefix("torch.")
    return f"Wrote and checked {out}: from x (rows, {x.shape[1]}) in {dtype} to {', '.join(names)}."


def _onnx(module: nn.Module, x: Tensor, file: Path, about: dict[str, str]) -> Runner:
    import onnxruntime
    from onnx_ir.passes.common import ClearMetadataAndDocStringPass
    from onnxscript import opset18 as op

    def stable_sort(values: Any, stable: bool = True, dim: int = -1, descending: bool = False) -> Any:
        """For k-sparse codes. The exporter has none, though ONNX's TopK is stable."""
        everything: Any = op.Constant(value_ints=[values.shape[dim]])
        return op.TopK(values, everything, axis=dim, largest=int(descending))

    program = torch.onnx.export(
        module,
        (x,),
        input_names=["x"],
        output_names=json.loads(about["outputs"]),
        dynamic_shapes=({0: torch.export.Dim("rows")},),
        custom_translation_table={torch.ops.aten.sort.stable: stable_sort},
        dynamo=True,
        verbose=False,
    )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # stack traces hold this machine's paths
    program.model.metadata_props.update(about)
    file.write_bytes(program.model_proto.SerializeToString())
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    return lambda rows: session.run(None, {"x": rows.numpy()})


def _pt2(module: nn.Module, x: Tensor, file: Path, about: dict[str, str]) -> Runner:
    program = torch.export.export(module, (x,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    for part in program.graph_module.modules():
        for node in part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ():
            node.meta.pop("stack_trace", None)  # which holds this machine's paths
    with file.open("wb") as stream:
        torch.export.save(program, stream, extra_files=about)
    with file.open("rb") as stream:
        return torch.export.load(stream).module()


def _probe(model: Model) -> Tensor:
    """Rows about the training mean, with some cells missing. float64 where float32 would lose digits."""
    random = torch.Generator().manual_seed(0)
    shape = (CHECKED_ROWS, len(model.scale))
    x = model.fill.nan_to_num() + model.scale * torch.randn(shape, generator=random)
    x = x.masked_fill(torch.rand(shape, generator=random) < 0.1, torch.nan)
    return x.double() if is_far(model.shift, model.scale) else x.float()


def _compare(
    names: list[str],
    found: Sequence[Tensor | np.ndarray],
    expected: list[np.ndarray],
    whole: list[np.ndarray],
) -> None:
    for name, theirs, ours, all_rows in zip(names, found, expected, whole, strict=True):
        theirs, ours = np.asarray(theirs, float), ours.astype(float)
        spread = np.nan_to_num(all_rows.astype(float)).std(0)
        room = TOLERANCE * spread + 1e-9 * spread.max(initial=0)
        if theirs.shape != ours.shape or not np.isclose(theirs, ours, 1e-6, room, True).all():
            raise UserError(f"The exported `{name}` differs from the model's, so no file is kept.")


def _several(outputs: Tensor | Sequence) -> Sequence:
    return [outputs] if isinstance(outputs, Tensor) else outputs


def _cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporters warn of their own workings."""
    before = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
