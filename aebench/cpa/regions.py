"""Which region a point is in, and which comes next along a ray."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.errors import UserError
from aebench.nets.chain import Chain, States
from aebench.nets.layers import Rectifier, Switch


@dataclass(frozen=True)
class Crossing:
    """Where each ray first leaves its region."""

    distance: Tensor  # (member, row), in lengths of the direction; inf if it never does
    here: States
    beyond: States  # equal to `here` for a ray that never leaves


@dataclass(frozen=True)
class Jump:
    """The change of a decoder's Jacobian across a boundary. It answers as a `Jacobian` does.

    The map is continuous, so the change has rank one: `normal` times `change`.
    """

    normal: Tensor  # (member, row, code): the boundary's, of length 1, or 0 where nothing is crossed
    change: Tensor  # (member, row, feature): of the Jacobian along the normal

    def matrix(self) -> Tensor:
        return self.normal.unsqueeze(-1) * self.change.unsqueeze(-2)

    def project(self, directions: Tensor) -> Tensor:
        return self.normal.unsqueeze(-1) * (self.change @ directions).unsqueeze(-2)

    def norm2(self) -> Tensor:
        return self.change.square().sum(-1)


def require_regions(chain: Chain, asker: str) -> None:
    if not chain.piecewise_affine:
        raise UserError(
            f"{asker} needs a continuous piecewise-affine network: net.activation=relu, leaky_relu or abs, "
            "and neither a k-sparse code nor a method's bottleneck."
        )


def region_code(chain: Chain, x: Tensor) -> Tensor:
    """Integers (member, row, unit) that are equal for two rows exactly when they share a region."""
    require_regions(chain, "A region code")
    states = zip(chain.layers, chain.trace(x.detach()).states, strict=True)
    # Positions stay as they are; a rectifier's slope becomes 1 on the right and 0 on the left.
    codes = [s.long().clamp_min(0) for layer, s in states if isinstance(layer, Switch) and s is not None]
    return torch.cat([x.new_zeros(*x.shape[:2], 0, dtype=torch.long), *codes], -1)


@torch.no_grad()
def cross(chain: Chain, x: Tensor, direction: Tensor) -> Crossing:
    """Follow x + t * direction to the first boundary.

    Inside a region every margin is affine in t, so the boundary is the smallest positive root:
    one pass, with no search. The state beyond is that of the region with this one unit switched.
    """
    require_regions(chain, "A neighbouring region")
    trace = chain.trace(x)
    roots: dict[int, Tensor] = {}
    velocity = direction.unsqueeze(2)
    last = max((i for i, layer in enumerate(chain.layers) if isinstance(layer, Switch)), default=-1)
    for i, layer in enumerate(chain.layers[: last + 1]):
        state = trace.states[i]
        if isinstance(layer, Switch) and state is not None:
            closing = -layer.margins(velocity.squeeze(2), state)
            roots[i] = torch.where(closing > 0, layer.margins(trace.inputs[i], state) / closing, torch.inf)
        velocity = layer.push(velocity, state)

    distance = x.new_full(x.shape[:2], torch.inf)
    for root in roots.values():
        distance = torch.minimum(distance, root.amin(-1))
    reach = distance.nan_to_num(nan=-1.0, posinf=-1.0).unsqueeze(-1)
    beyond = list(trace.states)
    for i, root in roots.items():
        layer, state = chain.layers[i], trace.states[i]
        assert isinstance(layer, Switch) and state is not None
        beyond[i] = layer.beyond(state, root <= reach)
    return Crossing(distance, trace.states, beyond)


def jump(decoder: Chain, crossing: Crossing) -> Jump:
    """The Jacobian beyond minus the Jacobian here, from one vector a row in place of a second matrix."""
    layers = decoder.layers
    flips = {
        i: (beyond - here).unsqueeze(2)
        for i, (here, beyond) in enumerate(zip(crossing.here, crossing.beyond, strict=True))
        if isinstance(layers[i], Rectifier) and here is not None and beyond is not None
    }
    first, last = min(flips), max(flips)
    normal = flips[last]
    for i in reversed(range(last)):
        normal = layers[i].pull(normal, crossing.here[i])
        normal = normal + flips[i] if i in flips else normal
    velocity = normal = torch.nn.functional.normalize(normal, dim=-1)
    for i, layer in enumerate(layers):
        if i == first:
            change = flips[i] * velocity
        elif i > first:
            change = layer.push(change, crossing.beyond[i])
            change = change + flips[i] * velocity if i in flips else change
        if i < last:
            velocity = layer.push(velocity, crossing.here[i])
    return Jump(normal.squeeze(2), change.squeeze(2))
