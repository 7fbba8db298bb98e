"""Metrics that take a log's anomalies as ranges of rows: VUS-PR, and counts of events."""

from typing import NamedTuple

import numpy as np

from aebench.datamodules.logs.periods import autocorrelation, peaks

QUIET_ROWS = 10  # so many rows with no flag end an event
THRESHOLDS = 250
BUFFER_ROWS, BUFFER_LAGS, USUAL_BUFFER = 20_000, 400, 125
BUFFERS = range(6, 304)


def ranges(marked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each run of marked rows, and the row after its last."""
    edges = np.flatnonzero(np.diff(marked.astype(np.int8), prepend=0, append=0))
    return edges[::2], edges[1::2]


def merged(flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The same, once runs with fewer than `QUIET_ROWS` between them have been joined into one event."""
    starts, stops = ranges(flags)
    apart = np.flatnonzero(starts[1:] - stops[:-1] >= QUIET_ROWS)
    return np.append(starts[:1], starts[apart + 1]), np.append(stops[apart], stops[-1:])


class EventCounts(NamedTuple):
    labelled_events: int  # runs of anomalous rows
    caught_events: int  # those of them with a flagged row
    delay_rows: int  # from each one's start to its first flag, summed; a missed event counts its whole length
    raised_events: int  # runs of flags, merged
    needless_events: int  # those of them with no anomalous row


def count_events(anomalous: np.ndarray, flags: np.ndarray) -> EventCounts:
    """In one machine's rows. A flag counts only for its own row: there is no point adjustment."""
    starts, stops = ranges(anomalous)
    flagged = np.append(np.flatnonzero(flags), len(flags))
    noticed = np.minimum(flagged[np.searchsorted(flagged, starts)], stops)
    so_far, (begins, ends) = np.append(0, np.cumsum(anomalous)), merged(flags)
    return EventCounts(
        labelled_events=len(starts),
        caught_events=int((noticed < stops).sum()),
        delay_rows=int((noticed - starts).sum()),
        raised_events=len(begins),
        needless_events=int((so_far[ends] == so_far[begins]).sum()),
    )


def buffer_for(values: np.ndarray) -> int:
    """TSB-AD's widest buffer for one channel: the lag of its autocorrelation's highest local maximum."""
    correlation = autocorrelation(values[:BUFFER_ROWS])[: BUFFER_LAGS + 1]
    lags = peaks(correlation)
    lags = lags[lags > 3]
    lag = int(lags[correlation[lags].argmax()]) if len(lags) else 0
    return lag if lag in BUFFERS else USUAL_BUFFER


def volume_under_surface(anomalous: np.ndarray, scores: np.ndarray, buffer: int) -> float:
    """VUS-PR as TSB-AD computes it: the mean of an average precision, over buffers of 0 to `buffer` rows.

    A flagged row within half a buffer of a labelled range earns part of a hit.
    """
    thresholds = np.sort(scores)[::-1][np.linspace(0, len(scores) - 1, THRESHOLDS).astype(int)]
    first = np.searchsorted(-thresholds, -scores)  # the first threshold that flags each row

    def so_far(places: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(places, weights, THRESHOLDS).cumsum()

    labelled, (starts, stops) = np.flatnonzero(anomalous), ranges(anomalous)
    flagged, hits = so_far(first), so_far(first[labelled])
    rows, nearest, second = _distances(anomalous, starts, stops, buffer // 2)
    padded, precisions = np.append(first, THRESHOLDS), []
    for width in range(buffer + 1):
        reach = width // 2
        near = nearest <= reach
        # Each range gives at least √½, so a row that two of them reach has the most that it can earn.
        credit = np.where(second[near] <= reach, 1, np.sqrt(1 - nearest[near] / max(width, 1)))
        earned = so_far(first[rows[near]], credit)
        apart = starts[1:] - reach >= stops[:-1] + reach
        widened = np.stack([starts[np.r_[True, apart]] - reach, stops[np.r_[apart, True]] + reach], 1)
        found = np.minimum.reduceat(padded, widened.clip(0, len(scores)).ravel())[::2]
        recall = np.minimum(1, (hits + earned) / (len(labelled) + earned / 2)) * so_far(found) / len(found)
        precisions.append(np.diff(recall, prepend=0) @ ((hits + earned) / flagged))
    return float(np.mean(precisions))


def _distances(
    anomalous: np.ndarray, starts: np.ndarray, stops: np.ndarray, reach: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal rows within `reach` of a range, with their distances from the nearest and the next."""
    rows, far = np.flatnonzero(anomalous == 0), [np.inf] * 2
    before = np.searchsorted(starts, rows)  # the number of ranges that lie before each row
    lasts, firsts = np.r_[np.negative(far), stops - 1], np.r_[starts, far]
    around = [
        rows - lasts[before],
        rows - lasts[before + 1],
        firsts[before] - rows,
        firsts[before + 1] - rows,
    ]
    nearest, second = np.sort(around, 0)[:2]
    near = nearest <= reach
    return rows[near], nearest[near], second[near]
