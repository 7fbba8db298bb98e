from typing import Any

import torch
from torch import Tensor

from aebench.cpa.regions import Jump, cross, jump, require_regions
from aebench.cpa.slopes import Slope, slope_in
from aebench.errors import UserError
from aebench.methods.group import GroupAutoencoder
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Rectifier


class SecondOrder(GroupAutoencoder):
    """The decoder's slopes on adjacent regions should differ by a small step of the group (Eq. 12)."""

    def __init__(self, net: Autoencoder, **shared: Any) -> None:
        super().__init__(net, **shared)
        encoder, decoder = net.encoder, net.decoder
        require_regions(encoder, "model=lie2")
        if isinstance(encoder.layers[-1], Rectifier):
            # The code's own activation makes regions too: in a one-layer network, the only ones.
            *front, kink = encoder.layers
            encoder = Chain(front, net.features, net.latent, decodes=False)
            decoder = Chain([kink, *decoder.layers], net.latent, net.features, decodes=True)
        require_regions(decoder, "model=lie2")
        if not any(isinstance(layer, Rectifier) for layer in decoder.layers):
            raise UserError("model=lie2 needs a decoder with more than one region: give net.decoder a layer.")
        self.halves = encoder, decoder

    def pairs(self, x: Tensor) -> tuple[Slope, Jump, Tensor]:
        encoder, decoder = self.halves
        with torch.no_grad():
            crossing = cross(decoder, *self.rays(encoder(x)))
        paired = crossing.distance.isfinite()
        return slope_in(decoder, crossing.beyond, x), jump(decoder, crossing), paired
