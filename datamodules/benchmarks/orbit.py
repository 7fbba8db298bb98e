"""Orbits of known generators: data on which the right answer is known."""

import numpy as np
from scipy.linalg import block_diag, expm

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.fetch import Source
from aebench.errors import UserError, one_of

POOL = 512  # points that each seed draws its training points from
TEST = 1024
TURN = np.array([[0.0, -1.0], [1.0, 0.0]])


def names() -> list[str]:
    return ["rotation", "shift", "torus"]


def sources(name: str) -> list[Source]:
    return []


def read(*, name: str, root: str | None = None, features: int = 32, extent: float = 0.5) -> Dataset:
    """exp(theta G) x0, with each theta in `extent` of a full turn: random to train on, a grid to test on."""
    one_of("orbit", name, names())
    if features < 8 or not 0 < extent <= 1:
        raise UserError("An orbit needs data.features of at least 8, and data.extent above 0 and at most 1.")
    rng = np.random.default_rng(0)
    generators, start = _shift(features) if name == "shift" else _rotations(name, features, rng)
    count = len(generators)
    axis = np.linspace(0, 1, round(TEST ** (1 / count)))
    grid = np.stack(np.meshgrid(*[axis] * count, indexing="ij"), -1).reshape(-1, count)
    angles = 2 * np.pi * extent * np.concatenate([rng.random((POOL, count)), grid])
    x = expm(np.tensordot(angles, generators, 1)) @ start
    return Dataset(
        name=f"orbit/{name}",
        x=x.astype(np.float32),
        y=None,
        kind="series" if name == "shift" else "table",
        shape=(1, features) if name == "shift" else (features,),
        test_start=POOL,
        generators=generators,
        digest=f"{name}-{features}-{extent:g}",  # the last bits of `expm` differ between machines
    )


def _shift(features: int) -> tuple[np.ndarray, np.ndarray]:
    """The circular derivative, and a bump that it carries along."""
    waves = np.fft.fftfreq(features, 1 / features)
    waves[np.abs(waves) == features / 2] = 0
    derivative = np.fft.ifft(1j * waves[:, None] * np.fft.fft(np.eye(features), axis=0), axis=0).real
    position = 2 * np.pi * np.arange(features) / features
    return -derivative[None], np.exp(4 * (np.cos(position - np.pi / 2) - 1))


def _rotations(name: str, features: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rotations of random planes: one generator at three speeds, or two that commute."""
    speeds = [[1, 2, 3]] if name == "rotation" else [[1, 0, 1], [0, 1, 1]]
    frame = np.linalg.qr(rng.standard_normal((features, 6)))[0]
    generators = np.stack([frame @ block_diag(*(s * TURN for s in row)) @ frame.T for row in speeds])
    return generators, np.sqrt(features) * frame @ np.array([0.8, 0, 0.5, 0, 0.33, 0])
