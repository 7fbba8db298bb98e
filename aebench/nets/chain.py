"""An encoder or a decoder: layers in a row, with an optional linear path around them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from torch import Tensor, nn

from aebench.nets.layers import Dense, Layer, Noisy, TopK
from aebench.nets.step import covered
from aebench.nets.streams import Streams

States = list[Tensor | None]
Bottleneck = Callable[[Tensor], Tensor]


def mark_used(code: Tensor) -> Tensor:
    """Note that a bottleneck gave this code, so that a decoder does not apply the bottleneck again."""
    vars(code)["used"] = True
    return code


@dataclass(frozen=True)
class Trace:
    """A forward pass, with all that fixes the Jacobian at each row."""

    inputs: list[Tensor]  # of each layer
    states: States  # of each layer
    kept: Tensor | None  # the mask of `Chain.sparsity`
    output: Tensor


class Chain(nn.Module):
    """sparsity(layers(x) + skip(x)), where `skip` and `sparsity` are optional."""

    # A method's, on the side of the code. While the method trains, its decoder applies it, so that a penalty
    # can read the encoder's own output. Afterwards its encoder does. Jacobians leave it out.
    bottleneck: Bottleneck | None = None

    def __init__(
        self, layers: Sequence[Layer], inputs: int, outputs: int, *, decodes: bool, skip: Dense | None = None
    ) -> None:
        """`decodes` says that the code is the input. Jacobians are multiplied from the side of the code."""
        super().__init__()
        self.layers = tuple(layers)
        self.steps = nn.ModuleList(layers)
        self.inputs, self.outputs, self.decodes = inputs, outputs, decodes
        self.skip = skip
        self.sparsity: TopK | None = None

    @property
    def piecewise_affine(self) -> bool:
        """Whether the map is continuous, and affine on each of its regions."""
        plain = self.sparsity is None and (self.decodes or self.bottleneck is None)
        return plain and all(layer.piecewise_affine for layer in self.layers)

    def draw_from(self, streams: Streams) -> None:
        """Take dropout from the streams of the module that now trains this chain, and sheds its members."""
        for layer in self.layers:
            if isinstance(layer, Noisy):
                layer.streams = streams
        if method := getattr(self, "method", None):  # whose bottleneck this encoder applies
            method.draw_from(streams)

    def used(self, code: Tensor) -> Tensor:
        """The code as the decoder gets it."""
        return code if self.bottleneck is None or "used" in vars(code) else self.bottleneck(code)

    def forward(self, x: Tensor) -> Tensor:
        x = self.used(x) if self.decodes else covered(x, output=False)
        y = self.through(x)
        if self.skip:
            y = y + self.skip.forward(x)
        y = self.sparsity(y) if self.sparsity else y
        return covered(y, output=True) if self.decodes else self.used(y)

    def through(self, x: Tensor) -> Tensor:
        """The layers alone."""
        for layer in self.layers:
            x = layer.forward(x)  # not `layer(x)`: hooks cost as much as a small layer
        return x

    def with_hidden(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and what the last linear layer read, for a second head; or x, if there is none."""
        y = hidden = x = covered(x, output=False)
        for layer in self.layers:
            y, hidden = layer.with_hidden(y, hidden)
        if self.skip:
            y = y + self.skip.forward(x)
        return self.sparsity(y) if self.sparsity else y, hidden

    def trace(self, x: Tensor) -> Trace:
        """Of the network as it is scored, so with no dropout."""
        inputs, states, y = [], [], x
        for layer in self.layers:
            inputs.append(y)
            states.append(layer.state(y))
            y = layer.steady(y)
        if self.skip:
            y = y + self.skip.forward(x)
        kept = self.sparsity.state(y) if self.sparsity else None
        y = y if kept is None else y * kept
        return Trace(inputs, states, kept, y if self.decodes else self.used(y))
