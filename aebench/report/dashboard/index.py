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
    return {r.id: digest(r.status, r.val_error, r.test_error, r.fingerprint, *r.curves) for r in records}


class RunIndex:
    """One small file for each place that a run fills, beside W&B's own run folders."""

    def __init__(self, study_dir: Path) -> None:
        self.folder = study_dir / "wandb"

    def trials(self, place: str) -> Stamps:
        return self._read(place).get("trials", {})

    def holds(self, place: str, trials: Stamps, mode: str) -> bool:
        """Whether its run is up to date. One that is only on disk has yet to go online."""
        entry = self._read(place)
        return entry.get("trials") == trials and entry["mode"] in (mode, "online")

    def runs(self, place: str) -> list[str]:
        """The ids of its runs that the server may have, oldest first."""
        entry = self._read(place)
        return entry.get("runs", [place] if "mode" in entry else [])  # a run's id was once its place

    def enter(self, place: str, runs: list[str], trials: Stamps | None = None, mode: str = "") -> None:
        self._write(place, {"runs": runs, "trials": trials or {}, "mode": mode})

    def remove_offline(self, run: str) -> None:
        """So that `wandb sync` sends only its successor."""
        for copy in self.folder.glob(f"offline-run-*-{run}"):
            shutil.rmtree(copy)

    @cached_property
    def token(self) -> str:
        """Keeps this study's run ids apart from those of another with the same name and trials."""
        return (self._read("study") or self._write("study", {"token": uuid4().hex}))["token"]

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
