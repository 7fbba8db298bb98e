"""Which variants of two methods were trained alike, such as with the same network and size of code."""

from collections import defaultdict
from dataclasses import replace

from aebench.results.problems import named_settings
from aebench.results.records import Record
from aebench.results.selection import DIGEST, PROGRAMS, Row, label
from aebench.spec.flat import text, under

NETWORK = "net"


def value_of(row: Row, key: str) -> str | None:
    """As it is typed, also at its default. None if the row's method has no such key, or tunes it."""
    if key in row.fixed:
        return text(row.fixed[key])
    given = row.records[0].config.flat()
    return text(given[key]) if key in given and key not in row.tuning else None


def shared_keys(row: Row) -> set[str]:
    """The keys in the row's variant that other methods may have too."""
    return {key for key in named_settings(row) if not under(key, ("model", DIGEST, *PROGRAMS))}


def unequal_keys(row: Row, other: Row) -> set[str]:
    """The settings that both rows have, with different values. A method's own do not count."""
    values = {
        key: {value_of(row, key), value_of(other, key)} for key in shared_keys(row) | shared_keys(other)
    }
    return {key for key, both in values.items() if len(both - {None}) > 1}


def _network_name(record: Record) -> str:
    """Older records do not name their network's file."""
    return record.network or str(record.settings.get("net._target_", "")).rpartition(".")[2]


def with_network_names(rows: list[Row]) -> list[Row]:
    """Where several files of `net/` were run, variants say net=NAME in place of what each file sets."""
    networks = [row for row in rows if "optimizer.name" in row.records[0].settings]
    by_name = defaultdict(list)
    for row in networks:
        by_name[row.task, _network_name(row.records[0])].append(row)
    renamed = {}
    for (task, name), own in by_name.items():
        kin = [row for row in networks if row.task == task]
        named = {row.records[0].network for row in kin} - {""}
        classes = {row.fixed.get("net._target_") for row in kin}
        if len(named) < 2 and len(classes) < 2:
            continue
        for row in own:
            peers = [peer for peer in own if (peer.data, peer.method) == (row.data, row.method)]
            settings = {
                key: value
                for key, value in named_settings(row).items()
                if not under(key, (NETWORK,)) or key in PROGRAMS or len({value_of(p, key) for p in peers}) > 1
            }
            network = {NETWORK: name or "built-in"}
            renamed[id(row)] = replace(row, variant=label(settings | network), fixed=row.fixed | network)
    return [renamed.get(id(row), row) for row in rows]
