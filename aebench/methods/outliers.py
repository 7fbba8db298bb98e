"""scikit-learn's detectors of outliers, as baselines. A higher score is more unusual."""

import warnings

import numpy as np

from aebench.errors import at_least
from aebench.methods.references import Baseline


class Constant(Baseline):
    """Finds every row as usual as any other."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        pass

    def score(self, x: np.ndarray) -> np.ndarray:
        return np.ones(len(x))


class LocalOutlierFactor(Baseline):
    """Breunig et al., 2000. Its fit searches all pairs of rows, so it sees `rows` of them at most."""

    def __init__(self, k: int, rows: int) -> None:
        self.k, self.rows = at_least("model.k", k, 1), at_least("model.rows", rows, 2)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn import neighbors

        x = x[np.linspace(0, len(x) - 1, min(len(x), self.rows), dtype=int)]
        self.model = neighbors.LocalOutlierFactor(n_neighbors=min(self.k, len(x) - 1), novelty=True)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about repeated rows
            self.model.fit(x)

    def score(self, x: np.ndarray) -> np.ndarray:
        return -self.model.score_samples(x)


class IsolationForest(Baseline):
    """Liu et al., 2008."""

    def __init__(self, trees: int) -> None:
        self.trees = at_least("model.trees", trees, 1)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn import ensemble

        self.model = ensemble.IsolationForest(n_estimators=self.trees, random_state=self.seed).fit(x)

    def score(self, x: np.ndarray) -> np.ndarray:
        return -self.model.score_samples(x)
