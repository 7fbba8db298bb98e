"""The families of generators G_1..G_k that the Group autoencoder learns."""

import torch
from torch import Tensor, nn

from aebench.cpa.jacobians import Jacobian
from aebench.cpa.regions import Jump
from aebench.errors import UserError
from aebench.lie.algebras import Warps
from aebench.lie.fit import normal_equations
from aebench.nets.layers import times
from aebench.nets.memory import free_memory
from aebench.nets.streams import Streams


class Generators(nn.Module):
    def normal_equations(self, source: Jacobian, change: Jacobian | Jump) -> tuple[Tensor, Tensor]:
        """M (member, row, k, k) and r (member, row, k) for the step from T' = `source` by `change`."""
        raise NotImplementedError

    def act(self, x: Tensor) -> Tensor:
        """G_k x for rows (member, row, feature): (member, row, k, feature)."""
        raise NotImplementedError


class DenseGenerators(Generators):
    """The paper's: k d^2 parameters."""

    COPIES = 6  # weights, their best epoch, two moments, the gradient and a temporary

    def __init__(self, streams: Streams, count: int, features: int) -> None:
        super().__init__()
        needed, free = self.COPIES * 4 * count * features**2, free_memory(cuda=False)
        if needed > free:
            raise UserError(
                f"model.generators=dense needs {needed / 2**30:.1f} GiB a trial for {count} generators of "
                f"{features} x {features}, and {free / 2**30:.1f} GiB is free. Use model.generators=low_rank."
            )
        # weight[m, j, k, i] is G_k[i, j], so that one product applies them all.
        self.weight = nn.Parameter(streams.initial("generators", (features, count, features), features**-0.5))

    def act(self, x: Tensor) -> Tensor:
        return (x @ self.weight.flatten(2)).unflatten(-1, self.weight.shape[2:])

    def normal_equations(self, source: Jacobian, change: Jacobian | Jump) -> tuple[Tensor, Tensor]:
        moved = times(source.matrix(), self.weight.flatten(2)).unflatten(-1, self.weight.shape[2:])
        return normal_equations(moved.transpose(2, 3).flatten(-2), change.matrix().flatten(-2))


class LowRankGenerators(Generators):
    """G_k = U_k V_k^T. Nothing of size d x d is formed, and nothing of size d for each row."""

    def __init__(self, streams: Streams, count: int, features: int, rank: int) -> None:
        super().__init__()
        self.blocks = (count, rank)
        self.left = nn.Parameter(streams.initial("generators U", (features, count * rank), features**-0.5))
        self.right = nn.Parameter(streams.initial("generators V", (features, count * rank), features**-0.5))

    def act(self, x: Tensor) -> Tensor:
        inner = (x @ self.right).unflatten(-1, self.blocks)
        return torch.einsum("mrkq,mdkq->mrkd", inner, self.left.unflatten(-1, self.blocks))

    def normal_equations(self, source: Jacobian, change: Jacobian | Jump) -> tuple[Tensor, Tensor]:
        inner = source.project(self.right)  # (member, row, code, k * rank)
        count, rank = self.blocks
        # Sums over each generator's block, as a product: far faster than reducing short axes.
        pool = torch.eye(count, dtype=inner.dtype, device=inner.device).repeat_interleave(rank, 0)
        gram = (inner.mT @ inner) * (self.left.mT @ self.left).unsqueeze(1)
        return (gram @ pool).mT @ pool, (inner * change.project(self.left)).sum(2) @ pool


class StructuredGenerators(Generators):
    """Learned combinations of smooth warps and a gain."""

    def __init__(self, streams: Streams, count: int, shape: tuple[int, ...], modes: int = 9) -> None:
        super().__init__()
        if len(shape) == 1:
            raise UserError("model.generators=structured needs series or images; use low_rank on a table.")
        self.algebra = Warps(shape, modes)
        size = self.algebra.size
        self.mixing = nn.Parameter(streams.initial("generators", (min(count, size - 1), size), size**-0.5))

    def act(self, x: Tensor) -> Tensor:
        return self.mixing.unsqueeze(1) @ self.algebra.tangents(x, linear=True)

    def normal_equations(self, source: Jacobian, change: Jacobian | Jump) -> tuple[Tensor, Tensor]:
        moved = self.algebra.tangents(source.matrix(), linear=True).transpose(2, 3).flatten(-2)
        gram, right = normal_equations(moved, change.matrix().flatten(-2))
        mixing = self.mixing.unsqueeze(1)
        return mixing @ gram @ mixing.mT, right @ self.mixing.mT
