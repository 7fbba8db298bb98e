"""A trial's record, and the study folder that holds records."""

import gzip
import json
import logging
import zlib
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aebench.errors import UserError
from aebench.files import replacing

FORMAT = 1
PACK = "records.jsonl.gz"

log = logging.getLogger(__name__)


@dataclass
class Record:
    """Everything known of one trial. Errors are None unless `status` is "ok"."""

    trial: str
    task: str
    data: str  # "ucr/CBF"
    method: str
    seed: int
    fold: int | None
    status: str  # "ok", "diverged" or "failed"; "planned" until it is trained, and never so on disk
    settings: dict[str, Any]  # by config key: all else that affects the result
    tuning: list[str] = field(default_factory=list)  # the keys of `settings` that selection ranges over
    parent: str | None = None  # on a refit: the chosen trial that it trains again
    val_error: float | None = None
    val_loss: float | None = None
    test_error: float | None = None
    best_epoch: int | None = None  # None for a reference that has no epochs
    epochs: int | None = None  # trained before it stopped
    seconds: float = 0.0  # its share of its stack's time
    # val_error, train_loss and, with track_test, test_error; item i is after epoch i
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    metrics: dict[str, float | None] = field(default_factory=dict)  # mean_error, jacobian_norm, ...
    dataset: dict[str, Any] = field(default_factory=dict)  # digest, features, train, val, test, notes
    config: dict[str, Any] = field(default_factory=dict)  # resolved; enough to train the trial again
    versions: dict[str, str] = field(default_factory=dict)
    fingerprint: str = ""  # of the method's code
    device: str = ""
    command: str = ""
    error: str | None = None  # the traceback of a failed trial
    format: int = FORMAT

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False, separators=(",", ":"))


def _parse(text: bytes, origin: Path) -> Record | None:
    try:
        fields = json.loads(text)
        if fields["format"] <= FORMAT:
            return Record(**fields)
    except (ValueError, TypeError, KeyError, RecursionError):
        log.warning("%s is damaged; its trial counts as not yet run.", origin)
        return None
    raise UserError(f"{origin} has record format {fields['format']}; upgrade aebench to read it.")


class Study:
    """A folder with one JSON file per trial in `records/`, a pack of them, or both."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def record_file(self, trial: str) -> Path:
        return self.path / "records" / f"{trial}.json"

    def weights_file(self, trial: str) -> Path:
        return self.path / "weights" / f"{trial}.npz"

    def write(self, record: Record) -> None:
        with replacing(self.record_file(record.trial)) as draft:
            draft.write_text(record.to_json(), encoding="utf-8")

    def read(self, trial: str) -> Record | None:
        """One record from `records/`, if it is there and whole."""
        file = self.record_file(trial)
        return _parse(file.read_bytes(), file) if file.exists() else None

    def records(self) -> dict[str, Record]:
        """Every whole record, by trial id."""
        pack = self.path / PACK
        try:
            lines = gzip.decompress(pack.read_bytes()).splitlines() if pack.exists() else []
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{pack} is cut short or damaged ({error}). Copy or pack it again.") from None
        found = [_parse(line, pack) for line in lines]
        found += [_parse(file.read_bytes(), file) for file in sorted(self.path.glob("records/*.json"))]
        return {record.trial: record for record in found if record}

    def pack(self, records: Iterable[Record]) -> None:
        """Store `records` as one compressed file, the same bytes for the same records."""
        text = "".join(r.to_json() + "\n" for r in sorted(records, key=lambda r: (r.data, r.method, r.trial)))
        with replacing(self.path / PACK) as draft:
            draft.write_bytes(gzip.compress(text.encode(), mtime=0))


def read_studies(paths: Iterable[str | Path]) -> list[Record]:
    """The records of one or more studies. A trial that several hold counts once."""
    merged: dict[str, Record] = {}
    for path in paths:
        records = Study(path).records()
        if not records:
            raise UserError(f"No trial records in {path}. Give the output_dir of a sweep.")
        merged |= {t: r for t, r in records.items() if t not in merged or merged[t].status == "failed"}
    return list(merged.values())
