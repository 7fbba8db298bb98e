"""The classical ways to fill gaps. Their rows come with NaN in each."""

import warnings

import numpy as np

from aebench.errors import UserError, at_least
from aebench.methods.references import Baseline

# On large data each is fitted on a seeded sample of the rows, whose size keeps its work within these.
DISTANCE_WORK, FEWEST_DONORS = 2_000_000_000, 1000
REGRESSION_WORK, FEWEST_ROWS, MOST_ROWS = 2_000_000_000, 500, 50_000
MOST_PREDICTORS, MOST_FEATURES = 64, 4096
ROOM = 1e-9  # between the bounds of a constant column, which scikit-learn wants apart


class Imputer(Baseline):
    takes_gaps = True

    def sample(self, x: np.ndarray, count: int) -> np.ndarray:
        """In float64. A feature with no value in these rows stays at its training mean."""
        rows = np.sort(np.random.default_rng(self.seed).permutation(len(x))[:count])
        mean = self.scaler.transform(self.scaler.fill[None])
        return np.where(np.isnan(x[rows]).all(0), mean, x[rows])


class NearestRows(Imputer):
    """The mean of the k nearest training rows that have the cell, weighted by closeness."""

    def __init__(self, k: int) -> None:
        self.k = at_least("model.k", k, 1)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn.impute import KNNImputer

        donors = self.sample(x, max(FEWEST_DONORS, DISTANCE_WORK // x.size))
        self.model = KNNImputer(n_neighbors=self.k, weights="distance").fit(donors)

    def predict(self, x: np.ndarray) -> np.ndarray:
        from sklearn import config_context

        with config_context(working_memory=64):  # megabytes of distances at a time
            return self.model.transform(x.astype(float))


class Iterative(Imputer):
    """Chained equations: `rounds` times, each feature is regressed on the others by Bayesian ridge."""

    def __init__(self, rounds: int) -> None:
        self.rounds = at_least("model.rounds", rounds, 1)

    def check(self, shape: tuple[int, ...], train: int, scored: int) -> None:
        if (features := np.prod(shape)) > MOST_FEATURES:
            raise UserError(f"model=iterative takes at most {MOST_FEATURES} features, not {features}.")

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer

        features = x.shape[1]
        affordable = REGRESSION_WORK // (features * min(features, MOST_PREDICTORS) ** 2)
        rows = self.sample(x, np.clip(affordable, FEWEST_ROWS, MOST_ROWS))
        # Without bounds the chain runs away on nearly collinear columns.
        low, high = np.nanmin(rows, 0), np.nanmax(rows, 0)
        self.model = IterativeImputer(
            max_iter=self.rounds,
            n_nearest_features=MOST_PREDICTORS if features > MOST_PREDICTORS else None,
            min_value=low,
            max_value=np.maximum(high, low + ROOM * (1 + abs(low))),
            random_state=self.seed,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model.fit(rows)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.model.transform(x.astype(float))


class Interpolation(Imputer):
    """A straight line across each gap of a series, and the nearest value at its ends."""

    def check(self, shape: tuple[int, ...], train: int, scored: int) -> None:
        if len(shape) != 2:
            raise UserError("model=interpolation needs series, or a log with data.window above 1.")

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        """There is nothing to learn."""

    def predict(self, x: np.ndarray) -> np.ndarray:
        values = self.scaler.inverse(x)  # scaling shifts each step by its own mean
        steps = np.arange(self.shape[1])
        for line in values.reshape(-1, len(steps)):
            if (known := ~np.isnan(line)).any():
                line[:] = np.interp(steps, steps[known], line[known])
        return self.scaler.transform(values)
