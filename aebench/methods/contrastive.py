import torch
from torch import Tensor, nn

from aebench.errors import UserError
from aebench.lie.algebras import Warps
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.methods.corruption import corrupted
from aebench.methods.training_rows import TrainingRows
from aebench.nets.autoencoder import Autoencoder

WIDTH = 64  # of the projection head
MODES = 2  # of the warps: for a series, a shift and a stretch
ITSELF = 1e4  # taken off a view's similarity to itself


class Contrastive(CPAAutoencoder):
    """Tell two views of a row from the views of the batch's other rows (SimCLR; Chen et al., 2020).

    The decoder learns to read the code, but sends the encoder no gradient.
    """

    mixes_rows = True

    def __init__(self, net: Autoencoder, temperature: PerMember, warp: PerMember, noise: PerMember) -> None:
        super().__init__(net)
        self.temperature = self.per_member(temperature, "temperature")
        if 0 in temperature:
            raise UserError("model.temperature must be above 0.")
        self.warp, self.noise = self.per_member(warp, "warp", 1), self.per_member(noise, "noise")
        self.head = nn.Sequential(nn.Linear(net.latent, WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH))
        self.warps = Warps(net.shape, MODES) if len(net.shape) > 1 else None
        self.origin = torch.zeros(len(warp), 1, net.features)

    def prepare(self, rows: TrainingRows) -> None:
        # Scaling takes a mean off each step or pixel, which has to move with the row.
        (self.origin,) = rows.fit(lambda x, shift, scale: [_about_channel(shift / scale, self.net.shape)])

    def corrupt(self, x: Tensor) -> Tensor:
        """A view: shifted, stretched and rescaled if the features have an order, and with noise."""
        if self.warps:
            draw = self.warp.unsqueeze(-1) * self.random.normal("view", (x.shape[1], self.warps.size))
            theta = torch.cat([draw[..., :-2] * (self.net.shape[-1] / 2), draw[..., -2:]], -1)
            x = self.warps.flow(x + self.origin, theta) - self.origin
        return corrupted(x, "gaussian", self.noise, self.random, "view noise")

    def trained_on(self) -> list[str]:
        return ["shift", "warp"] * bool(self.warps and self.warp.any()) + ["noise"] * bool(self.noise.any())

    def loss(self, x: Tensor) -> Tensor:
        views = self.corrupt(torch.cat([x, x], 1))
        codes, rows = self.net.encode(views), x.shape[1]
        first, second = nt_xent(self.head(codes), self.temperature).chunk(2, 1)
        target = views[:, :rows].clamp(0, 1) if self.net.sigmoid_output else views[:, :rows]
        return (first + second) / 2 + self.net.loss(codes[:, :rows].detach(), target)


def nt_xent(projections: Tensor, temperature: Tensor) -> Tensor:
    """Eq. 1 for each view, where views i and i + rows are of one row: (member, 2 * rows)."""
    unit, views = nn.functional.normalize(projections, dim=-1), projections.shape[1]
    itself = torch.eye(views, dtype=unit.dtype, device=unit.device)
    similarity = unit @ unit.mT / temperature.unsqueeze(-1) - ITSELF * itself
    return -(similarity.log_softmax(-1) * itself.roll(views // 2, 0)).sum(-1)


def _about_channel(values: Tensor, shape: tuple[int, ...]) -> Tensor:
    """(feature,) less each channel's mean: (1, feature)."""
    channels = values.view(shape[0], -1)
    return (channels - channels.mean(1, keepdim=True)).view(1, -1)
