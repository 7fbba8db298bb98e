"""The rules that made Larochelle's sets (Bergstra and Bengio, JMLR 13, section 2.3), a batch at a time."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import RandomState

from aebench.datamodules.benchmarks.larochelle import SIDE

Labelled = tuple[np.ndarray, np.ndarray]  # images (image, SIDE, SIDE) and labels (image,)

MIN_CONTRAST = 0.1  # a patch whose standard deviation is lower is flat
MIN_AREA, MAX_AREA = 19, 200  # pixels in each convex part of a non-convex shape
HALF_PLANES = 6
AXIS = np.arange(SIDE)


def rotate(images: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """Turn each image anticlockwise about its centre, with bilinear interpolation."""
    from scipy.ndimage import map_coordinates

    centre = (SIDE - 1) / 2
    down, across = AXIS[:, None] - centre, AXIS - centre
    cos, sin = np.cos(angles)[:, None, None], np.sin(angles)[:, None, None]
    rows, columns = cos * down + sin * across + centre, cos * across - sin * down + centre
    index = np.broadcast_to(np.arange(len(images))[:, None, None], rows.shape)
    return map_coordinates(images, [index, rows, columns], order=1, mode="grid-constant")


def patches(random: RandomState, count: int) -> np.ndarray:
    """Pieces of photographs, none of them flat."""
    windows = _photograph_windows()
    found = np.empty((0, SIDE, SIDE), np.float32)
    while len(found) < count:
        drawn = np.concatenate(
            [
                w[random.randint(w.shape[0], size=count), random.randint(w.shape[1], size=count)]
                for w in windows
            ]
        )
        found = np.concatenate([found, drawn[drawn.std((1, 2)) >= MIN_CONTRAST]])
    return found[random.permutation(len(found))[:count]]


@cache
def _photograph_windows() -> list[np.ndarray]:
    """Every patch of the three photographs that scikit-learn and matplotlib ship, at half size."""
    from matplotlib.cbook import get_sample_data
    from PIL import Image
    from sklearn.datasets import load_sample_image

    photographs = [Image.fromarray(load_sample_image(name)) for name in ("china.jpg", "flower.jpg")]
    with Image.open(get_sample_data("grace_hopper.jpg", asfileobj=False)) as portrait:
        greys = [photograph.convert("L").reduce(2) for photograph in (*photographs, portrait)]
    return [sliding_window_view(np.asarray(grey, np.float32) / 255, (SIDE, SIDE)) for grey in greys]


def outlines(random: RandomState, count: int) -> Labelled:
    """White outlines of rectangles; 1 is tall. The original's sides run from 4 to 28."""
    filled, tall = _rectangles(random, count, min_side=4, min_difference=3, area=(0, 1))
    padded = np.pad(filled, ((0, 0), (1, 1), (1, 1)))
    inside = padded[:, :-2, :-2] & padded[:, 2:, 2:]
    return filled & ~inside, tall


def textured_rectangles(random: RandomState, count: int) -> Labelled:
    """A rectangle of one photograph over another; 1 is tall."""
    filled, tall = _rectangles(random, count, min_side=10, min_difference=5, area=(0.25, 0.75))
    return np.where(filled, patches(random, count), patches(random, count)), tall


def _rectangles(
    random: RandomState, count: int, *, min_side: int, min_difference: int, area: tuple[float, float]
) -> Labelled:
    """Masks, uniform over the allowed pairs of sides and then over the positions that fit."""
    heights, widths = np.mgrid[min_side : SIDE + 1, min_side : SIDE + 1]
    share = heights * widths / SIDE**2
    allowed = (abs(heights - widths) >= min_difference) & (share >= area[0]) & (share <= area[1])
    sides = np.stack([heights[allowed], widths[allowed]])[:, random.randint(allowed.sum(), size=count)]
    starts = random.randint(SIDE - sides + 1)
    rows, columns = (starts[..., None] <= AXIS) & ((starts + sides)[..., None] > AXIS)
    return rows[:, :, None] & columns[:, None, :], sides[0] > sides[1]


def convex_or_not(random: RandomState, count: int) -> Labelled:
    """White shapes; 1 is convex. The two classes have the same areas, so brightness is no clue."""
    half = count // 2
    unions = np.empty((0, SIDE, SIDE), bool)
    while missing := count - half - len(unions):
        parts = _convex_sets(random, random.randint(MIN_AREA, MAX_AREA + 1, size=4 * missing))
        used = np.arange(4) < random.randint(2, 5, size=(missing, 1))
        drawn = (parts.reshape(missing, 4, SIDE, SIDE) & used[..., None, None]).any(1)
        unions = np.concatenate([unions, drawn[_has_gap(drawn)]])
    images = np.concatenate([_convex_sets(random, unions[:half].sum((1, 2))), unions])
    order = random.permutation(count)
    return images[order], order < half


def _convex_sets(random: RandomState, areas: np.ndarray) -> np.ndarray:
    """Intersections of random half-planes, each grown about a centre until it holds `areas` pixels."""
    count = len(areas)
    down, across = AXIS - random.uniform(0, SIDE - 1, (2, count, 1))
    angles = random.uniform(0, 2 * np.pi, (HALF_PLANES, count, 1))
    distances = random.uniform(0.3, 1, (HALF_PLANES, count, 1))
    # The scale at which a pixel enters the polygon. A maximum of linear functions has convex level sets.
    scale = np.full((count, SIDE, SIDE), -np.inf)
    for a, b in zip(np.cos(angles) / distances, np.sin(angles) / distances, strict=True):
        np.maximum(scale, (a * down)[:, :, None] + (b * across)[:, None, :], out=scale)
    limit = np.sort(scale.reshape(count, -1))[np.arange(count), areas - 1]
    return scale <= limit[:, None, None]


def _has_gap(masks: np.ndarray) -> np.ndarray:
    """Whether a row or a column enters the shape twice, which no convex shape allows."""
    entries = [(np.diff(masks.astype(np.int8), axis=axis, prepend=0) == 1).sum(axis) for axis in (1, 2)]
    return np.max(entries, axis=(0, 2)) > 1
