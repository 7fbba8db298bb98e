import torch
from torch import Tensor

from aebench.errors import UserError
from aebench.methods.base import CPAAutoencoder, PerMember
from aebench.nets.autoencoder import Autoencoder


class Masked(CPAAutoencoder):
    """Hide patches of each row, and rebuild only those (He et al., 2022)."""

    patches: Tensor

    def __init__(self, net: Autoencoder, ratio: PerMember, patch: float) -> None:
        super().__init__(net)
        self.ratio = self.per_member(ratio, "ratio", 1)
        if 0 in ratio or 1 in ratio:
            raise UserError("model.ratio must lie between 0 and 1, and be neither.")
        if not patch > 0 or (patch > 1 and patch % 1):
            raise UserError("model.patch must be a whole number of steps or pixels, or a fraction of a side.")
        self.register_buffer("patches", patch_numbers(net.shape, patch), persistent=False)
        self.count = int(self.patches.max()) + 1
        if self.count == 1:
            raise UserError(f"model=masked has nothing to show of a row {net.shape} that is a single patch.")

    def loss(self, x: Tensor) -> Tensor:
        ratio = self.ratio.unsqueeze(-1)
        draws = self.random.uniform("patches", (x.shape[1], self.count))
        hidden = (draws < ratio).to(x.dtype).index_select(-1, self.patches)
        # As in dropout, the rest is scaled up, so that on average it is the whole row that is scored.
        code = self.net.encode(x * ((1 - hidden) / (1 - ratio)))
        return (self.net.errors(code, x) * (hidden / ratio)).sum(-1)

    def trained_on(self) -> list[str]:
        return ["masking"]


def patch_numbers(shape: tuple[int, ...], patch: float) -> Tensor:
    """The patch of each feature. It spans all channels; in a table, each column is one."""
    if len(shape) == 1:
        return torch.arange(shape[0])
    numbers = torch.zeros(shape[0], dtype=torch.long)
    for side in shape[1:]:
        along = torch.arange(side) // (int(patch) if patch >= 1 else max(1, round(patch * side)))
        numbers = numbers.unsqueeze(-1) * (along[-1] + 1) + along
    return numbers.flatten()
