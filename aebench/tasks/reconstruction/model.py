"""A trained autoencoder, whose codes may be projected on its decoder's surface."""

from argparse import Namespace
from itertools import islice
from pathlib import Path

import numpy as np
from torch import Tensor, nn

from aebench.cpa.projection import Projection
from aebench.errors import UserError
from aebench.inference.model import Network, RowsLike
from aebench.inference.reading import NewRows
from aebench.inference.tables import Output
from aebench.nets.temporal import Pyramid
from aebench.nets.wrapped import Wrapped
from aebench.tasks.reconstruction import codes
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
        if isinstance(encoder, Pyramid) and not self.writes_code:
            return encoder.pooled(self.scaled(x))[0]
        return super().features(x)

    def table(self, rows: NewRows, options: Namespace) -> Output:
        """A log with a stride has one code a window. Each code names its machine, which decoding needs."""
        line, log = self.file_schema.timeline, rows.log
        if line and line.stride > 1:
            return Output(codes.by_window(self, rows, options.keep))
        if not (log and len(log.machines) > 1):
            return super().table(rows, options)
        machine = np.append(log.machine, -1)[log.row_of]  # -1 for a row with no place in the log
        names = iter(np.array([*log.machines, None], object)[machine])
        frames = super().table(rows, options).frames
        return Output(frame.assign(machine=list(islice(names, len(frame)))) for frame in frames)

    def decoded(self, file: Path) -> Output:
        return Output(codes.Decoding(self, file).frames())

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
