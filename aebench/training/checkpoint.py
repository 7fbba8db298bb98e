"""All that a phase needs to go on from the end of an epoch."""

import io
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import torch

from aebench.files import replacing
from aebench.methods.stacked import StackedModule
from aebench.training.tracker import History, Tracker


class Position(NamedTuple):
    epoch: int  # how many are done
    members: list[int]  # those that are still in the stack


class Checkpoints:
    """One file a phase, in a folder of the stack's own. Without a folder, nothing is kept."""

    def __init__(self, folder: Path | None, seconds: float, device: torch.device) -> None:
        self.folder, self.seconds, self.device = folder, seconds, device
        self._saved_at = time.monotonic()

    def save_if_due(self, phase: str, at: Position, module: StackedModule, tracker: Tracker | None) -> None:
        if self.folder is None or time.monotonic() - self._saved_at < self.seconds:
            return
        state = at._asdict() | {
            "module": module.state_dict(),
            "optimizer": module.optimizer.saved(),
            "draws": dict(module.random.counts),
            "tracker": tracker and (tracker.weights, [vars(history) for history in tracker.histories]),
        }
        buffer = io.BytesIO()  # torch would report a full disk as some other error
        torch.save(state, buffer)
        with replacing(self.folder / f"{phase}.pt") as draft:
            draft.write_bytes(buffer.getbuffer())
        self._saved_at = time.monotonic()

    def restore(self, phase: str, module: StackedModule, tracker: Tracker | None) -> Position | None:
        if self.folder is None or not (file := self.folder / f"{phase}.pt").exists():
            return None
        state = torch.load(file, map_location=self.device, weights_only=True)
        module.random.select(state["members"])
        module.assign(state["module"])
        module.optimizer.resume(state["optimizer"])
        module.random.counts = Counter(state["draws"])
        if tracker:
            tracker.weights, histories = state["tracker"]
            tracker.histories = [History(**history) for history in histories]
        return Position(state["epoch"], state["members"])


def epochs_saved(folder: Path) -> int:
    """How many epochs, over all phases, a stack need not train again."""
    files = filter(zipfile.is_zipfile, folder.glob("*.pt"))
    return sum(torch.load(file, "cpu", weights_only=True, mmap=True)["epoch"] for file in files)
