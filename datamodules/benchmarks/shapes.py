"""Rectangles and convex sets (Larochelle et al., 2007)."""

from aebench.datamodules.benchmarks import drawing, larochelle
from aebench.datamodules.benchmarks.larochelle import BLOCK, Benchmark
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.fetch import Root, Source
from aebench.errors import one_of

# Only in `rect` has the meaning of the labels been checked against the original file.
BENCHMARKS = {
    "rect": Benchmark(
        "rectangles.zip",
        "b8d456b1f83bea5efebe76a47a9535adc4b72586",
        "rectangles_train.amat",
        "rectangles_test.amat",
        classes=("wide", "tall"),
        train_rows=1200,
        val_rows=200,
    ),
    "rect-img": Benchmark(
        "rectangles_images.zip",
        "2700ba92129ae195e93070d8b27f830323573a57",
        "rectangles_im_train.amat",
        "rectangles_im_test.amat",
        classes=("0", "1"),
    ),
    "convex": Benchmark(
        "convex.zip",
        "61eab3c60e0e1caeaa0b82abf827f1809cfd2ef9",
        "convex_train.amat",
        "convex_test.amat",
        classes=("0", "1"),
        train_rows=8000,
    ),
}
RULES = {"rect": drawing.outlines, "rect-img": drawing.textured_rectangles, "convex": drawing.convex_or_not}


def names() -> list[str]:
    return list(BENCHMARKS)


def sources(name: str) -> list[Source]:
    return [BENCHMARKS[one_of("shapes data set", name, names())].source]


def read(*, name: str, root: Root, generated: bool = False, test_size: int | None = None) -> Dataset:
    benchmark = BENCHMARKS[one_of("shapes data set", name, names())]
    larochelle.check_options(generated, test_size)
    if generated:
        return larochelle.regenerated(
            f"shapes/{name}", benchmark, lambda random, _: RULES[name](random, BLOCK), test_size
        )
    return larochelle.original(f"shapes/{name}", benchmark, root, test_size)
