"""A study as one small file that can be shared: no weights, and no paths from this machine."""

import re
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from aebench.errors import UserError
from aebench.results.frames import summary_frame, write_csv
from aebench.results.records import Record, Study
from aebench.results.selection import select

FILES = ("data.path", "data.test_path")
PLACES = (*FILES, "data.root", "output_dir", "hydra.searchpath", "hydra.run.dir", "hydra.sweep.dir")
FOLDER_FLAGS = ("--config-dir", "-cd", "--config-path", "-cp")
FOLDERS = re.compile(r"""(?<![^\s"'=(\[])(?:~?/|[A-Za-z]:\\)(?:[^\s"'/\\]+[/\\])+""")
DIGITS = 5  # of a curve; more would only fill the file with noise that cannot be compressed


def pack(records: list[Record], destination: Path, keep_rows: bool = False) -> None:
    """Add `records` to the pack in `destination`, and write its summary beside it.

    The rows in previews are the data's own, which may be private or licensed, so they stay only on request.
    """
    study = Study(destination)
    if twice := [r for r, n in Counter((r.id, r.method) for r in records).items() if n > 1]:
        raise UserError(f"A pack holds a trial once, and these studies have {twice[0][1]} in two versions.")
    merged = (study.records() | {r.id: r for r in records}).values()
    rows = select(merged)
    winners = {r.id for row in rows for r in (*row.chosen.values(), *row.refits.values())}
    previews = {
        record.id: {name: part for name, part in record.preview.items() if keep_rows or name == "codes"}
        for record in filter(None, (row.previewed for row in rows))
    }
    study.pack(replace(_portable(r, r.id in winners), preview=previews.get(r.id, {})) for r in merged)
    write_csv(summary_frame(rows), destination / "summary.csv")


def _portable(record: Record, winner: bool) -> Record:
    """Curves are most of a pack. Reports draw only the winners', and the oracle needs only test errors."""
    curves = {
        name: [value and float(f"{value:.{DIGITS}g}") for value in curve]
        for name, curve in record.curves.items()
        if winner or name == "test_error"
    }
    return replace(
        record,
        curves=curves,
        timeline=record.timeline if winner else {},
        config=record.config.changed(
            _without_places(
                {key: value for key, value in record.config.flat().items() if key not in record.settings}
            )
        ),
        dataset=replace(record.dataset, notes=tuple(_without_places(record.dataset.notes))),
        command=_portable_command(record.command),
        error=_without_places(record.error),
    )


def _without_places(value: Any, key: str = "") -> Any:
    """Empty the keys that hold a place, and cut any other absolute path down to its last part."""
    if key in PLACES:
        return None
    if isinstance(value, dict):
        return {name: _without_places(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_places(item) for item in value]
    return FOLDERS.sub("", value) if isinstance(value, str) else value


def _portable_command(command: str) -> str:
    """Drop the arguments that name a folder. A data file keeps its name, without which nothing would run."""
    kept, words = [], iter(shlex.split(command))
    for word in words:
        key, _, value = word.lstrip("+").partition("=")
        if word in FOLDER_FLAGS:
            next(words, None)
        elif key in FILES:
            names = [Path(path.strip("'\"")).name for path in value.split(",")]
            kept.append(f"{key}={','.join(names)}")
        elif key not in PLACES + FOLDER_FLAGS:
            kept.append(FOLDERS.sub("", word))
    return shlex.join(kept)
