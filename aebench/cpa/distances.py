"""How far a row lies from the edge of its region, and from another class."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from aebench.nets.chain import Chain
from aebench.nets.layers import Switch

DIRECTIONS = 256  # input features that are pushed through the layers at a time


class Distances(NamedTuple):
    """Euclidean, in the network's input space. Each is (member, row)."""

    region: Tensor  # to the nearest boundary of the row's region
    decision: Tensor  # to the nearest point where the region's affine map prefers another class

    @property
    def either(self) -> Tensor:
        """Exact: within this distance, neither the region nor the class changes."""
        return torch.minimum(self.region, self.decision)


@torch.no_grad()
def distances(chains: Sequence[Chain], x: Tensor) -> Distances:
    """Of a piecewise-affine classifier, whose `chains` give logits when applied in turn.

    A region is an intersection of half-spaces, so its nearest boundary is the nearest of their planes.
    A plane lies at |margin| / |gradient of the margin|.
    """
    found = [_of_row(chains, row) for row in x.split(1, 1)]
    return Distances(*(torch.stack(column, 1) for column in zip(*found, strict=True)))


def _of_row(chains: Sequence[Chain], x: Tensor) -> tuple[Tensor, Tensor]:
    traces, y = [], x
    for chain in chains:
        traces.append(chain.trace(y))
        y = traces[-1].output
    winner = y.argmax(-1, keepdim=True)

    margins = [x.new_full((len(x), 1, 1), torch.inf)]  # an affine network has one region
    for chain, trace in zip(chains, traces, strict=True):
        steps = zip(chain.layers, trace.inputs, trace.states, strict=True)
        margins += [
            layer.margins(y, s) for layer, y, s in steps if isinstance(layer, Switch) and s is not None
        ]
    margins.append(y.gather(-1, winner) - y)

    squares: Tensor | float = 0.0  # of each margin's gradient
    for directions in torch.eye(x.shape[2]).to(x).split(DIRECTIONS):
        velocity, count = directions.expand(len(x), 1, -1, -1), len(directions)
        rates = [x.new_ones(len(x), count, 1)]
        for chain, trace in zip(chains, traces, strict=True):
            entering = velocity
            for layer, state in zip(chain.layers, trace.states, strict=True):
                if isinstance(layer, Switch) and state is not None:
                    rates.append(layer.margins(velocity[:, 0], state.expand(-1, count, -1)))
                velocity = layer.push(velocity, state)
            if chain.skip:
                velocity = velocity + chain.skip.push(entering, None)
        rates.append(velocity[:, 0].gather(-1, winner.expand(-1, count, -1)) - velocity[:, 0])
        squares = squares + torch.cat(rates, -1).square().sum(1)

    assert isinstance(squares, Tensor)
    planes = torch.where(squares > 0, torch.cat(margins, -1)[:, 0].abs() / squares.sqrt(), torch.inf)
    classes = y.shape[-1]
    return planes[:, :-classes].amin(-1), planes[:, -classes:].amin(-1)
