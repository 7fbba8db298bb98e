"""Image files sorted into a folder per class, and bringing images to one size."""

import re
import sys
from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import groups
from aebench.datamodules.files.archives import Opener, blaming, members
from aebench.errors import UserError

MAX_VALUES = 2**30  # 4 GiB as float32
MAX_FILE_BYTES = 500_000_000
LUMA = (0.299, 0.587, 0.114)
SUFFIXES = {".bmp", ".gif", ".jpeg", ".jpg", ".jfif", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
PARTS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "test": 2, "testing": 2}
TRAIN, VAL, TEST = range(3)


def check_size(count: int, channels: int, size: int) -> None:
    if count * channels * size**2 > MAX_VALUES:
        raise UserError(
            f"{count} images of {channels} x {size} x {size} are over the limit of 4 GiB. Lower data.size."
        )


def resized(image: Image.Image, size: int, grey: bool) -> np.ndarray:
    """(channel, size, size) bytes. The whole image is kept, so one that is not square is stretched."""
    image = image.convert("L" if grey else "RGB").resize((size, size), Image.Resampling.BILINEAR)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def decode(
    path: Path, size: int, grey: bool, *, inner: str | None = None, wanted: Callable[[str], bool] = bool
) -> tuple[list[PurePosixPath], np.ndarray, list[PurePosixPath]]:
    """The names of the `wanted` images in order, their pixels, and the names of the other files."""

    def files() -> Iterator[tuple[PurePosixPath, Opener]]:
        return ((name, opener) for name, opener in members(path, inner) if wanted(str(name)))

    with blaming(path):
        listed = [name for name, _ in files()]
        names = sorted({name for name in listed if name.suffix.lower() in SUFFIXES})
        if not names:
            raise UserError(f"{path} holds no images. These are read: {' '.join(sorted(SUFFIXES))}.")
        channels = 1 if grey else 3
        check_size(len(names), channels, size)
        pixels = np.empty((len(names), channels, size, size), np.uint8)
        rows = {name: row for row, name in enumerate(names)}
        for name, opener in tqdm(files(), f"Reading {path.name}", len(listed), leave=False, disable=None):
            if name in rows:
                with blaming(path / name), opener() as file:
                    image = _pixels(file, size, grey)
                pixels = pixels.astype(np.result_type(pixels, image), copy=False)
                pixels[rows[name]] = image
    return names, pixels, [name for name in listed if name not in rows]


def _pixels(file: IO[bytes], size: int, grey: bool) -> np.ndarray:
    """The image as a viewer shows it: upright, with white behind what is transparent.

    Values run from 0 to 255: as bytes or, where the file has more than 8 bits, as float32.
    """
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_FILE_BYTES:,} bytes, the limit for one image")
    try:
        image: Image.Image = Image.open(BytesIO(content))
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image") from None
    except Image.DecompressionBombError as error:
        raise ValueError(str(error)) from None
    low_bytes = _low_bytes(content)
    image = ImageOps.exif_transpose(image)
    if low_bytes is not None:
        values = (256.0 * np.asarray(image) + np.asarray(ImageOps.exif_transpose(low_bytes))) / 65535
        if image.mode == "RGBA":
            values = 1 - values[..., 3:] * (1 - values[..., :3])
        planes = [values @ LUMA] if grey else list(values.transpose(2, 0, 1))
    elif image.mode.startswith(("I", "F")):
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values run from {values.min()} to {values.max()}, not from 0 to {white}")
        planes = [values / white]
    else:
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        return resized(image, size, grey)
    images = (Image.fromarray((255 * plane).astype(np.float32)) for plane in planes)
    return np.stack([np.asarray(plane.resize((size, size), Image.Resampling.BILINEAR)) for plane in images])


def _low_bytes(content: bytes) -> Image.Image | None:
    """Of 16-bit colour, Pillow keeps the high bytes. Told the opposite byte order, it keeps the low ones."""
    image: Any = Image.open(BytesIO(content))
    tiles = []
    for tile in image.tile:
        mode, *rest = tile[3] if isinstance(tile[3], tuple) and tile[3] else [tile[3]]
        if not re.fullmatch("RGB[AX]?;16[BLN]", str(mode)):
            return None
        big = mode[-1] == "B" or (mode[-1] == "N" and sys.byteorder == "big")
        tiles.append(tile._replace(args=(mode[:-1] + "BL"[big], *rest)))
    image.tile = tiles
    return image if tiles else None


def assemble(
    name: str,
    pixels: np.ndarray,
    labels: list[str],
    parts: np.ndarray,
    notes: tuple[str, ...],
    classes: tuple[str, ...] = (),
) -> Dataset:
    """Rows in the order training, validation, test, from 0 to 255 (image, channel, height, width)."""
    order = np.argsort(parts, kind="stable")
    classes = classes or tuple(sorted(set(labels) - {""}))
    number = {label: index for index, label in enumerate(classes)}
    counts = np.bincount(parts, minlength=3).tolist()
    return Dataset(
        name=name,
        x=pixels[order].reshape(len(order), -1) / np.float32(255),
        y=np.array([number[labels[row]] for row in order], np.int64) if classes else None,
        kind="image",
        shape=pixels.shape[1:],
        classes=classes,
        test_start=counts[TRAIN] + counts[VAL] if counts[TEST] else None,
        val_size=counts[VAL] or None,
        notes=notes,
    )


def read_own(name: str, path: Path, test_path: Path | None, size: int, grey: bool, grouped: bool) -> Dataset:
    """A user's images: `<class>/`, or `train/<class>/` with `test/` and perhaps `val/`."""
    files, pixels, skipped = decode(path, size, grey)
    parts, labels = _layout(path, files)
    if test_path is not None:
        if (parts == TEST).any():
            raise UserError(
                f"{path} has a test folder of its own. Unset data.test_path, or name {path / 'train'}."
            )
        test_files, test_pixels, test_skipped = decode(test_path, size, grey)
        check_size(len(files) + len(test_files), pixels.shape[1], size)
        pixels, skipped = np.concatenate([pixels, test_pixels]), skipped + test_skipped
        parts = np.concatenate([parts, np.full(len(test_files), TEST)])
        labels += _layout(test_path, test_files)[1]
    elif not (parts == TEST).any():
        parts[parts == VAL] = TEST  # with only train/ and val/, the latter is what was held out

    trained = {label for label, part in zip(labels, parts, strict=True) if part == TRAIN}
    if unseen := sorted(set(labels) - trained):
        what = f"of the class '{unseen[0]}'" if unseen[0] else "outside a class folder"
        raise UserError(
            f"{name} has held-out images {what}, but no such training images. "
            "Use the same class folders in every part."
        )

    notes = [f"Images were resized to {size} x {size}."]
    if skipped:
        notes.append(f"Skipped {len(skipped)} files of other types, such as {skipped[0].name}.")
    if not grey and (pixels == pixels[:, :1]).all():
        pixels = pixels[:, :1]
        notes.append("Every image is grey, so one channel is kept.")
    if pixels.dtype != np.uint8 and pixels.max() < 64:
        notes.append(
            f"The brightest pixel is {pixels.max() / 255:.3f} of white; data.scaling=global enlarges them."
        )
    return groups.together(assemble(name, pixels, labels, parts, tuple(notes)), repeats=grouped)


def _layout(path: Path, files: list[PurePosixPath]) -> tuple[np.ndarray, list[str]]:
    """Each file's part and class, from the folders that it is in. The class is '' when there are none."""
    folders = [file.parent.parts for file in files]
    # A folder that holds everything, as in most archives, is not a class; unless it holds the images itself.
    while all(len(folder) > 1 and folder[0] == folders[0][0] for folder in folders):
        folders = [folder[1:] for folder in folders]
    parts = np.full(len(files), TRAIN)
    tops = [folder[0].lower() if folder else "" for folder in folders]
    named = {PARTS[top] for top in tops if top in PARTS}
    # A lone `train` among other folders is a class, as in a set of vehicles.
    if TRAIN in named and (len(named) > 1 or len(set(tops)) == 1):
        if stray := next((file for file, top in zip(files, tops, strict=True) if top not in PARTS), None):
            raise UserError(
                f"{path} is split into train, val or test folders, but {stray} is in none. Move it."
            )
        parts, folders = np.array([PARTS[top] for top in tops]), [folder[1:] for folder in folders]
    if any(folders) and not all(folders):
        raise UserError(
            f"{path / files[folders.index(())]} is in no class folder, unlike other images. Move it."
        )
    return parts, [folder[0] if folder else "" for folder in folders]
