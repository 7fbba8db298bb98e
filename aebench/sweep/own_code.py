"""Where the code of a user's own method, network, data or metric is looked for."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aebench.process import on_path

GROUPS = ("model", "net", "data", "metric", "task")  # code may lie beside the file that names it


def code_paths(config_dirs: Iterable[Path]) -> list[str]:
    places = [
        place
        for folder in config_dirs
        for place in (folder, *(folder / group for group in GROUPS), folder / "..")
    ]
    return [os.path.abspath(place) for place in (*places, Path.cwd())]


@contextmanager
def importable(config_dir: Path | None) -> Iterator[None]:
    """While the block runs, a `_target_` is found wherever a sweep would find it."""
    with on_path(code_paths([config_dir] if config_dir else [])):
        yield
