"""Which region a point is in, and which comes next along a ray."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aebench.errors import UserError
from aebench.nets.chain import Chain, States
from aebench.nets.layers import Switch


@dataclass(frozen=True)
class Crossing:
    """Where each ray first leaves its region."""

    distance: Tensor  # (member, row), in lengths of the direction; inf if it never does
    here: States
    beyond: States  # equal to `here` for a ray that never leaves


def require_regions(chain: Chain, asker: str) -> None:
    if not chain.piecewise_affine:
        raise UserError(
            f"{asker} needs a continuous piecewise-affine network: net.activation=relu, leaky_relu or abs, "
            "and no k-sparse code."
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
