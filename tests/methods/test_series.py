"""The baselines for series, against a plain dynamic programme and on patterns at random places."""

import numpy as np
import pytest
from training.trials import plan, save, train

from aebench import UserError, run
from aebench.datamodules.scaling import Scaler
from aebench.methods.series import DTW, MiniRocket
from aebench.methods.warping import LANES, warped_distances


def warped(a, b, radius):
    table = np.full((a.shape[1] + 1, b.shape[1] + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(a.shape[1], b.shape[1]):
        if abs(i - j) <= radius:
            table[i + 1, j + 1] = ((a[:, i] - b[:, j]) ** 2).sum() + min(
                table[i, j], table[i + 1, j], table[i, j + 1]
            )
    return table[-1, -1] ** 0.5


@pytest.mark.parametrize(("window", "radius"), [(0, 0), (0.2, 2), (1, 10)])
def test_dtw_gives_the_class_of_the_nearest_warped_series(window, radius):
    rng = np.random.default_rng(0)
    known, new, y = rng.normal(size=(8, 2, 10)), rng.normal(size=(6, 2, 10)), np.array([0, 2] * 4)
    baseline = DTW(window)
    baseline.shape, baseline.classes = (2, 10), 3
    scaler = baseline.scaler = Scaler(np.zeros(20), rng.normal(size=20), np.full(20, 3.0))
    baseline.fit(scaler.transform(known.reshape(8, -1)), y)
    scaled = scaler.transform(new.reshape(6, -1))
    distances = np.array([[warped(a, b, radius) for b in known] for a in new])
    np.testing.assert_allclose(baseline.logits(scaled)[:, 2], -distances[:, 1::2].min(1))
    assert baseline.predict(scaled).tolist() == y[distances.argmin(1)].tolist()


@pytest.mark.parametrize("window", [0.1, 0.33, None])
def test_warped_distances_are_sktimes(window):
    from sktime.dists_kernels.dtw import DtwDist

    rng = np.random.default_rng(0)
    new, known = rng.normal(size=(3, 2, 20)), rng.normal(size=(LANES + 5, 2, 20))
    found = warped_distances(new, known, int(20 * (window or 1)))
    np.testing.assert_allclose(found**2, DtwDist(window=window).transform(new, known))


def test_dtw_has_the_archives_published_error_on_gunpoint(tmp_path):
    overrides = (
        "task=classification model=dtw data.name=GunPoint refit=true stack.workers=1 wandb.mode=disabled"
    )
    assert run(*overrides.split(), output_dir=tmp_path)["mean"].item() == pytest.approx(0.0933, abs=1e-4)


@pytest.mark.slow
def test_both_find_a_pattern_wherever_it_lies(tmp_path):
    rng = np.random.default_rng(0)
    y, x = np.arange(80) % 2, 0.05 * rng.normal(size=(80, 1, 40))
    for row, label, start in zip(x, y, rng.integers(2, 32, 80), strict=True):
        row[0, start : start + 4] += np.array([[2, 2, 2, 2], [2, -2, 2, -2]])[label] * rng.choice([-1, 1])
    data, state = save(tmp_path / "waves.npz", x, y), np.random.get_state()[1].copy()
    models = ["model=dtw", "model=minirocket model.kernels=840", "model=logistic"]
    errors = [train(plan(data, f"task=classification {model}"))[0][0].test_error for model in models]
    assert errors[:2] == [0, 0] and errors[2] > 0.1
    assert (np.random.get_state()[1] == state).all()


@pytest.mark.parametrize(
    ("baseline", "shape", "rows", "message"),
    [
        (DTW(1), (30,), 10, "needs series, and the columns of a table have no order"),
        (MiniRocket(84), (30,), 10, "needs series, and the columns of a table have no order"),
        (MiniRocket(84), (1, 30, 30), 10, "images"),
        (MiniRocket(84), (1, 8), 10, "at least 9 steps"),
        (MiniRocket(10_000), (1, 30), 10_001, "at most 10000 training rows"),
        (DTW(0.1), (1, 1000), 2000, "1.1 hours"),
    ],
)
def test_what_they_cannot_take_is_refused_before_fitting(baseline, shape, rows, message):
    with pytest.raises(UserError, match=message):
        baseline.check(shape, rows, rows)
