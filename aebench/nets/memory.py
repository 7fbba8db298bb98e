"""How much memory there is to train in."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil
import torch

# By the controller's name, which is empty in version 2 of Linux's control groups:
# where the groups lie, the files of a group's limit and usage, and the prefix of its totals.
CONTROL_GROUPS = {
    "": ("/sys/fs/cgroup", "memory.max", "memory.current", ""),
    "memory": ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_memory(cuda: bool) -> int:
    """Bytes free on the current GPU, or on the host within the limits of a container or Slurm job."""
    if cuda:
        return torch.cuda.mem_get_info()[0]
    return max(0, min([psutil.virtual_memory().available, *_room_under_limits()]))


def _room_under_limits() -> Iterator[int]:
    """For this process's control group and each one above it, since any of them may hold the limit."""
    memberships = Path("/proc/self/cgroup")
    for line in memberships.read_text().splitlines() if memberships.exists() else []:
        _, controller, name = line.split(":", 2)
        if controller not in CONTROL_GROUPS:
            continue
        root, limit, usage, total = CONTROL_GROUPS[controller]
        own = Path(name.lstrip("/"))
        for group in (root / part for part in (own, *own.parents)):
            with suppress(OSError, ValueError):  # a container sees only its own group; no limit reads "max"
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                yield room + _file_cache(group, total)


def _file_cache(group: Path, prefix: str) -> int:
    """It counts as used, but the kernel gives it up on demand."""
    with suppress(FileNotFoundError):
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return sum(int(counts.get(prefix + kind, 0)) for kind in ("active_file", "inactive_file"))
    return 0
