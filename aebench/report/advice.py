"""Lines under a study's table that point to a better way of running it."""

from aebench.report.findings import is_network
from aebench.results.records import Record
from aebench.results.selection import Row
from aebench.spec.config import Net

SHORTEST = 12  # steps, from which net=temporal can be used


def advice(rows: list[Row]) -> list[str]:
    records = [row.records[0] for row in rows if is_network(row)]
    in_time = [record for record in records if _is_in_time(record)]
    if in_time and all(map(_is_dense, in_time)):
        return ["This network is dense. net=temporal also sees the order of the steps, and may do better."]
    return []


def _is_in_time(record: Record) -> bool:
    facts = record.dataset
    return facts.kind == "series" and facts.shape[-1] >= SHORTEST and record.config.data.family != "splice"


def _is_dense(record: Record) -> bool:
    return (
        isinstance(record.config.net, Net) and not record.config.net.channels and record.network != "temporal"
    )
