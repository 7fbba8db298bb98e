"""What a sensor was expected to read. A network copies much of a fault, so a linear forecast says that."""

from typing import NamedTuple, Self

import numpy as np

MOST_INPUTS, MOST_ROWS = 256, 4096
ROWS_AN_INPUT = 10
RIDGE = 1e-4  # of each input's variance


class Forecast(NamedTuple):
    """A vector autoregression of scaled rows."""

    mean: np.ndarray  # (channel,)
    weights: np.ndarray  # (lag, channel, channel), the oldest row first
    covariance: np.ndarray  # (channel, channel), of its errors
    bounds: np.ndarray  # (2, channel): the lowest and the highest normal value

    @classmethod
    def of_mean(cls, mean: np.ndarray) -> Self:
        """One that always expects the same."""
        return cls(mean, np.zeros((1, len(mean), len(mean))), np.eye(len(mean)), np.stack([mean, mean]))

    @classmethod
    def fit(cls, rows: np.ndarray, age: np.ndarray, most_lags: int) -> Self:
        """To normal rows (row, channel). `age` counts the normal rows that come straight before each."""
        channels, known = rows.shape[1], np.ma.masked_invalid(rows)
        mean = known.mean(0).filled(0)
        lags = max(1, min(most_lags, min(MOST_INPUTS, len(rows) // ROWS_AN_INPUT) // channels))
        ends = np.flatnonzero(age >= lags)
        if len(ends) < 2:
            return cls.of_mean(mean)
        ends, centred = ends[:: 1 + len(ends) // MOST_ROWS], np.nan_to_num(rows - mean)
        past = centred[ends[:, None] + np.arange(-lags, 0)].reshape(len(ends), -1)
        weights = np.linalg.solve(_ridged(past.T @ past), past.T @ centred[ends])
        errors = centred[ends] - past @ weights
        bounds = np.stack([known.min(0).filled(0), known.max(0).filled(0)])
        return cls(mean, weights.reshape(lags, channels, -1), _ridged(errors.T @ errors / len(ends)), bounds)

    def expected(
        self, past: np.ndarray, rows: np.ndarray, suspect: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The forecast of each of `rows`, and the `past` for the rows that will follow.

        A `suspect` or missing cell is forecast from the past and from its row's other cells. Its forecast
        then stands in for it, so that a lasting fault does not come to be expected.
        """
        lags, suspect = len(self.weights), suspect | np.isnan(rows)
        flat, (low, high) = self.weights.reshape(-1, len(self.mean)), self.bounds - self.mean
        trusted = np.concatenate([past, rows - self.mean])
        gains: dict[bytes, np.ndarray] = {}
        for row in np.flatnonzero(suspect.any(1)):
            doubted, now = suspect[row], trusted[row + lags]
            if (key := doubted.tobytes()) not in gains:
                gains = {} if len(gains) > MOST_INPUTS else gains
                of_others = self.covariance[~doubted]
                gains[key] = np.linalg.solve(of_others[:, ~doubted], of_others[:, doubted])
            guess = trusted[row : row + lags].ravel() @ flat
            now[doubted] = guess[doubted] + (now - guess)[~doubted] @ gains[key]
            np.copyto(now, now.clip(low, high), where=doubted)
        before = np.lib.stride_tricks.sliding_window_view(trusted[:-1], lags, 0)  # (row, channel, lag)
        plain = np.einsum("rcl,lcd->rd", before, self.weights)
        return np.where(suspect, trusted[lags:], plain) + self.mean, trusted[-lags:]

    def start(self, row: np.ndarray) -> np.ndarray:
        """A `past` for a stream that begins with this row."""
        return np.tile(np.nan_to_num(row.clip(*self.bounds) - self.mean), (len(self.weights), 1))


def _ridged(products: np.ndarray) -> np.ndarray:
    return products + np.diag(RIDGE * products.diagonal() + 1e-9)
