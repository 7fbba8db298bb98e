"""A chain's Jacobian at each row, as the product of Eq. 5 and without autograd."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from aebench.nets.chain import Chain, States
from aebench.nets.layers import Dense, Diagonal, Layer, times
from aebench.nets.temporal.maps import MapChain


class _Gram(torch.autograd.Function):
    """B B^T, with one product in the backward pass where autograd would make two."""

    @staticmethod
    def forward(ctx: Any, basis: Tensor) -> Tensor:
        ctx.save_for_backward(basis)
        return basis @ basis.mT

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        (basis,), both = ctx.saved_tensors, gradients[0] + gradients[0].mT
        return both @ basis if basis.is_contiguous() else (basis.mT @ both).mT  # in the layout of `basis`


class _SquaredNorm(torch.autograd.Function):
    """Along the last axis, with one pass backward where autograd would make three."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return (x * x).sum(-1)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Tensor:
        return ctx.saved_tensors[0] * (2 * gradients[0]).unsqueeze(-1)


@dataclass(frozen=True)
class Jacobian:
    """One (code, feature) matrix a row: an encoder's A, or the transpose of a decoder's.

    It is kept as `coefficients @ basis`, where `basis` is the outer layer's weights, so that norms
    and inner products cost nothing per row in the number of features.
    """

    coefficients: Tensor  # (member, row, code, width), or (member, row, code) for a diagonal
    basis: Tensor | None = None  # (member, width, feature); None for the identity
    _cache: dict[str, Tensor] = field(default_factory=dict, repr=False)

    @property
    def _diagonal(self) -> bool:
        return self.coefficients.ndim == 3

    def __sub__(self, other: "Jacobian") -> "Jacobian":
        """The difference from another Jacobian of the same chain."""
        return replace(self, coefficients=self.coefficients - other.coefficients)

    def matrix(self) -> Tensor:
        """(member, row, code, feature)."""
        return self.coefficients if self.basis is None else self._times(self.basis)

    def project(self, directions: Tensor) -> Tensor:
        """`matrix() @ directions`, for directions (member, feature, n)."""
        return self._times(directions if self.basis is None else self.basis @ directions)

    def norm2(self) -> Tensor:
        """The squared Frobenius norm: (member, row)."""
        if self._diagonal:
            assert self.basis is not None
            return (self.coefficients.square() * _SquaredNorm.apply(self.basis).unsqueeze(1)).sum(-1)
        left, right = self._halves()
        if left is right:
            return _SquaredNorm.apply(left.flatten(2))
        return torch.linalg.vecdot(left.flatten(2), right.flatten(2)).clamp_min(0)

    def gram(self) -> Tensor:
        """Inner products of the code's directions, a decoder's metric: (member, row, code, code)."""
        if self._diagonal:
            scale = self.coefficients
            return scale.unsqueeze(-1) * scale.unsqueeze(-2) * self._basis_gram().unsqueeze(1)
        left, right = self._halves()
        return left @ right.mT

    def _times(self, matrix: Tensor) -> Tensor:
        if self._diagonal:
            return self.coefficients.unsqueeze(-1) * matrix.unsqueeze(1)
        return times(self.coefficients, matrix)

    def _basis_gram(self) -> Tensor:
        if "gram" not in self._cache:
            self._cache["gram"] = _Gram.apply(self.basis)
        return self._cache["gram"]

    def _halves(self) -> tuple[Tensor, Tensor]:
        """L and R with L R^T = A A^T, by whichever way takes fewer operations."""
        if self.basis is not None:
            _, rows, code, width = self.coefficients.shape
            features = self.basis.shape[-1]
            gram_cost = 0 if "gram" in self._cache else 2 * width * features
            if gram_cost + 3 * rows * code * width < 3 * rows * code * features:
                return self._times(self._basis_gram()), self.coefficients
        matrix = self.matrix()
        return matrix, matrix


def jacobian(chain: Chain, x: Tensor) -> Jacobian:
    """The chain's Jacobian at the rows of x: (member, row, input)."""
    trace = chain.trace(x)
    return jacobian_in(chain, trace.states, x, trace.kept)


def jacobian_in(chain: Chain, states: States, like: Tensor, kept: Tensor | None = None) -> Jacobian:
    """The Jacobian where the layers are in `states`; `like` gives the members, rows, type and device."""
    members, rows = like.shape[:2]
    code = chain.inputs if chain.decodes else chain.outputs
    steps = list(zip(chain.layers, states, strict=True))[:: 1 if chain.decodes else -1]
    if isinstance(chain, MapChain) and code > min(chain.inputs, chain.outputs):
        product = _from_features(chain, steps[::-1], like).mT.expand(-1, rows, -1, -1)
        return Jacobian(product if kept is None else product * kept.unsqueeze(-1))

    def outward(layer: Dense) -> Tensor:
        return layer.matrix if chain.decodes else layer.matrix.mT

    last = steps[-1][0]
    basis = None
    if isinstance(last, Dense):
        basis, steps = outward(last), steps[:-1]

    # Multiply from the code's side. The product stays a diagonal for as long as the layers are.
    diagonal: Tensor | None = None
    while steps and isinstance(steps[0][0], Diagonal):
        state = steps.pop(0)[1]
        diagonal = state if diagonal is None or state is None else diagonal * state
    if not steps and basis is not None and not chain.skip:
        scale = like.new_ones(members, rows, code) if diagonal is None else diagonal
        return Jacobian(scale if kept is None else scale * kept, basis)

    identity = torch.eye(code, dtype=like.dtype, device=like.device).expand(members, 1, code, code)
    product = identity
    if steps and isinstance(first := steps[0][0], Dense):
        product, steps = outward(first).contiguous().unsqueeze(1), steps[1:]
    if diagonal is not None:
        product = product * diagonal.unsqueeze(-1)
    for layer, state in steps:
        product = layer.push(product, state) if chain.decodes else layer.pull(product, state)
    if basis is not None and basis.shape[2] <= basis.shape[1]:  # the Jacobian itself is the smaller form
        product, basis = times(product, basis), None
    product = product.expand(-1, rows, -1, -1)

    if chain.skip and basis is None:
        product = product + outward(chain.skip).unsqueeze(1)
    elif chain.skip and basis is not None:
        product = torch.cat([product, identity.expand(-1, rows, -1, -1)], -1)
        basis = torch.cat([basis, outward(chain.skip)], 1)
    return Jacobian(product if kept is None else product * kept.unsqueeze(-1), basis)


def _from_features(chain: Chain, steps: list[tuple[Layer, Tensor | None]], like: Tensor) -> Tensor:
    """(member, row, feature, code), which is the cheaper way where the code is the wider side."""
    features = min(chain.inputs, chain.outputs)
    product = torch.eye(features, dtype=like.dtype, device=like.device).expand(len(like), 1, -1, -1)
    for layer, state in steps:
        product = layer.pull(product, state) if chain.decodes else layer.push(product, state)
    return product


def affine_map(chain: Chain, x: Tensor) -> tuple[Tensor, Tensor]:
    """A (member, row, output, input) and b, with chain(x) = A x + b on each row's region.

    For a smooth chain this is the tangent map.
    """
    trace = chain.trace(x)
    matrix = jacobian_in(chain, trace.states, x, trace.kept).matrix()
    a = matrix.mT if chain.decodes else matrix
    return a, trace.output - (a @ x.unsqueeze(-1)).squeeze(-1)
