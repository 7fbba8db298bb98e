"""How far, and along which directions of an algebra, rows lie from their neighbours."""

import torch
from torch import Tensor

from aebench.lie.algebras import Algebra
from aebench.lie.fit import TINY, coefficients, neighbour_pairs, normal_equations

PAIRS = 600
ROUNDS = 4  # Eq. 3 holds for short steps only, so the fit starts again from where it got to
DAMPING = 0.03


def step_factor(algebra: Algebra, x: Tensor, neighbours: int, learned: bool) -> Tensor:
    """L (size, size), where L L^T is the second moment of the theta that carry rows x to their neighbours.

    Unless `learned`, only the steps' overall length is kept, and all directions get an equal share.
    """
    start, end = (rows.unsqueeze(0) for rows in neighbour_pairs(x, neighbours, PAIRS))
    # In these units a step of 1 along any direction changes a typical row equally.
    unit = algebra.tangents(start[:, :100]).square().mean((0, 1, 3)).add(TINY).rsqrt()
    parts = zip(start.split(100, 1), end.split(100, 1), strict=True)
    theta = torch.cat([_register(algebra, a, b, unit) for a, b in parts], 1)[0].double()
    moment = theta.T @ theta / len(theta)
    if not learned:
        moment = torch.diag(moment.diagonal().mean().expand(algebra.size))
    values, vectors = torch.linalg.eigh(moment)
    root = vectors * values.clamp_min(0).sqrt() @ vectors.T  # the symmetric root has no sign to choose
    return unit.unsqueeze(1) * root.to(x.dtype)


def _register(algebra: Algebra, start: Tensor, end: Tensor, unit: Tensor) -> Tensor:
    theta = start.new_zeros(*start.shape[:2], algebra.size)
    moved = start
    for _ in range(ROUNDS):
        tangents = algebra.tangents((moved + end) / 2) * unit.unsqueeze(-1)
        tried = theta + coefficients(*normal_equations(tangents, end - moved), DAMPING)
        reached = algebra.flow(start, tried * unit)
        closer = (end - reached).square().sum(-1, keepdim=True) < (end - moved).square().sum(-1, keepdim=True)
        theta, moved = torch.where(closer, tried, theta), torch.where(closer, reached, moved)
    return theta
