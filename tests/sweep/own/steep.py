"""A user's method whose penalty runs a backward pass of its own."""

import torch

from aebench.methods.base import CPAAutoencoder


class Steep(CPAAutoencoder):
    def penalty(self, x):
        x = x.detach().requires_grad_()
        (gradient,) = torch.autograd.grad(self.net.encoder(x).sum(), x, create_graph=True)
        return gradient.square().sum(-1)
