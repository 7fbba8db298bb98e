"""Stacked layers. Inputs are (member, row, feature), and each member has weights of its own.

Besides `forward`, a layer applies its Jacobian at a row. That Jacobian is fixed by the layer's
`state` there. `push` and `pull` take it to several vectors a row: (member, row, vector, feature).
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from aebench.errors import one_of
from aebench.nets.streams import Streams

LEFT_SLOPES = {"relu": 0.0, "leaky_relu": 0.01, "abs": -1.0}


class Layer(nn.Module):
    piecewise_affine = True

    def steady(self, x: Tensor) -> Tensor:
        """The layer as it is scored, even in training. `push` and `pull` apply this map's Jacobian."""
        return self.forward(x)

    def with_hidden(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the input of the last linear layer so far, which before this one was `hidden`."""
        return self.forward(x), hidden

    def state(self, x: Tensor) -> Tensor | None:
        """What fixes the Jacobian at each row; None where it is the same everywhere."""
        return None

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        """J v."""
        raise NotImplementedError

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        """J^T u."""
        raise NotImplementedError


class Switch(Layer):
    """A layer that may change its affine map from one region to the next."""

    def margins(self, x: Tensor, state: Tensor) -> Tensor:
        """Linear in x, and none negative, for as long as `state` holds: (member, row, boundary)."""
        raise NotImplementedError

    def beyond(self, state: Tensor, crossed: Tensor) -> Tensor:
        """The state on the far side of the boundaries marked in `crossed`."""
        raise NotImplementedError


class _TimesTranspose(torch.autograd.Function):
    """x W^T. Autograd would give W's gradient transposed, and adding that up costs as much as a product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.bmm(x, weight.mT)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        return torch.bmm(gradients[0], weight), torch.bmm(gradients[0].mT, x)


class Dense(Layer):
    """x W + b. W is stored as (member, input, output), the layout with the fastest products."""

    def __init__(self, weight: "Tensor | Dense", bias: Tensor) -> None:
        """Given a layer in place of `weight`, use the transpose of its weights."""
        super().__init__()
        self.tied_to = (weight,) if isinstance(weight, Dense) else ()  # a tuple is not registered twice
        if isinstance(weight, Tensor):
            self.weight = nn.Parameter(weight)
        self.bias = nn.Parameter(bias)

    @classmethod
    def random(cls, streams: Streams, name: str, inputs: int, outputs: int, tie: "Dense | None") -> "Dense":
        """Glorot's weights. Biases are not zero, or every boundary would pass through the origin."""
        glorot = math.sqrt(6 / (inputs + outputs))
        weight = tie or streams.initial(f"{name} weight", (inputs, outputs), glorot)
        return cls(weight, streams.initial(f"{name} bias", (outputs,), inputs**-0.5))

    @property
    def matrix(self) -> Tensor:
        return self.tied_to[0].weight.mT if self.tied_to else self.weight

    def forward(self, x: Tensor) -> Tensor:
        if self.tied_to and self.training:
            return _TimesTranspose.apply(x, self.tied_to[0].weight).add_(self.bias.unsqueeze(1))
        return torch.bmm(x, self.matrix).add_(self.bias.unsqueeze(1))

    def with_hidden(self, x: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        return self.forward(x), x

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        return times(v, self.matrix)

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        return times(u, self.matrix.mT)


def times(vectors: Tensor, matrix: Tensor) -> Tensor:
    """(member, row, vector, i) times (member, i, j), as one product a member."""
    return torch.bmm(vectors.flatten(1, 2), matrix).unflatten(1, vectors.shape[1:3])


class Diagonal(Layer):
    """A layer that acts on each feature alone. Its state is its slope."""

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        assert state is not None
        return v * state.unsqueeze(2)

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        return self.push(u, state)


class Rectifier(Diagonal, Switch):
    """ReLU, leaky ReLU or absolute value, by its slope left of zero."""

    def __init__(self, left_slope: float) -> None:
        super().__init__()
        self.left_slope = left_slope

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.leaky_relu(x, self.left_slope) if self.left_slope else x.relu()

    def state(self, x: Tensor) -> Tensor:
        right = x.detach().sign().relu_()  # stays in floats, which is faster than comparing
        return right.mul_(1 - self.left_slope).add_(self.left_slope) if self.left_slope else right

    def margins(self, x: Tensor, state: Tensor) -> Tensor:
        return x * (state - (1 + self.left_slope) / 2).sign_()

    def beyond(self, state: Tensor, crossed: Tensor) -> Tensor:
        return torch.where(crossed, 1 + self.left_slope - state, state)


class Sigmoid(Diagonal):
    piecewise_affine = False

    def forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def state(self, x: Tensor) -> Tensor:
        y = x.sigmoid()
        return y * (1 - y)


class Tanh(Diagonal):
    piecewise_affine = False

    def forward(self, x: Tensor) -> Tensor:
        return x.tanh()

    def state(self, x: Tensor) -> Tensor:
        return 1 - x.tanh().square()


class Gelu(Diagonal):
    piecewise_affine = False

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.gelu(x)

    def state(self, x: Tensor) -> Tensor:
        return (1 + (x * math.sqrt(0.5)).erf()) / 2 + x * (-x.square() / 2).exp() / math.sqrt(2 * math.pi)


class Silu(Diagonal):
    piecewise_affine = False

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.silu(x)

    def state(self, x: Tensor) -> Tensor:
        y = x.sigmoid()
        return y * (1 + x * (1 - y))


class Noisy(Layer):
    """A layer that may act otherwise in training than when scored, and draws from the members' streams."""

    def __init__(self, streams: Streams, name: str) -> None:
        super().__init__()
        # The scope keeps the names apart when a classifier gives several blocks its own streams.
        self.streams, self.name = streams, f"{streams.scope} {name}"


class Dropout(Diagonal, Noisy):
    def __init__(self, streams: Streams, name: str, p: float) -> None:
        super().__init__(streams, name)
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        return x * dropout_mask(self.streams, self.name, x.shape[1:], self.p).to(x) if self.training else x

    def steady(self, x: Tensor) -> Tensor:
        return x

    def state(self, x: Tensor) -> Tensor:
        return torch.ones_like(x)


def dropout_mask(streams: Streams, name: str, shape: Sequence[int], p: float) -> Tensor:
    """0 with probability p, and otherwise 1 / (1 - p): (member, *shape)."""
    kept = (
        (streams.uniform(name, shape) - p).sign_().relu_()
    )  # stays in floats, which is faster than comparing
    return kept.div_(1 - p) if p < 1 else kept


class Gate(Layer):
    """A learned factor on each feature, starting at zero."""

    def __init__(self, members: int, features: int) -> None:
        super().__init__()
        self.factor = nn.Parameter(torch.zeros(members, 1, features))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.factor

    def push(self, v: Tensor, state: Tensor | None) -> Tensor:
        return v * self.factor.unsqueeze(2)

    def pull(self, u: Tensor, state: Tensor | None) -> Tensor:
        return self.push(u, state)


class TopK(Diagonal):
    """Keep each row's k largest features. The map jumps between regions, so it is not continuous."""

    piecewise_affine = False
    k: Tensor

    def __init__(self, k: Tensor) -> None:
        super().__init__()
        self.register_buffer("k", k.view(-1, 1, 1))
        self.slack = 0.0  # in training, the share of the other features that is kept too

    def forward(self, x: Tensor) -> Tensor:
        return x * self.state(x)

    def state(self, x: Tensor) -> Tensor:
        k = self.k + self.training * self.slack * (x.shape[-1] - self.k)
        kept = torch.arange(x.shape[-1], device=x.device) < k.round()
        order = x.detach().argsort(dim=-1, descending=True, stable=True)
        return torch.empty_like(x).scatter_(-1, order, kept.to(x.dtype).expand_as(x))


SMOOTH: dict[str, type[Diagonal]] = {"sigmoid": Sigmoid, "tanh": Tanh, "gelu": Gelu, "silu": Silu}
ACTIVATIONS = (*LEFT_SLOPES, *SMOOTH)


def activation(name: str) -> Diagonal:
    if one_of("net.activation", name, ACTIVATIONS) in LEFT_SLOPES:
        return Rectifier(LEFT_SLOPES[name])
    return SMOOTH[name]()
