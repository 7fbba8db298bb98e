"""What a log's autocorrelation says: its period, how long it remembers, and so a length for its windows."""

import math

import numpy as np

SHORTEST, USUAL, LONGEST = 128, 256, 320  # rows of a window; USUAL is for a log with no period
MOST_CELLS = 1024  # of a window, over all channels
MOST_ROWS = 20_000
CLEAR, NEARLY = 0.3, 0.9  # the correlation that shows a period, and the share of the highest that counts


def autocorrelation(values: np.ndarray) -> np.ndarray:
    """Of one channel, at every lag. A missing value counts as the mean, and a constant has no correlation."""
    known = ~np.isnan(values)
    centred = np.where(known, values - values[known].sum(dtype=float) / max(1, known.sum()), 0.0)
    size = 1 << (2 * len(values)).bit_length()
    covariance = np.fft.irfft(np.abs(np.fft.rfft(centred, size)) ** 2, size)[: len(values)]
    varies = known.any() and np.ptp(values[known]) > 0
    return covariance / covariance[0] if varies else np.eye(1, len(values))[0]


def peaks(curve: np.ndarray) -> np.ndarray:
    """The places that are higher than both of their neighbours."""
    return 1 + np.flatnonzero((curve[1:-1] > curve[:-2]) & (curve[1:-1] > curve[2:]))


def correlation_time(values: np.ndarray) -> float:
    """How many neighbouring values tell as much about the mean as one independent value does."""
    correlation = autocorrelation(values)
    return max(1.0, 2 * float(correlation[: _first_fall(correlation)].sum()) - 1)


def period(values: np.ndarray) -> int | None:
    """The lag at which the channels (row, channel) repeat themselves best, if any of them clearly does."""
    best, height = None, CLEAR
    for channel in values[-MOST_ROWS:].T:
        known = np.flatnonzero(~np.isnan(channel))
        if len(known):  # regular gaps would have a period of their own
            channel = np.interp(np.arange(len(channel)), known, channel[known])
        correlation = autocorrelation(channel)[: min(len(channel) // 3, LONGEST + 2)]
        lags = peaks(correlation)
        lags = lags[lags > _first_fall(correlation)]
        if len(lags) and (top := correlation[lags].max()) > height:
            # Multiples of the period are about as high as the period itself.
            near = lags[lags < 1.5 * lags[correlation[lags] >= NEARLY * top][0]]
            best, height = int(near[correlation[near].argmax()]), top
    return best


def auto_window(values: np.ndarray, stretches: np.ndarray) -> int:
    """A length for `data.window=auto`, from the training rows and the lengths of their unbroken stretches.

    It is two periods or more, where the rows allow that. Half of the rows lie in stretches of four windows.
    """
    usual_stretch = int(np.median(np.repeat(stretches, stretches)))
    limit = max(2, min(usual_stretch // 4, MOST_CELLS // values.shape[1]))
    found = period(values)
    if found is None or found > limit:
        return min(USUAL, limit)
    wanted = max(2, math.ceil(SHORTEST / found))
    return found * min(wanted, min(limit, LONGEST) // found)


def _first_fall(correlation: np.ndarray) -> int:
    """The first lag with no positive correlation."""
    return int(np.append(correlation <= 0, True).argmax())
