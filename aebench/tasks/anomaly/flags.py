"""The flags of `aebench-apply` and `aebench-export` that only a detector has."""

from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

_FILE: dict[str, Any] = {"type": Path, "metavar": "FILE"}
_SWITCH = {"action": "store_true", "default": None}
FLAGS: dict[str, dict[str, Any]] = {
    "--false-alarms": {"type": float, "metavar": "RATE", "help": "a detector's, in place of the study's"},
    "--recalibrate": _FILE | {"help": "recent, mostly normal rows of a log, whose drift is to be harmless"},
    "--events": _FILE | {"help": "apply: also write a log's events, one a row, to this .csv or .tsv file"},
    "--page": _FILE | {"help": "apply: also draw a log's events on this .html page"},
    "--follow": _SWITCH | {"help": "apply: score a log's rows as they come, each from the rows so far"},
    "--after": _FILE | {"help": "apply: the file that came before, whose last rows the first windows need"},
    "--windows": _SWITCH | {"help": "export: a log's detector takes flat windows, not the log's rows"},
}
OF_LOGS = tuple(FLAGS)[1:]
OF_APPLY = ("--events", "--page", "--follow", "--after")


def given(options: Namespace, flags: Iterable[str]) -> list[str]:
    return [flag for flag in flags if getattr(options, flag[2:].replace("-", "_"), None) is not None]
