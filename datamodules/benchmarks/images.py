"""CIFAR-10, smallNORB, COIL-100, Caltech-101, and a user's own images."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from aebench.datamodules import fetch
from aebench.datamodules.benchmarks.imagecache import cached
from aebench.datamodules.benchmarks.images_formats import CIFAR_PICKLES, cifar_batches, norb_rows
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.archives import files_in
from aebench.datamodules.files.images_folder import (
    TEST,
    TRAIN,
    assemble,
    check_size,
    decode,
    read_own,
    resized,
)
from aebench.errors import UserError, one_of

CIFAR_CLASSES = ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck")
NORB_CLASSES = ("animal", "human", "plane", "truck", "car")
NORB_FILES = {
    "smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat": "66054832f9accfe74a0f4c36a75bc0a2",
    "smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat": "23c8b86101fbf0904a000b43d3ed2fd9",
    "smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat": "e4ad715691ed5a3a5f138751a4ceb071",
    "smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat": "5aa791cd7e6016cf957ce9bdb93b8603",
}
COIL_VIEW = re.compile(r"obj(\d+)__(\d+)\.png$")
CALTECH_TAR = "101_ObjectCategories.tar.gz"
CALTECH_TRAIN = 30  # images a class

SOURCES = {
    "cifar10": [
        fetch.Source(
            "cifar10/cifar-10-binary.tar.gz",
            "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
            "md5:c32a1d4ab5d03f1284b67883e8d87530",
            others=("cifar-10-binary.tar.gz", f"cifar10/{CIFAR_PICKLES}", CIFAR_PICKLES),
        )
    ],
    "norb": [
        fetch.Source(
            f"norb/{file}.gz",
            f"https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/{file}.gz",
            f"md5:{md5}",
            others=(f"norb/{file}",),
        )
        for file, md5 in NORB_FILES.items()
    ],
    "coil100": [
        fetch.Source(
            "coil100/coil-100.zip",
            "https://www.cs.columbia.edu/CAVE/databases/SLAM_coil-20_coil-100/coil-100/coil-100.zip",
            "sha256:fcb4b8b01c0778f416d8d7a09f45082c4f7075cc74743dcddd5c44307bd4afe7",
            backups=(
                "https://cave.cs.columbia.edu/old/databases/SLAM_coil-20_coil-100/coil-100/coil-100.zip",
            ),
        )
    ],
    "caltech101": [
        fetch.Source(
            "caltech101/caltech-101.zip",
            "https://data.caltech.edu/records/mzrjq-6wc02/files/caltech-101.zip",
            "md5:3138e1922a9193bfa496528edbbc45d0",
            others=(f"caltech101/{CALTECH_TAR}",),
        )
    ],
}
SAMPLES = {
    "coil100": "coil100/coil-100-sample.zip",
    "caltech101": "caltech101/101_ObjectCategories-sample.tar.gz",
}
PUBLISHED_ROWS = {"cifar10": 60000, "norb": 48600, "coil100": 7200, "caltech101": 8677}


def names() -> list[str]:
    return [*SOURCES, "cifar10-grey"]


def sources(name: str) -> list[fetch.Source]:
    return SOURCES[one_of("image set", name, names()).removesuffix("-grey")]


def read(
    *,
    name: str,
    root: fetch.Root,
    path: str | Path | None = None,
    test_path: str | Path | None = None,
    size: int = 32,
    grey: bool = False,
    grouped: bool = True,
) -> Dataset:
    if type(size) is not int or size < 1:
        raise UserError(f"data.size must be one number of pixels, such as 32; not {size!r}.")
    if not isinstance(grey, bool):
        raise UserError(f"data.grey must be true or false, not {grey!r}.")
    if path is not None:
        return _own(
            _located("path", path),
            None if test_path is None else _located("test_path", test_path),
            size,
            grey,
            grouped,
        )
    if test_path is not None:
        raise UserError("data.test_path needs data.path, the folder of training images.")

    needed, base = sources(name), name.removesuffix("-grey")
    grey = (grey or name != base) and base != "norb"  # which is grey as it is
    sample = None
    if base in SAMPLES and not fetch.find(needed[0], root):
        sample = fetch.find(fetch.Source(SAMPLES[base], ""), root)
    paths = [sample] if sample else [fetch.obtain(source, root) for source in needed]
    title = f"images/{base}{'-sample' if sample else ''}{'-grey' if grey else ''}"

    def build() -> Dataset:
        dataset = BUILDERS[base](title, paths, size, grey)
        if sample or len(dataset.x) != PUBLISHED_ROWS[base]:
            note = f"This is not the whole of {base}, which has {PUBLISHED_ROWS[base]} images."
            advice = f" `aebench-data fetch images/{base}` gets it." if sample else ""
            dataset = replace(dataset, notes=(note + advice, *dataset.notes))
        return dataset

    files = [file.resolve() for file in paths]
    return cached((title, size, *map(str, files)), files, build)


def _located(key: str, value: str | Path) -> Path:
    path = Path(str(value)).expanduser().resolve()
    if not path.exists():
        raise UserError(f"data.{key}: there is no {path}.")
    if path.is_file() and not path.name.lower().endswith((".zip", ".tar", ".gz", ".tgz", ".bz2", ".xz")):
        raise UserError(f"data.{key} must be a folder, zip or tar of images, which {path} is not.")
    return path


def _own(path: Path, test_path: Path | None, size: int, grey: bool, grouped: bool) -> Dataset:
    if test_path is not None and (test_path.is_relative_to(path) or path.is_relative_to(test_path)):
        raise UserError("data.path and data.test_path overlap, so test images would be trained on.")
    folder = path.parent if path.name.lower() == "train" else path
    stem = folder.name if folder.is_dir() else folder.stem.removesuffix(".tar")
    # A user's folder never takes the name of a published set.
    title = f"images/{stem}{'-own' if stem.startswith(tuple(SOURCES)) else ''}{'-grey' if grey else ''}"
    files = files_in(path) + (files_in(test_path) if test_path else [])
    key = (title, size, grey, grouped, str(path), str(test_path))
    return cached(key, files, lambda: read_own(title, path, test_path, size, grey, grouped))


def _cifar10(title: str, paths: list[Path], size: int, grey: bool) -> Dataset:
    batches = cifar_batches(paths[0])
    pixels, y = map(np.concatenate, zip(*batches, strict=True))
    check_size(len(y), 1 if grey else 3, size)
    if grey or size != pixels.shape[-1]:
        pixels = np.stack(
            [resized(Image.fromarray(image.transpose(1, 2, 0)), size, grey) for image in pixels]
        )
    parts = np.where(np.arange(len(y)) < len(y) - len(batches[-1][1]), TRAIN, TEST)
    return assemble(
        title, pixels, _named(y, CIFAR_CLASSES, paths[0]), parts, _resize_note(size, 32), CIFAR_CLASSES
    )


def _norb(title: str, paths: list[Path], size: int, grey: bool) -> Dataset:
    """The two cameras are the two channels."""
    labels = [_named(np.array(list(norb_rows(path))), NORB_CLASSES, path) for path in paths[1::2]]
    counts = [len(part) for part in labels]
    check_size(sum(counts), 2, size)
    pairs = []
    for path, count in zip(paths[::2], counts, strict=True):
        part = [[resized(Image.fromarray(view), size, True)[0] for view in pair] for pair in norb_rows(path)]
        if len(part) != count:
            raise UserError(f"{path} holds {len(part)} images, but its label file has {count} labels.")
        pairs += part
    parts = np.repeat([TRAIN, TEST], counts)
    return assemble(
        title, np.array(pairs), labels[0] + labels[1], parts, _resize_note(size, 96), NORB_CLASSES
    )


def _coil100(title: str, paths: list[Path], size: int, grey: bool) -> Dataset:
    files, pixels, _ = decode(paths[0], size, grey, wanted=lambda name: bool(COIL_VIEW.search(name)))
    objects, angles = np.array([COIL_VIEW.findall(file.name)[0] for file in files], dtype=int).T
    notes = (*_resize_note(size, 128), "Views at multiples of 10 degrees train; those between them test.")
    labels = [f"obj{number:03}" for number in objects]
    return assemble(title, pixels, labels, np.where(angles % 10 == 0, TRAIN, TEST), notes)


def _caltech101(title: str, paths: list[Path], size: int, grey: bool) -> Dataset:
    files, pixels, _ = decode(
        paths[0], size, grey, inner=CALTECH_TAR, wanted=lambda name: "BACKGROUND_Google" not in name
    )
    labels = [file.parent.name for file in files]
    # Drawn, so that the order of the files cannot bias the split; the same draw for every seed.
    parts = np.full(len(files), TEST)
    seen: Counter[str] = Counter()
    for row in np.random.RandomState(101).permutation(len(files)):
        seen[labels[row]] += 1
        parts[row] = TRAIN if seen[labels[row]] <= CALTECH_TRAIN else TEST
    notes = (*_resize_note(size, None), f"A fixed {CALTECH_TRAIN} images of each class train; the rest test.")
    return assemble(title, pixels, labels, parts, notes)


def _named(labels: np.ndarray, classes: tuple[str, ...], path: Path) -> list[str]:
    if labels.ndim != 1 or not np.isin(labels, range(len(classes))).all():
        raise UserError(f"{path} should have one label an image, from 0 to {len(classes) - 1}.")
    return [classes[label] for label in labels]


def _resize_note(size: int, original: int | None) -> tuple[str, ...]:
    return () if size == original else (f"Images were resized to {size} x {size}.",)


BUILDERS = {"cifar10": _cifar10, "norb": _norb, "coil100": _coil100, "caltech101": _caltech101}
