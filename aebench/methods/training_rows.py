"""What a method may see of the data before it trains."""

from collections.abc import Callable, Sequence

from torch import Tensor

from aebench.datamodules.loader import Loader


class TrainingRows:
    """Each member's training rows, scaled. Validation and test rows and their labels are not here."""

    def __init__(self, loader: Loader) -> None:
        self._fit, self._sample = loader.fit, loader.sample
        self.units, self.batch_size = loader.units, loader.batch_size
        self.device, self.dtype = loader.device, loader.dtype

    def fit(self, estimate: Callable[[Tensor, Tensor, Tensor], Sequence[Tensor]]) -> list[Tensor]:
        """Call `estimate(x, shift, scale)` on each member's rows (row, feature), and stack the results."""
        return self._fit(estimate)

    def sample(self, count: int) -> Tensor:
        """`count` rows, evenly spread, and repeated if there are fewer: (member, row, feature)."""
        return self._sample(count, "train")
