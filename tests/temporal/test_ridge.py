"""The ridge classifier against scikit-learn's, and against refitting without each row."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import RidgeClassifierCV

from aebench.metrics import ridge


def blobs(rows, features, classes, seed):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    x = rng.normal(size=(classes, features))[y] / 2 + rng.normal(size=(rows, features))
    return x * rng.uniform(0.5, 20, features) + 100, y


@given(st.integers(9, 40), st.integers(45, 200), st.integers(3, 4), st.integers(0, 99))
def test_its_scores_are_scikit_learns_up_to_a_temperature(rows, features, classes, seed):
    x, y = blobs(rows + 10, features, classes, seed)
    mean, deviation = ridge.standardiser(x[:rows])
    z = (x - mean) / deviation
    penalties = ridge.PENALTIES * np.square(z[:rows]).sum(1).mean()
    wanted = RidgeClassifierCV(penalties).fit(z[:rows], y[:rows]).decision_function(z[rows:])
    found = ridge.ridge_classifier(x[:rows], y[:rows], classes).logits(x[rows:])
    np.testing.assert_allclose(found / found.std(), wanted / wanted.std(), atol=2e-3)


def test_its_confidence_is_about_its_accuracy():
    x, y = blobs(1300, 12, 3, 0)
    logits = ridge.ridge_classifier(x[:300], y[:300], 3).logits(x[300:])
    confidence = (np.exp(logits).max(1) / np.exp(logits).sum(1)).mean()
    accuracy = (logits.argmax(1) == y[300:]).mean()
    assert 0.6 < accuracy < 0.95 and abs(confidence - accuracy) < 0.06


def test_one_row_a_class_an_absent_class_and_constant_features():
    x, y = blobs(3, 50, 3, 0)
    x[:, :20] = 7
    assert list(ridge.ridge_classifier(x, y + 1, 4).logits(x).argmax(1)) == [1, 2, 3]
    assert np.isfinite(ridge.ridge_classifier(np.ones((3, 5)), y, 3).logits(np.ones((1, 5)))).all()


def test_too_many_rows_are_thinned_without_losing_a_class():
    y = np.zeros(3 * ridge.MOST_ROWS, int)
    y[::2], y[7] = 2, 1
    kept = y[ridge.affordable(y)]
    assert len(kept) <= ridge.MOST_ROWS + 3 and 1 in kept and abs((kept == 2).mean() - 0.5) < 0.01
