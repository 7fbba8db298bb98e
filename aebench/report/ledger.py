"""What a study has sent to W&B. Offline runs cannot resume, so W&B itself cannot tell us."""

import hashlib
import json
import shutil
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

from aebench.files import replacing
from aebench.results.records import Record

Stamps = dict[str, str]  # by trial id


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def stamps(records: Iterable[Record]) -> Stamps:
    """Changes when a trial is added, or trained again with another outcome."""
    return {r.trial: digest(r.status, r.val_error, r.test_error, r.fingerprint, *r.curves) for r in records}


class Ledger:
    """One small file per run, beside W&B's own run folders."""

    def __init__(self, study_dir: Path) -> None:
        self.folder = study_dir / "wandb"

    @cached_property
    def token(self) -> str:
        """Keeps this study's run ids apart from those of another with the same name and trials."""
        return (self._read("study") or self._write("study", {"token": uuid4().hex}))["token"]

    def trials(self, run: str) -> Stamps:
        return self._read(run).get("trials", {})

    def holds(self, run: str, trials: Stamps, mode: str) -> bool:
        """Whether the run is up to date. One that is only on disk has yet to go online."""
        entry = self._read(run)
        return entry.get("trials") == trials and entry["mode"] in (mode, "online")

    def enter(self, run: str, trials: Stamps, mode: str) -> None:
        self._write(run, {"mode": mode, "trials": trials})

    def strike(self, run: str) -> None:
        """Forget a run and remove its offline copies, so that `wandb sync` sends only its successor."""
        self._file(run).unlink(missing_ok=True)
        for copy in self.folder.glob(f"offline-run-*-{run}"):
            shutil.rmtree(copy)

    def _file(self, name: str) -> Path:
        return self.folder / "ledger" / f"{name}.json"

    def _read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads(self._file(name).read_bytes())
        except (FileNotFoundError, ValueError):
            return {}

    def _write(self, name: str, entry: dict[str, Any]) -> dict[str, Any]:
        with replacing(self._file(name)) as draft:
            draft.write_text(json.dumps(entry))
        return entry
