"""The usual baselines for classifying series."""

import math

import numpy as np

from aebench.errors import UserError, at_least
from aebench.methods.references import UNLIKELY, Baseline

MOST_CELLS = 2e12  # of DTW's tables in one trial, which take about 1 ns each
MOST_FEATURES = 2e8  # of MiniRocket's, over all training rows; the ridge solver holds several copies
BLOCK = 256  # rows transformed at a time


def _require_series(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        kind = "the columns of a table have no order" if len(shape) == 1 else "these rows are images"
        raise UserError(f"model={name} needs series, and {kind}. A file of series takes data.kind=series.")


def _series(baseline: Baseline, x: np.ndarray) -> np.ndarray:
    """In the data's own units. Scaling takes a mean off each step, so a shifted pattern changes shape."""
    return baseline.scaler.inverse(x.astype(np.float64)).reshape(-1, *baseline.shape)


class DTW(Baseline):
    """The class of the nearest training series under dynamic time warping, all channels warped together."""

    def __init__(self, window: float) -> None:
        """`window` is the Sakoe-Chiba band's radius, as a share of the length."""
        if not 0 <= window <= 1:
            raise UserError(f"model.window must be from 0 to 1, not {window}.")
        self.window = float(window)

    def check(self, shape: tuple[int, ...], train: int, scored: int) -> None:
        _require_series("dtw", shape)
        if (cells := train * scored * math.prod(shape) * shape[1]) > MOST_CELLS:
            raise UserError(
                f"model=dtw would compare {scored} series with {train}, of length {shape[1]}, which takes "
                f"about {cells * 1e-9 / 3600:.1f} hours. Set data.train_size, or use model=minirocket."
            )

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        self.series, self.labels = _series(self, x), y

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.logits(x).argmax(1)

    def logits(self, x: np.ndarray) -> np.ndarray:
        """Minus the distance to each class's nearest series."""
        from aebench.methods.warping import warped_distances

        distances = warped_distances(_series(self, x), self.series, int(self.window * self.shape[1]))
        far = distances.max(1, keepdims=True) - UNLIKELY  # for a class with no training row
        return -np.stack([np.where(self.labels == c, distances, far).min(1) for c in range(self.classes)], 1)


class MiniRocket(Baseline):
    """Ridge regression on the responses of fixed, dilated kernels (Dempster et al., 2021)."""

    def __init__(self, kernels: int) -> None:
        self.kernels = at_least("model.kernels", kernels, 84)

    def check(self, shape: tuple[int, ...], train: int, scored: int) -> None:
        _require_series("minirocket", shape)
        if shape[1] < 9:
            raise UserError(f"model=minirocket needs series of at least 9 steps, not {shape[1]}.")
        if train > (most := int(min(MOST_FEATURES / self.kernels, 10_000))):
            raise UserError(f"model=minirocket takes at most {most} training rows; set data.train_size.")

    def fit(self, x: np.ndarray, y: np.ndarray) -> None:
        from sklearn.linear_model import RidgeClassifierCV
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import StandardScaler
        from sktime.transformations.rocket import MiniRocketMultivariate

        state = np.random.get_state()  # sktime seeds NumPy's global generator
        self.rocket = MiniRocketMultivariate(self.kernels, random_state=self.seed % 2**31).fit(
            _series(self, x)
        )
        np.random.set_state(state)
        ridge = RidgeClassifierCV(np.logspace(-3, 3, 10))  # as in the paper: leave-one-out, on training rows
        self.model = make_pipeline(StandardScaler(), ridge).fit(self._features(x), y)

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.logits(x).argmax(1)

    def logits(self, x: np.ndarray) -> np.ndarray:
        scores = np.concatenate([self.model.decision_function(self._features(part)) for part in _blocks(x)])
        logits = np.full((len(x), self.classes), UNLIKELY)
        logits[:, self.model.classes_] = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        return logits

    def _features(self, x: np.ndarray) -> np.ndarray:
        return self.rocket.transform(_series(self, x)).to_numpy(np.float64)


def _blocks(x: np.ndarray) -> list[np.ndarray]:
    return np.split(x, range(BLOCK, len(x), BLOCK))
