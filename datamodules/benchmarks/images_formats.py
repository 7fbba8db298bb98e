"""The binary formats of CIFAR-10 and smallNORB."""

import math
import pickle
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from aebench.datamodules import fetch
from aebench.datamodules.files.archives import blaming, members, open_plain
from aebench.errors import UserError

CIFAR_BATCHES = (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch")
CIFAR_SHAPE = (3, 32, 32)
CIFAR_PICKLES = "cifar-10-python.tar.gz"  # what torchvision and Keras download
CIFAR_PICKLES_MD5 = "c58f30108f718f92721af3b95e74349a"
NORB_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}

ImageBatch = tuple[np.ndarray, np.ndarray]  # images and labels


def cifar_batches(path: Path) -> list[ImageBatch]:
    """The five training batches and the test batch, from either of the published archives."""
    pickled = path.name == CIFAR_PICKLES
    # A pickle can run code, so only the very file that was published is opened.
    if pickled and (problem := fetch.fault(fetch.Source(path.name, "", f"md5:{CIFAR_PICKLES_MD5}"), path)):
        raise UserError(
            f"{path} holds pickles and is not the published file ({problem}), so it is not opened."
        )
    batches = {}
    with blaming(path):
        for name, opener in members(path):
            if name.stem in CIFAR_BATCHES:
                with opener() as file:
                    batches[name.stem] = _unpickle(file) if pickled else _records(file)
    if missing := [name for name in CIFAR_BATCHES if name not in batches]:
        raise UserError(f"{path} has no {missing[0]}. Replace it with a complete copy.")
    return [batches[name] for name in CIFAR_BATCHES]


def _records(file: IO[bytes]) -> ImageBatch:
    records = np.frombuffer(file.read(), np.uint8).reshape(-1, 1 + math.prod(CIFAR_SHAPE))
    return records[:, 1:].reshape(-1, *CIFAR_SHAPE), records[:, 0]


def _unpickle(file: IO[bytes]) -> ImageBatch:
    batch = pickle.loads(file.read(), encoding="latin1")
    return batch["data"].reshape(-1, *CIFAR_SHAPE), np.array(batch["labels"])


def norb_rows(path: Path) -> Iterator[np.ndarray]:
    """The rows of a smallNORB matrix one by one, since all the images at full size take 900 MB."""
    with blaming(path), open_plain(path) as file:
        magic, rank = struct.unpack("<2i", _exactly(file, 8))
        if magic not in NORB_TYPES or not 1 <= rank <= 4:
            raise ValueError("it is not a smallNORB matrix")
        written = max(rank, 3)  # the header has three sizes even for a vector
        count, *shape = struct.unpack(f"<{written}i", _exactly(file, 4 * written))[:rank]
        dtype = np.dtype(NORB_TYPES[magic])
        for _ in range(count):
            yield np.frombuffer(_exactly(file, math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def _exactly(file: IO[bytes], count: int) -> bytes:
    if len(content := file.read(count)) < count:
        raise EOFError("it ends early")
    return content
