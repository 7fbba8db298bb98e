"""Which trials are inspected, and what they are called."""

import re
from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

from aebench.errors import UserError, one_of
from aebench.results.records import Record, Study, read_studies
from aebench.results.selection import label, select
from aebench.tasks.base import task_named


def matching(
    study: Path, data: str | None, method: str | None, variant: str | None, seed: int | None, fold: int | None
) -> list[Record]:
    """The chosen trial of each autoencoder and variant that the options leave, on one data set."""
    rows = select(read_studies([study]))
    for name, wanted in (("data", data), ("method", method)):
        known = sorted({getattr(row, name) for row in rows})
        if wanted:
            rows = [row for row in rows if getattr(row, name) == one_of(name, wanted, known)]
        elif name == "data" and len(known) > 1:
            raise UserError(f"Name the data: one of {', '.join(known)}.")
    records = []
    for row in rows:
        if set((variant or "").split()) <= {row.task, *row.variant.split()}:
            records += [
                record
                for record in row.scored.values()
                if seed in (None, record.seed) and fold in (None, record.fold) and has_autoencoder(record)
            ][:1]
    if not records:
        raise UserError("No trained autoencoder matches these options.")
    return records


def with_members(study: Path, records: Sequence[Record]) -> list[Record]:
    """An ensemble has no network of its own, so its members are compared."""
    known = Study(study).records() if any(record.members for record in records) else {}
    return [own for r in records for own in ([known[member] for member in r.members] or [r])]


def has_autoencoder(record: Record) -> bool:
    """False for a baseline, and for a classifier with no pre-training."""
    pretrained = task_named(record.task).trains_autoencoder(record.config)
    return record.epochs is not None and pretrained


def names(records: Sequence[Record]) -> dict[str, Record]:
    """Each trial under its method and the untuned settings that set it apart."""
    tuned = {key for row in select(records) for key in row.tuned}

    def name(record: Record) -> str:
        rivals = [other for other in records if other.method == record.method]
        apart = {
            key: value
            for key, value in record.settings.items()
            if key not in tuned
            and any(o.settings.get(key) != value for o in (rivals if key.startswith("model.") else records))
        }
        data = record.data * any(other.data != record.data for other in records)
        return " ".join(filter(None, [data, record.method, label(apart)]))

    plain = [name(record) for record in records]
    return {f"{n} ({r.id})" if plain.count(n) > 1 else n: r for n, r in zip(plain, records, strict=True)}


def folder_name(records: Sequence[Record], comparing: bool) -> str:
    first = records[0]
    group = crc32(" ".join(record.id for record in records).encode())
    tail = f"compare-{group:08x}" if comparing else f"{first.method}-{first.id[:8]}"
    return re.sub(r"[^\w-]+", "-", f"{first.data[:60]}-{tail}")
