"""Image files sorted into a folder per class, and bringing images to one size."""

from collections.abc import Callable, Iterator
from io import BytesIO
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageOps
from tqdm import tqdm

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.readers.archives import Opener, blaming, members
from aebench.errors import UserError

MAX_VALUES = 2**30  # 4 GiB as float32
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
                    pixels[rows[name]] = resized(_open(file), size, grey)
    return names, pixels, [name for name in listed if name not in rows]


def _open(file: IO[bytes]) -> Image.Image:
    """The image as a viewer shows it: upright, in 8 bits, with white behind what is transparent."""
    try:
        image = ImageOps.exif_transpose(Image.open(BytesIO(file.read())))
    except Image.UnidentifiedImageError:
        raise ValueError("it is not an image") from None
    except Image.DecompressionBombError as error:
        raise ValueError(str(error)) from None
    if image.mode.startswith(("I", "F")):  # Pillow would clip these at 255 instead of scaling them
        values, white = np.asarray(image), 1 if image.mode == "F" else 65535
        if not 0 <= values.min() <= values.max() <= white:
            raise ValueError(f"its values run from {values.min()} to {values.max()}, not from 0 to {white}")
        return Image.fromarray(np.round(values * (255 / white)).astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def assemble(
    name: str,
    pixels: np.ndarray,
    labels: list[str],
    parts: np.ndarray,
    notes: tuple[str, ...],
    classes: tuple[str, ...] = (),
) -> Dataset:
    """Rows in the order training, validation, test, from bytes (image, channel, height, width)."""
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


def read_own(name: str, path: Path, test_path: Path | None, size: int, grey: bool) -> Dataset:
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
    return assemble(name, pixels, labels, parts, tuple(notes))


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
