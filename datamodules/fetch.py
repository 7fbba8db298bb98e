"""Finding a data file on disk, and downloading it when it is not there."""

import gzip
import hashlib
import os
import sys
import tarfile
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote

import platformdirs
from filelock import FileLock

from aebench.errors import UserError
from aebench.files import replacing

Root = str | Path | None

TIMEOUT = 30  # seconds of silence from a server

# What the standard library raises on a truncated or corrupt archive.
DAMAGE = (EOFError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class Source:
    """One file of a data set."""

    path: str  # relative to the data root
    url: str
    checksum: str | None = None  # "md5:...", "sha1:..." or "sha256:..."; commas part those of equal copies
    others: tuple[str, ...] = ()  # files that users may have instead; the checksum is not theirs
    backups: tuple[str, ...] = ()  # addresses to try when `url` fails


class MissingFile(UserError):
    """A data file is not on disk and could not be downloaded."""


def cache_folder() -> Path:
    """Where derived arrays go, and downloads when there is no writable data root."""
    return Path(os.environ.get("AEBENCH_CACHE") or platformdirs.user_cache_dir("aebench")).expanduser()


def search_roots(root: Root) -> list[Path]:
    """The folders that may hold data files, in the order in which they are searched."""
    root = root or os.environ.get("AEBENCH_DATA")
    return [Path(root).expanduser(), cache_folder()] if root else [cache_folder()]


def find(source: Source, root: Root) -> Path | None:
    """The file on disk, plain or gzipped, if there is one."""
    names = [name + suffix for name in (source.path, *source.others) for suffix in ("", ".gz")]
    paths = (folder / name for folder in search_roots(root) for name in names)
    return next((path for path in paths if path.is_file()), None)


def obtain(source: Source, root: Root) -> Path:
    """The file on disk, downloaded first if need be."""
    if found := find(source, root):
        return found
    targets = [folder / source.path for folder in search_roots(root)]
    target = next((path for path in targets if _writable(path)), targets[0])
    try:
        if os.environ.get("AEBENCH_OFFLINE", "0").lower() not in ("", "0", "false"):
            raise OSError("AEBENCH_OFFLINE forbids downloads")
        target.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(target.with_name(f".{target.name}.lock")):
            # A job that held the lock before us may have fetched the file.
            return find(source, root) or _download(source, target)
    except OSError as error:
        raise MissingFile(
            f"{source.path} is not in {' or '.join(map(str, search_roots(root)))}, and could not be "
            f"fetched: {error}.\nDownload {source.url} and save it as {target}, "
            "or set data.root or AEBENCH_DATA to the folder that has it."
        ) from error


def fault(source: Source, path: Path, *, gzipped: bool = False) -> str | None:
    """What is wrong with the file at `path`, if anything. `gzipped`: it is a compressed copy."""
    try:
        with (gzip.open if gzipped else open)(path, "rb") as file:
            head = file.read(512).lstrip(b"\xef\xbb\xbf \t\r\n").lower()
            if not head:
                return "it is empty"
            if head.startswith((b"<!doctype", b"<html", b"<head", b"<body", b"<?xml", b"<!--")):
                return "it is a web page, not data"
            file.seek(0)
            algorithm, _, expected = (source.checksum or "sha256:").partition(":")
            # Without a checksum, reading to the end still tests a gzip stream.
            actual = hashlib.file_digest(file, algorithm).hexdigest()
            if expected:
                return (
                    None if actual in expected.split(",") else f"its {algorithm} is {actual}, not {expected}"
                )
            if source.path.endswith(".zip"):
                with zipfile.ZipFile(file) as archive:
                    return _zip_fault(archive)
    except DAMAGE as error:
        return f"it is cut short or damaged ({error})"
    return None


def fault_on_disk(source: Source, path: Path) -> str | None:
    """What is wrong with a file that `find` gave. One of `source.others` is left to its reader."""
    published = PurePosixPath(source.path).name
    if path.name not in (published, f"{published}.gz"):
        return None
    return fault(source, path, gzipped=path.name != published)


def _zip_fault(archive: zipfile.ZipFile) -> str | None:
    # aebench unpacks nothing, but it should not leave such an archive for the user to unpack.
    for name in archive.namelist():
        member = PurePosixPath(name.replace("\\", "/"))
        if member.is_absolute() or ".." in member.parts:
            return f"its member {name!r} points outside the archive's folder"
    if any(member.flag_bits & 1 for member in archive.infolist()):
        return "it is protected by a password"
    return f"its member {name!r} is damaged" if (name := archive.testzip() or "") else None


def _writable(path: Path) -> bool:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    return folder.is_dir() and os.access(folder, os.W_OK)


def _download(source: Source, target: Path) -> Path:
    """Fetch from upstream, or from a mirror, which is a data root served over HTTP."""
    import requests

    mirror = os.environ.get("AEBENCH_MIRROR", "").rstrip("/")
    if not mirror:
        return _first_to_answer(source, target)
    url = f"{mirror}/{quote(source.path)}"
    try:
        return _transfer(source, url, target, gzipped=False)
    except requests.HTTPError as plain_error:
        try:
            return _transfer(source, f"{url}.gz", target.with_name(f"{target.name}.gz"), gzipped=True)
        except requests.HTTPError:
            raise plain_error from None


def _first_to_answer(source: Source, target: Path) -> Path:
    errors = []
    for url in (source.url, *source.backups):
        try:
            return _transfer(source, url, target, gzipped=False)
        except OSError as error:
            errors.append(str(error))
    raise OSError("; ".join(errors))


def _transfer(source: Source, url: str, target: Path, *, gzipped: bool) -> Path:
    import pooch
    import requests

    print(f"Fetching {url}", file=sys.stderr)
    with replacing(target) as draft:
        try:
            pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT, chunk_size=1 << 16)(url, draft, None)
        except (requests.ConnectionError, requests.Timeout) as error:
            raise OSError(f"no connection to {url}, or no answer within {TIMEOUT} s") from error
        except requests.exceptions.ChunkedEncodingError as error:
            raise OSError(f"the download of {url} broke off") from error
        if problem := fault(source, draft, gzipped=gzipped):
            raise OSError(f"the answer from {url} was discarded because {problem}")
    return target
