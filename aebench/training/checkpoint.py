"""All that a phase needs to go on from the end of an epoch."""

import io
import pickle
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import torch

from aebench.engine.fingerprint import Fingerprint
from aebench.engine.tape import Unreplayable
from aebench.errors import UserError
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
        self._unsaved: bytes | None = None  # as it was at the start of the phase

    def save_if_due(self, phase: str, at: Position, module: StackedModule, tracker: Tracker) -> None:
        if self.folder is None or time.monotonic() - self._saved_at < self.seconds:
            return
        self._saved_at, hooked = time.monotonic(), "on_save_checkpoint" in module.own_hooks()
        if not hooked and (self._unsaved is None or _unsaved(module) != self._unsaved):
            return  # a run that went on from here would have lost something, so it must start earlier
        own = {"epoch": at.epoch - 1, "global_step": module.global_step}
        if hooked:
            module.call_hook("on_save_checkpoint", own)
        state = at._asdict() | {
            "own": own,
            "attributes": _plain_attributes(module),
            "module": module.state_dict(),
            "optimizer": module.optimizer.saved(),
            "draws": dict(module.random.counts),
            "tracker": (tracker.weights, [vars(history) for history in tracker.histories]),
        }
        buffer = io.BytesIO()  # torch would report a full disk as some other error
        torch.save(state, buffer)
        if hooked:
            _require_loadable(buffer.getvalue(), module)
        with replacing(self.folder / f"{phase}.pt") as draft:
            draft.write_bytes(buffer.getbuffer())
        self._saved_at = time.monotonic()

    def restore(self, phase: str, module: StackedModule, tracker: Tracker) -> Position | None:
        """Call this at the start of every phase."""
        self._unsaved = _unsaved(module) if self.folder else None
        if self.folder is None or not (file := self.folder / f"{phase}.pt").exists():
            return None
        state = torch.load(file, map_location=self.device, weights_only=True)
        if len(state["optimizer"][1][0]) != len(module.optimizer.parameters):
            return None  # version 0.1.0 left out the moments of frozen parameters
        trainer = module.stack_trainer
        own = state.get("own", {"global_step": state["epoch"] * trainer.num_training_batches})
        trainer.counters["steps"] = own["global_step"]
        vars(module).update(state.get("attributes", {}))
        if "own" in state and "on_load_checkpoint" in module.own_hooks():
            module.call_hook("on_load_checkpoint", own)
        module.epoch_log.take()  # what the opening hooks logged is in the curves already
        module.random.select(state["members"])
        module.assign(state["module"])
        module.optimizer.resume(state["optimizer"])
        module.random.counts = Counter(state["draws"])
        if state["tracker"]:
            tracker.weights, histories = state["tracker"]
            tracker.histories = [History(**history) for history in histories]
        return Position(state["epoch"], state["members"])


def _plain_attributes(module: StackedModule) -> dict[str, Any]:
    """A user's counters and flags."""
    plain = {name: value for name, value in vars(module).items() if type(value) in (int, float, bool, str)}
    return plain if module.written_by_user else {}


def _unsaved(module: StackedModule) -> bytes | None:
    """The Python values of a user's method that no checkpoint holds, or None if there is no telling."""
    try:
        return Fingerprint(module, _plain_attributes(module)).value if module.written_by_user else b""
    except Unreplayable:
        return None


def _require_loadable(saved: bytes, module: StackedModule) -> None:
    try:
        torch.load(io.BytesIO(saved), "meta", weights_only=True)
    except pickle.UnpicklingError:
        raise UserError(
            f"{type(module).__name__}.on_save_checkpoint may store only tensors, numbers and text, and lists "
            "or dictionaries of them."
        ) from None


def epochs_saved(folder: Path) -> int:
    """How many epochs, over all phases, a stack need not train again."""
    files = filter(zipfile.is_zipfile, folder.glob("*.pt"))
    return sum(torch.load(file, "cpu", weights_only=True, mmap=True)["epoch"] for file in files)
