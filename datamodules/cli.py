"""`aebench-data`: see which data sets are on disk, download them, and check them."""

import argparse
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tabulate import tabulate

from aebench.datamodules import catalog, fetch
from aebench.datamodules.dataset import Dataset
from aebench.errors import UserError, one_of, unknown

# `orbit` is computed and `file` is the user's own, so neither has anything to fetch.
FAMILIES = [family for family in catalog.FAMILIES if family not in ("orbit", "file")]

EPILOG = """examples:
  aebench-data list uci
  aebench-data fetch ucr/Yoga mnist/full
  aebench-data check

environment:
  AEBENCH_DATA     the data folder; without it, the cache folder
  AEBENCH_CACHE    the cache folder
  AEBENCH_MIRROR   the address of a data folder to download from instead of the publishers
  AEBENCH_OFFLINE  1 forbids downloads"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="aebench-data",
        description="See which data sets are on disk, download them, and check them.",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = parser.add_subparsers(required=True, metavar="command")
    for name, run, count in (("list", _list, "*"), ("fetch", _fetch, "+"), ("check", _check, "*")):
        command = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        command.add_argument("sets", nargs=count, metavar="SET", help="a family (uci) or one set (uci/sonar)")
        command.add_argument("--root", help="the data folder (default: $AEBENCH_DATA, else the cache folder)")
        command.set_defaults(run=run)
    args = parser.parse_args(argv)
    try:
        return args.run(args.sets, args.root)
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1


def _list(words: list[str], root: str | None) -> int:
    """Show the data sets and whether each is on disk."""
    rows = [(f"{family}/{name}", _state(family, name, root)) for family, name in _expand(words)]
    print(f"Looking in {' and '.join(map(str, fetch.search_roots(root)))}\n")
    print(tabulate(rows, headers=("data set", "state")))
    return 0


def _fetch(words: list[str], root: str | None) -> int:
    """Download what is missing, and read it once."""
    failed = False
    for family, name in _expand(words):
        try:
            if _state(family, name, root) != "on disk":
                for source in catalog.reader(family).sources(name):
                    fetch.obtain(source, root)
            print(_verified(family, name, root).describe())
        except UserError as error:
            print(f"{family}/{name}: {error}", file=sys.stderr)
            failed = True
    return int(failed)


def _check(words: list[str], root: str | None) -> int:
    """Verify checksums and read every set on disk. Downloads nothing."""
    counts = {"good": 0, "bad": 0, "not on disk": 0}
    for family, name in _expand(words):
        try:
            print(f"ok   {_verified(family, name, root).describe().splitlines()[0]}")
            counts["good"] += 1
        except UserError as error:
            # A missing set is a fault only if it was asked for by name.
            absent = _lacks_a_file(error) and f"{family}/{name}" not in words
            counts["not on disk" if absent else "bad"] += 1
            if not absent:
                print(f"BAD  {family}/{name}: {error}")
    print(", ".join(f"{count} {state}" for state, count in counts.items()))
    return int(counts["bad"] > 0)


def _expand(words: list[str]) -> list[tuple[str, str]]:
    """The family and name of every set that `words` mean. All are checked before any work starts."""
    known = {family: catalog.reader(family).names() for family in FAMILIES}
    sets = []
    for word in words or FAMILIES:
        family, slash, name = word.rstrip("/").partition("/")
        if not slash and family not in known:
            raise unknown("data set", word, [*known, *(f"{f}/{n}" for f in known for n in known[f])])
        names = known[one_of("data family", family, known)]
        if slash:
            catalog.reader(family).sources(name)  # refuses a wrong name, and knows a set's older ones
        sets += [(family, each) for each in ([name] if slash else names)]
    return list(dict.fromkeys(sets))


def _state(family: str, name: str, root: str | None) -> str:
    if all(fetch.find(source, root) for source in catalog.reader(family).sources(name)):
        return "on disk"
    # Only the reader knows the other forms that a set may be in: unpacked, in a package, or a sample.
    try:
        return "sample only" if _read(family, name, root).name.endswith("-sample") else "on disk"
    except fetch.MissingFile:
        return "missing"
    except UserError as error:
        return "incomplete" if _lacks_a_file(error) else "unreadable"


def _verified(family: str, name: str, root: str | None) -> Dataset:
    for source in catalog.reader(family).sources(name):
        if (path := fetch.find(source, root)) and (problem := fetch.fault_on_disk(source, path)):
            raise UserError(f"{path} is wrong: {problem}. Delete it and fetch it again from {source.url}.")
    return _read(family, name, root)


def _read(family: str, name: str, root: str | None) -> Dataset:
    with _offline():
        return catalog.reader(family).read(name=name, root=root)


def _lacks_a_file(error: BaseException) -> bool:
    return isinstance(error, fetch.MissingFile) or isinstance(error.__context__, fetch.MissingFile)


@contextmanager
def _offline() -> Iterator[None]:
    before = os.environ.get("AEBENCH_OFFLINE", "")
    os.environ["AEBENCH_OFFLINE"] = "1"
    try:
        yield
    finally:
        os.environ["AEBENCH_OFFLINE"] = before
