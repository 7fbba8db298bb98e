"""The process that we run in may be a user's script or notebook, which must find it as it was left."""

import ctypes
import gc
import io
import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
GC_THRESHOLD = 50_000  # new objects

_claimed_by: int | None = None


def claim_process() -> None:
    """Declare that this process is a command or worker of ours, which permits what cannot be undone."""
    global _claimed_by
    _claimed_by = os.getpid()
    gc.set_threshold(GC_THRESHOLD)  # by default, collections take a fifth of the time to import Lightning
    print_any_letter()
    if platform.libc_ver()[0] == "glibc":
        # By default each step's gradients go back to the kernel, and the next step faults them in again.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 << 20)
        mallopt(M_TRIM_THRESHOLD, 512 << 20)


def print_any_letter() -> None:
    """For a command. On Windows, output to a pipe or file is in an encoding that lacks letters such as λ."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def is_claimed() -> bool:
    return _claimed_by == os.getpid()


def freeze_heap() -> None:
    """Spare the collector a walk over all that exists by now. A user's garbage would never be freed."""
    if is_claimed():
        gc.freeze()


def shared(scope: Callable[[], Iterator[None]]) -> Callable[[], AbstractContextManager[None]]:
    """Like `contextmanager`, for process-wide state: the first thread in enters, and the last out exits."""
    lock, entered, users = threading.Lock(), ExitStack(), 0

    @contextmanager
    def share() -> Iterator[None]:
        nonlocal users
        with lock:
            if not users:
                entered.enter_context(contextmanager(scope)())
            users += 1
        try:
            yield
        finally:
            with lock:
                users -= 1
                if not users:
                    entered.close()

    return share


@contextmanager
def on_path(folders: Sequence[str]) -> Iterator[None]:
    """Modules in the folders can be imported. A block removes only what it added, so blocks may overlap."""
    sys.path.extend(folders)
    try:
        yield
    finally:
        for folder in folders:
            if places := [place for place, entry in enumerate(sys.path) if entry == folder]:
                del sys.path[places[-1]]
