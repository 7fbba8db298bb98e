"""Spectrum, curvature and the bound on a Jacobian (Cosentino et al., section 3), and regions in a ball."""

import torch
from torch import Tensor

from aebench.cpa.jacobians import jacobian, jacobian_in
from aebench.cpa.regions import cross, region_code
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.chain import Chain
from aebench.nets.layers import Dense, Gate, Gelu, Layer, Sigmoid, Silu, Switch
from aebench.nets.spatial import Conv
from aebench.nets.temporal.maps import MapLayer
from aebench.nets.wrapped import Wrapped

CHUNK = 512  # probes at a time
STEEPEST: dict[type, float] = {Sigmoid: 0.25, Gelu: 1.129, Silu: 1.1}  # Jacobians, rounded up


def jacobians(net: Autoencoder, x: Tensor) -> tuple[Tensor, Tensor]:
    """A_E (member, row, code, feature) and A_D (member, row, feature, code), a sigmoid output included."""
    code = net.encode(x)
    decoder = jacobian(net.decoder, code).matrix().mT
    if net.sigmoid_output:
        decoder = decoder * Sigmoid().state(net.decoder(code)).unsqueeze(-1)
    return jacobian(net.encoder, x).matrix(), decoder


def spectrum(net: Autoencoder, x: Tensor) -> Tensor:
    """The singular values of A_D A_E (Eq. 7) that can be above zero, largest first: (member, row, value).

    They are those of a product of two triangular factors, so that no d x d matrix is formed.
    """
    encoder, decoder = jacobians(net, x)
    return torch.linalg.svdvals(torch.linalg.qr(decoder, "r").R @ torch.linalg.qr(encoder.mT, "r").R.mT)


def rank(values: Tensor) -> Tensor:
    """How many singular values stand above what float32 weights can resolve."""
    return (values > 1e-6 * values[..., :1]).sum(-1)


def jacobian_bound(encoder: Chain) -> Tensor | None:
    """The product of the layers' Frobenius norms, which no |A_E|_F exceeds (section 3.3): (member,).

    A user's module is wired in ways that we do not know, and has none. Nor has net=temporal.
    """
    if isinstance(encoder.layers[0], Wrapped | MapLayer):
        return None
    bound = torch.stack(torch.broadcast_tensors(*map(_gain, encoder.layers))).prod(0)
    return bound + _gain(encoder.skip) if encoder.skip else bound


def _gain(layer: Layer) -> Tensor:
    if isinstance(layer, Dense):
        return torch.linalg.matrix_norm(layer.matrix)
    if isinstance(layer, Conv):  # as a matrix, it holds each weight once for each place where it is used
        squares = layer.kernel.square().sum(1)
        ones = squares.new_ones(1, *layer.shape)
        return torch.conv2d(ones, squares, None, layer.stride, layer.padding)[0].sum((1, 2)).sqrt()
    if isinstance(layer, Gate):
        return layer.factor.abs().amax((1, 2))
    return torch.tensor(STEEPEST.get(type(layer), 1.0))


@torch.no_grad()
def curvature(chain: Chain, x: Tensor, directions: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 9's sum of |A - A'|_F over the neighbours of each row's region, and their number: (member, row).

    A neighbour counts, once, if a ray along one of `directions` (ray, input) enters it. Rays can miss a
    small face, so both figures are lower bounds.
    """
    sums, counts = [], []
    for point in x.split(1, 1):
        starts = point.expand(-1, len(directions), -1)
        crossing = cross(chain, starts, directions.expand_as(starts))
        states = zip(chain.layers, crossing.here, crossing.beyond, strict=True)
        changes = [
            (after != before) * (after.long() + 2)
            for layer, before, after in states
            if isinstance(layer, Switch) and before is not None and after is not None
        ]
        names = _fingerprint(torch.cat([starts[..., :0].long(), *changes], -1))
        new = ~(names.unsqueeze(-1) == names.unsqueeze(-2)).tril(-1).any(-1) & crossing.distance.isfinite()
        # Most rays find the same few neighbours, and Jacobians are the costly part.
        rays = new.any(0).nonzero().squeeze(1)
        jumps = x.new_zeros(len(x), len(rays))
        if len(rays):
            beyond, here = (
                jacobian_in(chain, [s if s is None else s[:, rays] for s in side], starts[:, rays])
                for side in (crossing.beyond, crossing.here)
            )
            jumps = (beyond - here).norm2().sqrt()
        sums.append((jumps * new[:, rays]).sum(1))
        counts.append(new.sum(1))
    return torch.stack(sums, 1), torch.stack(counts, 1)


@torch.no_grad()
def regions_in_balls(chain: Chain, centre: Tensor, radii: Tensor, probes: int, seed: int = 0) -> Tensor:
    """A lower bound on the regions that meet each ball about `centre` (input,), for a chain of one member.

    It counts the distinct regions of `probes` uniform points in each ball, and in the smaller balls
    before it: `radii` ascend.
    """
    random = torch.Generator().manual_seed(seed)
    seen, counts = _fingerprint(region_code(chain, centre.view(1, 1, -1)))[0], []
    for radius in radii:
        steps = torch.randn(probes, len(centre), generator=random, dtype=centre.dtype)
        lengths = radius * torch.rand(probes, 1, generator=random, dtype=centre.dtype) ** (1 / len(centre))
        points = centre + lengths * steps / steps.norm(dim=1, keepdim=True)
        found = [_fingerprint(region_code(chain, part.unsqueeze(0)))[0] for part in points.split(CHUNK)]
        seen = torch.cat([seen, *found]).unique()
        counts.append(len(seen))
    return torch.tensor(counts)


def _fingerprint(codes: Tensor) -> Tensor:
    """One integer for each code (..., unit). A collision, at odds near 2^-62, could only lower a count."""
    weights = torch.randint(2**62, codes.shape[-1:], generator=torch.Generator().manual_seed(0))
    return (codes * weights).sum(-1)
