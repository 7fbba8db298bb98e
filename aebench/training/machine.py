"""The cores and GPUs that there are to train on."""

import os
import shutil
import sys
import warnings
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache

import joblib
import torch
from joblib.externals.loky.backend import get_context

from aebench.errors import UserError

Devices = str | int | list[int]  # as in `trainer.devices`

CPU = torch.device("cpu")
BUSY_BELOW = 0.1  # of the free memory of the emptiest GPU
# Like "spawn", but it does not run the main script again, which may have no `if __name__` guard.
FRESH = get_context("loky")

TAKEN = "busy or unavailable"  # CUDA's words
TOO_OLD = ("driver on your system is too old", "driver version is insufficient", "no kernel image")
OTHER_BUILD = "Choose another build at https://pytorch.org/get-started/locally/"


class CardTaken(UserError):
    """A GPU in exclusive-process mode is held by another process."""


def cores() -> int:
    """The cores that this process may use, within a container's quota; OMP_NUM_THREADS lowers it."""
    usable: int = joblib.cpu_count()
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(usable, int(limit)) if limit.isdigit() and int(limit) else usable


def gpus(accelerator: str, devices: Devices) -> dict[int, int]:
    """The free bytes of each usable GPU that the trainer's keys ask for; none means the CPU."""
    free = {card: torch.cuda.mem_get_info(card)[0] for card in _working(accelerator, devices)}
    if _takes_any(devices):  # every stack is sized for the fullest, so one busy card would spoil them all
        for card in [card for card in free if free[card] < BUSY_BELOW * max(free.values())]:
            _say_once(f"GPU {card} is left out: it has only {free.pop(card) / 2**30:.1f} GiB free.")
    return free


def gpus_found_apart(accelerator: str, devices: Devices) -> dict[int, int]:
    """`gpus`, from a process that ends at once. A context that this one opened would never be given back."""
    if not _asked_for(accelerator, devices):
        return {}
    with ProcessPoolExecutor(1, FRESH) as apart:
        return apart.submit(gpus, accelerator, devices).result()


def device_for(accelerator: str, devices: Devices, slot: int = 0) -> torch.device:
    """The device of worker number `slot`. Workers take the GPUs in turn, and touch only their own."""
    card = next(_working(accelerator, devices, first=slot), None)
    return CPU if card is None else torch.device("cuda", card)


def _takes_any(devices: Devices) -> bool:
    return isinstance(devices, str) or devices == -1


def _asked_for(accelerator: str, devices: Devices) -> list[int]:
    present = 0 if accelerator == "cpu" else torch.cuda.device_count()
    if accelerator in ("gpu", "cuda") and not present:
        reason = _why_no_gpu() or "CUDA finds no GPU."
        raise UserError(f"trainer.accelerator={accelerator}, but {reason} Use auto or cpu to train without.")
    if accelerator == "auto" and not present and (reason := _why_no_gpu()):
        _say_once(f"Training on the CPU, since {reason}")
    if not present or isinstance(devices, str) or devices == -1:
        return list(range(present))
    wanted = list(range(devices)) if isinstance(devices, int) else devices
    if max(wanted) >= present:
        raise UserError(f"trainer.devices={devices}, but CUDA finds {present} GPUs.")
    return wanted


def _why_no_gpu() -> str:
    """Where the machine has a GPU that CUDA does not count."""
    if not torch.backends.cuda.is_built() and shutil.which("nvidia-smi"):
        return f"this torch is built without CUDA, as PyPI's is on Windows. {OTHER_BUILD}."
    if torch.backends.mps.is_available():
        return "Apple's GPU is not used: it lacks float64, in which scores are computed."
    return ""


def _working(accelerator: str, devices: Devices, first: int = 0) -> Iterator[int]:
    """Those of the GPUs asked for that compute, each tried only when its turn comes."""
    cards = _asked_for(accelerator, devices)
    insisted = accelerator in ("gpu", "cuda")
    faults: dict[int, str] = {}
    for turn in range(first, first + len(cards)):
        card = cards[turn % len(cards)]
        if not (fault := fault_of(card)):
            yield card
            continue
        faults[card] = f"GPU {card} cannot be used: {fault}"
        if TAKEN in fault:
            faults[card] = f"GPU {card} cannot be used: it takes one process at a time, and another has it."
            if insisted and not _takes_any(devices):
                raise CardTaken(faults[card])
        elif any(words in fault for words in TOO_OLD):
            faults[card] += f" PyPI's torch needs a driver and a card for CUDA 13. {OTHER_BUILD}."
        if insisted and (len(faults) == len(cards) or not _takes_any(devices)):
            raise UserError(faults[card])
    if faults and len(faults) == len(cards):
        _say_once(f"Training on the CPU, since {faults[cards[0]]}")
    else:
        for fault in faults.values():
            _say_once(fault)


def fault_of(card: int) -> str | None:
    """`device_count` also counts a card whose driver is too old, or for which torch has no kernels."""
    try:
        with warnings.catch_warnings(action="ignore"), torch.cuda.device(card):
            torch.ones(1, device=torch.device("cuda", card)).add(1).item()
    except (RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return (str(error).strip().partition("\n")[0] or type(error).__name__).rstrip(".") + "."
    return None


@cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
