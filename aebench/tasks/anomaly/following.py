"""`aebench-apply --follow`: each row's result from the rows so far, in constant memory."""

import codecs
import csv
import io
import re
import signal
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aebench.datamodules.files.archives import open_plain
from aebench.datamodules.files.labels import listing
from aebench.datamodules.schema import FOREVER, Schema
from aebench.datamodules.tables import numerals
from aebench.errors import UserError
from aebench.inference import tables
from aebench.inference.reading import NewRows
from aebench.report.wording import count
from aebench.results.frames import inert
from aebench.tasks.anomaly.events import COLUMNS, Event, EventTracker
from aebench.tasks.anomaly.model import too_many_flags
from aebench.tasks.anomaly.stream import Readings, unseen_in
from aebench.tasks.anomaly.summary import flagged_share, sentence

if TYPE_CHECKING:
    from aebench.tasks.anomaly.log_model import LogDetector

CHUNK_BYTES, LONGEST_LINE = 1 << 16, 1 << 20
PATIENCE = 100  # lines within which the header must come, and then a row that can be read
SAMPLE = 50  # the first so many lines are checked against the step and the gaps of training
COUNTER_ROWS = 10  # that are kept, so that a counter's rise can be found across a short gap

Row = dict[str, Any]


def follow(model: "LogDetector", file: Path, paths: Mapping[str, Path], keep: list[str]) -> None:
    """Until the input ends, or the process is interrupted or terminated."""
    follower = Follower(model, paths.get("after"), keep)
    with ExitStack() as files:
        source = sys.stdin.buffer if str(file) == "-" else files.enter_context(open_plain(file))
        scores, events = (_Writer(files, paths.get(key)) for key in ("out", "events"))
        header = [*COLUMNS, *["machine"] * bool(model.machines)]

        def write(rows: list[Row]) -> None:
            over = follower.take_events()
            if rows:
                scores.write(rows, list(rows[0]))
            if "events" in paths and (over or rows):
                events.write(over, header)

        with suppress(KeyboardInterrupt), _stoppable():
            for lines in _lines(source, model.file_schema.dialect.charset):
                write(follower.feed(lines))
        write(follower.close())
    rate = model.fleet.rule.false_alarms
    notes = [
        *too_many_flags(follower.flagged, follower.rows, rate),
        flagged_share(follower.flagged, follower.rows, rate),
    ]
    for note in (*notes, f"{count(follower.ended, 'event')}."):
        tables.say(f"  {note}")


@dataclass
class Line:
    text: str
    result: Row | None = None  # once it has been written


class Follower:
    """New lines are read together with a few earlier ones, by the reader of whole files.

    A step of a resampled log is scored once a reading of a later step shows that it is complete.
    """

    def __init__(self, model: "LogDetector", after: Path | None, keep: list[str]) -> None:
        self.model, self.keep, self.schema = model, keep, model.file_schema
        self.streams = model.streams(after)
        self.trackers = [EventTracker() for _ in self.streams]
        self.header: str | None = None if self.schema.headed else ""
        self.held: list[Line] = []
        self.sample: list[str] | None = []
        self.over: list[Row] = []
        self.seen = self.rows = self.flagged = self.ended = 0
        self.blank: Row = {}  # the result of a line that has no place in the log
        self.failure: UserError | None = None

    def feed(self, lines: Sequence[str]) -> list[Row]:
        """The results that these lines complete."""
        new = [Line(text) for text in lines if self._is_row(text)]
        self._check([line.text for line in new])
        return self._read(new, final=False) if new else []

    def close(self) -> list[Row]:
        if not self.blank:
            needed = listing(_headings(self.schema)[0])
            raise self.failure or UserError(
                f"The stream ended before it had a row under a header with: {needed}."
            )
        self._check([], final=True)
        rows = self._read([], final=True) if any(line.result is None for line in self.held) else []
        for machine, tracker in enumerate(self.trackers):
            self._end(tracker.close(), machine)
        return rows

    def take_events(self) -> list[Row]:
        """Those that have ended since the last call."""
        over, self.over = self.over, []
        return over

    def _is_row(self, text: str) -> bool:
        """Whatever is above the header is passed over, and so is the header when a new file repeats it."""
        self.seen += 1
        if self.seen <= self.schema.dialect.skip_rows or not text.strip():
            return False
        if self.header is None:
            self.header = text + "\n" if _is_header(text, self.schema) else None
            if self.header is None and self.seen > PATIENCE + self.schema.dialect.skip_rows:
                raise UserError(f"The stream has no header with: {listing(_headings(self.schema)[0])}.")
            return False
        return text.lstrip("\ufeff") + "\n" != self.header

    def _parsed(self, texts: Sequence[str]) -> NewRows:
        return self.model.read(io.StringIO((self.header or "") + "\n".join(texts) + "\n"))

    def _check(self, texts: list[str], final: bool = False) -> None:
        if self.sample is not None:
            self.sample += texts
            if final or len(self.sample) >= SAMPLE:
                with suppress(UserError):  # a bad line has its own warning
                    for warning in self._parsed(self.sample).warnings:
                        tables.say(f"  Warning: {warning}")
                self.sample = None

    def _read(self, new: list[Line], final: bool) -> list[Row]:
        """One bad line must not end the watch, so it is found by halving, and gets no score."""
        lines = self.held + new
        try:
            rows = self._parsed([line.text for line in lines])
        except UserError as error:
            if len(new) > 1:
                return self._read(new[: len(new) // 2], final) + self._read(new[len(new) // 2 :], final)
            self.failure = self.failure or error
            if not self.blank and (
                self.seen > PATIENCE or not _is_header(self.header, self.schema, whole=True)
            ):
                raise
            problem = re.sub(r"^The stream(, line \d+)?:? ?", "", str(error))
            tables.say(f"  Warning: the line {new[0].text[:80]!r} is not scored: {problem}")
            return [self.blank] * bool(self.blank)
        return self._scored(rows, lines, final)

    def _scored(self, rows: NewRows, lines: list[Line], final: bool) -> list[Row]:
        log = rows.log
        assert log and rows.table
        lines = [lines[number - 1 - bool(self.header)] for number in rows.table.lines]
        places = log.row_of.tolist()
        results = {place: line.result for place, line in zip(places, lines, strict=True) if line.result}
        waiting = dict.fromkeys(place for place in places if place >= 0 and place not in results)
        unseen = unseen_in(rows, self.schema)
        kept: set[int] = set()
        unfinished: set[int] = set()
        for machine in np.unique(log.machine).tolist():
            span, stream = log.spans[machine], self.streams[machine]
            fresh = np.array([place for place in waiting if span.start <= place < span.stop], int)
            if self.model.fleet.line.resampled:
                assert log.times is not None
                fresh = np.arange(span.start, span.stop - (not final))
                fresh = fresh if stream.time is None else fresh[log.times[fresh] > stream.time]
                unfinished.update(range(span.stop - (not final), span.stop))
                kept.update(range(span.start, span.stop)[-_context(self.schema) :])
            else:
                kept.update([p for p in places if span.start <= p < span.stop][-_context(self.schema) :])
            if len(fresh):
                readings = self._continued(Readings.of(log, fresh, unseen), machine, rows, span)
                results |= dict(zip(fresh.tolist(), self._push(machine, readings), strict=True))

        before = {name: tables.as_written(own) for name, own in tables.kept(rows.table, self.keep).items()}
        after, names, written = self.model.keys_of(rows, self.keep), self.model.result_names, []

        def cells(columns: Mapping[str, np.ndarray], row: int) -> Row:
            return {f"file_{name}" if name in names else name: own[row] for name, own in columns.items()}

        nothing = dict.fromkeys(names) | {"anomaly": 0}
        for row, (place, line) in enumerate(zip(places, lines, strict=True)):
            if line.result is None and place not in unfinished:
                line.result = results.get(place, nothing)
                written.append(cells(before, row) | line.result | cells(after, row))
        self.blank = self.blank or dict.fromkeys(cells(before, 0) | nothing | cells(after, 0)) | nothing
        self.held = [line for place, line in zip(places, lines, strict=True) if place in kept]
        if not self.model.fleet.line.resampled:  # a line may be repeated without end
            self.held = list({line.text: line for line in self.held}.values())
        return written

    def _continued(self, readings: Readings, machine: int, rows: NewRows, span: slice) -> Readings:
        """With what lines that are gone have said: the rows' numbers, and values that hold for ever."""
        assert rows.log
        stream, count = self.streams[machine], len(readings.values)
        if rows.log.times is None:
            return replace(readings, times=self.trackers[machine].count + np.arange(count))
        for field, own in zip(self.schema.fields, self.schema.slices, strict=True):
            if field.hold == FOREVER and len(stream.values) and not stream.missing[-1, own.start]:
                told = rows.log.times[span][~rows.log.missing[span, own.start]]
                silent = readings.times < told[0] if len(told) else np.ones(count, bool)
                readings.values[silent, own] = 0 if field.meter else stream.values[-1, own]
                readings.missing[silent, own] = False
        return readings

    def _push(self, machine: int, readings: Readings) -> list[Row]:
        watched, tracker = self.streams[machine].push(readings, hindsight=False), self.trackers[machine]
        going_on = [id(event) for event in tracker.open.values()]
        over = tracker.push(watched)
        for event in (event for event in (*over, *tracker.open.values()) if id(event) not in going_on):
            tables.say(f"  Alarm: {sentence(self.model.describe(event, machine), ended=False)}")
        self._end(over, machine)
        self.rows, self.flagged = self.rows + len(watched.flags), self.flagged + int(watched.flags.sum())
        columns = {name: own.tolist() for name, own in self.model.results_by_row(machine, watched).items()}
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]

    def _end(self, events: list[Event], machine: int) -> None:
        self.over += [self.model.describe(event, machine) for event in events]
        self.ended += len(events)


class _Writer:
    """It opens its file with the first rows, so that a command that fails at once overwrites nothing."""

    def __init__(self, files: ExitStack, path: Path | None) -> None:
        self.files, self.path = files, path
        self.stream: Any = None

    def write(self, rows: Sequence[Row], header: Sequence[str]) -> None:
        lines = [[_cell(value) for value in row.values()] for row in rows]
        if self.stream is None:
            self.stream, lines = sys.stdout, [[_cell(name) for name in header], *lines]
            if self.path:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                self.stream = self.files.enter_context(self.path.open("w", encoding="utf-8", newline=""))
        separator = "\t" if self.path and self.path.suffix.lower() == ".tsv" else ","
        csv.writer(self.stream, delimiter=separator, lineterminator="\n").writerows(lines)
        self.stream.flush()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return value if (safe := inert(value)) == value or numerals.is_number(value) else safe
    return None if value != value else value


def _lines(source: Any, charset: str) -> Iterator[list[str]]:
    """The whole lines that have arrived, without waiting for more."""
    decoder, rest = codecs.getincrementaldecoder(charset)(errors="replace"), ""
    while chunk := source.read1(CHUNK_BYTES):
        *lines, rest = re.split(r"\r\n?|\n", rest + decoder.decode(chunk))
        if len(rest) > LONGEST_LINE:
            raise UserError(f"The stream has a line of over {LONGEST_LINE} characters, so it is no log.")
        yield lines
    yield [rest]


@contextmanager
def _stoppable() -> Iterator[None]:
    """SIGTERM ends the watch as Ctrl-C does, so that the events that are going on are still written."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _context(schema: Schema) -> int:
    """How many of a machine's last rows the reader needs again, to make the next ones."""
    assert schema.timeline
    rows = COUNTER_ROWS if any(field.meter for field in schema.fields) else 1
    holds = [field.hold for field in schema.fields if field.hold < FOREVER]
    return rows + 1 + max(holds, default=0) if schema.timeline.resampled else rows


def _headings(schema: Schema) -> list[list[str]]:
    """Those that a file needs: in the long form if training had that, and in the wide form."""
    assert schema.timeline
    wide = [schema.columns[place] for place in (*schema.timeline.time, *(f.place for f in schema.fields))]
    return [[*schema.long.time, *schema.long.channel, schema.long.value], wide] if schema.long else [wide]


def _is_header(text: str | None, schema: Schema, whole: bool = False) -> bool:
    """Whether a line has half of the headings that are needed, or with `whole` all of them."""
    folded = " ".join((text or "").casefold().split())
    for headings in _headings(schema):
        found = sum(
            bool(re.search(rf"(?<!\w){re.escape(name.casefold())}(?!\w)", folded)) for name in headings
        )
        if found == len(headings) or (
            not whole and 2 * found >= len(headings) and not folded.startswith("#")
        ):
            return True
    return not schema.headed
