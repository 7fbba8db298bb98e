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

FORMAT = 2


@dataclass
class Weights:
    blocks: list[dict[str, Any]]  # the arguments of `build_autoencoder` for each autoencoder
    classes: list[str]
    columns: list[str]
    scaler: Scaler
    tensors: dict[str, Tensor]  # each with a member axis of length one
    schema: Schema | None = None  # how its file was read; format 1 has none

    def under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): t for name, t in self.tensors.items() if name.startswith(prefix)}

    def members(self) -> list["Weights"]:
        """The trials of a pool, or else this one alone."""
        found: list[Weights] = []
        while tensors := self.under(f"member {len(found)}."):
            found.append(replace(self, blocks=self.blocks[len(found) :][:1], tensors=tensors))
        return found or [self]

    def save(self, path: Path) -> None:
        header = {"format": FORMAT, "blocks": self.blocks, "classes": self.classes, "columns": self.columns}
        header["schema"] = self.schema and self.schema.model_dump(mode="json")
        arrays: dict[str, Any] = {name: tensor.cpu().numpy() for name, tensor in self.tensors.items()}
        arrays |= {f"scaler.{name}": array for name, array in vars(self.scaler).items()}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez(file, header=json.dumps(header), **arrays)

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
        return cls(blocks, header["classes"], header["columns"], scaler, tensors, schema)


def stored_net(block: dict[str, Any], state: dict[str, Tensor]) -> Autoencoder:
    """A stack of one, without its method."""
    net = build_autoencoder(Streams([0]), **block)
    if "encoder.sparsity.k" in state:
        net.encoder.sparsity = TopK(torch.ones(1))
    net.to(next(iter(state.values())).dtype).load_state_dict(state)
    return net
