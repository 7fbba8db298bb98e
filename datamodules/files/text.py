"""Finding a file, reading its text, plain or gzipped, and pointing at a line of it."""

import gzip
import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from aebench.datamodules import fetch
from aebench.errors import UserError

File = Path | zipfile.Path

MAX_BYTES = 1_000_000_000
MAX_CELLS = 100_000_000
MAX_LINE = 50_000_000


def suffix(file: File) -> str:
    """The format's extension in lower case, looking past `.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def stem(file: Path) -> str:
    """The name without its extensions."""
    return Path(file.stem if file.suffix.lower() == ".gz" else file.name).stem


def locate(place: object) -> Path:
    """The user's file or folder."""
    if not isinstance(place, str | int | Path):
        raise UserError(f"data.path and data.test_path each take one path, not {place}.")
    path = Path(str(place)).expanduser()
    if not os.path.exists(path):
        near = get_close_matches(
            path.name, os.listdir(path.parent) if os.path.isdir(path.parent) else [], n=1
        )
        raise UserError(f"{path.absolute()} does not exist." + "".join(f" Did you mean {n}?" for n in near))
    return path


def check_size(file: File, count: int, limit: int = MAX_CELLS, what: str = "cells") -> None:
    if count > limit:
        raise UserError(f"{file} has more than {limit:,} {what}, which is the limit. Use a part of it.")


def check_bytes(file: Path) -> None:
    """Count what the file unpacks to, and keep none of it."""
    check_size(file, file.stat().st_size, MAX_BYTES, "bytes")
    with opened(file) as stream:
        if isinstance(stream, gzip.GzipFile):
            size = stream.seek(MAX_BYTES + 1)
        elif zipfile.is_zipfile(stream):
            size = sum(member.file_size for member in zipfile.ZipFile(stream).infolist())
        else:
            return
    check_size(file, size, MAX_BYTES, "bytes when unpacked")


@contextmanager
def opened(file: File) -> Iterator[Any]:
    """The bytes of a plain or gzipped file."""
    try:
        with file.open("rb") as raw:
            yield gzip.open(raw) if file.name.lower().endswith(".gz") else raw  # noqa: SIM115
    except fetch.DAMAGE as error:
        raise UserError(f"{file}: the file is cut or damaged ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def lines(file: File, charset: str = "utf-8-sig", errors: str = "replace") -> Iterator[str]:
    """Yield each line with its ending, which is always a newline."""
    with opened(file) as stream:
        decoded, count = io.TextIOWrapper(stream, encoding=charset, errors=errors), 1
        try:
            while line := decoded.readline(MAX_LINE + 1):
                check_size(file, len(line), MAX_LINE, "characters in a line")
                count += 1
                yield line
        except fetch.DAMAGE as error:
            raise at(file, count, f"the file is cut or damaged ({error}). Get it again.") from None


def at(file: File, line: int, problem: str) -> UserError:
    """The error for a fault on one line, counted from 1."""
    return UserError(f"{file}, line {line}: {problem}")
