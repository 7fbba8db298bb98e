"""Reading a text file, plain or gzipped, and pointing at a line of it."""

import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

from aebench.errors import UserError

File = Path | zipfile.Path


def suffix(file: File) -> str:
    """The format's extension in lower case, looking past `.gz`."""
    return Path(file.name.lower().removesuffix(".gz")).suffix


def lines(file: File, charset: str = "utf-8-sig", errors: str = "replace") -> Iterator[str]:
    """Yield each line with its ending, which is always a newline."""
    count = 0
    try:
        with file.open("rb") as raw:
            stream = gzip.open(raw) if file.name.lower().endswith(".gz") else raw  # noqa: SIM115
            for line in io.TextIOWrapper(stream, encoding=charset, errors=errors):
                count += 1
                yield line
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile) as error:
        raise at(file, count + 1, f"the file is cut or damaged ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def at(file: File, line: int, problem: str) -> UserError:
    """The error for a fault on one line, counted from 1."""
    return UserError(f"{file}, line {line}: {problem}")
