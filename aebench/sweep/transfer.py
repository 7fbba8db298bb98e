"""Planning for `init_from`: which network a trial starts from, and which rows that network has seen."""

import hashlib
from functools import cached_property
from pathlib import Path

import numpy as np

from aebench.datamodules import catalog
from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError
from aebench.results.choosing import find_model
from aebench.results.records import Study
from aebench.spec.config import Config
from aebench.tasks.base import task_named

OWN_METHOD = "same"
CHUNK = 1024  # rows


class Origin:
    """The chosen network of the study that `init_from` names."""

    def __init__(self, study: str, data: str | None, method: str | None) -> None:
        folder = Path(study).expanduser().absolute()
        try:
            self.record, _ = find_model(folder, data=data, method=method, networks_only=True)
        except UserError as error:
            hint = " Use init_data or init_method for that." if str(error).startswith("Name the") else ""
            raise UserError(f"init_from={study}: {error}{hint}") from None
        self.file = Study(folder).weights_file(self.record.id)
        if self.record.members:
            raise UserError(
                f"init_from={study}: {self.record.method} is an ensemble there, and not one network."
            )
        if not self.file.exists():
            raise UserError(
                f"init_from={study}: trial {self.record.id} kept no weights. Run it with weights=all."
            )

    @cached_property
    def name(self) -> str:
        """It enters a trial's id, so it holds a digest of the weights and no path."""
        content = hashlib.sha256()
        with np.load(self.file, allow_pickle=False) as arrays:
            for name in sorted(set(arrays) - {"header"}):
                content.update(arrays[name].tobytes())
        return f"{self.record.method}@{self.record.data}:{content.hexdigest()[:12]}"

    def warnings(self, dataset: Dataset, test: np.ndarray) -> list[str]:
        """Rows are compared by their values, so a copy under another name is found too."""
        source = f"{self.record.method} on {self.record.data}"
        if self.record.dataset.features != dataset.x.shape[1]:
            return []
        if self._seen is None:
            return [
                f"Warning: the rows that trained {source} cannot be read as they were, so it is not known "
                "whether they include these test rows."
            ]
        shared = sum(row in self._seen for row in _hashes(dataset, test))
        if not shared:
            return []
        return [
            f"Warning: init_from starts from {source}, which was trained or chosen on {shared} of these "
            f"{len(test)} test rows. The test scores will be too good."
        ]

    @cached_property
    def _seen(self) -> set[int] | None:
        record = self.record
        try:
            dataset = catalog.load(record.config.data.source)
            parts = task_named(record.task).split(dataset, record.config, record.seed, record.fold)
        except UserError:
            return None
        same = dataset.digest == record.dataset.digest
        return set(_hashes(dataset, np.union1d(parts.seen, parts.val))) if same else None


class Origins:
    """Each source study is read once for a plan."""

    def __init__(self) -> None:
        self._found: dict[tuple[str, str | None, str | None], Origin] = {}

    def of(self, config: Config) -> Origin | None:
        if config.init_from is None:
            return None
        method = config.model.name if config.init_method == OWN_METHOD else config.init_method
        if (key := (config.init_from, config.init_data, method)) not in self._found:
            self._found[key] = Origin(*key)
        return self._found[key]

    def resolved(self, config: Config) -> Config:
        origin = self.of(config)
        return config.changed({"init": origin.name, "init_file": str(origin.file)}) if origin else config


def _hashes(dataset: Dataset, rows: np.ndarray) -> list[int]:
    chunks = (dataset.x[rows[start : start + CHUNK]] for start in range(0, len(rows), CHUNK))
    return [hash(row.tobytes()) for chunk in chunks for row in np.asarray(chunk, np.float32)]
