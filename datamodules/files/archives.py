"""Reading the files in a folder, a zip or a tar as streams. Nothing is ever unpacked to disk."""

import glob
import gzip
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from aebench.datamodules.fetch import DAMAGE
from aebench.errors import UserError

Opener = Callable[[], IO[bytes]]


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Turn a failure to decode `path` into a message that names it."""
    try:
        yield
    except UserError:
        raise
    except (*DAMAGE, OSError, RuntimeError, ValueError) as error:
        raise UserError(
            f"Cannot read {path}: {error}. It may be cut short or damaged; replace it with a good copy."
        ) from error


def open_plain(path: Path) -> Any:
    """A binary stream of the file's content, whether or not it is gzipped."""
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb")


def files_in(path: Path) -> list[Path]:
    """The visible files under a folder, links included; or just `path`, if it is a file."""
    if not path.is_dir():
        return [path]
    found = (path / name for name in glob.glob("**", root_dir=path, recursive=True))
    return sorted(file for file in found if file.is_file())


def members(path: Path, inner: str | None = None) -> Iterator[tuple[PurePosixPath, Opener]]:
    """Each visible file's name, and a way to open it that holds until the next is asked for.

    A zip's member called `inner` is a tar, whose own members take its place.
    """
    for name, opener in _entries(path, inner):
        member = PurePosixPath(name)
        if not any(part.startswith(".") or part == "__MACOSX" for part in member.parts):
            yield member, opener


def _entries(path: Path, inner: str | None) -> Iterator[tuple[str, Opener]]:
    if path.is_dir():
        for file in files_in(path):
            yield file.relative_to(path).as_posix(), cast(Opener, partial(file.open, "rb"))
    elif path.name.lower().endswith((".zip", ".zip.gz")):
        with open_plain(path) as stream, zipfile.ZipFile(stream) as archive:
            for entry in archive.infolist():
                if PurePosixPath(entry.filename).name == inner:
                    yield from _tar_entries(archive.open(entry))
                elif not entry.is_dir():
                    yield entry.filename, partial(archive.open, entry)
    else:
        with path.open("rb") as stream:
            yield from _tar_entries(stream)


def _tar_entries(stream: IO[bytes]) -> Iterator[tuple[str, Any]]:
    with tarfile.open(fileobj=stream, mode="r:*") as archive:
        for entry in archive:
            if entry.isfile():
                yield entry.name, partial(archive.extractfile, entry)
