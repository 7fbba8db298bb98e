"""The lengths of window through which a detector sees a log."""

from typing import NamedTuple

from aebench.spec.config import Config

SHORT = 16  # rows of the one window of data.window=auto that keeps its level
TAIL = 10  # an alarm looks at so many of a window's newest rows


class View(NamedTuple):
    length: int
    centred: bool = False  # whether each channel of a window has its own mean taken off

    @property
    def tail(self) -> int:
        return min(self.length, TAIL)


def is_auto(config: Config) -> bool:
    return config.data.extras.get("window") == "auto"


def views_of(config: Config, window: int) -> list[View]:
    """The longest comes first, and the last one keeps its level.

    Long, centred windows judge the shape of a signal, and a short one judges how its levels fit together.
    """
    if not is_auto(config) or window <= SHORT:
        return [View(window)]
    halved = [View(window // 2, centred=True)] if window >= 4 * SHORT else []
    return [View(window, centred=True), *halved, View(SHORT)]


def prefix(view: int) -> str:
    """Of the names of a view's stored tensors."""
    return f"view {view}." if view else ""
