"""`net=temporal`: piecewise-affine convolutional networks for series and for the windows of logs."""

from collections.abc import Sequence

from torch import Tensor

from aebench.datamodules.loader import Loader
from aebench.errors import UserError
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.streams import Streams
from aebench.nets.temporal import dilated, pyramid
from aebench.nets.temporal.maps import Unscale
from aebench.nets.temporal.pyramid import Pyramid

FEWEST_STEPS = 4
PREPARED_ROWS = 96


class Temporal(Autoencoder):
    def __init__(
        self, halves: tuple[Chain, Chain], streams: Streams, shape: tuple[int, ...], loss: str
    ) -> None:
        super().__init__(*halves, streams, shape, sigmoid_output=False)
        self.absolute = loss == "absolute"

    @property
    def unscale(self) -> Unscale:
        first = self.encoder.layers[0]
        assert isinstance(first, Unscale)
        return first

    def prepare(self, rows: Loader) -> None:
        x = rows.sample(PREPARED_ROWS, "train")
        self.unscale.prepare(x, *rows.units)
        if isinstance(self.encoder, Pyramid):
            self.encoder.prepare(x)
            self.encoder.calibrate(rows)

    def errors(self, code: Tensor, target: Tensor) -> Tensor:
        return (self.decoder(code) - target).abs() if self.absolute else super().errors(code, target)


def build_temporal(
    streams: Streams,
    shape: tuple[int, ...],
    *,
    form: str,
    latent: int,
    channels: Sequence[int],
    kernel: int,
    dilations: Sequence[int] = (),
    activation: str = "relu",
    loss: str = "squared",
    head: str = "ridge",  # a classifier's, which is no part of the autoencoder
) -> Temporal:
    if len(shape) != 2:
        rows = "the columns of a table have no order" if len(shape) == 1 else "these rows are images"
        raise UserError(
            f"net=temporal needs series, and {rows}. A file of series takes data.kind=series, and a log "
            "takes data.window."
        )
    size = (shape[0], shape[1])
    if size[1] < FEWEST_STEPS:
        raise UserError(
            f"net=temporal needs series or windows of {FEWEST_STEPS} steps or more, not {size[1]}."
        )
    if kernel % 2 == 0 or kernel < 3:
        raise UserError(f"net.kernel must be odd and at least 3, not {kernel}.")
    if not channels or (form == "dilated" and len(channels) > 1):
        wanted = "one width" if form == "dilated" else "a width for each layer"
        raise UserError(f"net.channels needs {wanted} with net.form={form}, such as [32].")
    halves: tuple[Chain, Chain]
    if form == "dilated":
        halves = dilated.halves(streams, size, channels[0], kernel, dilations, activation)
    else:
        encoder = Pyramid(streams, size, channels, kernel, latent, activation)
        halves = encoder, pyramid.decoder(streams, size, channels[-1], latent, activation)
    return Temporal(halves, streams, shape, loss)
