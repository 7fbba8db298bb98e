"""One trial's weights on disk: plain arrays in an .npz file, with no pickle."""

import json
from dataclasses import dataclass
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
