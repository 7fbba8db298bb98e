"""A trial's record, and the study folder that holds records."""

import gzip
import json
import logging
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from aebench.errors import UserError
from aebench.files import replacing
from aebench.metrics.catalog import METRICS
from aebench.spec.preview import Preview
from aebench.spec.trial import Trial

FORMAT = 3
PACK = "records.jsonl.gz"
ADOPTED = "adopted.json"
UNADOPTED = "format1-"  # starts the fingerprint of a user's method until a sweep has found its file unchanged

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Result:
    """What came of a trial. Its errors are in the trial's metric, and None unless `status` is "ok".

    They are also None where a part lacks the labels that the metric needs.
    """

    status: Literal["ok", "diverged", "failed"]
    val_error: float | None = None
    val_loss: float | None = None
    test_error: float | None = None
    best_epoch: int | None = None  # None for a baseline that has no epochs
    epochs: int | None = None  # trained before it stopped
    seconds: float = 0.0  # its share of its stack's time
    # val_error, train_loss and, with track_test, test_error; item i is after epoch i
    curves: dict[str, list[float | None]] = field(default_factory=dict)
    metrics: dict[str, float | None] = field(default_factory=dict)  # test_mae, mean_error, jacobian_norm, ...
    # Of a log's test part, thinned to a few hundred points: its `time`, `score` and `label`.
    timeline: dict[str, list[float]] = field(default_factory=dict)
    # A few test rows and their codes. Only a trial that may stand for its row in a figure has them.
    preview: Preview = field(default_factory=dict, compare=False)
    robustness: dict[str, Any] = field(default_factory=dict)  # scores on corrupted test rows
    versions: dict[str, str] = field(default_factory=dict)
    device: str = ""
    error: str | None = None  # the traceback of a failed trial


RESULT_FIELDS = tuple(own.name for own in fields(Result))
OPTIONAL = ("timeline", "preview", "robustness")  # left out of a stored record while they are empty


@dataclass(frozen=True, kw_only=True)
class Record(Result, Trial):
    """A trial and its result."""

    @classmethod
    def of(cls, trial: Trial, result: Result) -> "Record":
        return cls(**trial.plan(), **vars(result))

    def stored(self) -> dict[str, Any]:
        result = {name: own for name in RESULT_FIELDS if (own := getattr(self, name)) or name not in OPTIONAL}
        return super().stored() | result | {"format": FORMAT}

    def to_json(self) -> str:
        return json.dumps(self.stored(), allow_nan=False, separators=(",", ":"))


def from_stored(stored: Mapping[str, Any]) -> Record:
    """A record of any format so far."""
    if stored["format"] == 1:
        stored = _from_format1(stored)
    return Record.from_stored(stored, **{name: stored[name] for name in RESULT_FIELDS if name in stored})


def _from_format1(stored: Mapping[str, Any]) -> dict[str, Any]:
    """It knew one metric a task, and hashed our methods' files where we now count versions."""
    blank: dict[str, Any] = {
        "config": {},
        "dataset": {},
        "tuning": [],
        "parent": None,
        "choice": None,
        "command": "",
    }
    metric = METRICS[{"reconstruction": "mse", "classification": "error"}[stored["task"]]]
    fingerprint = stored.get("fingerprint", "")
    if target := stored.get("config", {}).get("model", {}).get("_target_"):
        fingerprint = "v1" if target.startswith("aebench.") else UNADOPTED + fingerprint
    scores = {f"{part}_{metric.name}": stored.get(f"{part}_error") for part in ("val", "test")}
    metrics = stored.get("metrics", {}) | (scores if stored["status"] == "ok" else {})
    return {**blank, **stored, "scoring": [metric.flat()], "fingerprint": fingerprint, "metrics": metrics}


def code_key(target: object, fingerprint: str) -> str:
    return f"{target} {fingerprint}"


def adopted(record: Record, fingerprints: Mapping[str, str]) -> Record:
    current = fingerprints.get(code_key(record.config.model.target, record.fingerprint))
    return replace(record, fingerprint=current) if current else record


def _parse(text: bytes, origin: Path) -> Record | None:
    try:
        stored = json.loads(text)
        if stored["format"] <= FORMAT:
            return from_stored(stored)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        log.warning("%s is damaged; its trial counts as not yet run.", origin)
        return None
    raise UserError(f"{origin} has record format {stored['format']}; upgrade aebench to read it.")


class Study:
    """A folder with one JSON file per trial in `records/`, a pack of them, or both."""

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)

    def record_file(self, trial: str) -> Path:
        return self.path / "records" / f"{trial}.json"

    def weights_file(self, trial: str) -> Path:
        return self.path / "weights" / f"{trial}.npz"

    def write(self, record: Record) -> None:
        with replacing(self.record_file(record.id)) as draft:
            draft.write_text(record.to_json(), encoding="utf-8")

    def read(self, trial: str) -> Record | None:
        """One record from `records/`, if it is there and whole."""
        file = self.record_file(trial)
        record = _parse(file.read_bytes(), file) if file.exists() else None
        return record and adopted(record, self._adoptions())

    def records(self) -> dict[str, Record]:
        """Every whole record, by trial id."""
        pack = self.path / PACK
        try:
            lines = gzip.decompress(pack.read_bytes()).splitlines() if pack.exists() else []
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise UserError(f"{pack} is cut short or damaged ({error}). Copy or pack it again.") from None
        found = [_parse(line, pack) for line in lines]
        found += [_parse(file.read_bytes(), file) for file in sorted(self.path.glob("records/*.json"))]
        adoptions = self._adoptions()
        return {record.id: adopted(record, adoptions) for record in found if record}

    def adopt(self, fingerprints: Mapping[str, str]) -> None:
        """From now on, read format 1's fingerprints as these. The records themselves stay as they are."""
        if fingerprints:
            with replacing(self.path / ADOPTED) as draft:
                draft.write_text(json.dumps(dict(fingerprints) | self._adoptions()))

    def _adoptions(self) -> dict[str, str]:
        file = self.path / ADOPTED
        return json.loads(file.read_bytes()) if file.exists() else {}

    def pack(self, records: Iterable[Record]) -> None:
        """Store `records` as one compressed file, the same bytes for the same records."""
        text = "".join(r.to_json() + "\n" for r in sorted(records, key=lambda r: (r.data, r.method, r.id)))
        with replacing(self.path / PACK) as draft:
            draft.write_bytes(gzip.compress(text.encode(), mtime=0))


def read_studies(paths: Iterable[str | Path]) -> list[Record]:
    """The records of one or more studies. A trial that several hold counts once, unless its code differs."""
    merged: dict[tuple[str, str], Record] = {}
    for path in paths:
        records = Study(path).records()
        if not records:
            raise UserError(f"No trial records in {path}. Give the output_dir of a sweep.")
        for record in records.values():
            key = record.id, str(record.codes)
            if key not in merged or merged[key].status == "failed":
                merged[key] = record
    return list(merged.values())
