"""Stopping a sweep on Ctrl-C or SIGTERM, wherever the signal finds it."""

import _thread
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

REPEAT_SECONDS = 0.05


class Stopped(BaseException):
    """Its argument is the number of the signal."""


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Either signal ends the block with `Stopped`.

    Python raises it in whatever code is running, and that may be a destructor or a user's bare `except`,
    which would swallow it. So the signal is repeated until the exception has left the block.
    """
    if threading.current_thread() is not threading.main_thread():  # no other may set a handler
        yield
        return
    received: int | None = None
    repeated, ended, ending = False, False, threading.Lock()
    report_unraisable = sys.unraisablehook

    def repeat(number: int) -> None:
        nonlocal repeated
        while not ended:
            time.sleep(REPEAT_SECONDS)
            with ending:
                if not ended:
                    repeated = True
                    _thread.interrupt_main(signal.Signals(number))

    def stop(number: int, _: Any) -> None:
        nonlocal received, repeated
        ours, repeated = repeated, False
        if received is None:
            received = number
            _thread.start_new_thread(repeat, (number,))  # `threading` takes locks that may be held just now
        if not ended and not (ours and _is_stopping()):  # a second Ctrl-C does cut the cleaning up short
            raise Stopped(received)

    def report_others(unraisable: Any) -> None:
        if not isinstance(unraisable.exc_value, Stopped):
            report_unraisable(unraisable)

    with ExitStack() as restore:
        sys.unraisablehook = report_others
        restore.callback(setattr, sys, "unraisablehook", report_unraisable)
        for number in (signal.SIGINT, signal.SIGTERM):
            restore.callback(signal.signal, number, signal.signal(number, stop))
        try:
            yield
        finally:
            with ending:
                ended = True
            if received is not None:
                raise Stopped(received)


def _is_stopping() -> bool:
    """Whether the code that is running cleans up after `Stopped`."""
    error = sys.exception()
    while error is not None and not isinstance(error, Stopped):
        error = error.__context__
    return error is not None
