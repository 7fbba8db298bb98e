"""The code whose rebuilt row lies nearest to a row: damped Gauss-Newton steps on the decoder's Jacobian."""

import torch
from torch import Tensor, nn

from aebench.cpa.jacobians import jacobian
from aebench.nets.autoencoder import Autoencoder

DAMPING = 1e-2  # at the first step, relative to the mean of the decoder's metric
EASE, STIFFEN = 0.3, 10.0  # its factors after a step that gains, and after one that does not
LEAST, TINY = 1e-5, 1e-20
JACOBIAN_VALUES = 1 << 20  # held at a time


class Projection(nn.Module):
    """Rows are (member, row, feature), scaled. A step is kept only if it brings its own row nearer."""

    unit: Tensor

    def __init__(self, net: Autoencoder, steps: int, unit: Tensor) -> None:
        """Distances are those of rows times `unit`: (member, 1, feature)."""
        super().__init__()
        self.net, self.steps = net, steps
        self.register_buffer("unit", unit / unit.amax(-1, keepdim=True))

    def forward(self, x: Tensor, observed: Tensor | None = None) -> Tensor:
        """The code. Cells that are not `observed` reach the encoder as they are, but have no distance."""
        weight = (self.unit if observed is None else self.unit * observed).expand_as(x)
        if torch.compiler.is_exporting():  # the number of rows must stay open
            return self._nearest(x, weight)
        latent = self.net.latent
        rows = max(1, JACOBIAN_VALUES // (len(x) * latent * max(latent, self.net.features)))
        return torch.cat(list(map(self._nearest, x.split(rows, 1), weight.split(rows, 1))), 1)

    def _nearest(self, x: Tensor, weight: Tensor) -> Tensor:
        net = self.net
        code = net.encode(x)
        free = (code != 0).unsqueeze(-1) if net.encoder.sparsity else None  # a sparse code keeps its zeros
        rebuilt = net.decode(code)
        error = ((x - rebuilt) * weight).square().sum(-1, keepdim=True)
        damping = torch.full_like(error, DAMPING)
        identity = torch.eye(net.latent, dtype=x.dtype, device=x.device)
        for _ in range(self.steps):
            gain = weight * rebuilt * (1 - rebuilt) if net.sigmoid_output else weight
            tangents = jacobian(net.decoder, code).matrix() * gain.unsqueeze(2)
            tangents = tangents if free is None else tangents * free
            metric = tangents @ tangents.mT
            level = (metric * identity).sum(-1).mean(-1, keepdim=True)
            metric = metric + (damping * level + TINY).unsqueeze(-1) * identity
            tried = code + _solve(metric, tangents @ ((x - rebuilt) * weight).unsqueeze(-1))
            reached = net.decode(tried)
            left = ((x - reached) * weight).square().sum(-1, keepdim=True)
            nearer = left < error
            code, rebuilt = torch.where(nearer, tried, code), torch.where(nearer, reached, rebuilt)
            error = torch.where(nearer, left, error)
            damping = torch.where(nearer, damping * EASE, damping * STIFFEN).clamp(LEAST, 1 / LEAST)
        return code


def _solve(metric: Tensor, right: Tensor) -> Tensor:
    """For a positive definite `metric`. ONNX has no solver, so an export gets Gauss-Jordan elimination."""
    if not torch.compiler.is_exporting():
        return torch.linalg.solve_ex(metric, right)[0].squeeze(-1)
    both = torch.cat([metric, right], -1)
    identity = torch.eye(metric.shape[-1], dtype=metric.dtype, device=metric.device)
    for k, own_row in enumerate(identity.unsqueeze(-1)):
        pivot = both[..., k : k + 1, :] / both[..., k : k + 1, k : k + 1]
        both = both - (both[..., k : k + 1] - own_row) * pivot
    return both[..., -1]
