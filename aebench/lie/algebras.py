"""Lie algebras whose action costs O(d). Rows are (member, row, feature) and theta (member, row, size)."""

import math
from itertools import product

import torch
from torch import Tensor, nn

from aebench.lie.fit import learn_generators
from aebench.nets.autoencoder import principal_components

SQUARINGS = 2  # a flow is the 2^n-th power of a short step
POINTS_PER_MODE = 8  # the fields are smooth, so their flow is followed on a coarser grid than the data's


class Algebra(nn.Module):
    size: int

    def tangents(self, x: Tensor, *, linear: bool = False) -> Tensor:
        """G_k x: (member, row, size, feature). `linear` leaves out offsets, which do not move a Jacobian."""
        raise NotImplementedError

    def flow(self, x: Tensor, theta: Tensor) -> Tensor:
        """exp(sum_k theta_k G_k) x."""
        raise NotImplementedError


class Warps(Algebra):
    """u . grad for smooth velocity fields u, then a gain and an offset. Values continue flat past the edges.

    For a series the fields are cosines, the first being a shift. For an image they are
    translation, rotation, scale and the two shears, then products of cosines.
    """

    fields: Tensor  # (field, axis, height, width), in pixels; axis 0 runs along the width
    grid: Tensor  # (height, width, axis), from -1 to 1
    coarse_fields: Tensor  # the same two on the grid of the flow, both in its units
    coarse_grid: Tensor

    def __init__(self, shape: tuple[int, ...], modes: int) -> None:
        super().__init__()
        self.series = len(shape) == 2
        self.shape = (shape[0], 1 if self.series else shape[1], shape[-1])
        _, height, width = self.shape
        grid, fields = _velocity_fields(height, width, modes, self.series)
        most = POINTS_PER_MODE * max(modes, 8) + 1
        coarse_grid, coarse = _velocity_fields(min(height, most), min(width, most), modes, self.series)
        pixel = torch.tensor([2 / max(width - 1, 1), 2 / max(height - 1, 1)], dtype=torch.float64)
        self.size = len(fields) + 2
        self.register_buffer("fields", fields, persistent=False)
        self.register_buffer("grid", grid, persistent=False)
        self.register_buffer("coarse_fields", coarse * pixel.view(2, 1, 1), persistent=False)
        self.register_buffer("coarse_grid", coarse_grid, persistent=False)

    def tangents(self, x: Tensor, *, linear: bool = False) -> Tensor:
        images = x.unflatten(-1, self.shape).unsqueeze(-4)
        fields = self.fields.to(x.dtype).unsqueeze(2)
        moved = fields[:, 0] * _derivative(images, -1)
        if not self.series:
            moved = moved + fields[:, 1] * _derivative(images, -2)
        offset = torch.full_like(images, 0.0 if linear else 1.0)
        return torch.cat([moved, images, offset], -4).flatten(-3)

    def flow(self, x: Tensor, theta: Tensor) -> Tensor:
        grid, fields = self.coarse_grid.to(x.dtype), self.coarse_fields.to(x.dtype)
        step = torch.tensordot(theta[..., :-2].flatten(0, 1) / 2**SQUARINGS, fields, 1)
        step = _resample(step, grid, step / 2, "bilinear")  # the midpoint rule
        for _ in range(SQUARINGS):
            step = step + _resample(step, grid, step, "bilinear")
        if step.shape[2:] != self.shape[1:]:
            step = nn.functional.interpolate(step, self.shape[1:], mode="bilinear", align_corners=True)
        moved = _resample(x.reshape(-1, *self.shape), self.grid.to(x.dtype), step, "bicubic").view_as(x)
        # Gain and offset commute with warps; together they solve x' = gain * x + offset.
        gain, offset = theta[..., -2:-1], theta[..., -1:]
        return gain.exp() * moved + offset * torch.where(gain == 0, 1.0, gain.expm1() / gain)


def _velocity_fields(height: int, width: int, modes: int, series: bool) -> tuple[Tensor, Tensor]:
    """A grid (height, width, axis) from -1 to 1, and the fields (field, axis, height, width) on it."""
    axes = [torch.linspace(-1, 1, n, dtype=torch.float64) for n in (height, width)]
    y, x = torch.meshgrid(*axes, indexing="ij")
    zero, one = torch.zeros_like(x), torch.ones_like(x)

    def wave(position: Tensor, k: int) -> Tensor:
        return torch.cos(math.pi * k * (position + 1) / 2)

    if series:
        fields = [(wave(x, k), zero) for k in range(modes)]
    else:
        fields = [(one, zero), (zero, one), (-y, x), (x, y), (x, -y), (y, x)]
        orders = [(i, j) for i, j in product(range(math.isqrt(modes) + 1), repeat=2) if i + j > 1]
        bends = [wave(x, i) * wave(y, j) for i, j in orders]
        fields += [field for bend in bends for field in ((bend, zero), (zero, bend))]
    return torch.stack([x, y], -1), torch.stack([torch.stack(field) for field in fields])


def _derivative(images: Tensor, axis: int) -> Tensor:
    return torch.gradient(images, dim=axis)[0] if images.shape[axis] > 1 else torch.zeros_like(images)


def _resample(images: Tensor, grid: Tensor, step: Tensor, mode: str) -> Tensor:
    at = (step + grid.permute(2, 0, 1).contiguous()).clamp_(-1, 1).permute(0, 2, 3, 1)
    return nn.functional.grid_sample(images, at, mode=mode, padding_mode="border", align_corners=True)


class Subspace(Algebra):
    """Generators P g_k P^T learned by Eq. 3 in a principal subspace P, for columns that have no order."""

    frame: Tensor  # (member, feature, rank)
    generators: Tensor  # (member, size, rank, rank)
    RANK, TERMS = 8, 8

    def __init__(self, members: int, features: int, size: int) -> None:
        super().__init__()
        self.rank = min(self.RANK, features)
        self.size = min(size, self.rank)
        self.register_buffer("frame", torch.zeros(members, features, self.rank))
        self.register_buffer("generators", torch.zeros(members, self.size, self.rank, self.rank))

    def learn(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """One member's `frame` and `generators`, from its rows (row, feature)."""
        frame = principal_components(x, self.rank)[1]
        return frame, learn_generators(x @ frame, self.size, rounds=30)

    def tangents(self, x: Tensor, *, linear: bool = False) -> Tensor:
        return torch.einsum("mkij,mrj,mdi->mrkd", self.generators, x @ self.frame, self.frame)

    def flow(self, x: Tensor, theta: Tensor) -> Tensor:
        # The series, not `matrix_exp`: that one chooses its degree on the host, from the whole stack.
        step = torch.einsum("mrk,mkij->mrij", theta / 2**SQUARINGS, self.generators)
        identity = power = torch.eye(self.rank, dtype=x.dtype, device=x.device).expand_as(step)
        for n in range(self.TERMS, 0, -1):
            power = identity + step @ power / n
        for _ in range(SQUARINGS):
            power = power @ power
        return x + ((power - identity) @ (x @ self.frame).unsqueeze(-1)).squeeze(-1) @ self.frame.mT
