"""The LightningDataModule that every family shares."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, ClassVar

import torch
from pytorch_lightning import LightningDataModule

from aebench.datamodules.dataset import Dataset
from aebench.datamodules.loader import Loader
from aebench.datamodules.scaling import Scaler, keeps_unit_interval
from aebench.datamodules.splits import Split


class StackDataModule(LightningDataModule):
    """Owns a stack's rows, their splits, and their scaling, which is fitted on training rows only."""

    family: ClassVar[str]

    def __init__(
        self,
        members: Sequence[tuple[int, int | None]],
        dataset: Dataset,
        split: Callable[[int, int | None], Split],
        *,
        batch_size: int = 16,
        scaling: str = "auto",
        loader_class: type[Loader] = Loader,
    ) -> None:
        """`members` gives each member's seed and fold, and `split` the task's parts for those."""
        super().__init__()
        self.members, self.dataset = list(members), dataset
        self.batch_size, self.scaling, self.loader_class = batch_size, scaling, loader_class
        self.splits: dict[Hashable, tuple[Split, Scaler]] = {}
        for seed, fold in dict.fromkeys(self.members):
            parts = split(seed, fold)
            self.splits[seed, fold] = parts, Scaler.of(dataset.without(parts.hidden), parts.seen, scaling)

    @property
    def unit_interval(self) -> bool:
        return keeps_unit_interval(self.dataset, self.scaling)

    def place(self, device: torch.device, dtype: torch.dtype) -> Loader:
        """Move the rows to the device, where they stay."""
        self.loader = self.loader_class(
            self.dataset, self.members, self.splits, self.batch_size, device, dtype
        )
        return self.loader

    def train_dataloader(self) -> Loader:
        return self.loader

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch
