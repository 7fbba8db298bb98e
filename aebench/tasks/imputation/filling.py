"""Filling missing cells with a network: in a training step, and when it is scored."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.datamodules.loader import Batch
from aebench.metrics.predictions import Predictor
from aebench.metrics.rows import Rebuilt
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.interpolation import interpolated
from aebench.nets.step import Cover, covering, steady
from aebench.nets.temporal import Temporal


@dataclass(eq=False)
class Filler:
    """Each pass puts the network's output into the missing cells, and leaves all others as they are."""

    net: Autoencoder
    passes: int

    def __call__(self, x: Tensor, missing: Tensor) -> Tensor:
        """`missing` may be numbers, as all inputs of a replay must be."""
        missing = missing > 0 if missing.is_floating_point() else missing
        return self._pass(self.guess(x, missing), missing)

    def guess(self, x: Tensor, missing: Tensor) -> Tensor:
        """What the last pass reads. The first reads the training mean, or for net=temporal a line."""
        if isinstance(self.net, Temporal):
            unscale, shape = self.net.unscale, self.net.shape
            (series,) = unscale.on_maps([x.unflatten(-1, shape)])
            x = (
                unscale.inverse(interpolated(series, missing.unflatten(-1, shape)))
                .flatten(2)
                .where(missing, x)
            )
        for _ in range(self.passes - 1):
            x = self._pass(x, missing)
        return x

    def encode(self, x: Tensor, missing: Tensor | None = None) -> Tensor:
        """A cover tells the network which cells are guesses."""
        if missing is None:
            return self.net.encode(x)
        with covering((Cover(missing, x), Cover(missing, x))):
            return self.net.encode(x)

    def _pass(self, x: Tensor, missing: Tensor) -> Tensor:
        return self.net.decode(self.encode(x, missing)).where(missing, x)


@dataclass
class Withholding:
    """The encoder reads the network's own guess in a withheld cell. Only observed cells have an error."""

    net: Autoencoder
    passes: int  # only the last one is trained

    def __call__(self, batch: Batch) -> AbstractContextManager[None]:
        assert batch.withheld is not None and batch.shown is not None and batch.observed is not None
        withheld = batch.withheld > 0
        with torch.no_grad(), steady(self.net):
            guess = Filler(self.net, self.passes).guess(batch.shown, withheld)
        return covering((Cover(withheld, guess), Cover(batch.observed == 0, self.net.output_for(batch.x))))


def told_of_gaps(filler: Predictor) -> Predictor:
    """Marks the model of a `Filler`. Any other is a baseline, and is given its missing cells as NaN."""
    return Predictor(filler.output, lambda x, _: filler.encode(x), takes_gaps=True)


class Filled(Rebuilt):
    """Errors on hidden cells. The metrics are those of rebuilt rows."""

    def rebuild(self, batch: Batch) -> Tensor:
        assert batch.withheld is not None and batch.shown is not None
        if not self.model.takes_gaps:
            return self.model.output(batch.shown.masked_fill(batch.withheld, torch.nan))
        return self.model.output(batch.shown, batch.withheld.to(batch.shown))  # type: ignore[call-arg]
