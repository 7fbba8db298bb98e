"""The contrastive loss against its definition, and what each of its terms trains."""

import math

import torch
from methods.oracles import specimen

from aebench.methods.contrastive import nt_xent


def test_nt_xent_is_equation_1():
    z = torch.randn(2, 6, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    temperatures = torch.tensor([[0.1], [0.7]], dtype=torch.float64)
    for views, temperature, found in zip(z, temperatures, nt_xent(z, temperatures), strict=True):
        for i, view in enumerate(views):
            terms = [math.exp(torch.cosine_similarity(view, other, 0) / temperature) for other in views]
            wanted = -math.log(terms[(i + 3) % 6] / (sum(terms[:i]) + sum(terms[i + 1 :])))
            assert math.isclose(found[i], wanted, rel_tol=1e-9)


def test_a_lone_row_has_nothing_to_be_told_from_and_trains_only_the_decoder():
    one = specimen("contrastive")
    net, loss = one.method.net, one.method.loss(one.batch.x[:, :1]).sum()
    for half, moves in ((net.encoder, False), (net.decoder, True)):
        gradients = torch.autograd.grad(loss, list(half.parameters()), retain_graph=True)
        assert any(gradient.any() for gradient in gradients) == moves
