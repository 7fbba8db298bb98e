"""The 34 labelled logs of the Skoltech Anomaly Benchmark (Katser and Kozitsin, 2020)."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import yaml

from aebench.datamodules import fetch
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import file
from aebench.errors import one_of

UPSTREAM = "https://github.com/waico/SKAB/raw/b2c0d46c2971dcbfe71e26087b6d231998bb91c2/data"


def read(
    *,
    name: str,
    root: str | None = None,
    window: int | str = 10,
    stride: int = 1,
    pause: float | None = None,
    train_rows: int = 400,
) -> Dataset:
    """Read as a user's own log is."""
    dataset = file.read(
        path=str(fetch.obtain(sources(name)[0], root)),
        decimal="point",
        time="datetime",
        label="anomaly",
        drop=["changepoint"],
        window=window,
        stride=stride,
        pause=pause,
        train_rows=train_rows,
    )
    return replace(dataset, name=f"skab/{name}")


def names() -> list[str]:
    return list(_checksums())


def sources(name: str) -> list[fetch.Source]:
    checksum = _checksums()[one_of("SKAB run", name, names())]
    return [fetch.Source(f"skab/{name}.csv", f"{UPSTREAM}/{name}.csv", f"sha256:{checksum}")]


@cache
def _checksums() -> dict[str, str]:
    return yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text(encoding="utf-8"))
