"""Which cells are hidden. The draw depends on the data's shape, and never on its values."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from aebench.datamodules.dataset import Dataset
from aebench.seeds import seed_for

DRAWN_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Gaps:
    """Each cell is hidden with probability `share`, in runs of `run` steps, pixels or columns."""

    share: float
    run: int = 1

    def in_rows(self, dataset: Dataset, count: int, rng: np.random.Generator) -> np.ndarray:
        """(count, feature). Two calls give what one call would for all their rows."""
        sources, along = sources_of(dataset), dataset.shape[1:] or (1,)
        distinct = sources.max() + 1
        if dataset.kind == "table" and not dataset.log:
            return self._lines(count, distinct, rng)[:, sources]
        lines = self._lines(count * distinct * math.prod(along[:-1]), along[-1], rng)
        return lines.reshape(count, distinct, -1)[:, sources].reshape(count, -1)

    def in_log(self, dataset: Dataset, rng: np.random.Generator) -> np.ndarray:
        """(row, channel), so that a cell is hidden in every window that holds it."""
        sources = sources_of(dataset)
        channels = [self._lines(1, len(dataset.stored), rng)[0] for _ in range(sources.max() + 1)]
        return np.stack(channels, 1)[:, sources]

    def _lines(self, count: int, length: int, rng: np.random.Generator) -> np.ndarray:
        """Each line is cut into runs from a random offset, and each run is hidden or not."""
        if self.run == 1:
            return rng.random((count, length)) < self.share
        offsets, draws = np.split(rng.random((count, 3 + length // self.run)), [1], 1)
        runs = (np.arange(length) + (offsets * self.run).astype(int)) // self.run
        return np.take_along_axis(draws < self.share, runs, 1)


@lru_cache(maxsize=2)  # the folds of a seed share it
def hidden_cells(dataset: Dataset, gaps: Gaps, seed: int) -> np.ndarray:
    """A mask of `dataset.stored`."""
    rng = np.random.default_rng(seed_for("hidden", seed))
    if dataset.log:
        return gaps.in_log(dataset, rng)
    rows, step = len(dataset.x), 1 + DRAWN_AT_ONCE // dataset.x.shape[1]
    return np.concatenate([gaps.in_rows(dataset, min(step, rows - i), rng) for i in range(0, rows, step)])


def sources_of(dataset: Dataset) -> np.ndarray:
    """For each column or channel, the number of what it was read from. Those with one number go together.

    Otherwise a category would be given away by its column's other features, and a pixel by its other colours.
    """
    schema, count = dataset.schema, dataset.shape[0]
    if dataset.kind == "image":
        return np.zeros(count, int)
    if not schema or schema.series or len(schema.features) != count:
        return np.arange(count)
    return np.repeat(np.arange(len(schema.fields)), [field.width for field in schema.fields])
