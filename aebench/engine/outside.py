"""Notices when running code reaches outside the process: for a file, another process or the network."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

EVENTS = ("open", "os.", "shutil.", "subprocess.", "socket.")  # of Python's audit hooks
LOOKS = ("os.listdir", "os.scandir", "os.walk")
PYTHONS_OWN = (
    "importlib",
    "_frozen_importlib",
    "linecache",
)  # a late import, or the source line of a warning

Listener = Callable[[bool], None]  # is told whether the code is about to change something, or only to read
_LISTENER: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def contact_reported_to(listener: Listener) -> Iterator[None]:
    """If the listener raises, the contact does not take place."""
    _install()
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)


@cache
def _install() -> None:
    sys.addaudithook(_audit)  # it cannot be removed, and does nothing without a listener


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if (listener := _LISTENER.get()) and event.startswith(EVENTS):
        callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
        if not any(caller.startswith(PYTHONS_OWN) for caller in callers):
            listener(bool(args[2] & (os.O_WRONLY | os.O_RDWR)) if event == "open" else event not in LOOKS)
