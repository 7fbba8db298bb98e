"""What `aebench-apply` does with a log's detector: the scores, the events, and the operator's page."""

import io
import sys
from argparse import Namespace
from collections.abc import Mapping
from itertools import combinations, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aebench.errors import UserError
from aebench.inference import tables
from aebench.report.wording import count
from aebench.tasks.anomaly.events import event_table
from aebench.tasks.anomaly.following import follow
from aebench.tasks.anomaly.model import too_many_flags, unseen_notes
from aebench.tasks.anomaly.preview import preview_of
from aebench.tasks.anomaly.stream import Watched
from aebench.tasks.anomaly.summary import flagged_share, sentence

if TYPE_CHECKING:
    from aebench.tasks.anomaly.log_model import LogDetector

SUFFIXES = {"events": (".csv", ".tsv", ".txt"), "page": (".html", ".htm")}
MOST_PRINTED = 5


def apply(model: "LogDetector", file: Path, out: Path | None, options: Namespace) -> None:
    paths = _checked_paths(file, out, options)
    notes = model.recalibrate(paths["recalibrate"]) if "recalibrate" in paths else []
    notes += model.fleet.rate_notes()
    if options.follow:
        for note in notes:
            tables.say(f"  {note}")
        return follow(model, file, paths, options.keep)

    rows = model.read(_standard_input(model) if str(file) == "-" else file)
    watched = model.watch(rows, paths.get("after"))
    events = model.described(watched)
    flags = np.concatenate([own.flags for own in watched.values()])
    flagged, total = int(flags.sum()), len(flags)
    notes += [*rows.notes, *unseen_notes(rows), *_unscored(model, watched)]
    notes += [f"Warning: {text}" for text in rows.warnings]
    notes += too_many_flags(flagged, total, model.fleet.rule.false_alarms)
    share = flagged_share(flagged, total, model.fleet.rule.false_alarms)

    tables.write(model.output(rows, watched, options.keep), out)
    if "events" in paths:
        tables.write(tables.Output(iter([event_table(events, bool(model.machines))])), paths["events"])
    if "page" in paths:
        from aebench.tasks.anomaly import page

        preview = preview_of(model.fleet, watched, listed=page.MOST_LISTED, drawn=page.MOST_DRAWN)
        page.write_page(preview, file.name, [share, *notes], paths["page"])
    longest = sorted(sorted(events, key=lambda event: -event["rows"])[:MOST_PRINTED], key=events.index)
    heading = f"{count(len(events), 'event')}" + (", of which the longest are" * (len(events) > MOST_PRINTED))
    for line in (
        *notes,
        share,
        f"{heading}:" if events else "No event.",
        *(f"  {sentence(e)}" for e in longest),
    ):
        tables.say(f"  {line}")


def _checked_paths(file: Path, out: Path | None, options: Namespace) -> dict[str, Path]:
    """The files that the flags name. None that is written may be another of them."""
    if options.windows:
        raise UserError("--windows is for aebench-export.")
    if options.follow and (options.page or options.by_step):
        raise UserError("--page and --by-step need a whole file, so they cannot be used with --follow.")
    named: dict[str, Any] = {key: getattr(options, key) for key in (*SUFFIXES, "after", "recalibrate")}
    paths = {key: path.expanduser() for key, path in (named | {"out": out}).items() if path}
    for key, suffixes in SUFFIXES.items():
        if key in paths and (paths[key].suffix.lower() not in suffixes or paths[key].is_dir()):
            raise UserError(
                f"--{key} must be a file that ends with {' or '.join(suffixes)}, not {paths[key]}."
            )
    for pair in combinations([*paths.items(), ("", file)], 2):
        (_, first), (_, second) = pair
        same = (
            first.samefile(second)
            if first.exists() and second.exists()
            else first.resolve() == second.resolve()
        )
        for key in (key for key, _ in pair if same and key in (*SUFFIXES, "out")):
            raise UserError(
                f"--{key} would overwrite {first}, which has another use here. Give another name."
            )
    return paths


def _standard_input(model: "LogDetector") -> io.StringIO:
    dialect = model.file_schema.dialect
    try:
        text = sys.stdin.buffer.read().decode(dialect.charset)
    except UnicodeDecodeError as error:
        raise UserError(f"The standard input is not {dialect.charset} text: {error}") from None
    return io.StringIO("".join(islice(text.splitlines(keepends=True), dialect.skip_rows, None)))


def _unscored(model: "LogDetector", watched: Mapping[int, Watched]) -> list[str]:
    if not (rows := sum(np.isnan(own.score).sum() for own in watched.values())):
        return []
    return [
        f"Rows with no score, since a window needs {min(model.fleet.monitors[0].lengths)} rows: {rows}. "
        "--after FILE supplies the rows that came before."
    ]
