"""Baselines: classical models, fitted on the same scaled rows as the networks.

Stored records and users' configs name this module, so it keeps its name.
"""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from aebench.datamodules.scaling import Scaler
from aebench.errors import UserError

UNLIKELY = -1e3  # the logit of a class that is ruled out


class Baseline:
    """`predict` gives rebuilt rows or labels, and `score` how unusual each row is."""

    most_rows: float = np.inf
    takes_gaps = False  # whether `fit` is given NaN for a missing cell, and not the mean
    shape: tuple[int, ...]  # of a row; these are set before `fit`
    classes: int
    seed: int
    scaler: Scaler

    def check(self, shape: tuple[int, ...], train: int, scored: int) -> None:
        """Raise a `UserError` if it cannot take rows of this shape, or so many to fit and to score."""

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def predict(self, x: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def score(self, x: np.ndarray) -> np.ndarray:
        """(row,), none negative."""
        raise NotImplementedError

    def encode(self, x: np.ndarray) -> np.ndarray:
        """Most baselines have no code, and no metric of it."""
        return np.full((len(x), 1), np.nan)

    def logits(self, x: np.ndarray) -> np.ndarray:
        """(row, class). Without scores of its own, a classifier is sure of what it predicts."""
        return np.where(self.predict(x)[:, None] == np.arange(self.classes), 0.0, UNLIKELY)


class Mean(Baseline):
    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.mean = x.mean(0, dtype=np.float64)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.broadcast_to(self.mean, x.shape)


class PCA(Baseline):
    """As many components as the networks' code has units, or as the rows span."""

    def __init__(self, latent: int) -> None:
        self.latent = latent

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.rows = x

    @cached_property
    def frame(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the components. A detector needs `whitening` in their place."""
        import torch

        from aebench.nets.autoencoder import principal_components

        mean, components = principal_components(torch.tensor(self.rows, dtype=torch.float64), self.latent)
        return mean.numpy(), components.numpy()

    def predict(self, x: np.ndarray) -> np.ndarray:
        mean, components = self.frame
        return self.encode(x) @ components.T + mean

    def encode(self, x: np.ndarray) -> np.ndarray:
        mean, components = self.frame
        return (x - mean) @ components

    def score(self, x: np.ndarray) -> np.ndarray:
        """Hotelling's T² within the components, plus the residual Q over the variance that they leave."""
        import torch

        return self.whitening(torch.tensor(x)[None])[0].sum(-1).numpy()

    @cached_property
    def whitening(self) -> Any:
        import torch

        from aebench.nets.whitening import Whitening

        return Whitening.fit([torch.tensor(self.rows)], self.latent, ridge=1e-6)


class Majority(Baseline):
    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.label = np.bincount(y).argmax()

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.full(len(x), self.label)


def _positive(key: str, value: float) -> float:
    if not value > 0:
        raise UserError(f"model.{key} must be above 0, not {value}.")
    return value


def decision_logits(model: Any, x: np.ndarray, classes: int) -> np.ndarray:
    """A scikit-learn classifier's decision values, with the largest on the class that it predicts."""
    values = model.decision_function(x).astype(float)
    logits = np.full((len(x), classes), UNLIKELY)
    logits[:, model.classes_] = np.stack([-values / 2, values / 2], 1) if values.ndim == 1 else values
    logits[np.arange(len(x)), model.predict(x)] = logits.max(1) + 1e-6  # an SVM breaks tied votes otherwise
    return logits


class Logistic(Baseline):
    """Multinomial logistic regression; `C` is the inverse strength of its L2 penalty."""

    def __init__(self, C: float) -> None:
        self.C = _positive("C", C)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.model = LogisticRegression(C=self.C, max_iter=1000).fit(x, y)

    def logits(self, x: np.ndarray) -> np.ndarray:
        return decision_logits(self.model, x, self.classes)


class SVM(Baseline):
    """An RBF machine. `gamma` is a multiple of 1 / (features x variance).

    The kernel is computed by matrix products, many times faster than libsvm's own, and held whole.
    """

    most_rows = 20_000

    def __init__(self, C: float, gamma: float) -> None:
        self.C, self.gamma = _positive("C", C), _positive("gamma", gamma)

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn.svm import SVC

        self.rows = x
        self.width = self.gamma / (x.shape[1] * (float(x.var()) or 1.0))
        self.model = SVC(C=self.C, kernel="precomputed").fit(self._kernel(x), y)

    def logits(self, x: np.ndarray) -> np.ndarray:
        return decision_logits(self.model, self._kernel(x), self.classes)

    def _kernel(self, x: np.ndarray) -> np.ndarray:
        from sklearn.metrics.pairwise import rbf_kernel

        return rbf_kernel(x, self.rows, gamma=self.width)
