"""MNIST, its single digits, and the five variations of Larochelle et al. (2007)."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from aebench.datamodules import fetch
from aebench.datamodules.benchmarks import drawing, larochelle
from aebench.datamodules.benchmarks.imagecache import cached
from aebench.datamodules.benchmarks.larochelle import DIGITS, SHAPE, SIDE, Benchmark
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files.archives import blaming, open_plain
from aebench.errors import UserError, one_of

IDX_FILES = {
    "train-images-idx3-ubyte": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte": "ec29112dd5afa0611ce80d1b7f02629c",
}
BENCHMARKS = {
    "basic": Benchmark(
        "mnist.zip", "14ac2e9135705499b80bf7efac981377940150c8", "mnist_train.amat", "mnist_test.amat"
    ),
    "rot": Benchmark(
        "mnist_rotation_new.zip",
        "e67f72fa42029f62fd8eb92b0638c1b9761c9a63",
        "mnist_all_rotation_normalized_float_train_valid.amat",
        "mnist_all_rotation_normalized_float_test.amat",
    ),
    "bg-rand": Benchmark(
        "mnist_background_random.zip",
        "75e11ec966459c1162979e78ab4e21f9ab7fb5cd",
        "mnist_background_random_train.amat",
        "mnist_background_random_test.amat",
        transposed=True,
    ),
    "bg-img": Benchmark(
        "mnist_background_images.zip",
        "fb6fce9ed6372e0068ff7cb3e7b9e78dbda7ceae",
        "mnist_background_images_train.amat",
        "mnist_background_images_test.amat",
        transposed=True,
    ),
    "bg-img-rot": Benchmark(
        "mnist_rotation_back_image_new.zip",
        "902bb7e96136dd76e9f2924d7fdb9eb832f7bc33",
        "mnist_all_background_images_rotation_normalized_train_valid.amat",
        "mnist_all_background_images_rotation_normalized_test.amat",
    ),
}


def names() -> list[str]:
    return ["full", *BENCHMARKS]


def sources(name: str) -> list[fetch.Source]:
    if one_of("MNIST data set", name, names()) != "full":
        return [BENCHMARKS[name].source]
    return [
        fetch.Source(
            f"mnist/{file}.gz",
            f"https://ossci-datasets.s3.amazonaws.com/mnist/{file}.gz",
            f"md5:{md5}",
            others=(f"mnist/{file}", f"MNIST/raw/{file}"),  # unpacked, and where torchvision keeps it
        )
        for file, md5 in IDX_FILES.items()
    ]


def read(
    *,
    name: str,
    root: fetch.Root,
    generated: bool = False,
    digit: int | None = None,
    test_size: int | None = None,
) -> Dataset:
    one_of("MNIST data set", name, names())
    larochelle.check_options(generated, test_size)
    if digit is not None and str(digit) not in DIGITS:
        raise UserError(f"data.digit must be one of 0 to 9, or null for all ten; not {digit!r}.")
    # A digit's first test rows may lie anywhere in the test part.
    rows_needed = test_size if digit is None else None
    if name == "full":  # there is nothing to regenerate, so a sweep may mix it with regenerated sets
        dataset = _full(root)
    elif generated:
        dataset = _regenerated(name, _full(root), rows_needed)
    else:
        dataset = larochelle.original(f"mnist/{name}", BENCHMARKS[name], root, rows_needed)
    if digit is not None:
        dataset = _one_digit(dataset, int(digit))
    return _first_test_rows(dataset, test_size)


def _full(root: fetch.Root) -> Dataset:
    paths = [fetch.obtain(source, root).resolve() for source in sources("full")]

    def build() -> Dataset:
        train_x, train_y, test_x, test_y = map(_read_idx, paths)
        for x, y, path in ((train_x, train_y, paths[0]), (test_x, test_y, paths[2])):
            if y.ndim != 1 or x.shape != (len(y), SIDE, SIDE) or y.max() >= len(DIGITS):
                raise UserError(
                    f"{path} and its labels are not MNIST: their shapes are {x.shape}, {y.shape}."
                )
        return Dataset(
            name="mnist/full",
            x=np.concatenate([train_x, test_x]).reshape(-1, SIDE * SIDE) / np.float32(255),
            y=np.concatenate([train_y, test_y]).astype(np.int64),
            kind="image",
            shape=SHAPE,
            classes=DIGITS,
            test_start=len(train_y),
            val_size=len(train_y) // 6 or None,  # the usual last 10000 of 60000
        )

    return cached(("mnist/full", *map(str, paths)), paths, build)


def _read_idx(path: Path) -> np.ndarray:
    from torchvision.datasets.mnist import read_sn3_pascalvincent_tensor

    with tempfile.TemporaryDirectory() as folder, blaming(path), open_plain(path) as packed:
        content = packed.read()
        if not content.startswith(b"\0\0\x08\x01") and not content.startswith(b"\0\0\x08\x03"):
            raise ValueError("it is not an IDX file of bytes")
        plain = Path(folder, "idx")  # torchvision reads only unpacked files, and the root may be read-only
        plain.write_bytes(content)
        return read_sn3_pascalvincent_tensor(str(plain), strict=False).numpy()


def _regenerated(name: str, full: Dataset, test_size: int | None) -> Dataset:
    benchmark = BENCHMARKS[name]
    needed = benchmark.train_rows + min(test_size or larochelle.TEST_ROWS, larochelle.TEST_ROWS)
    if len(full.x) < needed:
        raise UserError(
            f"mnist/{name}-generated needs {needed} digits; these MNIST files hold {len(full.x)}."
        )
    # One shuffle for all five, so that they differ only in what is done to the digits.
    order = np.random.RandomState(2007).permutation(len(full.x))

    def rule(random: np.random.RandomState, rows: slice) -> drawing.Labelled:
        assert full.y is not None
        images = full.x[order[rows]].reshape(-1, SIDE, SIDE)
        if name.endswith("rot"):
            images = drawing.rotate(images, random.uniform(0, 2 * np.pi, len(images)))
        if name.startswith("bg-img"):
            images = np.maximum(images, drawing.patches(random, len(images)))
        if name == "bg-rand":
            images = np.maximum(images, random.uniform(size=images.shape))
        return images, full.y[order[rows]]

    return larochelle.regenerated(f"mnist/{name}", benchmark, rule, test_size, basis=full.digest)


def _one_digit(dataset: Dataset, digit: int) -> Dataset:
    """The digit's rows, each in the part that it was in. With one class there is nothing to label."""
    assert dataset.test_start is not None
    keep = np.asarray(dataset.y == digit)
    train = keep[: dataset.test_start]
    return replace(
        dataset,
        name=f"{dataset.name}-digit{digit}",
        x=dataset.x[keep],
        y=None,
        classes=(),
        test_start=int(train.sum()),
        val_size=int(train[len(train) - (dataset.val_size or 0) :].sum()) or None,
        digest="",
    )


def _first_test_rows(dataset: Dataset, count: int | None) -> Dataset:
    assert dataset.test_start is not None
    total = len(dataset.x) - dataset.test_start
    if count is None or count >= total:
        return dataset
    end = dataset.test_start + count
    y = None if dataset.y is None else dataset.y[:end]
    return replace(
        dataset, x=dataset.x[:end], y=y, notes=dataset.notes + larochelle.cut_note(count, total), digest=""
    )
