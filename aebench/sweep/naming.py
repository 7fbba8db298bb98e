"""Names that tell apart data sets from different places, such as site1/data.csv and site2/data.csv."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from aebench.spec.config import Data
from aebench.spec.trial import Trial


class Source(NamedTuple):
    name: str
    place: tuple[str, ...]  # the parts of its path
    digest: str

    @classmethod
    def of(cls, name: str, data: Data, digest: str) -> "Source":
        path = data.path or data.root
        return cls(name, Path(os.path.abspath(os.path.expanduser(path))).parts if path else (), digest)


def stored_sources(trials: Iterable[Trial]) -> set[Source]:
    distinct = {(t.data, t.config.data.path, t.dataset.digest): t for t in trials}
    return {
        Source.of(t.data, t.config.data, t.dataset.digest) for t in distinct.values() if t.config.data.path
    }


def distinct_name(source: Source, planned: list[Source], stored: set[Source]) -> str:
    """Its own name, or where another set has that too, NAME@ and the parts of its path that differ."""
    kin = {other for other in stored if other.name == source.name or other.name.startswith(source.name + "@")}
    alike = {other for other in planned if other.name == source.name}
    copies = {source.place} | {other.place for other in kin | alike if other.digest == source.digest}
    rivals = {other for other in kin | alike if other.place not in copies}
    # The same content, or else the same file, keeps the name that it has in the study.
    known = sorted((other.digest != source.digest, other.name) for other in kin if other.place in copies)
    taken = {other.name for other in rivals & kin}
    if kept := next((name for _, name in known if name not in taken), None):
        return kept
    if not rivals:
        return source.name
    shared = set(source.place).intersection(*(other.place for other in rivals))
    own = [part for part in source.place if part not in shared]
    same_parts = any(set(other.place) - shared == set(own) for other in rivals)
    return f"{source.name}@{'/'.join(own) if own and not same_parts else source.digest[:6]}"
