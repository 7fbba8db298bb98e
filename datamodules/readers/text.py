"""Finding a file, reading its text, plain or gzipped, and pointing at a line of it."""

import gzip
import io
import os
import zipfile
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from aebench.datamodules import fetch
from aebench.errors import UserError

File = Path | zipfile.Path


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


def check_bytes(file: Path, limit: int) -> None:
    if (size := file.stat().st_size) > limit:
        raise UserError(
            f"{file} is {size / 1e6:,.0f} MB; the limit for this format is {limit / 1e6:,.0f} MB."
        )


def lines(file: File, charset: str = "utf-8-sig", errors: str = "replace") -> Iterator[str]:
    """Yield each line with its ending, which is always a newline."""
    count = 0
    try:
        with file.open("rb") as raw:
            stream = gzip.open(raw) if file.name.lower().endswith(".gz") else raw  # noqa: SIM115
            for line in io.TextIOWrapper(stream, encoding=charset, errors=errors):
                count += 1
                yield line
    except fetch.DAMAGE as error:
        raise at(file, count + 1, f"the file is cut or damaged ({error}). Get it again.") from None
    except OSError as error:
        raise UserError(f"Cannot read {file}: {error.strerror}.") from None


def at(file: File, line: int, problem: str) -> UserError:
    """The error for a fault on one line, counted from 1."""
    return UserError(f"{file}, line {line}: {problem}")
