"""One trial's weights on disk: plain arrays in an .npz file, with no pickle."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import torch
from torch import Tensor

from aebench.datamodules.scaling import Scaler
from aebench.datamodules.schema import Schema
from aebench.errors import UserError
from aebench.files import replacing
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.build import build_autoencoder
from aebench.nets.layers import TopK
from aebench.nets.streams import Streams
from aebench.results.records import Record, Study

FORMAT = 3


@dataclass
class Weights:
    task: str
    blocks: list[dict[str, Any]]  # the arguments of `build_autoencoder` for each autoencoder
    classes: list[str]
    columns: list[str]
    scaler: Scaler
    tensors: dict[str, Tensor]  # each with a member axis of length one
    schema: Schema | None = None  # how its file was read; format 1 has none

    def __post_init__(self) -> None:
        """A model is built from them on the CPU, wherever it was trained."""
        self.tensors = {name: tensor.cpu() for name, tensor in self.tensors.items()}

    def under(self, prefix: str) -> dict[str, Tensor]:
        return under(self.tensors, prefix)

    def members(self) -> list["Weights"]:
        """The trials of an ensemble, or else this one alone."""
        found: list[dict[str, Tensor]] = []
        while tensors := self.under(f"member {len(found)}."):
            found.append(tensors)
        each = len(self.blocks) // max(1, len(found))
        return [
            replace(self, blocks=self.blocks[i * each : (i + 1) * each], tensors=own)
            for i, own in enumerate(found)
        ] or [self]

    def save(self, path: Path) -> None:
        header = {
            "format": FORMAT,
            "task": self.task,
            "blocks": self.blocks,
            "classes": self.classes,
            "columns": self.columns,
        }
        header["schema"] = self.schema and self.schema.model_dump(mode="json")
        arrays: dict[str, Any] = {name: tensor.numpy() for name, tensor in self.tensors.items()}
        arrays |= {f"scaler.{name}": array for name, array in vars(self.scaler).items()}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, header=json.dumps(header, default=_import_path), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Weights":
        try:
            with path.open("rb") as stream, np.load(stream, allow_pickle=False) as file:
                arrays = dict(file)
            header = json.loads(arrays.pop("header").item())
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise UserError(
                f"{path} is damaged. Delete it, and run its sweep again with weights=all."
            ) from None
        if header["format"] > FORMAT:
            raise UserError(f"{path} has weight format {header['format']}; upgrade aebench to read it.")
        scaler = Scaler(*(arrays.pop(f"scaler.{name}") for name in ("fill", "shift", "scale")))
        blocks = [block | {"shape": tuple(block["shape"])} for block in header["blocks"]]
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        schema = Schema.model_validate(header["schema"]) if header.get("schema") else None
        task = header["task"] if header["format"] >= 3 else _task_in_format2(tensors)
        return cls(task, blocks, header["classes"], header["columns"], scaler, tensors, schema)


def under(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): t for name, t in tensors.items() if name.startswith(prefix)}


def _import_path(target: type) -> str:
    return f"{target.__module__}:{target.__qualname__}"


def _task_in_format2(tensors: dict[str, Tensor]) -> str:
    """Formats 1 and 2 did not name the task, but three of their four tasks stored tensors of their own."""
    tasks = {"detector": "anomaly", "classifier": "classification", "fill": "imputation"}
    prefixes = {name.partition(".")[0] for name in tensors}
    return next((task for prefix, task in tasks.items() if prefix in prefixes), "reconstruction")


def untrained_net(block: dict[str, Any]) -> Autoencoder:
    """A stack of one. Only a network with a bottleneck needs its method, and so Lightning, which is slow."""
    if "_method_" not in block:
        return build_autoencoder(Streams([0]), **block)
    from aebench.training.assemble import net_with_bottleneck

    return net_with_bottleneck(block)


def stored_net(block: dict[str, Any], state: dict[str, Tensor]) -> Autoencoder:
    """A stack of one. Its encoder applies the method's bottleneck, if there is one."""
    net = untrained_net(block)
    if "encoder.sparsity.k" in state:
        net.encoder.sparsity = TopK(torch.ones(1))
    net.to(next(iter(state.values())).dtype)
    held = net.state_dict()  # a method's own names for parts of the network are left out
    state = {name: t for name, t in state.items() if name in held or not name.startswith("encoder.method.")}
    try:
        net.load_state_dict(state)
    except RuntimeError as error:
        raise UserError(f"The code no longer fits the weights that it was trained with. {error}") from None
    return net


def load_weights(study: str | Path, record: Record) -> Weights:
    file = Study(study).weights_file(record.id)
    if record.status != "ok":
        raise UserError(f"Trial {record.id} ({record.method}, {record.status}) is not a trained network.")
    if not file.exists() and record.epochs is None:
        raise UserError(
            f"Trial {record.id} ({record.method}) is not a trained network, and has no weights. Of the "
            "baselines, only pca, interpolation and the knn detector keep them. If it is one of those, "
            "fit it again in another output_dir."
        )
    if not file.exists():
        raise UserError(f"Trial {record.id} kept no weights. Run its sweep again with weights=all.")
    return Weights.load(file)
