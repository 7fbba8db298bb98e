from typing import Any

import torch
from torch import Tensor

from aebench.cpa.jacobians import Jacobian, jacobian_in
from aebench.cpa.regions import Jump, cross, jump
from aebench.cpa.unroll import with_regions
from aebench.errors import UserError
from aebench.methods.group import GroupAutoencoder
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dropout, Rectifier, Switch
from aebench.nets.step import steady


class SecondOrder(GroupAutoencoder):
    """The decoder's Jacobians on adjacent regions should differ by a small step of the group (Eq. 12)."""

    def __init__(self, net: Autoencoder, **shared: Any) -> None:
        super().__init__(net, **shared)
        encoder = net.encoder
        with_regions(encoder, "model=lie2")
        decoder = with_regions(net.decoder, "model=lie2")
        # Only across a plain rectifier does `jump` know how the Jacobian changes.
        self.unrolled = any(isinstance(x, Switch) and not isinstance(x, Rectifier) for x in decoder.layers)
        *front, last = (layer for layer in encoder.layers if not isinstance(layer, Dropout))
        if isinstance(last, Rectifier):
            # The code's own activation makes regions too: in a one-layer network, the only ones.
            encoder = Chain(front, net.features, net.latent, decodes=False)
            decoder = Chain([last, *decoder.layers], net.latent, net.features, decodes=True)
        if not any(isinstance(layer, Switch) for layer in decoder.layers):
            raise UserError("model=lie2 needs a decoder with more than one region: give net.decoder a layer.")
        self.halves = encoder, decoder

    def pairs(self, x: Tensor) -> tuple[Jacobian, Jacobian | Jump, Tensor]:
        encoder, decoder = self.halves
        with torch.no_grad(), steady(encoder):
            crossing = cross(decoder, *self.rays(encoder(x)))
        beyond = jacobian_in(decoder, crossing.beyond, x)
        change = beyond - jacobian_in(decoder, crossing.here, x) if self.unrolled else jump(decoder, crossing)
        return beyond, change, crossing.distance.isfinite()
