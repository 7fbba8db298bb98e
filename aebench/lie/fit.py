"""Least squares on a Lie algebra: the coefficients of one step, and generators from many steps."""

import torch
from torch import Tensor

RIDGE = 1e-4  # relative to the mean of the diagonal
TINY = 1e-12


def ridged(gram: Tensor, ridge: float = RIDGE) -> Tensor:
    """A Gram matrix (..., n, n) made safe to invert, whatever its scale."""
    level = gram.diagonal(dim1=-2, dim2=-1).mean(-1)[..., None, None]
    return gram + (ridge * level + TINY) * torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)


def solve(gram: Tensor, right: Tensor) -> Tensor:
    """gram^-1 right. It neither raises on one member's NaN nor waits for the device."""
    return torch.linalg.solve_ex(gram, right)[0]


def normal_equations(tangents: Tensor, change: Tensor) -> tuple[Tensor, Tensor]:
    """M_jk = <G_j T', G_k T'> and r_j = <G_j T', T - T'>, from G T' (..., k, n) and T - T' (..., n)."""
    return tangents @ tangents.mT, (tangents @ change.unsqueeze(-1)).squeeze(-1)


def coefficients(gram: Tensor, right: Tensor, ridge: float = RIDGE) -> Tensor:
    """The theta that carries T' nearest to T: Proposition 2, with its two regions the right way round."""
    return solve(ridged(gram, ridge), right.unsqueeze(-1)).squeeze(-1)


def explained(gram: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """How much of |T - T'|^2 the best step takes away, its ridge included; and that step's theta.

    theta minimises this very expression, so detaching it leaves the gradient exact.
    """
    theta = coefficients(gram.detach(), right.detach())
    return (theta * (2 * right - (ridged(gram) * theta.unsqueeze(-2)).sum(-1))).sum(-1), theta


def generator_sums(source: Tensor, change: Tensor, theta: Tensor) -> tuple[Tensor, Tensor]:
    """The sums that `best_generators` needs, from steps (..., row, d) and theta (..., row, k)."""
    weighted = (theta.unsqueeze(-1) * source.unsqueeze(-2)).flatten(-2)
    return weighted.mT @ weighted, weighted.mT @ change


def best_generators(outer: Tensor, inner: Tensor, ridge: float = RIDGE) -> Tensor:
    """The generators (..., k, d, d) of unit norm that fit best for fixed theta. For k = 1, Appendix A.5."""
    generators = solve(ridged(outer, ridge), inner).unflatten(-2, (-1, inner.shape[-1])).mT
    return generators / (torch.linalg.matrix_norm(generators, keepdim=True) + TINY)


def neighbour_pairs(x: Tensor, neighbours: int, most: int) -> tuple[Tensor, Tensor]:
    """About `most` pairs (start, end), where `end` is one of the rows of x nearest to `start`."""
    neighbours = max(1, min(neighbours, len(x) - 1))
    starts = torch.linspace(0, len(x) - 1, min(len(x), most // neighbours), device=x.device).long()
    distances = torch.cdist(x[starts], x).scatter_(1, starts.unsqueeze(1), torch.inf)
    ends = distances.topk(neighbours, largest=False).indices
    return x[starts].repeat_interleave(neighbours, 0), x[ends.flatten()]


def learn_generators(x: Tensor, count: int = 1, *, neighbours: int = 2, rounds: int = 100) -> Tensor:
    """Generators (count, d, d) from rows x (row, d) alone (Eq. 3), known only up to their span.

    It alternates between the two least-squares problems on nearest-neighbour pairs, taking each
    step's tangent at its midpoint, which removes the first-order bias. A round costs O((count d)^3).
    """
    start, end = neighbour_pairs(x.double(), neighbours, most=2000)
    source, change = (start + end) / 2, end - start
    shape = (count, x.shape[1], x.shape[1])
    # From a random start the alternation often ends in a local minimum. So start with the generators
    # whose tangents lie most along the steps.
    white = torch.linalg.inv(torch.linalg.cholesky(ridged(source.T @ source)))
    along = torch.nn.functional.normalize(change, dim=1).unsqueeze(2) * (source @ white.T).unsqueeze(1)
    leading = torch.linalg.svd(along.flatten(1), full_matrices=False)[2][:count]
    generators = torch.nn.functional.pad(leading, (0, 0, 0, count - len(leading))).reshape(shape) @ white
    for _ in range(rounds):
        theta = coefficients(*normal_equations(torch.einsum("kij,rj->rki", generators, source), change))
        generators = best_generators(*generator_sums(source, change, theta))
        if count <= x.shape[1] ** 2:  # keep them from drifting towards one another
            generators = torch.linalg.qr(generators.flatten(1).T)[0].T.reshape(shape)
    return generators.to(x.dtype)


def span_angle(learned: Tensor, true: Tensor) -> Tensor:
    """The largest principal angle in degrees between two sets of generators, each given as (k, ...)."""
    bases = [torch.linalg.qr(generators.double().flatten(1).T)[0] for generators in (learned, true)]
    return torch.linalg.svdvals(bases[0].T @ bases[1]).min().clamp(max=1).acos().rad2deg()
