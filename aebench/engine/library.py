"""The compiled kernels. setup.py runs this file too, so it imports nothing of torch or aebench at the top."""

import ctypes
import hashlib
import platform
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).with_name("kernels")
X86 = platform.machine().lower() in ("x86_64", "amd64")
# One build for each vector width, the widest first. On ARM the plain one is NEON.
BUILDS = {"avx512": ["-mavx512f", "-mavx512dq", "-mfma"], "avx2": ["-mavx2", "-mfma"]} if X86 else {}
BUILDS["plain"] = []
FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno"]


def file_stem(build: str) -> str:
    """The name holds a digest of the sources, so that a build of older ones is never loaded."""
    sources = b"".join(file.read_bytes() for file in sorted(FOLDER.glob("*.[ch]")))
    return f"{build}_{hashlib.sha256(sources).hexdigest()[:8]}"


def usable() -> dict[str, Path]:
    """The builds that exist and that this processor can run, the widest first."""
    import torch

    builds, widest = list(BUILDS), torch.backends.cpu.get_cpu_capability().lower()
    runnable = builds[builds.index(widest) :] if widest in builds else ["plain"]
    return {build: file for build in runnable for file in FOLDER.glob(f"{file_stem(build)}.*")}


class Kernels:
    def __init__(self, name: str, file: Path) -> None:
        library, pointer, size = ctypes.CDLL(str(file)), ctypes.c_void_p, ctypes.c_int64
        library.names.restype = ctypes.c_char_p
        self.name, self.replay = name, library.replay
        self.codes = {kernel: code for code, kernel in enumerate(library.names().decode().split())}
        self.replay.argtypes = [pointer, size, pointer, size, pointer, size, size, size, *[pointer] * 3]


@cache
def best() -> Kernels | None:
    """None if aebench was installed with no compiler."""
    return next((Kernels(name, file) for name, file in usable().items()), None)


def how_to_build() -> str:
    """What gets this system the kernels. They need GCC or Clang, so Microsoft's compiler cannot help."""
    if platform.system() == "Windows":
        return "on Windows, install aebench under WSL 2 to get them"
    compiler = "run `xcode-select --install`" if platform.system() == "Darwin" else "install gcc or clang"
    return f"{compiler}, and then install aebench again"
