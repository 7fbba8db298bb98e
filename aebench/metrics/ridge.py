"""A linear classifier for many more features than rows, which needs no validation rows."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

PENALTIES = np.logspace(-4, 1, 11)  # as shares of a row's mean squared norm
TEMPERATURES = np.logspace(-1.3, 0.7, 21)
MOST_ROWS = 4000  # the time grows with the cube of their number, so more are thinned evenly
FLOOR = 0.01  # of the features' mean deviation, added to each so that rounding is not taken for a signal
ABSENT = -1e4  # the logit of a class that has no row


class Linear(NamedTuple):
    mean: np.ndarray
    weight: np.ndarray  # (feature, class)
    bias: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return (features - self.mean) @ self.weight + self.bias


def standardiser(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation of each feature."""
    deviation = features.std(0, dtype=float)
    return features.mean(0, dtype=float), deviation + (FLOOR * deviation.mean() or 1)


def affordable(y: np.ndarray) -> np.ndarray:
    """The rows to fit on: all, or about `MOST_ROWS` with every class in its proportion."""
    if len(y) <= MOST_ROWS:
        return np.arange(len(y))
    spread = np.argsort(y, kind="stable")[np.linspace(0, len(y) - 1, MOST_ROWS).astype(int)]
    return np.union1d(spread, np.unique(y, return_index=True)[1])


def ridge_classifier(features: np.ndarray, y: np.ndarray, classes: int) -> Linear:
    """Ridge regression from standardised features to ±1 for each class, as MiniRocket has.

    The penalty is the one with the least leave-one-out error (Rifkin and Lippert, 2007). The scores are then
    scaled so that their softmax suits the leave-one-out predictions, which changes no predicted class.
    """
    kept = affordable(y)
    features, y = features[kept], y[kept]
    mean, deviation = standardiser(features)
    x = features - mean
    x /= deviation
    present = np.unique(y)
    targets = np.where(y[:, None] == present, 1.0, -1.0)
    gram = x @ x.T
    # The constant is a feature too, and so large that the intercept has next to no penalty.
    unit = gram.diagonal().mean() or 1
    values, vectors = np.linalg.eigh(gram / unit + 1e4)
    along, squares = vectors.T @ targets, np.square(vectors)

    def solve(penalty: float) -> tuple[np.ndarray, np.ndarray]:
        inverse = 1 / (values.clip(0) + penalty)
        duals = vectors @ (inverse[:, None] * along)
        return duals, duals / (squares @ inverse)[:, None]

    duals, residuals = min(map(solve, PENALTIES), key=lambda found: np.square(found[1]).sum())
    temperature = _temperature(targets - residuals, targets > 0)
    weight, bias = np.zeros((x.shape[1], classes)), np.full(classes, ABSENT)
    weight[:, present] = x.T @ duals / (unit * temperature * deviation[:, None])
    bias[present] = targets.mean(0) / temperature
    return Linear(mean, weight, bias)


def _temperature(scores: np.ndarray, truth: np.ndarray) -> float:
    """Labels are softened as in Platt's scaling, or rows that are all told apart would ask for certainty."""
    soft = (truth * len(truth) + 1) / (len(truth) + truth.shape[1])
    return max(TEMPERATURES, key=lambda value: (soft * log_softmax(scores / value, axis=1)).sum())
