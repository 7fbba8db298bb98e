"""Two years of hourly loads and oil temperature from two electricity transformers (Zhou et al., 2021)."""

from dataclasses import replace

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import file
from aebench.errors import one_of

UPSTREAM = "https://github.com/zhouhaoyi/ETDataset/raw/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small"
CHECKSUMS = {
    "ETTh1": "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066",
    "ETTh2": "a3dc2c597b9218c7ce1cd55eb77b283fd459a1d09d753063f944967dd6b9218b",
}


def read(
    *, name: str, root: str | None = None, window: int = 48, stride: int = 1, train_rows: int = 13920
) -> Dataset:
    """Read as a user's own log is. The defaults are TSI-Bench's (Du et al., 2024)."""
    path = str(fetch.obtain(sources(name)[0], root))
    dataset = file.read(
        path=path, header=True, time="date", window=window, stride=stride, train_rows=train_rows
    )
    return replace(dataset, name=f"ett/{name}")


def names() -> list[str]:
    return list(CHECKSUMS)


def sources(name: str) -> list[fetch.Source]:
    checksum = CHECKSUMS[one_of("ETT log", name, names())]
    return [fetch.Source(f"logs/{name}.csv", f"{UPSTREAM}/{name}.csv", f"sha256:{checksum}")]
