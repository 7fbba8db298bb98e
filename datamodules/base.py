"""The LightningDataModule that every family shares."""

from collections.abc import Hashable, Sequence
from typing import Any, ClassVar

import torch
from pytorch_lightning import LightningDataModule

from aebench.datamodules import catalog
from aebench.datamodules.dataset import Dataset
from aebench.datamodules.feed import Feed
from aebench.datamodules.scaling import Scaler
from aebench.datamodules.splits import Split, split


def keeps_unit_interval(kind: str, scaling: str) -> bool:
    """Whether scaled training rows lie in [0, 1] by construction."""
    return scaling == "minmax" or (kind == "image" and scaling in ("none", "auto"))


class StackDataModule(LightningDataModule):
    """Owns a stack's splits, folds, validation rows and scaling, which is fitted on training rows only."""

    family: ClassVar[str]

    def __init__(
        self,
        members: Sequence[tuple[int, int | None]],
        *,
        folds: int | None = None,
        refit: bool = False,
        batch_size: int = 16,
        val_fraction: float | None = None,
        train_size: int | None = None,
        scaling: str = "auto",
        dataset: Dataset | None = None,
        **reader_options: Any,
    ) -> None:
        """`members` gives each member's seed and fold. The family's reader runs unless `dataset` is given."""
        super().__init__()
        self.members, self.batch_size, self.scaling = list(members), batch_size, scaling
        self.dataset = dataset or catalog.load({"family": self.family, **reader_options})
        self.splits: dict[Hashable, tuple[Split, Scaler]] = {}
        for seed, fold in dict.fromkeys(self.members):
            parts = split(
                self.dataset,
                seed=seed,
                folds=folds,
                fold=fold,
                val_fraction=val_fraction,
                train_size=train_size,
                refit=refit,
            )
            self.splits[seed, fold] = (
                parts,
                Scaler.fit(self.dataset.x[parts.train], scaling, self.dataset.kind),
            )

    @property
    def unit_interval(self) -> bool:
        return keeps_unit_interval(self.dataset.kind, self.scaling)

    def place(self, device: torch.device, dtype: torch.dtype) -> Feed:
        """Move the rows to the device, where they stay."""
        self.feed = Feed(self.dataset, self.members, self.splits, self.batch_size, device, dtype)
        return self.feed

    def train_dataloader(self) -> Feed:
        return self.feed

    def transfer_batch_to_device(self, batch: Any, device: torch.device, dataloader_idx: int) -> Any:
        return batch
