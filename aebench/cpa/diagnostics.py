"""What a trained autoencoder looks like around given rows. Each result is (member, row)."""

import torch
from torch import Tensor

from aebench.cpa.jacobians import jacobian
from aebench.nets.autoencoder import Autoencoder
from aebench.nets.layers import Sigmoid, Tanh

SATURATED = 0.05  # of the activation's range, from either end


def biorthogonality(net: Autoencoder, x: Tensor) -> Tensor:
    """|A_E A_D - I|_F / |I|_F (Proposition 1): 0 if bi-orthogonal, and about 1 if unrelated."""
    code = net.encode(x)
    decoder = jacobian(net.decoder, code).matrix()
    if net.sigmoid_output:
        decoder = decoder * Sigmoid().state(net.decoder(code)).unsqueeze(2)
    product = jacobian(net.encoder, x).matrix() @ decoder.mT
    identity = torch.eye(net.latent, dtype=x.dtype, device=x.device)
    return torch.linalg.matrix_norm(product - identity) / net.latent**0.5


def hidden_bound(net: Autoencoder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Both sides of |h - f(g(h))|^2 <= |J_f(x)|_F^2 |x - g(h)|^2, then |J_f(x)|_F^2.

    It is a Taylor bound, which holds as g(h) nears x.
    """
    code = net.encode(x)
    rebuilt = net.decode(code)
    left = (code - net.encode(rebuilt)).square().sum(-1)
    norm2 = jacobian(net.encoder, x).norm2()
    return left, norm2 * (x - rebuilt).square().sum(-1), norm2


def saturation(net: Autoencoder, x: Tensor) -> Tensor | None:
    """The share of the encoder's sigmoid or tanh units near an end of their range; None if it has none."""
    layers = zip(net.encoder.layers, net.encoder.trace(x).inputs, strict=True)
    levels = [
        (inputs if isinstance(layer, Sigmoid) else 2 * inputs).sigmoid()
        for layer, inputs in layers
        if isinstance(layer, Sigmoid | Tanh)
    ]
    if not levels:
        return None
    return ((torch.cat(levels, -1) - 0.5).abs() > 0.5 - SATURATED).to(x.dtype).mean(-1)
