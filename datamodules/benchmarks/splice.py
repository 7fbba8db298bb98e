"""DNA windows: the GENIE and UCI splice sites, and the user's FASTA files."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from aebench.datamodules import fetch
from aebench.datamodules.benchmarks import uci
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.files import groups, labels, text
from aebench.datamodules.files.text import at
from aebench.datamodules.schema import Dialect
from aebench.datamodules.tables import delimited
from aebench.errors import UserError, one_of

GENIE = "http://www.fruitfly.org/seq_tools/datasets/Human/GENIE_96/splicesets"
FASTA = (".fasta", ".fa", ".fna", ".fas", ".txt")
MAX_LETTERS = 50_000_000
# The bases that each IUPAC letter stands for.
IUPAC = {
    **{"A": "A", "C": "C", "G": "G", "T": "T", "U": "T"},
    **{"R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"},
}
ENCODINGS = {"one_hot": np.eye(4), "scalar": np.linspace(0, 1, 4)[:, None]}  # a row each for A, C, G, T
NOT_DNA = re.compile(f"[^{''.join(IUPAC)}]")
LABEL = re.compile(r"\b(?:label|class)=([^\s|;,\]]+)", re.IGNORECASE)


class Site(NamedTuple):
    file: Path
    line: int
    letters: str
    label: str | None


def read(
    *,
    name: str | None = "donor",
    root: str | None = None,
    encoding: str = "one_hot",
    path: str | None = None,
    test_path: str | None = None,
    grouped: bool = True,
) -> Dataset:
    """Read a named set or, with `path`, a FASTA file or a folder with one for each class."""
    one_of("data.encoding", encoding, ENCODINGS)
    if path is not None:
        places = [text.locate(place) for place in (path, test_path) if place is not None]
        parts = [_own(place) for place in places]
        # The default name belongs to a published set, so it cannot stand for the user's.
        name = text.stem(places[0].absolute()) if name is None or name in names() else name
    elif test_path is not None:
        raise UserError("data.test_path needs data.path, the training sequences.")
    elif name == "junction":
        parts = [_junctions(fetch.obtain(sources(name)[0], root))]
    else:
        files = [_genie_file(source, root) for source in sources(str(name))]
        parts = [_fasta(true, "true") + _fasta(false, "false") for true, false in (files[:2], files[2:])]
    return groups.together(_encode(f"splice/{name}", parts, encoding), repeats=grouped)


def names() -> list[str]:
    return ["acceptor", "donor", "junction"]


def sources(name: str) -> list[fetch.Source]:
    if one_of("splice data set", name, names()) == "junction":
        url = f"{uci.UPSTREAM}/molecular-biology/splice-junction-gene-sequences/splice.data"
        return [fetch.Source("splice/uci/splice.data", url)]
    return [
        fetch.Source(
            f"splice/genie/{name.title()}_{part.title()}_{sign}.fasta",
            f"{GENIE}/splice.{part}-{truth}.{name[0].upper()}",
        )
        for part in ("train", "test")
        for sign, truth in (("Positive", "real"), ("Negative", "false"))
    ]


def _genie_file(source: fetch.Source, root: str | None) -> Path:
    """A file downloaded by hand may still have its upstream name."""
    as_published = fetch.Source(f"splice/genie/{source.url.rpartition('/')[2]}", source.url)
    return fetch.find(source, root) or fetch.find(as_published, root) or fetch.obtain(source, root)


def _junctions(file: Path) -> list[Site]:
    table = delimited.read(file, Dialect(separator="comma", header=False))
    if len(table.columns) != 3:
        raise at(file, table.lines[0], "expected a label, a name and a sequence.")
    rows = zip(table.lines, table.columns[2].tolist(), table.columns[0].tolist(), strict=True)
    return [Site(file, line, _letters(file, line, letters), label) for line, letters, label in rows]


def _own(place: Path) -> list[Site]:
    if not place.is_dir():
        return _fasta(place, None)
    files = [f for f in sorted(place.iterdir()) if text.suffix(f) in FASTA and not f.name.startswith(".")]
    if not files:
        raise UserError(f"{place} holds no FASTA file ({', '.join(FASTA)}). Give it one for each class.")
    return [window for file in files for window in _fasta(file, text.stem(file))]


def _fasta(file: Path, label: str | None) -> list[Site]:
    """A header's `label=` names its class; `label` serves where there is none."""
    records: list[tuple[int, str | None, list[str]]] = []
    count = 0
    for number, line in enumerate(text.lines(file), 1):
        line = line.strip().lstrip("\ufeff")
        if line.startswith(">"):
            named = LABEL.search(line)
            records.append((number, named[1] if named else label, []))
        elif line and line[0] not in ";#":
            if not records:
                raise at(file, number, f"FASTA is UTF-8 text that starts with '>', not {line[:20]!r}.")
            records[-1][2].append(_letters(file, number, line))
            if (count := count + len(line)) > MAX_LETTERS:
                raise UserError(f"{file} has more than {MAX_LETTERS:,} letters, which is the limit.")
    if not records:
        raise UserError(f"{file} holds no sequences.")
    return [Site(file, number, "".join(pieces), named) for number, named, pieces in records]


def _letters(file: Path, number: int, line: str) -> str:
    letters = "".join(line.split()).upper()
    if stray := NOT_DNA.search(letters):
        raise at(file, number, f"{stray[0]!r} is not a DNA letter. Write N for an unknown base.")
    return letters


def _encode(name: str, parts: list[list[Site]], encoding: str) -> Dataset:
    windows = [window for part in parts for window in part]
    length = Counter(len(window.letters) for window in windows).most_common(1)[0][0]
    labelled = any(window.label is not None for window in windows)
    for file, line, letters, label in windows:
        if len(letters) != length or not letters:
            raise at(
                file, line, f"{len(letters)} letters where most have {length}. Cut windows of one length."
            )
        if labelled and label is None:
            raise at(file, line, "this header has no label=CLASS, though others have a class.")
    if len(windows) * length > MAX_LETTERS:
        raise UserError(f"{name} has more than {MAX_LETTERS:,} letters, which is the limit.")

    bases = ENCODINGS[encoding]
    values = np.zeros((128, bases.shape[1]), dtype=np.float32)
    for letter, meaning in IUPAC.items():
        values[ord(letter)] = bases[["ACGT".index(base) for base in meaning]].mean(0)
    joined = "".join(window.letters for window in windows)
    codes = np.frombuffer(joined.encode(), dtype=np.uint8).reshape(len(windows), length)
    x = np.concatenate([channel[codes] for channel in values.T], axis=1)

    test_start = len(parts[0]) if len(parts) > 1 else None
    y, classes, notes = labels.encode([window.label for window in windows] if labelled else None, test_start)
    if ambiguous := len(joined) - sum(map(joined.count, "ACGTU")):
        notes.insert(0, f"Ambiguous letters, read as the mean of the bases they stand for: {ambiguous}.")
    shape = bases.shape[1], length
    return Dataset(name, x, y, "series", shape, classes, test_start, alphabet="ACGT", notes=tuple(notes))
