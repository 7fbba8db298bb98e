"""A stack of autoencoders with one architecture."""

import torch
from torch import Tensor, nn

from aebench.datamodules.loader import Loader
from aebench.nets.chain import Chain
from aebench.nets.step import noted
from aebench.nets.streams import Streams

NEAR_END = 1e-6  # of [0, 1], where the logit is still finite
FULLY_SOLVED = 1000  # of a larger matrix, only the eigenvectors that are wanted are found


class Autoencoder(nn.Module):
    """Everything in its `state_dict` has a leading member axis, as have its inputs and outputs."""

    def __init__(
        self, encoder: Chain, decoder: Chain, streams: Streams, shape: tuple[int, ...], sigmoid_output: bool
    ) -> None:
        """`shape` is a row's: (feature,), (channel, time) or (channel, height, width).

        With `sigmoid_output`, `decoder` gives logits, and the loss is cross-entropy.
        """
        super().__init__()
        self.encoder, self.decoder = encoder, decoder
        self.streams, self.shape, self.sigmoid_output = streams, shape, sigmoid_output
        self.features, self.latent = encoder.inputs, encoder.outputs

    def encode(self, x: Tensor) -> Tensor:
        return self.encoder(x)

    def code(self, x: Tensor) -> Tensor:
        """The code as it is used and scored: after the method's bottleneck, if it has one."""
        return self.decoder.used(self.encode(x))

    def decode(self, code: Tensor) -> Tensor:
        output = self.decoder(code)
        return output.sigmoid() if self.sigmoid_output else output

    def forward(self, x: Tensor) -> Tensor:
        return self.decode(self.encode(x))

    def output_for(self, x: Tensor) -> Tensor:
        """What `decoder` would have to give to rebuild x."""
        if not self.sigmoid_output:
            return x
        inside = x.clamp(NEAR_END, 1 - NEAR_END)
        return (inside / (1 - inside)).log()

    def loss(self, code: Tensor, target: Tensor) -> Tensor:
        """L(target, g(code)), summed over features: (member, row)."""
        return noted("reconstruction", self.errors(code, target).sum(-1))

    def errors(self, code: Tensor, target: Tensor) -> Tensor:
        """Each feature's part of the loss: (member, row, feature)."""
        output = self.decoder(code)
        if not self.sigmoid_output:
            return nn.functional.mse_loss(output, target, reduction="none")
        size = output.abs()  # written out, since torch's own cross-entropy takes three times as long
        return output * (0.5 - target) + size / 2 - size.sigmoid().log()

    def matrices(self) -> list[Tensor]:
        """The weight matrices and kernels, each once: no bias, and no gain of a norm or a gate."""
        named = self.named_parameters()
        return [p for name, p in named if p.ndim > 2 and not name.endswith(("bias", "factor"))]

    def prepare(self, rows: Loader) -> None:
        """Set what starts from the training rows."""
        if self.encoder.skip:
            self.start_linear_path(*rows.fit(lambda x, *_: principal_components(x, self.latent)))

    @torch.no_grad()
    def start_linear_path(self, mean: Tensor, components: Tensor) -> None:
        """Make the linear path the projection on `components` (member, feature, code) about `mean`."""
        assert self.encoder.skip and self.decoder.skip
        self.encoder.skip.weight.copy_(components)
        self.encoder.skip.bias.copy_(-(mean.unsqueeze(1) @ components).squeeze(1))
        self.decoder.skip.matrix.copy_(components.mT)
        self.decoder.skip.bias.copy_(mean)


def principal_components(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The mean of x (row, feature), and its first components (feature, count); zero past its rank."""
    mean = x.double().mean(0)
    centred = x.double() - mean
    if len(x) > x.shape[1]:
        values, vectors = _top_eigenpairs(centred, count)
    else:  # the rows' inner products have the same eigenvalues, and cost only linearly in the features
        values, weights = _top_eigenpairs(centred.T, count)
        vectors = torch.linalg.qr(centred.T @ weights).Q
    vectors = vectors * (values > 1e-12 * values[0])
    vectors = vectors * vectors.gather(0, vectors.abs().argmax(0, keepdim=True)).sign()  # any solver's signs
    return mean.to(x.dtype), nn.functional.pad(vectors, (0, count - vectors.shape[1])).to(x.dtype)


def _top_eigenpairs(x: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues of x.T @ x in falling order, and their vectors as columns."""
    size = x.shape[1]
    if x.device.type == "cpu" and size > max(FULLY_SOLVED, 4 * count):
        from scipy.linalg import eigh

        rows = x.detach().numpy()  # NumPy sees that the product is symmetric, and computes half of it
        pairs = map(torch.from_numpy, eigh(rows.T @ rows, subset_by_index=(size - count, size - 1)))
    else:
        pairs = iter(torch.linalg.eigh(x.T @ x))
    values, vectors = (part.flip(-1)[..., :count] for part in pairs)
    return values, vectors
