"""A trained autoencoder, whose codes may be projected on its decoder's surface."""

from argparse import Namespace

from torch import Tensor, nn

from aebench.cpa.projection import Projection
from aebench.errors import UserError
from aebench.inference.model import Network, RowsLike
from aebench.nets.temporal import Pyramid
from aebench.nets.wrapped import Wrapped
from aebench.training.weights import Weights


class Reconstructor(Network):
    def __init__(self, weights: Weights) -> None:
        super().__init__(weights)
        stored = weights.under("project.")
        self.projection = (
            Projection(self.net, int(stored["steps"]), stored["unit"]).eval() if stored else None
        )

    def features(self, x: RowsLike) -> Tensor:
        encoder = self.net.encoder
        return encoder.pooled(self.scaled(x))[0] if isinstance(encoder, Pyramid) else super().features(x)

    def exported(self, options: Namespace) -> nn.Module:
        if options.unprojected:
            self.projection = None
        if self.projection and any(isinstance(layer, Wrapped) for layer in self.net.decoder.layers):
            raise UserError(
                "net.project takes your network's Jacobian from autograd. Export with --unprojected."
            )
        return super().exported(options)

    def _code(self, x: RowsLike) -> Tensor:
        if self.projection is None:
            return super()._code(x)
        rows = self._features(x)
        return self.projection(self.scaled(rows), ~rows.isnan().unsqueeze(0))

    def __setstate__(self, state: dict) -> None:
        super().__setstate__(state)
        if not hasattr(self, "projection"):  # it was pickled by commit 30f7f71
            self.projection = self.schema = None
